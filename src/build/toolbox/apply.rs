//! Applying a toolbox to a base, and removing one again.

use std::collections::BTreeMap;

use serde_json::json;

use super::label::LABEL_VERSION;
use super::{LABEL, Label, LabelledLayer, Role, Toolbox, configure, exports, fit, outside};
use crate::oci::image::{Annotations, Config, Image, Layer};
use crate::oci::layer::{Kind, LayerWriter, Merged, Pack};
use crate::recipe::{Fit, FitTime};
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::json;
use crate::support::path::ImagePath;
use crate::support::tree::{Origin, Tree};

/// The deepest stack that Docker runs.
const MAX_LAYERS: usize = 125;

pub struct Applied {
    pub image: Image,
    /// What was done to fit this base.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// The layers that were made for this base, and were not in the cache.
    pub written: Vec<Digest>,
}

struct NewLayer {
    name: String,
    role: Role,
    layer: Layer,
    cached: bool,
}

/// What goes outside the prefix on one base.
#[derive(Default)]
struct Fitting {
    layers: Vec<NewLayer>,
    notes: Vec<String>,
    redirected: BTreeMap<ImagePath, ImagePath>,
}

impl Toolbox {
    /// The base with this toolbox on top, in place of any that it had.
    pub fn apply_to(&self, base: &Image, writer: &LayerWriter) -> Result<Applied> {
        let platform = base.platform();
        if platform.arch() != Some(self.arch) {
            let ours = self.arch.platform();
            return Err(error!(Platform, "the base is for {platform}, and the toolbox for {ours}")
                .help("choose the base's platform with --platform"));
        }

        let older = Label::read(&base.config)?;
        let on_scratch = older.as_ref().map_or(base.layers.is_empty(), |it| it.on_scratch);
        let buried = older.as_ref().and_then(|older| buried_warning(older, base));

        let base = older.map_or_else(|| base.clone(), |older| without_toolbox(&older, base));
        let Fitting { layers: fitted, mut notes, redirected } =
            self.fit_to(&base, on_scratch, writer)?;
        let room = MAX_LAYERS.saturating_sub(base.layers.len() + fitted.len());
        let mut ours = self.prefix_layers(room, writer, &mut notes)?;
        ours.extend(fitted);

        let mut config = base.config.clone();
        let (replaced, mut warnings) = configure::apply(&self.spec, &mut config);
        warnings.extend(buried);
        warnings.extend(self.unknown_user_warning().filter(|_| base.layers.is_empty()));
        let layers = ours.iter().map(NewLayer::labelled).collect();
        let spec = self.spec.clone();
        let label =
            Label { version: LABEL_VERSION, spec, layers, replaced, redirected, on_scratch };
        config.insert_in_setting("Labels", LABEL, json::sorted(&label));
        self.extend_history(&mut config, base.layers.len(), &ours, writer.mtime)?;

        let written = ours.iter().filter(|it| !it.cached).map(|it| it.layer.digest()).collect();
        let layers = base.layers.into_iter().chain(ours.into_iter().map(|ours| ours.layer));
        let image = Image::assemble(config, layers.collect(), Annotations::new());
        Ok(Applied { image, notes, warnings, written })
    }

    fn unknown_user_warning(&self) -> Option<String> {
        let name = self.spec.image.user.as_ref()?.split(':').next()?;
        let is_known = ["", "root"].contains(&name)
            || name.parse::<u32>().is_ok()
            || self.spec.fit.user.as_ref().is_some_and(|account| account.name == name);
        (!is_known).then(|| format!("scratch has no account {name} to run as; add it with [user]"))
    }

    fn fit_to(&self, base: &Image, on_scratch: bool, writer: &LayerWriter) -> Result<Fitting> {
        let mut fitting = Fitting::default();
        if !self.reads_base() && !on_scratch {
            fitting.layers.extend(self.profile_layer(&Merged::default(), writer)?);
            return Ok(fitting);
        }

        let mut merged = base.merged(&writer.store)?;
        check_parents(&self.spec.prefix, &merged)?;

        // The user's files may go in the account's directories, which `oh-init` would leave as root's.
        let is_due = self.spec.fit.when == FitTime::Build || !self.outside.is_empty();
        let due = if is_due { &self.spec.fit } else { &Fit::default() };
        let fit = fit::compute(&self.spec, due, base, &merged, on_scratch, &writer.store)?;
        fitting.notes = fit.notes;
        if !fit.tree.is_empty() {
            let ours = NewLayer::write("fit", Role::Fit, &fit.tree, None, writer)?;
            merged.apply(&ours.layer.listing(&writer.store)?);
            fitting.layers.push(ours);
        }
        if let Some(ours) = self.profile_layer(&merged, writer)? {
            merged.apply(&ours.layer.listing(&writer.store)?);
            fitting.layers.push(ours);
        }
        if !self.outside.is_empty() {
            let (tree, redirected) = outside::place(&self.outside, &merged, &fit.owned)?;
            fitting.layers.push(NewLayer::write("outside", Role::Outside, &tree, None, writer)?);
            fitting.redirected = redirected;
        }
        Ok(fitting)
    }

