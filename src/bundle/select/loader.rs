//! Whether a file that speaks to the loader means the toolbox's.

use super::holder::Holder;
use super::target::Target;
use crate::bundle::scan::Format;
use crate::source::apt::is_command;
use crate::support::path::ImagePath;

pub const LDD: &str = "/usr/bin/ldd";

/// It does if it names a library of its own package that it is not linked to. That library is built
/// for our C library, and so is of use only to bundled programs. Many other files merely pass the
/// variable on, or clear it.
pub fn variable(holder: &Holder) -> Target {
    let is_library = |path: &ImagePath| path.name().split(|&it| it == b'.').any(|it| it == b"so");
    let diverted = &holder.catalog.installed.diverted;
    let is_command = |path| is_command(path) || diverted.iter().any(|(_, real)| real == path);
    let linked: &[String] = match &holder.scan.format {
        Format::Elf(elf) if is_command(holder.path) || is_library(holder.path) => &elf.needed,
        Format::Elf(_) => return Target::Unrelated,
        _ => &[],
    };
    let is_preloaded = |path: &ImagePath| {
        is_library(path)
            && !linked.iter().any(|it| it.as_bytes().starts_with(path.name()))
            && holder.scan.words.has(path.name())
    };

    let siblings = holder.deb.into_iter().flat_map(|deb| holder.catalog.installed.siblings(deb));
    match siblings.flat_map(|deb| &deb.paths).any(is_preloaded) {
        true => Target::Loader,
        false => Target::Unrelated,
    }
}

pub fn ldd(holder: &Holder) -> Target {
    match holder.catalog.is_movable(&ImagePath::new(LDD)) {
        true => Target::Loader,
        false => Target::Absent,
    }
}
