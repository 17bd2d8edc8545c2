//! A cache in front of the assembler, for builds in which only the contents of the user's files differ.
//!
//! The toolbox depends on those files' names and modes, and on the contents of the few that are read:
//! ELF files, and those that a link looks into. The key covers all of that. What is kept is the
//! assembler's own result, with a gap for the contents of each such file.

use serde::{Deserialize, Serialize};

use super::assemble::{self, Assembled, Messages};
use super::layers;
use super::plan::Plan;
use super::verbatim::{self, Verbatim};
use crate::build::toolbox::{PrefixLayer, Spec, Toolbox};
use crate::bundle::{elf, wrappers};
use crate::oci::image::Layer;
use crate::oci::layer::LayerWriter;
use crate::source::Fetcher;
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::progress;
use crate::support::store::Stamp;
use crate::support::tree::{Attributes, Content, Entry, Node, Origin, Tree, find};

const TOOLBOXES: &str = "toolboxes-2";

#[derive(Serialize, Deserialize)]
struct Kept {
    spec: Spec,
    messages: Messages,
    layers: Vec<(String, KeptLayer)>,
    outside: Listing,
}

#[derive(Serialize, Deserialize)]
enum KeptLayer {
    Written {
        blob: Digest,
        diff_id: Digest,
    },
    /// One that holds a file of the user's.
    Listed(Listing),
}

/// A tree without the contents of the user's files. Each entry has the words of its origin.
type Listing = Vec<(ImagePath, Attributes, String, KeptNode)>;

#[derive(Serialize, Deserialize)]
enum KeptNode {
    Directory,
    Symlink(Vec<u8>),
    /// A layer's record.
    Text(String),
    UsersFile,
}

pub fn toolbox(plan: &Plan, fetcher: Fetcher, writer: &LayerWriter) -> Result<Toolbox> {
    let files = verbatim::read_own(plan, fetcher)?;
    verbatim::line_end_warning(&files)?.iter().for_each(progress::warn);

    let key = key(plan, fetcher, writer, &files)?;
    // The bundler logs its decisions as it makes them, so `-vv` has it make them again.
    let may_reuse = !tracing::enabled!(tracing::Level::TRACE);
    let kept = key.filter(|_| may_reuse).and_then(|key| writer.store.record(TOOLBOXES, &key));
    if let Some(toolbox) = kept.map(|it| restore(it, &files, plan, writer)).transpose()?.flatten() {
        tracing::debug!(
            "cache hit: the toolbox, but for the contents of [[files]]; -vv bundles anew"
        );
        return Ok(toolbox);
    }

    let assembled = assemble::assemble(plan, fetcher, &files)?;
    assembled.messages.print();
    let write = |(index, (name, tree)): (usize, &(String, Tree))| {
        layers::write(index, name, tree, &plan.layout.prefix, writer)
    };
    let layers: Vec<_> = assembled.layers.iter().enumerate().map(write).collect::<Result<_>>()?;

    if let Some(key) = key.filter(|_| assembled.is_whole)
        && let Some(kept) = keep(&assembled, &layers, &files)
    {
        writer.store.put_record(TOOLBOXES, &key, &kept)?;
    }
    let Assembled { spec, outside, .. } = assembled;
    Ok(Toolbox { spec, arch: plan.layout.arch, layers, outside })
}

/// `None` if something else supplies one of the user's files too, and so has to go on agreeing with
/// it, or if a repository or an image gives files outside the prefix.
fn keep(assembled: &Assembled, written: &[PrefixLayer], files: &[Verbatim]) -> Option<Kept> {
    let count = |path: &ImagePath| contents(files, path).count();
    if assembled.repeated.iter().any(|(path, &times)| (1..=times).contains(&count(path))) {
        return None;
    }

    let layer = |((name, tree), written): (&(String, Tree), &PrefixLayer)| {
        let kept = match tree.iter().any(|(path, _)| count(path) > 0) {
            true => KeptLayer::Listed(list(tree, files)?),
            false => {
                KeptLayer::Written { blob: written.layer.digest(), diff_id: written.layer.diff_id }
            }
        };
        Some((name.clone(), kept))
    };
    Some(Kept {
        spec: assembled.spec.clone(),
        messages: assembled.messages.clone(),
        layers: assembled.layers.iter().zip(written).map(layer).collect::<Option<_>>()?,
        outside: list(&assembled.outside, files)?,
    })
}

/// `None` if a layer has left the cache, or two of the user's files for one path now differ.
fn restore(
    kept: Kept,
    files: &[Verbatim],
    plan: &Plan,
    writer: &LayerWriter,
) -> Result<Option<Toolbox>> {
    let mut layers = Vec::new();
    for (index, (name, layer)) in kept.layers.into_iter().enumerate() {
        let layer = match layer {
            KeptLayer::Written { blob, diff_id } => writer
                .recall(&blob, diff_id)
                .map(|written| PrefixLayer { name, layer: Layer::from(&written), cached: true }),
            KeptLayer::Listed(listing) => fill(listing, files)
                .map(|tree| layers::write(index, &name, &tree, &plan.layout.prefix, writer))
                .transpose()?,
        };
        let Some(layer) = layer else { return Ok(None) };
        layers.push(layer);
    }

    let Some(outside) = fill(kept.outside, files) else { return Ok(None) };
    kept.messages.print();
    Ok(Some(Toolbox { spec: kept.spec, arch: plan.layout.arch, layers, outside }))
}