    fn profile_layer(&self, base: &Merged, writer: &LayerWriter) -> Result<Option<NewLayer>> {
        let tree = exports::profile(&self.spec, base)?;
        (!tree.is_empty())
            .then(|| NewLayer::write("profile", Role::Fit, &tree, None, writer))
            .transpose()
    }

    /// The prefix's layers, merged into one if there is no room for them all.
    fn prefix_layers(
        &self,
        room: usize,
        writer: &LayerWriter,
        notes: &mut Vec<String>,
    ) -> Result<Vec<NewLayer>> {
        let role = Role::Prefix;
        if self.layers.len() <= room {
            let layers = self.layers.iter().cloned();
            return Ok(layers
                .map(|it| NewLayer { name: it.name, role, layer: it.layer, cached: true })
                .collect());
        }
        if room == 0 {
            return Err(error!(
                Limit,
                "the base leaves no room within Docker's {MAX_LAYERS} layers"
            )
            .help("flatten the base first, as with `crane flatten`"));
        }

        let packs = self.layers.iter().map(|ours| ours.layer.pack(&writer.store));
        let mut tree = Tree::default();
        for (path, entry) in Pack::stack(&packs.collect::<Result<Vec<_>>>()?, &Origin::named("us"))
        {
            tree.insert(path, entry)?;
        }
        notes.push(format!("merged the toolbox into one layer, to stay within {MAX_LAYERS}"));
        Ok(vec![NewLayer::write("toolbox", role, &tree, Some(&self.spec.prefix), writer)?])
    }

    fn extend_history(
        &self,
        config: &mut Config,
        base_layers: usize,
        ours: &[NewLayer],
        time: u64,
    ) -> Result<()> {
        let created = i64::try_from(time).ok().and_then(|at| jiff::Timestamp::from_second(at).ok());
        let created = created
            .ok_or_else(|| {
                error!(Usage, "SOURCE_DATE_EPOCH is {time}, which is past the year 9999")
            })?
            .to_string();

        let mut history = config.history(base_layers);
        history.extend(ours.iter().map(|NewLayer { name, .. }| {
            json!({"created": created, "created_by": format!("ohpack {}: {name}", self.spec.name)})
        }));
        config.set("history", history);
        config.set("created", created);
        Ok(())
    }
}

impl NewLayer {
    fn write(
        name: &str,
        role: Role,
        tree: &Tree,
        opaque: Option<&ImagePath>,
        writer: &LayerWriter,
    ) -> Result<Self> {
        let written = writer.write(name, tree, opaque)?;
        Ok(Self { name: name.into(), role, layer: Layer::from(&written), cached: written.cached })
    }

    fn labelled(&self) -> LabelledLayer {
        LabelledLayer { name: self.name.clone(), role: self.role, diff_id: self.layer.diff_id }
    }
}

/// Our layers name the directories above the prefix, so they must not differ from the base's.
fn check_parents(prefix: &ImagePath, base: &Merged) -> Result<()> {
    for parent in prefix.ancestors() {
        let Some(theirs) = base.get(&parent) else { continue };
        let attributes = &theirs.attributes;
        if theirs.kind != Kind::Directory
            || (attributes.mode, attributes.uid, attributes.gid) != (0o755, 0, 0)
        {
            return Err(error!(Conflict, "the prefix {prefix} would change the base's {parent}")
                .help("choose a prefix directly under /, such as /openhands"));
        }
    }
    Ok(())
}

fn buried_warning(older: &Label, image: &Image) -> Option<String> {
    let prefix = &older.spec.prefix;
    older.layer(&image.layers.last()?.diff_id).is_none().then(|| {
        format!("layers lie above the old toolbox; they stay, but not what they put in {prefix}")
    })
}

/// The image without its toolbox. Layers and settings that were added after it stay.
fn without_toolbox(label: &Label, image: &Image) -> Image {
    let mut layers = image.layers.clone();
    let mut history = image.config.history(layers.len());

    for ours in label.layers.iter().rev() {
        let Some(index) = layers.iter().rposition(|layer| layer.diff_id == ours.diff_id) else {
            continue;
        };
        layers.remove(index);
        let mut steps = history.iter().enumerate().filter(|(_, step)| Config::makes_layer(step));
        if let Some((step, _)) = steps.nth(index) {
            history.remove(step);
        }
    }

    let mut config = image.config.clone();
    config.set("history", history);
    configure::undo(&label.replaced, &mut config);
    Image::assemble(config, layers, Annotations::new())
}
