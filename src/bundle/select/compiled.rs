//! What the paths in a binary file lead to.

use memchr::memmem;

use super::holder::Holder;
use super::target::{Short, Target};
use super::{commands, tails};
use crate::bundle::aliases::Aliases;
use crate::bundle::elf::Code;
use crate::bundle::scan::{Format, Reference, Site};
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::tree::Entry;

/// The top of the prefix does not stand in for a directory with more entries than this.
const MAX_ENTRIES: usize = 16;

/// Those of the machine's files whose names a program has for no other reason.
const MACHINE_NAMES: [&str; 4] = ["passwd", "resolv.conf", "nsswitch.conf", "os-release"];

pub fn string(holder: &Holder, reference: &Reference, is_whole: bool) -> Result<Target> {
    match holder.resolve(reference) {
        // An alias would overwrite the start of the other string.
        Target::Packaged { length, .. } if is_whole && shares_its_name(holder, reference) => {
            let short = short(holder, reference, length);
            Ok(Target::Short(Box::new(Short { entries: Vec::new(), ..short })))
        }
        Target::Packaged { length, .. } => packaged(holder, reference, length, Vec::new()),
        other => {
            let shared = || shared(holder, reference).filter(|_| is_whole);
            Ok(commands::by_path(holder, reference, is_whole).or_else(shared).unwrap_or(other))
        }
    }
}

/// Constants may spell a path of the file's own package, or of one that it depends on, or the
/// directory where all keep their data.
pub fn constants(
    holder: &Holder,
    reference: &Reference,
    first: usize,
    others: &[Vec<u8>],
) -> Result<Target> {
    let Some(path) = spelled(holder, &reference.text, first) else {
        let is_data = reference.text == b"/usr/share" && others.is_empty();
        return Ok(is_data.then(|| shared(holder, reference)).flatten().unwrap_or(Target::Absent));
    };

    let overlapping: Option<Vec<_>> = others.iter().map(|it| spelled(holder, it, first)).collect();
    let can_follow = |other: &ImagePath| *other == path || (has_room(other) && has_room(&path));
    match overlapping.filter(|overlapping| overlapping.iter().all(can_follow)) {
        Some(overlapping) => packaged(holder, reference, path.as_bytes().len(), overlapping),
        None => Ok(Target::Overlapping(path)),
    }
}

/// A short directory is joined to those of the package's files in it whose names the program has,
/// and not their paths.
pub fn directory(holder: &Holder, reference: &Reference) -> Target {
    let (catalog, words, directory) = (holder.catalog, &holder.scan.words, reference.path());
    if catalog.is_unmoved(&directory) {
        return Target::Unmoved;
    }

    let is_joined = |path: &&ImagePath| {
        // The bare name of a command or a directory is as likely to be the program's own.
        let is_setting = directory.name() == b"etc"
            && catalog.view.entry(path).is_some_and(|it| it.content().is_some());
        let is_tail = words.has_string("/", path.name())
            || (is_setting && words.has_string("\0", path.name()));
        is_tail
            && directory.name() != b"usr"
            && *path != holder.path
            && catalog.is_movable(path)
            && !words.has_string("", path.as_bytes())
    };
    let mut files: Vec<_> =
        holder.own_paths_in(&directory).into_iter().filter(is_joined).cloned().collect();
    files.extend(commands::joined(holder, &directory));
    files.extend(tails::joined(holder, &directory));
    files.sort();
    files.dedup();
    if files.is_empty() {
        return Target::Unrelated;
    }

    // A call that joins it to one of the machine's files, and to none of these, is right as it is.
    let mut uses = holder.uses_of(&directory);
    uses.loads.retain(|load| {
        let joined: Vec<_> = load.passed_with.iter().map(|name| directory.join(name)).collect();
        joined.iter().any(|it| files.contains(it))
            || !joined.iter().any(|it| catalog.is_unmoved(it))
    });
    Target::Joined { files, names_machine_files: names_machine_files(holder, &directory), uses }
}

pub fn install_prefix(holder: &Holder, reference: &Reference) -> Target {
    match holder.catalog.is_unmoved(&reference.path()) {
        true => Target::Unmoved,
        false => {
            let uses = holder.uses_of(&reference.path());
            Target::Joined { files: Vec::new(), names_machine_files: false, uses }
        }
    }
}

/// Links in the prefix lead back to the machine's files, but not for a program that manages them,
/// nor where a package has a file of that name in the link's place.
fn names_machine_files(holder: &Holder, directory: &ImagePath) -> bool {
    let (catalog, words) = (holder.catalog, &holder.scan.words);
    let is_packaged = |path: &&ImagePath| {
        let entry = catalog.view.entry(path).filter(|it| it.content().is_some());
        path.parent() == *directory && entry.is_some_and(|it| catalog.wanted_owner(&it).is_some())
    };
    let hidden = catalog.rules.machine_files.iter().filter(is_packaged).map(ImagePath::name);

    hidden.chain(MACHINE_NAMES.map(str::as_bytes)).any(|name| {
        catalog.is_unmoved(&directory.join(name))
            && ["\0", "\0/", "%s/"].iter().any(|start| words.has_string(start, name))
    })
}

/// Whether code loads the `/NAME` or `NAME` of `/etc/NAME`: linkers let strings share their tails.
fn shares_its_name(holder: &Holder, reference: &Reference) -> bool {
    let Format::Elf(elf) = &holder.scan.format else { return false };
    if holder.deb.is_none() || !reference.text.starts_with(b"/etc/") || !has_room(&reference.path())
    {
        return false;
    }
    let code = Code::of(elf, holder.scan.words.bytes());
    let tails =
        ["/etc", "/etc/"].into_iter().filter_map(|it| elf.address_of(reference.offset + it.len()));
    tails.flat_map(|it| code.references_to(it)).any(|it| it.is_load_of_address())
}

