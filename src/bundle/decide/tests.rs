//! One small case for each row of the table.

use super::*;
use crate::bundle::aliases::Aliases;
use crate::bundle::layout::Layout;
use crate::bundle::scan::{Load, Uses};
use crate::support::platform::Arch;

const STRING: Site = Site::String { is_whole: true };
const TEXT: Site = Site::Text { is_install_directory: false };

fn layout() -> Layout {
    Layout::main(&ImagePath::new("/openhands"), Arch::Amd64)
}

fn place(path: &str) -> PrefixPath {
    layout().place(&ImagePath::new(path))
}

fn paths(paths: &[&str]) -> Vec<ImagePath> {
    paths.iter().map(ImagePath::new).collect()
}

/// The decision as the log has it, and its links. The file is a command, the name `bin` is a
/// directory of the prefix, and the name `taken` leads elsewhere.
fn decided(text: &str, site: Site, target: Target, is_asked_for: bool) -> String {
    let (layout, file) = (layout(), place("/usr/bin/app"));
    let mut aliases = Aliases::new(&layout.top());
    aliases.reserve(&file);
    aliases.claim(b"taken", &place("/opt/taken"));

    let mut room = Room::new(&layout, &file, &mut aliases);
    let decision = match decide(&Reference::new(text, 0, site), &target, is_asked_for, &mut room) {
        Ok(decision) => decision,
        Err(fault) => return fault.to_string(),
    };
    let links = match decision.destination() {
        Some(To::Alias { links, .. } | To::RunPath { links, .. }) => &links[..],
        _ => &[],
    };
    let links = links.iter().map(|it| format!("; {} -> {}", it.path, it.target));
    format!("{decision}{}", links.collect::<String>())
}

#[track_caller]
fn assert_decided<const N: usize>(cases: [(&str, Site, Target, &str); N]) {
    for (text, site, target, expected) in cases {
        assert_eq!(decided(text, site, target, true), expected, "{text}");
    }
}

fn loaded(padding: usize, has_others: bool) -> Uses {
    Uses { loads: vec![Load::default()], has_others, padding: 0..padding, ..Uses::default() }
}

#[test]
fn what_is_not_selected_stays() {
    assert_decided([
        ("/etc/passwd", STRING, Target::Unmoved, "stays: it is the base's"),
        ("/usr/share/man", TEXT, Target::Excluded, "stays: the recipe does without it"),
        (
            "/bin/x",
            STRING,
            Target::Unrelated,
            "stays: nothing shows that the file means a package's",
        ),
        ("/etc/none", STRING, Target::Absent, "stays: no package has it"),
        ("/opt/none", Site::Link, Target::Absent, "stays: no package has it"),
        (
            "libx.so",
            Site::Library,
            Target::Absent,
            "cannot move: no package has the library (libx.so)",
        ),
    ]);
}

#[test]
fn only_a_package_that_was_asked_for_is_missing_something() {
    let line = Shebang { line: "#!/x".into(), arguments: 0..0, payload: Payload::Movable };
    let generated = "an install script would make it";
    for (text, site, target, kind) in [
        ("/var/lib/a", STRING, Target::State(ImagePath::new("/var/lib/a")), generated),
        ("/etc/a", Site::Link, Target::Absent, generated),
        ("/x", Site::Shebang(line), Target::Absent, "no package has the interpreter"),
    ] {
        assert!(decided(text, site.clone(), target.clone(), false).starts_with("stays"), "{text}");
        assert_eq!(decided(text, site, target, true), format!("cannot move: {kind} ({text})"));
    }
}

#[test]
fn a_text_or_a_link_gets_the_whole_new_path() {
    let applet = Target::Applet { place: place("/usr/bin/sed"), shell: None };
    assert_decided([
        ("/etc/a", TEXT, Target::packaged(6), "moves to /openhands/etc/a"),
        ("/usr/lib/a/new", TEXT, Target::packaged(10), "moves to /openhands/lib/a"),
        ("/usr/lib/a", Site::Link, Target::packaged(10), "moves to /openhands/lib/a"),
        ("/usr", TEXT, Target::Shared { length: 4, parts: Vec::new() }, "moves to /openhands"),
        ("/bin/sed", TEXT, applet, "moves to /openhands/bin/sed"),
    ]);
}

