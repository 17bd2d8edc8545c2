//! What the paths in a text lead to, and which interpreter a script runs on.

use super::holder::Holder;
use super::target::Target;
use crate::bundle::layout::PrefixPath;
use crate::bundle::scan::Reference;
use crate::source::apt::is_command;
use crate::support::path::ImagePath;

pub fn path(holder: &Holder, reference: &Reference, is_install_directory: bool) -> Target {
    let (catalog, path) = (holder.catalog, reference.path());
    let is_script = holder.entry.is_executable();

    let is_run =
        is_command(&path) && (is_script || holder.path.starts_with(&ImagePath::new("/etc")));
    if let Some(place) =
        applet(holder, path.name()).filter(|_| is_run && !catalog.is_unmoved(&path))
    {
        return Target::Applet { place, shell: None };
    }
    if is_script && is_command_in_bin(holder, &path) {
        return Target::packaged(reference.text.len());
    }

    let without_slash =
        |length: usize| length - usize::from(reference.text[..length].ends_with(b"/"));
    match holder.resolve(reference) {
        Target::Packaged { length, .. } => Target::packaged(without_slash(length)),
        other @ (Target::Absent | Target::Unrelated) if reference.text.ends_with(b"-") => {
            versioned(holder, &path).unwrap_or(other)
        }
        other if !holder.is_shared(&path) => other,
        other => match named_parts(holder, reference) {
            parts if parts.is_empty() && !is_install_directory => other,
            parts => Target::Shared { length: without_slash(reference.text.len()), parts },
        },
    }
}

/// `is_placed` says what the prefix has so far.
pub fn interpreter(
    holder: &Holder,
    reference: &Reference,
    is_relocatable: bool,
    is_placed: &dyn Fn(&PrefixPath) -> bool,
) -> Target {
    let (catalog, layout, program) = (holder.catalog, &holder.catalog.layout, &reference.text[..]);
    let shell = Some(layout.place(&layout.shell())).filter(is_placed);
    let found = |place, brings| Target::Interpreter { place, brings, shell: shell.clone() };
    if catalog.rules.unmoved.matches(program) {
        return Target::Unmoved;
    }
    if let (b"/bin/sh" | b"/usr/bin/sh" | b"sh", Some(shell)) = (program, &shell) {
        // A package's script may call on a bundled command that the shell has too.
        return found(holder.deb.map_or(shell.clone(), |_| layout.bin().join("sh")), None);
    }

    let candidates = match program.starts_with(b"/") {
        true => vec![reference.path()],
        false => vec![holder.path.parent().join(program), ImagePath::new("/usr/bin").join(program)],
    };
    if candidates.iter().any(|it| catalog.is_unmoved(it)) {
        return Target::Unmoved;
    }
    let is_other =
        |it: &ImagePath| catalog.view.trace(it).is_some_and(|it| it.real != *holder.path);
    let Some(path) = candidates.into_iter().find(is_other) else {
        let place = applet(holder, reference.path().name());
        return place.map_or(Target::Absent, |place| Target::Applet { place, shell });
    };

    // Only a distribution's own script brings an interpreter in: elsewhere, scripts for absent
    // interpreters are common and unused.
    let place = layout.place(&path);
    if !is_relocatable && is_meant_to_run(holder, &path) {
        found(place, Some(path))
    } else if *place.in_image() == path || is_placed(&place) {
        found(place, None)
    } else {
        Target::Unrelated
    }
}

/// A script that merely lies among a package's data is an extra, unless the package says that it
/// needs the interpreter, or need not say so.
fn is_meant_to_run(script: &Holder, interpreter: &ImagePath) -> bool {
    let Some(deb) = script.catalog.owner(script.entry) else { return true };
    script.catalog.declares(deb, interpreter)
        || is_command(script.path)
        || (script.catalog.is_essential(interpreter) && script.is_whole)
}

fn applet(holder: &Holder, name: &[u8]) -> Option<PrefixPath> {
    let is_applet = holder.catalog.rules.applets.iter().any(|it| it.as_bytes() == name);
    (is_applet && holder.deb.is_some()).then(|| holder.catalog.layout.bin().join(name))
}

/// As in `SHELL=/bin/bash`. Unlike a program's strings, a script shows that this is no tail.
fn is_command_in_bin(script: &Holder, path: &ImagePath) -> bool {
    let catalog = script.catalog;
    path.parent().as_bytes() == b"/bin"
        && (catalog.is_essential(path) || script.deb.is_some_and(|deb| catalog.declares(deb, path)))
        && catalog.is_movable(path)
}

/// As in `'/usr/share/aclocal-' . $version`, where the package has a directory that starts so.
fn versioned(holder: &Holder, stem: &ImagePath) -> Option<Target> {
    let directory = stem.parent();
    let own = holder.own_paths_in(&directory).into_iter();
    let is_meant = |it: &&ImagePath| it.name().starts_with(stem.name());
    let parts: Vec<_> =
        own.filter(is_meant).filter(|it| holder.catalog.is_movable(it)).cloned().collect();
    (!parts.is_empty()).then(|| Target::Shared { length: directory.as_bytes().len(), parts })
}

/// The parts of a shared directory that a text shows it is after.
fn named_parts(holder: &Holder, reference: &Reference) -> Vec<ImagePath> {
    let (catalog, words, directory) = (holder.catalog, &holder.scan.words, reference.path());

    // `'/usr/share'`, in a text that also quotes the name of a near package's directory there.
    let is_quoted = reference.text.starts_with(b"/usr/")
        && words.is_quoted(reference.offset, reference.text.len());
    let packages = if is_quoted { holder.near_packages() } else { Vec::new() };
    let quoted = packages.into_iter().flat_map(|it| &it.paths).filter(|path| {
        path.starts_with(&directory)
            && path.parent() == directory
            && catalog.is_directory(path)
            && catalog.is_movable(path)
            && words.quotes(path.name())
    });

    // `/usr/lib/${arch}/NAME`, if the architecture's directory has that name.
    let name = words.name_after_variable(reference.offset + reference.text.len());
    let name = name.filter(|_| reference.text == b"/usr/lib/");
    let below = name.map(|name| directory.join(catalog.layout.arch.triple()).join(name));
    quoted.cloned().chain(below.filter(|it| catalog.is_movable(it))).collect()
}
