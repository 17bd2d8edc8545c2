//! Giving each reference of a file its target, and listing the files that those targets bring in.

use super::catalog::Catalog;
use super::holder::Holder;
use super::target::Target;
use super::{commands, compiled, libraries, loader, written};
use crate::bundle::aliases::Aliases;
use crate::bundle::layout::PrefixPath;
use crate::bundle::linker::Linker;
use crate::bundle::scan::{Format, Reference, Site};
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::record::Reason;
use crate::support::tree::{Ecosystem, Entry};

/// `is_placed` says what the prefix has so far.
pub fn references(
    holder: &Holder,
    linker: &Linker,
    is_placed: &dyn Fn(&PrefixPath) -> bool,
) -> Result<Vec<(Reference, Target)>> {
    let mut resolved: Vec<(Reference, Target)> = Vec::new();
    for reference in holder.scan.references.iter().filter(|it| is_credible(holder, it)) {
        let target = match &reference.site {
            Site::Interpreter | Site::Loader => Target::Loader,
            Site::LoaderVariable => loader::variable(holder),
            Site::Ldd => loader::ldd(holder),
            Site::RunPath(it) => {
                libraries::run_path(&it.string.text, holder.path, holder.catalog, linker)
            }
            Site::String { is_whole } => compiled::string(holder, reference, *is_whole)?,
            Site::Constants { .. } if is_known_string(reference.offset, &resolved) => continue,
            Site::Constants { pieces, others } => {
                compiled::constants(holder, reference, pieces[0].part.end, others)?
            }
            Site::Directory => compiled::directory(holder, reference),
            Site::InstallPrefix => compiled::install_prefix(holder, reference),
            Site::Text { is_install_directory } => {
                written::path(holder, reference, *is_install_directory)
            }
            Site::Shebang(_) => {
                written::interpreter(holder, reference, is_relocatable(holder.entry), is_placed)
            }
            Site::Opened { .. } => libraries::by_name(&reference.text, holder.catalog),
            Site::DataDirectories if holder.deb.is_some() => Target::Data,
            Site::DataDirectories => Target::Unrelated,
            Site::Library | Site::Link => Target::Absent,
        };

        // Only the arguments follow a `#!` line, and they stay with its interpreter.
        let is_last = matches!(reference.site, Site::Shebang(_))
            && !matches!(target, Target::Interpreter { .. } | Target::Applet { .. });
        resolved.push((reference.clone(), target));
        if is_last {
            break;
        }
    }

    let left_out =
        commands::essential(holder).into_iter().filter(|it| commands::is_left_out(holder, it));
    let text = |it: &ImagePath| {
        Reference::new(it.as_bytes(), 0, Site::Text { is_install_directory: false })
    };
    resolved.extend(left_out.map(|it| (text(it), Target::LeftOut)));
    Ok(resolved)
}

/// `None` for a relative link within the prefix, which is right as it is.
pub fn link(path: &ImagePath, text: &[u8], catalog: &Catalog) -> Option<(Reference, Target)> {
    if path.starts_with(&catalog.layout.prefix) && !text.starts_with(b"/") {
        return None;
    }
    let destination = path.link_destination(text);
    let target = match catalog.view.trace(&destination) {
        _ if catalog.is_unmoved(&destination) => Target::Unmoved,
        Some(_) => Target::packaged(destination.as_bytes().len()),
        None => Target::Absent,
    };
    Some((Reference::new(destination.as_bytes(), 0, Site::Link), target))
}

