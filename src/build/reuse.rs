//! Sparing a build the packages when only the contents of the user's files have changed.
//!
//! The other layers depend on those files' names and modes, and on the contents of the few that
//! are read: ELF files, and those that a link looks into. The key covers all of that.

use serde::{Deserialize, Serialize};

use super::assemble::Remarks;
use super::cut;
use super::plan::Plan;
use super::verbatim::{self, Verbatim};
use crate::build::toolbox::{PrefixLayer, Spec, Toolbox};
use crate::bundle::elf;
use crate::bundle::{Assembly, Part, wrappers};
use crate::oci::image::Layer;
use crate::oci::layer::LayerWriter;
use crate::source::Fetcher;
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::store::Stamp;
use crate::support::tree::{Entry, Origin, Tree, find};

const TOOLBOXES: &str = "toolboxes-1";

pub struct Reuse<'a> {
    plan: &'a Plan,
    writer: &'a LayerWriter,
    key: Digest,
    files: Vec<Verbatim<'a>>,
}

#[derive(Serialize, Deserialize)]
struct Kept {
    spec: Spec,
    remarks: Remarks,
    /// Those directories of the user's that a package or tool brought first.
    shared: Vec<ImagePath>,
    /// Name, blob and diff ID.
    layers: Vec<(String, Digest, Digest)>,
}

impl<'a> Reuse<'a> {
    /// `None` where there is nothing to spare, or a `[[program]]` could read any file of the host.
    pub fn of(plan: &'a Plan, fetcher: Fetcher, writer: &'a LayerWriter) -> Result<Option<Self>> {
        let executable = std::env::current_exe().and_then(std::fs::metadata);
        let Some(executable) =
            executable.ok().filter(|_| !plan.apt.is_empty() && plan.programs.is_empty())
        else {
            return Ok(None);
        };

        let files = verbatim::read_own(plan, fetcher)?;
        let shapes: Vec<Digest> =
            files.iter().map(|it| shape(&it.tree, plan)).collect::<Result<_>>()?;
        let settings = (Stamp::of(&executable), writer.compression, writer.mtime);
        let key = Digest::of_hash(&(settings, inputs(plan, fetcher)?, shapes));
        Ok(Some(Self { plan, writer, key, files }))
    }

    /// The toolbox, if an earlier build left all its layers but those of the user's files.
    pub fn recall(&self) -> Result<Option<Toolbox>> {
        let kept = self.writer.store.record(TOOLBOXES, &self.key);
        let Some(Kept { spec, remarks, shared, layers }) = kept else { return Ok(None) };

        let (own, outside) = self.own_layers(&shared)?;
        let layer = |(name, blob, diff_id): (String, Digest, Digest)| {
            own.iter().find(|it| it.name == name).cloned().or_else(|| {
                let written = self.writer.recall(&blob, diff_id)?;
                Some(PrefixLayer { name, layer: Layer::from(&written), cached: true })
            })
        };
        let Some(layers) = layers.into_iter().map(layer).collect() else { return Ok(None) };

        remarks.print();
        Ok(Some(Toolbox { spec, arch: self.plan.layout.arch, layers, outside }))
    }

    /// The directories that [`keep`](Self::keep) needs, from the parts of a whole build.
    pub fn shared_directories(&self, parts: &[Part]) -> Vec<ImagePath> {
        let is_own = |path: &ImagePath| {
            parts.iter().any(|part| part.name == verbatim::FILES && part.notes.contains_key(path))
        };
        let entries = self.files.iter().flat_map(|it| it.tree.under(&self.plan.layout.prefix));
        let shared = entries.filter(|(path, entry)| entry.is_directory() && !is_own(path));
        shared.map(|(path, _)| path.clone()).collect()
    }

    /// Keeps a whole build for [`recall`](Self::recall), if that would arrive at the same result.
    /// It would not where a package supplies one of the user's files too, or a `[[link]]` or
    /// repository lies outside the prefix.
    pub fn keep(&self, toolbox: &Toolbox, remarks: Remarks, shared: Vec<ImagePath>) -> Result<()> {
        let (own, outside) = self.own_layers(&shared)?;
        let is_in_toolbox = |own: &PrefixLayer| {
            toolbox
                .layers
                .iter()
                .any(|it| it.name == own.name && it.layer.diff_id == own.layer.diff_id)
        };
        let is_alike = own.iter().all(is_in_toolbox)
            && Digest::of_hash(&outside) == Digest::of_hash(&toolbox.outside);
        if !is_alike {
            return Ok(());
        }

        let layers = toolbox.layers.iter();
        let layers = layers.map(|it| (it.name.clone(), it.layer.digest(), it.layer.diff_id));
        let kept = Kept { spec: toolbox.spec.clone(), remarks, shared, layers: layers.collect() };
        self.writer.store.put_record(TOOLBOXES, &self.key, &kept)
    }

    fn own_layers(&self, shared: &[ImagePath]) -> Result<(Vec<PrefixLayer>, Tree)> {
        let prefix = &self.plan.layout.prefix;
        let mut assembly = Assembly::new(prefix);
        let directory = Entry::directory(&Origin::named("a package"));
        shared
            .iter()
            .try_for_each(|path| assembly.whole.insert(path.clone(), directory.clone()))?;

        for files in &self.files {
            assembly.begin(files.name(), true);
            files.place(&mut assembly)?;
        }
        let (parts, outside) = assembly.finish();
        Ok((cut::write_layers(parts, prefix, None, self.writer)?, outside))
    }
}

/// All that the recipe says, and all that it resolved to.
fn inputs(plan: &Plan, fetcher: Fetcher) -> Result<Digest> {
    let mut texts = Vec::new();
    for fragment in &plan.recipe.fragments {
        texts.extend(
            [&fragment.name, &fragment.source.name, &fragment.source.text].map(String::clone),
        );
        for (index, wrapper) in fragment.document.wrapper.iter().enumerate() {
            let script = wrappers::script(wrapper, fragment, &plan.layout);
            texts.push(script.map_err(fragment.blame(format!("wrapper.{index}")))?);
        }
    }

    let mut sections = fetcher.pins.used().platform.remove(&fetcher.arch).unwrap_or_default();
    sections.remove("base");
    let pins: Vec<_> = sections.iter().map(|(table, it)| (table, &it.asked, &it.pins)).collect();
    let locals: Vec<Digest> = plan.python.iter().flat_map(|it| it.local_builds()).collect();
    Ok(Digest::of_hash(&(&plan.recipe.name, fetcher.arch, texts, pins, locals)))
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
