//! Commands that a compiled program runs by a path in `/bin` or `/sbin`, or joins to a directory.

use super::holder::Holder;
use super::target::Target;
use crate::bundle::scan::{Format, Reference};
use crate::source::apt::is_command;
use crate::support::path::ImagePath;

/// The shell of `system`, which is the base's by contract.
const SHELLS: [&[u8]; 2] = [b"/bin/sh", b"/usr/bin/sh"];

/// A script that is no command may never run, and is not worth an interpreter.
const MAX_EXTRA: u64 = 1 << 20;
const MANY_COMMANDS: usize = 50;

/// What follows a command's name in a command line.
const ARGUMENTS: [&[u8]; 4] = [b" -", b" %", b" \"%", b" '%"];

/// For a string that the general rule leaves alone. `None` if it is no command that we have.
pub fn by_path(holder: &Holder, reference: &Reference, is_whole: bool) -> Option<Target> {
    let (catalog, words, path) = (holder.catalog, &holder.scan.words, reference.path());
    let deb = holder.deb.filter(|_| is_command(&path) && !catalog.is_unmoved(&path))?;
    let after = words.bytes().get(reference.offset + reference.text.len()..)?;
    let is_line = ARGUMENTS.iter().any(|it| after.starts_with(it));
    if SHELLS.contains(&&reference.text[..]) || !(is_whole || is_line) {
        return None;
    }

    // A named package may count on a command that another of the recipe's brings.
    let is_at_hand = || {
        let supplier = catalog.view.trace(&path).and_then(|it| catalog.wanted_owner(&it.entry));
        catalog.is_asked_for(holder.entry) && supplier.is_some_and(|it| !it.is_administrative)
    };
    let is_packaged = (catalog.declares(deb, &path) || is_at_hand()) && catalog.is_movable(&path);
    let is_applet = catalog.rules.applets.iter().any(|it| it.as_bytes() == path.name());
    let is_asked = catalog.is_part_of_asked(deb);
    if !(is_packaged || (is_applet && is_asked)) {
        return None;
    }

    // A program may add the `/bin/NAME` of its own command to the place where it finds itself.
    let is_own = is_packaged && catalog.supplier(&path)?.is_sibling_of(deb);
    if is_own && reference.text.starts_with(b"/bin/") {
        return None;
    }
    let uses = (!is_line).then(|| holder.uses_of(&path));
    Some(Target::Command { is_packaged, uses })
}

/// The commands in `directory` whose names a format string adds to it, as `%s/NAME` or `%sNAME`.
pub fn joined(holder: &Holder, directory: &ImagePath) -> Vec<ImagePath> {
    let (catalog, words) = (holder.catalog, &holder.scan.words);
    if !words.has(b"%s") {
        return Vec::new();
    }
    let is_joined = |command: &&ImagePath| {
        let forms = ["%s/", "%s%s"].map(|start| [start.as_bytes(), command.name()].concat());
        command.parent() == *directory
            && *command != holder.path
            && catalog.is_movable(command)
            && forms.iter().any(|form| words.has_word_ending(form))
    };
    let packages = holder.deb.map(|deb| catalog.declared(deb)).unwrap_or_default();
    packages.iter().flat_map(|it| &it.commands).filter(is_joined).cloned().collect()
}

/// The commands of every Debian system that a named package's script runs, and that the shell lacks or
/// has without GNU's options.
pub fn essential<'a>(holder: &Holder<'_, 'a>) -> Vec<&'a ImagePath> {
    let (catalog, words) = (holder.catalog, &holder.scan.words);
    let is_script = matches!(holder.scan.format, Format::Script { is_text: true });
    if !is_script || !words.is_shell() || !holder.deb.is_some_and(|it| catalog.is_part_of_asked(it))
    {
        return Vec::new();
    }
    let is_applet = |name: &[u8]| catalog.rules.applets.iter().any(|it| it.as_bytes() == name);
    let is_own_command = is_command(holder.path) && catalog.is_asked_for(holder.entry);
    let is_run = |command: &&ImagePath| match command.name() {
        b"[" | b"sh" | b"echo" | b"printf" | b"test" => false,
        name if is_applet(name) => is_own_command && words.gives_long_option(name),
        name => words.runs(name) && (is_own_command || !is_large(holder, command)),
    };
    let commands = catalog.installed.essential().flat_map(|it| &it.commands);
    commands.filter(is_run).filter(|it| !catalog.is_unmoved(it)).collect()
}

/// Whether an essential command is too much to add for one of a package's many commands.
pub fn is_left_out(holder: &Holder, command: &ImagePath) -> bool {
    is_large(holder, command) && holder.deb.is_some_and(|it| it.commands.len() > MANY_COMMANDS)
}

fn is_large(holder: &Holder, command: &ImagePath) -> bool {
    holder.catalog.view.trace(command).is_some_and(|it| it.entry.size() > MAX_EXTRA)
}