/// The files that a reference in the file at `by` brings in.
pub fn files(
    reference: &Reference,
    target: &Target,
    by: &PrefixPath,
    catalog: &Catalog,
) -> Vec<(ImagePath, Reason)> {
    let start = |length: usize| ImagePath::new(&reference.text[..length]);
    let named_as = |by: &PrefixPath, path: &ImagePath, name: &ImagePath| {
        (path.clone(), Reason::Named { by: by.clone().into(), path: name.to_string() })
    };
    let named = |path: &ImagePath| named_as(by, path, path);
    let runs = |path: ImagePath| vec![(path, Reason::Interpreter { by: by.clone().into() })];

    match (&reference.site, target) {
        (_, Target::Packaged { length, neighbours, .. }) => {
            let file = catalog.layout.place(&start(*length));
            let neighbours = neighbours.iter().map(|it| named_as(&file, it, it));
            [named(&start(*length))].into_iter().chain(neighbours).collect()
        }
        (_, Target::Short(short)) => vec![named(&start(short.length))],
        (_, Target::Command { is_packaged: true, .. }) => vec![named(&reference.path())],
        (_, Target::Library(path)) => {
            vec![(path.clone(), Reason::Loaded { by: by.clone().into() })]
        }
        (_, Target::Overlapping(path)) => vec![named(path)],
        (Site::Text { .. }, Target::Applet { .. }) => vec![named(&reference.path())],
        (Site::Text { .. }, Target::Shared { parts, .. })
        | (_, Target::Joined { files: parts, .. }) => parts.iter().map(named).collect(),
        (_, Target::Shared { parts, .. }) => {
            parts.iter().map(|it| named_as(by, it, &reference.path())).collect()
        }
        (Site::Ldd, Target::Loader) => vec![named(&ImagePath::new(loader::LDD))],
        (Site::Interpreter, Target::Loader) => runs(catalog.layout.original_loader()),
        (_, Target::Interpreter { brings: Some(path), .. }) => runs(path.clone()),
        _ => Vec::new(),
    }
}

/// Commands and libraries that a file names without a directory. Any word could be one, so only
/// those of its own package and of that package's direct dependencies count.
pub fn mentions(holder: &Holder, is_new: impl Fn(&ImagePath) -> bool) -> Vec<(ImagePath, Reason)> {
    let is_text = match holder.scan.format {
        Format::Elf(_) => false,
        Format::Script { is_text } => is_text,
        Format::Text => true,
        _ => return Vec::new(),
    };
    let by: ImagePath = holder.catalog.layout.place(holder.path).into();
    let reason = |it: &ImagePath| Reason::Named {
        by: by.clone(),
        path: it.name().escape_ascii().to_string(),
    };

    // A dependency's module is mostly unused, so only a quoted name counts there.
    let is_module = matches!(holder.scan.format, Format::Text) && !holder.is_whole;
    let near = holder.near_packages();
    let further = holder.deb.filter(|_| holder.is_whole).map(|it| holder.catalog.declared(it));
    let further = further.unwrap_or_default();

    let paths = near.iter().flat_map(|it| it.commands.iter().chain(&it.libraries));
    let paths = paths.chain(further.iter().flat_map(|it| &it.commands));
    let open = paths.filter(|it| is_new(it) && !holder.catalog.is_excluded(it));
    let named = open.filter(|it| match is_module {
        true => holder.scan.words.quotes(it.name()),
        false => holder.scan.words.mentions(it.name(), is_text),
    });
    let essential = commands::essential(holder).into_iter();
    named
        .chain(essential.filter(|it| !commands::is_left_out(holder, it)))
        .map(|it| (it.clone(), reason(it)))
        .collect()
}

/// Conda's and Python's packages are made to be moved; the rest have paths compiled in.
pub fn is_relocatable(entry: &Entry) -> bool {
    let ecosystem = entry.origin.package().map(|package| package.ecosystem);
    matches!(ecosystem, Some(Ecosystem::Conda | Ecosystem::Pypi))
}

/// In bytecode, only a path of the package's own files is sure to be a path.
fn is_credible(holder: &Holder, reference: &Reference) -> bool {
    let is_own =
        |deb| holder.catalog.supplier(&reference.path()).is_some_and(|it| it.is_sibling_of(deb));
    !matches!(holder.scan.format, Format::Bytecode)
        || (holder.is_whole
            && holder.deb.is_some_and(is_own)
            && Aliases::head(&reference.text).is_some())
}

/// Code may copy from a string that is settled as such.
fn is_known_string(offset: usize, resolved: &[(Reference, Target)]) -> bool {
    resolved.iter().any(|(it, target)| {
        it.offset == offset
            && matches!(it.site, Site::String { .. })
            && !matches!(target, Target::Absent)
    })
}
