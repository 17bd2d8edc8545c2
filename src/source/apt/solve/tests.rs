use super::*;
use crate::source::apt::signed::Index;
use crate::support::digest::Digest;
use crate::support::store::Store;

/// Each package is `NAME VERSION[; FIELD]...`.
fn list(suite: &str, priority: u32, packages: &[&str]) -> List {
    let stanza = |package: &&str| {
        let (head, fields) = package.split_once("; ").unwrap_or((package, ""));
        let (name, version) = head.split_once(' ').unwrap();
        format!(
            "Package: {name}\nVersion: {version}\nArchitecture: all\nFilename: {suite}/{name}\nSHA256: {}\n{}\n\n",
            Digest::of(head).hex(),
            fields.replace("; ", "\n"),
        )
    };
    let (text, cache) =
        (String::from_iter(packages.iter().map(stanza)), tempfile::tempdir().unwrap());
    let index = Index::new(&Store::at(cache.path()).unwrap(), &Digest::of(""), text.as_bytes());
    List { index: index.unwrap(), suites: vec![suite.into()], priority, repository: None }
}

fn pins(lists: &[List], names: &str, kept: &[Pin]) -> Result<Vec<Pin>> {
    let names: Vec<String> = names.split(' ').map(Into::into).collect();
    solve(lists, Arch::Amd64, &names, Earlier { kept, updated: &[] }, |_, fault| fault)
}

/// The set, or else the error.
fn outcome(lists: &[List], names: &str, kept: &[Pin]) -> String {
    let show = |mut pins: Vec<Pin>| {
        pins.sort();
        Vec::from_iter(pins.iter().map(|it| format!("{}={}", it.name, it.version))).join(" ")
    };
    pins(lists, names, kept).map_or_else(|fault| fault.describe(), show)
}

#[track_caller]
fn assert_gives(packages: &[&str], names: &str, expected: &str) {
    assert_eq!(outcome(&[list("main", 500, packages)], names, &[]), expected);
}

#[test]
fn the_newest_version_within_the_bounds_is_taken() {
    let library = ["b 1:0.9", "b 2.0~rc1", "b 2.0", "b 10"];
    for (bound, version) in [
        ("", "1:0.9"),
        ("(<< 1:0)", "10"),
        ("(<<2.0)", "2.0~rc1"),
        ("(<= 2.0-0)", "2.0"),
        ("(= 10)", "10"),
        ("(>> 2.0), b (<< 11)", "10"),
    ] {
        let app = format!("a 1; Pre-Depends: b:any {bound}; Recommends: c");
        assert_gives(&[&library[..], &[&app, "c 1"]].concat(), "a", &format!("a=1 b={version}"));
    }
}

#[test]
fn an_alternative_is_the_first_that_fits_unless_another_is_there() {
    let all = [
        "a 1; Depends: gone | b:i386 | broken | b | c",
        "broken 1; Depends: d, gone",
        "b 1",
        "c 1",
        "d 1",
    ];
    assert_gives(&all, "a", "a=1 b=1");
    assert_gives(&all, "a c", "a=1 c=1");
    assert_gives(&all, "a b-", "a=1 c=1");
    // apt does not look ahead, and nor may we.
    assert_gives(
        &["a 1; Depends: b | c, d", "b 1", "c 1", "d 1; Depends: c"],
        "a",
        "a=1 b=1 c=1 d=1",
    );
}

#[test]
fn only_a_provider_with_a_version_meets_a_bound() {
    let providers =
        ["p 9; Provides: v; Priority: required", "q 1; Provides: v (= 2); Priority: optional"];
    for (need, expected) in [("v", "a=1 p=9"), ("v (>= 2)", "a=1 q=1")] {
        assert_gives(
            &[&providers[..], &[&format!("a 1; Depends: {need}")]].concat(),
            "a",
            expected,
        );
    }
}

#[test]
fn a_conflict_that_shows_late_undoes_an_earlier_choice() {
    for field in ["Conflicts: b", "Breaks: b (<< 2)", "Conflicts: v"] {
        let late = format!("d 1; Provides: v; {field}");
        let all = ["a 1; Depends: b | c, d", "b 1; Provides: v; Depends: e", "c 1", &late, "e 1"];
        assert_gives(&all, "a", "a=1 c=1 d=1");
    }
}