#[test]
fn a_string_keeps_its_length_and_leads_through_a_link() {
    let with = |length, neighbours: &[&str], overlapping: &[&str]| Target::Packaged {
        length,
        neighbours: paths(neighbours),
        overlapping: paths(overlapping),
    };
    let shared = |part| Target::Shared { length: 0, parts: paths(&[part]) };
    assert_decided([
        (
            "/usr/share/app/a",
            STRING,
            with(16, &[], &[]),
            "moves to /openhands/app/a; /openhands/app -> /openhands/share/app",
        ),
        (
            "/usr/share/taken",
            STRING,
            with(16, &[], &[]),
            "moves to /openhands/0aken; /openhands/0aken -> /openhands/share/taken",
        ),
        (
            "/etc/a2ps.cfg",
            STRING,
            with(13, &["/etc/b"], &[]),
            "moves to /openhands/fg; /openhands/b -> /openhands/etc/b; /openhands/fg -> /openhands/etc/a2ps.cfg",
        ),
        (
            "/usr/share/tale",
            STRING,
            with(15, &[], &["/usr/share/talk"]),
            "moves to /openhands/tale; /openhands/tale -> /openhands/share/tale",
        ),
        (
            "/usr/share/tale",
            STRING,
            with(15, &[], &["/usr/share/taken"]),
            "cannot move: it shares its start with a path that stays (/usr/share/tale)",
        ),
        (
            "/usr/share/tale",
            STRING,
            Target::Overlapping(ImagePath::new("/usr/share/tale")),
            "cannot move: it shares its start with a path that stays (/usr/share/tale)",
        ),
        (
            "/usr/share",
            STRING,
            shared("/usr/share/app"),
            "moves to /openhands; /openhands/app -> /openhands/share/app",
        ),
        (
            "/usr/libexec",
            STRING,
            shared("/usr/libexec/app"),
            "moves to /openhands/c; /openhands/c -> /openhands/libexec",
        ),
        ("/usr/lib", STRING, shared("/usr/lib/app"), "stays: the prefix cannot stand in for it"),
    ]);
}

#[test]
fn a_short_path_takes_the_first_way_that_works() {
    let plain = Short { length: 10, ..Short::default() };
    let short = |it: Short| Target::Short(Box::new(it));
    let holding = |name: &str| short(Short { entries: vec![name.into()], ..plain.clone() });
    let used = |padding, is_only_loaded| {
        short(Short { uses: loaded(padding, false), is_only_loaded, ..plain.clone() })
    };
    assert_decided([
        (
            "/etc/fonts",
            STRING,
            holding("a"),
            "moves to /openhands; /openhands/a -> /openhands/etc/fonts/a",
        ),
        (
            "/etc/fonts",
            STRING,
            holding("taken"),
            "partly moves to /openhands: its name in the prefix is taken (/etc/fonts/taken)",
        ),
        ("/etc/fonts", STRING, holding("bin"), "cannot move: it is too short (/etc/fonts)"),
        (
            "/usr/lib/R",
            STRING,
            short(Short { holds_commands: true, ..plain.clone() }),
            "moves to /openhands",
        ),
        (
            "/etc/fonts",
            STRING,
            short(Short { is_named_inside: true, ..plain.clone() }),
            "stays: the file names what is in it",
        ),
        ("/etc/magic", STRING, used(21, true), "moves to a new string /openhands/etc/magic"),
        ("/etc/magic", STRING, used(20, true), "cannot move: it is too short (/etc/magic)"),
        (
            "/etc/magic",
            STRING,
            used(21, false),
            "partly moves to a new string /openhands/etc/magic: other uses stay (/etc/magic)",
        ),
        (
            "/usr/bin/m",
            STRING,
            used(21, true),
            "moves to its bare name, and a new string /openhands/bin/m",
        ),
        (
            "/usr/bin/m",
            STRING,
            short(plain.clone()),
            "partly moves to its bare name: it is too short (/usr/bin/m)",
        ),
    ]);
}

