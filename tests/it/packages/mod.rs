//! Packages that are named alone, with no definition.

mod commands;
mod definitions;
mod lists;
mod reach;
mod scripts;
mod toolchains;
mod trace;
mod warnings;
mod written;

use crate::build::project::Project;

pub const APP: &str = "apt.packages = ['app']\n";

/// A project whose mirror has the package `app`. Its program of that name runs `main`, in which
/// `show(PATH)` prints a file or fails. `more` adds to the package, or makes others before it.
fn app(main: &str, more: &str, fields: &str) -> Project {
    let project = Project::with_mirror(APP);
    let source = r#"
        #include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        #include <unistd.h>
        __attribute__((noinline)) void show(const char *path) {
            FILE *file = fopen(path, "r");
            if (!file) perror(path), exit(1);
            for (int byte; (byte = getc(file)) != EOF;) putchar(byte);
            fflush(stdout);
        }"#;
    project.write("app.c", format!("{source}\nint main(void) {{ {main} }}"));
    project.publish(&format!(
        "{more}
         mkdir -p root/usr/bin; cc -O2 app.c -o root/usr/bin/app; package app 1 {fields}"
    ));
    project
}

/// The first line of a recipe in `message` that sets `key`.
#[track_caller]
fn suggested<'a>(message: &'a str, key: &str) -> &'a str {
    let start = message.find(&format!("{key} = [")).unwrap_or_else(|| panic!("{message}"));
    message[start..].lines().next().unwrap()
}
