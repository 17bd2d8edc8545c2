//! Step 3: whether a reference moves, and where to. Nothing is read here and nothing is written.
//!
//! `docs/portability.md` has the same table in words.

mod decision;
mod room;
#[cfg(test)]
mod tests;

pub use decision::{Decision, Kind, NewString, To};
pub use room::Room;

use super::aliases::OVERWRITTEN;
use super::elf::RunPath;
use super::elf::loader::VARIABLES;
use super::layout::PrefixPath;
use super::scan::{Payload, Reference, Shebang, Site, Uses};
use super::select::{LDD, Short, Target};
use crate::source::apt::is_command;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use Decision::{Cannot, Leave, Move, Partly};

/// `is_asked_for` says whether the recipe names the package of the file that holds the reference.
pub fn decide(
    reference: &Reference,
    target: &Target,
    is_asked_for: bool,
    room: &mut Room,
) -> Result<Decision> {
    let text = &reference.text[..];
    let cannot = |kind: Kind| Cannot(kind.about([String::from_utf8_lossy(text)]));
    let is_generated = is_asked_for && (text.starts_with(b"/etc/") || text.starts_with(b"/var/"));
    let is_own_command = || is_asked_for && is_command(&room.layout.original(room.file.in_image()));

    Ok(match (&reference.site, target) {
        (_, Target::Unmoved) => Leave("it is the base's"),
        (_, Target::Excluded) => Leave("the recipe does without it"),
        (_, Target::Unrelated) => Leave("nothing shows that the file means a package's"),
        (_, Target::State(path)) if is_asked_for => Cannot(Kind::Generated.about([path])),
        (_, Target::State(_)) => Leave("it is there to be written to"),

        (Site::Library | Site::Opened { is_sure: true }, Target::Absent) => cannot(Kind::NoLibrary),
        (Site::Shebang(_), Target::Absent) if is_own_command() => cannot(Kind::NoInterpreter),
        (Site::Link, Target::Absent) if is_generated => cannot(Kind::Generated),
        (_, Target::Absent) => Leave("no package has it"),

        (_, Target::LeftOut) => cannot(Kind::LeftOut),
        (_, Target::Library(_)) => Leave("the loader finds it"),
        (_, Target::Data) => data_directories(text, room),
        (_, Target::Command { uses: None, .. }) => Move(To::CommandLine),
        (_, Target::Command { uses: Some(uses), is_packaged }) => {
            command(&reference.path(), uses, *is_packaged, room)
        }

        (Site::Loader, Target::Loader) => Move(To::PrivateLoader),
        (Site::LoaderVariable, Target::Loader) => variable(text),
        (Site::Ldd, Target::Loader) => {
            Move(To::Path { length: text.len(), place: room.layout.place(&ImagePath::new(LDD)) })
        }
        (_, Target::Loader) => loader(text, room)?,
        (Site::RunPath(old), Target::Directories(entries)) => run_path(old, entries, room)?,
        (
            Site::Shebang(line),
            Target::Interpreter { place, shell, .. } | Target::Applet { place, shell },
        ) => shebang(line, place, shell.as_ref()).unwrap_or_else(|| cannot(Kind::Payload)),

        // Where any length fits, the path is spelled out.
        (_, Target::Applet { place, .. }) => {
            Move(To::Path { length: text.len(), place: place.clone() })
        }
        (
            Site::Text { .. } | Site::Link,
            &Target::Packaged { length, .. } | &Target::Shared { length, .. },
        ) => Move(To::Path { length, place: room.layout.place(&ImagePath::new(&text[..length])) }),

        // Elsewhere it keeps its length.
        (_, Target::Packaged { length, neighbours, overlapping }) => {
            alias(&text[..*length], neighbours, overlapping, room)?
        }
        (_, Target::Overlapping(path)) => Cannot(Kind::Overlapping.about([path])),
        (_, Target::Shared { parts, .. }) => shared(text, parts, room)?,
        (site, Target::Short(short)) => too_short(site, &text[..short.length], short, room),

        (_, Target::Joined { files, names_machine_files: true, .. }) => {
            Cannot(Kind::Joined.about(files))
        }
        (_, Target::Joined { files, uses, .. }) => match room.new_string(&reference.path(), uses) {
            Some(new) if files.is_empty() || !uses.has_others => Move(To::NewString(new)),
            Some(new) => Partly(To::NewString(new), Kind::OtherUses.about(files)),
            None if files.is_empty() => Leave("no instruction loads it"),
            None => Cannot(Kind::Joined.about(files)),
        },

        (_, Target::Directories(_) | Target::Interpreter { .. }) => Leave("it is no path"),
    })
}

/// The toolbox's `share` takes the place of the base's `/usr/local/share`, which is as long.
fn data_directories(old: &[u8], room: &Room) -> Decision {
    let share = room.layout.place(&ImagePath::new("/usr/share")).to_string();
    match share.len() <= old.len() {
        true => {
            Move(To::Alias { text: format!("{share:/<0$}", old.len()).into(), links: Vec::new() })
        }
        false => Leave("the prefix does not fit"),
    }
}