#[test]
fn a_joined_directory_moves_unless_the_program_manages_the_machines_files() {
    let joined = |files: &[&str], names_machine_files, uses| Target::Joined {
        files: paths(files),
        names_machine_files,
        uses,
    };
    let (site, own) = (Site::Directory, ["/etc/a"]);
    assert_decided([
        (
            "/etc",
            site.clone(),
            joined(&own, false, loaded(99, false)),
            "moves to a new string /openhands/etc",
        ),
        (
            "/etc",
            site.clone(),
            joined(&own, true, loaded(99, false)),
            "cannot move: it is joined at run time (/etc/a)",
        ),
        (
            "/etc",
            site.clone(),
            joined(&own, false, Uses::default()),
            "cannot move: it is joined at run time (/etc/a)",
        ),
        (
            "/etc",
            site,
            joined(&own, false, loaded(99, true)),
            "partly moves to a new string /openhands/etc: other uses stay (/etc/a)",
        ),
        (
            "/usr",
            Site::InstallPrefix,
            joined(&[], false, loaded(99, true)),
            "moves to a new string /openhands",
        ),
        (
            "/usr",
            Site::InstallPrefix,
            joined(&[], false, Uses::default()),
            "stays: no instruction loads it",
        ),
    ]);
}

#[test]
fn a_program_gets_the_private_loader_and_a_run_path_into_the_prefix() {
    let old = |text, symbol| Site::RunPath(RunPath::sample(text, symbol));
    let kept = |entry: &str, is_packaged| Target::Directories(vec![(entry.into(), is_packaged)]);
    assert_decided([
        ("", Site::Loader, Target::Loader, "moves to the prefix alone"),
        (
            "/lib/ld-linux-aarch64.so.1",
            Site::Interpreter,
            Target::Loader,
            "moves to /openhands/lib/ld.so",
        ),
        (
            "/ld",
            Site::Interpreter,
            Target::Loader,
            "/openhands/bin/app has no room for /openhands/lib/ld.so in place of /ld",
        ),
        ("", old("$ORIGIN", None), kept("$ORIGIN", false), "stays: it leads into the prefix"),
        ("", old("/lib:$ORIGIN", Some(6)), kept("$ORIGIN", false), "moves to `$ORIGIN`"),
        (
            "",
            old("$ORIGIN:/lib", Some(9)),
            kept("$ORIGIN", false),
            "cannot move: a symbol shares its bytes ($ORIGIN:/lib)",
        ),
        (
            "",
            old("/usr/share/app/$LIB", None),
            kept("/usr/share/app/$LIB", true),
            "moves to `/openhands/app/$LIB`; /openhands/app -> /openhands/share/app",
        ),
    ]);
}

#[test]
fn a_first_line_never_moves_a_payload() {
    let (short, long) = ("#!/usr/bin/php", "#!/usr/bin/env     php");
    for (line, payload, has_shell, expected) in [
        (short, Payload::Movable, true, "moves to /openhands/bin/php"),
        (long, Payload::Fixed, true, "moves to /openhands/bin/php, padded"),
        (long, Payload::Library, true, "moves to /openhands/bin/php, padded"),
        (short, Payload::Fixed, true, "moves to a launcher for /openhands/bin/php"),
        (long, Payload::Signed, true, "moves to a launcher for /openhands/bin/php"),
        ("#!/openhands/bin/php", Payload::Signed, true, "stays: it leads into the prefix"),
        (short, Payload::Library, true, "cannot move: a payload follows the line (php)"),
        (short, Payload::Fixed, false, "cannot move: a payload follows the line (php)"),
    ] {
        let site = Site::Shebang(Shebang { line: line.into(), arguments: 0..0, payload });
        let shell = has_shell.then(|| place("/usr/bin/sh"));
        let target = Target::Interpreter { place: place("/usr/bin/php"), brings: None, shell };
        assert_eq!(decided("php", site, target, true), expected, "{line} {payload:?}");
    }
}
