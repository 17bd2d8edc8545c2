//! Finding libraries as glibc's loader does.

use super::project::{Project, assert_holds, require_mirror};

/// `library PATH WORD FLAG...` makes one whose `word()` returns WORD. `middle PATH FLAG...` makes
/// one that needs `libword.so`, and `program PATH FLAG...` prints the word that it gets.
const COMPILERS: &str = r#"
    compile() { mkdir -p "$(dirname "$1")"; cc -x c - -x none -o "$1" -Wl,--no-as-needed "${@:2}"; }
    library() {
        echo "const char *word(void) { return \"$2\"; }" | compile "$1" -shared -fPIC -Wl,-soname,"${1##*/}" "${@:3}"
    }
    middle() { compile "$1" -shared -Wl,-soname,"${1##*/}" -Llink -lword "${@:2}" </dev/null; }
    program() {
        echo 'int puts(const char *); const char *word(void); int main(void) { puts(word()); }' |
            compile "$1" -Llink -Wl,-rpath-link,link -lword "${@:2}"
    }
    library link/libword.so linked
"#;

const IN_SYSROOT: &str = "[[program]]\nfrom = 'sys/opt/app/bin/app'\nsysroot = 'sys'\n";

fn compiled(recipe: &str, script: &str) -> Project {
    let project = Project::with_mirror(recipe);
    project.sh(&format!("{COMPILERS}\n{script}")).ok();
    project
}

#[track_caller]
fn word_after(script: &str) -> String {
    let project = compiled(IN_SYSROOT, script);
    project.build("");
    project.ohpack("verify oci:image").ok();
    project.run("-- app").trim().to_owned()
}

#[test]
fn a_run_path_wins_over_the_default_directories_in_each_spelling() {
    require_mirror!();
    for (run_path, directory) in [
        ("$ORIGIN/../private", "opt/app/private"),
        ("${ORIGIN}/../private", "opt/app/private"),
        ("$ORIGIN/../$LIB", "opt/app/lib/$(cc -print-multiarch)"),
        ("/opt/app/private", "opt/app/private"),
        ("/usr/lib/app", "usr/lib/app"),
    ] {
        let script = format!(
            "library sys/{directory}/libword.so private; library sys/usr/lib/libword.so default
             program sys/opt/app/bin/app -Wl,-rpath,'{run_path}'"
        );
        assert_eq!(word_after(&script), "private", "{run_path}");
    }
}

#[test]
fn rpath_is_inherited_and_runpath_is_not() {
    require_mirror!();
    let script = |tags: &str| {
        format!(
            "library sys/opt/app/lib/libword.so inherited; middle sys/opt/app/lib/libmiddle.so
             echo 'int main(void) {{}}' | compile sys/opt/app/bin/app -Lsys/opt/app/lib -lmiddle \
                 -Wl,-rpath-link,link,-rpath,'$ORIGIN/../lib',--{tags}-new-dtags"
        )
    };
    assert_eq!(word_after(&script("disable")), "");

    let chain = "/opt/app/bin/app needs /opt/app/lib/libmiddle.so needs libword.so";
    compiled(IN_SYSROOT, &script("enable")).refuses("", &[chain, "available"]);
}

#[test]
fn a_library_is_never_taken_from_the_host() {
    require_mirror!();
    let project = compiled(IN_SYSROOT, "program sys/opt/app/bin/app -Wl,-rpath,$PWD/link");
    assert_eq!(project.sh("sys/opt/app/bin/app").ok(), "linked\n");
    project.refuses("", &["libword.so cannot be found"]);
}

#[test]
fn a_library_of_another_architecture_is_passed_over() {
    require_mirror!();
    let script = r"library sys/opt/app/first/libword.so foreign; library sys/opt/app/second/libword.so native
        printf '\363' | dd of=sys/opt/app/first/libword.so bs=1 seek=18 conv=notrunc
        program sys/opt/app/bin/app -Wl,-rpath,'$ORIGIN/../first:$ORIGIN/../second'";
    assert_eq!(word_after(script), "native");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_loader_chooses_among_glibc_hwcaps() {
    require_mirror!();
    let script = "library sys/usr/lib/libword.so plain
        library sys/usr/lib/glibc-hwcaps/x86-64-v2/libword.so tuned; program sys/opt/app/bin/app";
    assert_eq!(word_after(script), "tuned");
}

#[test]
fn two_libraries_with_one_soname_stay_apart_or_are_both_named() {
    require_mirror!();
    let recipe =
        "program = [{ from = 'a/opt/a/a', sysroot = 'a' }, { from = 'b/opt/b/b', sysroot = 'b' }]";
    let apart = "for it in a b; do
        library $it/opt/$it/libword.so $it; program $it/opt/$it/$it -Wl,-rpath,'$ORIGIN'; done";
    let project = compiled(recipe, apart);
    project.build("");
    assert_eq!(project.run("-- a") + &project.run("-- b"), "a\nb\n");

    let clashing =
        "for it in a b; do library $it/usr/lib/libword.so $it; program $it/opt/$it/$it; done";
    compiled(recipe, clashing).refuses("", &["libword.so", "/openhands/bin/a", "/openhands/bin/b"]);
}

#[test]
fn a_library_that_lacks_a_symbol_version_stops_the_build() {
    require_mirror!();
    let script = "echo 'WORD_1 { word; };' >old; echo 'WORD_2 { word; };' >new
        library link/libword.so new -Wl,--version-script,new; program sys/opt/app/bin/app
        library sys/usr/lib/libword.so old -Wl,--version-script,old";
    compiled(IN_SYSROOT, script).refuses("", &["bin/app", "libword.so", "WORD_2"]);
}

#[test]
fn what_is_opened_at_run_time_comes_by_a_note_or_a_definition() {
    require_mirror!();
    let project = Project::with_mirror(&format!(
        "bundle.loads = {{ app = ['libdefined.so'] }}\n{IN_SYSROOT}"
    ));
    project.write(
        "app.c",
        r#"#include <dlfcn.h>
        #include <stdio.h>
        #define JSON "[{\"soname\":[\"libabsent.so\",\"libnoted.so\"],\"priority\":\"required\"}]"
        __attribute__((section(".note.dlopen"), aligned(4), used))
        static const struct { int name_size, size, type; char name[4], json[sizeof JSON]; }
            note = { 4, sizeof JSON, 0x407c0c0a, "FDO", JSON };
        int main(int argc, char **argv) {
            while (*++argv) puts(((const char *(*)(void))dlsym(dlopen(*argv, RTLD_NOW), "word"))());
        }"#,
    );
    let script = "for it in noted defined unused; do library sys/usr/lib/lib$it.so $it; done
        compile sys/opt/app/bin/app <app.c";
    project.sh(&format!("{COMPILERS}{script}")).ok();

    project.build("");
    assert_eq!(project.run("-- app libnoted.so libdefined.so"), "noted\ndefined\n");
    assert!(!project.has("/openhands/lib/libunused.so"));
    assert_holds(&project.ohpack("why oci:image /openhands/lib/libnoted.so").ok(), "app");
}

#[test]
fn a_sysroot_with_its_own_c_library_keeps_it() {
    require_mirror!();
    let script = "library sys/usr/lib/libword.so own; program sys/opt/app/bin/app
        cp -L --parents -t sys $(ldd /bin/true | grep -o '/[^ ]*'); rm -r mirror";
    assert_eq!(word_after(script), "own");
}