/// The old string stays, since a base may have the command, and an alias would change its name.
fn command(path: &ImagePath, uses: &Uses, is_packaged: bool, room: &mut Room) -> Decision {
    let place =
        if is_packaged { room.layout.place(path) } else { room.layout.bin().join(path.name()) };
    match room.new_string_for(path, place, uses) {
        Some(new) if uses.has_others => Partly(To::NewString(new), Kind::OtherUses.about([path])),
        Some(new) => Move(To::NewString(new)),
        None => Cannot(Kind::TooShort.about([path])),
    }
}

fn loader(old: &[u8], room: &Room) -> Result<Decision> {
    let place = room.layout.loader();
    if place.in_image().as_bytes().len() > old.len() {
        let (file, old) = (room.file, old.escape_ascii());
        return Err(error!(Elf, "{file} has no room for {place} in place of {old}")
            .help("link it with the usual loader, or choose a shorter `prefix`"));
    }
    Ok(Move(To::Path { length: old.len(), place }))
}

fn variable(old: &[u8]) -> Decision {
    let renamed = VARIABLES.iter().find(|(name, _)| name.as_bytes() == old);
    renamed.map_or(Leave("the loader has no other name for it"), |it| Move(To::Variable(it.1)))
}

fn run_path(old: &RunPath, entries: &[(String, bool)], room: &mut Room) -> Result<Decision> {
    let (mut kept, mut links) = (Vec::new(), Vec::new());
    for (entry, is_packaged) in entries {
        let (literal, variables) = entry.split_at(entry.find("/$").unwrap_or(entry.len()));
        if !is_packaged {
            kept.push(entry.clone());
        } else if let Some((text, link)) = room.alias(literal.as_bytes())? {
            kept.push(format!("{}{variables}", String::from_utf8_lossy(&text)));
            links.push(link);
        }
    }

    let text = kept.join(":");
    Ok(if text == old.string.text {
        Leave("it leads into the prefix")
    } else if old.replace(&text).is_some() {
        Move(To::RunPath { text, links })
    } else {
        Cannot(Kind::RunPath.about([&old.string.text]))
    })
}

/// `None` if there is no way that leaves the payload intact.
fn shebang(
    old: &Shebang,
    interpreter: &PrefixPath,
    shell: Option<&PrefixPath>,
) -> Option<Decision> {
    let (new, interpreter) = (Shebang::line_for(interpreter, old.arguments()), interpreter.clone());
    Some(match old.payload {
        Payload::Movable => Move(To::Path { length: old.line.len(), place: interpreter }),
        _ if new == old.line.trim_end_matches(' ') => Leave("it leads into the prefix"),
        Payload::Fixed | Payload::Library if new.len() <= old.line.len() => {
            Move(To::PaddedLine(interpreter))
        }
        Payload::Fixed | Payload::Signed => {
            Move(To::Launcher { interpreter, shell: shell?.clone() })
        }
        Payload::Library => return None,
    })
}

fn alias(
    old: &[u8],
    neighbours: &[ImagePath],
    overlapping: &[ImagePath],
    room: &mut Room,
) -> Result<Decision> {
    let path = ImagePath::new(old);
    let file = room.layout.place(&path);
    let beside = neighbours.iter().filter_map(|it| room.top_link(it, room::named(&file, it)));
    let mut links: Vec<_> = beside.collect();

    let Some((text, link)) = room.alias(old)? else {
        return Ok(Cannot(Kind::TooShort.about([path])));
    };
    for other in overlapping {
        // An alias changes the first byte of its name too, if that name is taken.
        let other = room.alias(other.as_bytes())?;
        if other.is_none_or(|(other, _)| other[OVERWRITTEN] != text[OVERWRITTEN]) {
            return Ok(Cannot(Kind::Overlapping.about([path])));
        }
    }
    links.push(link);
    Ok(Move(To::Alias { text, links }))
}

fn shared(directory: &[u8], parts: &[ImagePath], room: &mut Room) -> Result<Decision> {
    let names: Vec<&[u8]> = parts.iter().map(ImagePath::name).collect();
    Ok(match room.alias(directory)? {
        Some((text, link)) => Move(To::Alias { text, links: vec![link] }),
        None => {
            room.at_top(directory, &names).unwrap_or(Leave("the prefix cannot stand in for it"))
        }
    })
}

/// A path with no room for a name after the prefix. The first way that works is taken.
fn too_short(site: &Site, old: &[u8], short: &Short, room: &mut Room) -> Decision {
    let path = ImagePath::new(old);
    let is_command = is_command(&path) && matches!(site, Site::String { is_whole: true });

    if !is_command {
        let names: Vec<&[u8]> = short.entries.iter().map(Vec::as_slice).collect();
        if let Some(decision) = room.at_top(old, &names) {
            return decision;
        }
        if let Some(text) = room.prefix_for(old).filter(|_| short.holds_commands) {
            return Move(To::Alias { text, links: Vec::new() });
        }
        if short.is_named_inside {
            return Leave("the file names what is in it");
        }
    }

    let to = |new| if is_command { To::Command(Some(new)) } else { To::NewString(new) };
    match room.new_string(&path, &short.uses) {
        Some(new) if short.is_only_loaded => Move(to(new)),
        Some(new) => Partly(to(new), Kind::OtherUses.about([path])),
        // The bare name suits only a search of `PATH`.
        None if is_command => Partly(To::Command(None), Kind::TooShort.about([path])),
        None => Cannot(Kind::TooShort.about([path])),
    }
}