#[test]
fn every_spelling_of_a_request_is_read() {
    let all = ["g++ 1:1~a", "g++ 1:2", "p 1; Provides: v (= 7), w", "q 1; Provides: w"];
    for name in [
        "g++",
        "g+++",
        "g++:amd64",
        "g++:all",
        "g++:any",
        "g++:native",
        "g++=newest",
        "g++=candidate",
        "g++/main",
    ] {
        assert_gives(&all, name, "g++=1:2");
    }
    assert_gives(&all, "g++ g++:amd64=1:1~a", "g++=1:1~a");
    assert_gives(&all, "v", "p=1");
    assert_gives(&all, "v=7", "p=1");
    for (name, phrase) in [
        ("w", "name one of them: p, q"),
        ("g++=3", "the mirror has g++ 1:2, g++ 1:1~a"),
        ("g++=", "of the version ''"),
        ("g++/sid", "no g++ in the suite 'sid'"),
        ("g++:arm64", "is not for amd64"),
        ("g+x", "did you mean `g++`?"),
    ] {
        let said = outcome(&[list("main", 500, &all)], name, &[]);
        assert!(said.contains(phrase), "{said}");
    }
}

#[test]
fn backports_are_taken_only_where_they_are_asked_for_or_needed() {
    let lists = [
        list("main", 500, &["a 1; Depends: b, c", "b 1", "c 1"]),
        list("backports", 100, &["a 2; Depends: b (>= 2), c", "b 2", "c 2", "new 2"]),
    ];
    assert_eq!(outcome(&lists, "a new", &[]), "a=1 b=1 c=1 new=2");
    assert_eq!(outcome(&lists, "a/backports b", &[]), "a=2 b=2 c=1");
}

#[test]
fn earlier_pins_stay_while_they_fit() {
    let old = ["a 1; Depends: b, x | y", "b 1", "y 1", "b-dev 1; Depends: b (= 1)"];
    let kept = pins(&[list("main", 500, &old)], "a", &[]).unwrap();
    let new =
        ["a 2; Depends: b", "b 2", "x 1", "b-dev 2; Depends: b (= 2)", "c 1; Depends: b (>= 2)"];
    let lists = [list("main", 500, &old), list("security", 500, &new)];

    assert_eq!(outcome(&lists, "a", &kept), "a=1 b=1 y=1");
    assert_eq!(outcome(&lists, "a b-dev", &kept), "a=1 b=1 b-dev=1 y=1");
    assert_eq!(outcome(&lists, "a c", &kept), "a=1 b=2 c=1 y=1");
    assert_eq!(outcome(&lists, "a=2", &kept), "a=2 b=1");
    assert_eq!(outcome(&lists[1..], "a", &kept), "a=2 b=2");
}

#[test]
fn an_update_takes_along_only_the_pins_that_are_tied_to_it() {
    let old = ["a 1; Depends: b (= 1), c, d (<< 2)", "b 1", "c 1", "d 1"];
    let new = ["a 2; Depends: b (= 2), c, d (<< 2)", "b 2", "c 2", "d 2"];
    let lists = [list("main", 500, &old), list("security", 500, &new)];
    let mut kept = pins(&lists[..1], "a", &[]).unwrap();
    let updated = ["d".to_owned(), "b".to_owned()];
    kept.retain(|pin| !updated.contains(&pin.name));

    let earlier = Earlier { kept: &kept, updated: &updated };
    let mut pins = solve(&lists, Arch::Amd64, &["a".into()], earlier, |_, fault| fault).unwrap();
    pins.sort();
    assert_eq!(Vec::from_iter(pins.iter().map(|it| &*it.version)), ["2", "2", "1", "1"]);
}

#[test]
fn what_cannot_be_installed_is_explained_in_a_few_lines() {
    let all = [
        "a 1; Depends: b",
        "b 1; Conflicts: v",
        "c 1; Provides: v",
        "d 1; Depends: b (>= 2)",
        "e 1; Depends: gone",
    ];
    for (names, expected) in [
        (
            "a c",
            "the recipe asks for a|a 1 needs b|the recipe asks for c|b 1 conflicts with v, and so with c 1",
        ),
        ("d", "the recipe asks for d|d 1 needs b (>= 2), but there is only b 1"),
        ("e", "the recipe asks for e|e 1 needs gone, which no package for amd64 provides"),
        ("a b-", "the recipe asks for a|a 1 needs b|the recipe keeps b out"),
    ] {
        let said = pins(&[list("main", 500, &all)], names, &[]).unwrap_err().to_string();
        assert_eq!(Vec::from_iter(said.lines().skip(1).map(str::trim)).join("|"), expected);
    }

    let chain = Vec::from_iter((0..600).map(|it| format!("p{it} 1; Depends: p{}", it + 1)));
    let said =
        outcome(&[list("main", 500, &Vec::from_iter(chain.iter().map(|it| &**it)))], "p0", &[]);
    assert!(said.lines().count() <= 10 && said.contains("needs p600, which no"), "{said}");
}