fn list(tree: &Tree, files: &[Verbatim]) -> Option<Listing> {
    let listed = |(path, entry): (&ImagePath, &Entry)| {
        let node = match &entry.node {
            Node::Directory => KeptNode::Directory,
            Node::Symlink(target) => KeptNode::Symlink(target.clone()),
            Node::File(_) if contents(files, path).next().is_some() => KeptNode::UsersFile,
            Node::File(content) => KeptNode::Text(content.text_in_memory()?.to_owned()),
        };
        Some((path.clone(), entry.attributes.clone(), entry.origin.to_string(), node))
    };
    tree.iter().map(listed).collect()
}

fn fill(listing: Listing, files: &[Verbatim]) -> Option<Tree> {
    let mut tree = Tree::default();
    for (path, attributes, origin, node) in listing {
        let node = match node {
            KeptNode::Directory => Node::Directory,
            KeptNode::Symlink(target) => Node::Symlink(target),
            KeptNode::Text(text) => Node::File(text.into()),
            KeptNode::UsersFile => {
                let mut all = contents(files, &path);
                let first = all.next()?;
                all.all(|it| it.equals(first).unwrap_or(false))
                    .then(|| Node::File(first.clone()))?
            }
        };
        tree.insert(path, Entry { node, attributes, origin: Origin::named(origin) }).ok()?;
    }
    Some(tree)
}

/// What each `[[files]]` entry has for `path`.
fn contents<'f>(files: &'f [Verbatim], path: &'f ImagePath) -> impl Iterator<Item = &'f Content> {
    files.iter().filter_map(|it| it.tree.get(path)?.content())
}

/// `None` where there is little to save, or a `[[program]]` could read any file of the host.
fn key(
    plan: &Plan,
    fetcher: Fetcher,
    writer: &LayerWriter,
    files: &[Verbatim],
) -> Result<Option<Digest>> {
    let executable = std::env::current_exe().and_then(std::fs::metadata).ok();
    let Some(executable) = executable.filter(|_| !plan.apt.is_empty() && plan.programs.is_empty())
    else {
        return Ok(None);
    };

    let shapes: Vec<Digest> =
        files.iter().map(|it| shape(&it.tree, plan)).collect::<Result<_>>()?;
    let settings = (Stamp::of(&executable), writer.compression, writer.mtime);
    Ok(Some(Digest::of_hash(&(settings, inputs(plan, fetcher)?, shapes))))
}

/// All that the recipe says, and all that it resolved to.
fn inputs(plan: &Plan, fetcher: Fetcher) -> Result<Digest> {
    let mut texts = Vec::new();
    for fragment in &plan.recipe.fragments {
        texts.extend(
            [&fragment.name, &fragment.source.name, &fragment.source.text].map(String::clone),
        );
        for (index, diversion) in fragment.document.diversion.iter().enumerate() {
            let script = fragment.script(&diversion.script);
            texts.push(script.map_err(fragment.blame(format!("diversion.{index}")))?);
        }
        for (index, wrapper) in fragment.document.wrapper.iter().enumerate() {
            let script = wrappers::script(wrapper, fragment, &plan.layout);
            texts.push(script.map_err(fragment.blame(format!("wrapper.{index}")))?);
        }
    }

    let mut sections = fetcher.pins.used().platform.remove(&fetcher.arch).unwrap_or_default();
    sections.remove("base");
    let pins: Vec<_> = sections.iter().map(|(table, it)| (table, &it.asked, &it.pins)).collect();
    let locals: Vec<Digest> =
        plan.environments.iter().flat_map(|it| it.source.unpinned_inputs()).collect();
    let host = fetcher.settings.skips_linux_programs;
    Ok(Digest::of_hash(&(&plan.recipe.name, fetcher.arch, texts, pins, locals, host)))
}

/// What other layers can depend on in a tree of the user's files.
fn shape(tree: &Tree, plan: &Plan) -> Result<Digest> {
    let mut finds = plan.recipe.all(|it| &it.link).filter_map(|link| link.find.as_ref());
    if finds.any(|wanted| find(tree, &wanted.file).is_ok()) {
        return Ok(Digest::of_hash(tree));
    }

    let mut entries = Vec::new();
    for (path, entry) in tree.iter() {
        let head = entry.content().map(|content| content.head(4)).transpose()?;
        let code = entry.content().filter(|_| head.is_some_and(|head| head == elf::MAGIC));
        entries.push((path, &entry.attributes, entry.is_directory(), entry.target(), code));
    }
    Ok(Digest::of_hash(&entries))
}