fn packaged(
    holder: &Holder,
    reference: &Reference,
    length: usize,
    overlapping: Vec<ImagePath>,
) -> Result<Target> {
    Ok(match Aliases::head(&reference.text[..length]) {
        Some(head) => Target::Packaged {
            length,
            neighbours: neighbours(holder, &ImagePath::new(head))?,
            overlapping,
        },
        None => Target::Short(Box::new(short(holder, reference, length))),
    })
}

fn short(holder: &Holder, reference: &Reference, length: usize) -> Short {
    let (catalog, words) = (holder.catalog, &holder.scan.words);
    let path = ImagePath::new(&reference.text[..length]);

    let mut commands = holder.deb.into_iter().flat_map(|deb| &deb.commands);
    let holds_commands = commands.any(|command| {
        catalog.view.trace(&path.join("bin").join(command.name())).is_some()
            && words.has_string("/bin/", command.name())
    });
    let is_named_inside = other_strings(holder, reference).any(|other| {
        let other = ImagePath::new(other.literal());
        other != path && other.starts_with(&path) && catalog.is_movable(&other)
    });

    let uses = holder.uses_of(&path);
    let is_loaded = uses.loads.iter().any(|it| it.string == reference.offset);
    let is_string = matches!(reference.site, Site::String { .. });
    let is_only_loaded =
        is_string && !uses.has_others && (is_loaded || words.is_in_prose(reference.offset));
    let entries = entries(holder, &path);
    Short { length, entries, holds_commands, is_named_inside, uses, is_only_loaded }
}

fn entries(holder: &Holder, directory: &ImagePath) -> Vec<Vec<u8>> {
    let paths = holder.catalog.view.below(directory).into_iter().map(|(path, _)| path);
    let own = paths.filter(|it| it.parent() == *directory && !holder.catalog.is_excluded(it));
    let names: Vec<_> = own.map(|path| path.name().to_vec()).collect();

    let is_listed = directory.name().ends_with(b".d");
    if is_listed || names.len() > MAX_ENTRIES { Vec::new() } else { names }
}

/// A directory that all packages share, to which the program adds a name of its own.
fn shared(holder: &Holder, reference: &Reference) -> Option<Target> {
    let is_shared = reference.text.starts_with(b"/usr/") && holder.is_shared(&reference.path());
    let mut parts = is_shared.then(|| holder.own_paths_in(&reference.path()))?;
    parts.sort();
    parts.dedup();
    parts.retain(|path| {
        holder.catalog.is_directory(path)
            && holder.catalog.is_movable(path)
            && !other_strings(holder, reference).any(|other| other.path().starts_with(path))
            && holder.scan.words.has(path.name())
    });

    let (length, parts) = (reference.text.len(), parts.into_iter().cloned().collect::<Vec<_>>());
    (!parts.is_empty()).then_some(Target::Shared { length, parts })
}

/// What a string is read in the light of. Constants stand alone.
fn other_strings<'h>(
    holder: &'h Holder,
    reference: &Reference,
) -> impl Iterator<Item = &'h Reference> {
    let is_string = |it: &Reference| matches!(it.site, Site::String { .. });
    let all = if is_string(reference) { &holder.scan.references[..] } else { &[] };
    all.iter().filter(move |it| is_string(it))
}

/// The shortest start of `text` that a near package has and that can move. `first` is the length of
/// the first constant.
fn spelled(holder: &Holder, text: &[u8], first: usize) -> Option<ImagePath> {
    let deb = holder.deb?;
    let mut packages = holder.near_packages();
    packages.retain(|other| other.is_sibling_of(deb) || other.libraries.is_empty());
    packages.extend(holder.catalog.installed.siblings(deb));

    let ends = (first..=text.len()).filter(|&end| matches!(text.get(end), None | Some(b'/')));
    let starts = ends.map(|end| Reference::new(&text[..end], 0, Site::String { is_whole: false }));
    let packaged = starts.filter(|start| {
        let path = start.path();
        path.as_bytes() == start.text
            && packages.iter().any(|it| it.paths.contains(&path))
            && matches!(holder.resolve(start), Target::Packaged { .. })
    });

    let paths: Vec<_> = packaged.map(|it| it.path()).collect();
    let holds_prefix =
        |it: &ImagePath| it.as_bytes().len() >= holder.catalog.layout.prefix.as_bytes().len();
    let best = paths
        .iter()
        .find(|it| has_room(it) || (holds_prefix(it) && !entries(holder, it).is_empty()));
    best.or(paths.first()).cloned()
}

fn has_room(path: &ImagePath) -> bool {
    Aliases::head(path.as_bytes()).is_some()
}

/// A configuration file that is read through an alias seems to lie at the top of the prefix, so the
/// neighbours that it names are needed there too.
fn neighbours(holder: &Holder, path: &ImagePath) -> Result<Vec<ImagePath>> {
    let catalog = holder.catalog;
    let entry = catalog.view.entry(path).filter(|_| path.starts_with(&ImagePath::new("/etc")));
    let Some((content, deb)) = entry.as_ref().and_then(Entry::content).zip(catalog.supplier(path))
    else {
        return Ok(Vec::new());
    };

    let (text, directory) = (content.bytes()?, path.parent());
    let beside = deb.paths.iter().filter(|it| *it != path && it.parent() == directory);
    let named =
        beside.filter(|it| memmem::find(&text, it.name()).is_some() && catalog.is_movable(it));
    Ok(named.cloned().collect())
}
