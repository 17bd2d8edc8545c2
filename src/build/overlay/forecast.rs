//! How many bytes of layers a run will move, and why, from manifests alone.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::{self, Display};
use std::sync::Mutex;

use serde::Serialize;

use crate::build::toolbox::{Label, Toolbox};
use crate::oci::image::{Blob, Image, Repository};
use crate::oci::transport::registry::{Intent, Registries};
use crate::oci::transport::{ImageRef, Transports, layout_holds};
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::text;
use crate::support::workers::{self, lock};

#[derive(Default, Serialize)]
pub struct Forecast {
    /// How many bases are to be written.
    pub bases: usize,
    pub bytes: u64,
    pub reasons: Vec<Reason>,
    /// What would move as well, were mounts refused.
    pub mounted_bytes: u64,
    /// What is downloaded so that the toolbox can be fitted to it.
    pub read_bytes: u64,
}

#[derive(Serialize)]
pub struct Reason {
    pub why: String,
    pub bytes: u64,
    pub layers: usize,
}

/// The layers that the targets are not known to have.
#[derive(Default)]
pub struct Needs {
    /// By the registry, layout or archive that needs them: there, each moves once.
    layers: Mutex<HashMap<(String, Digest), Need>>,
    reads: Mutex<HashMap<Digest, u64>>,
}

struct Need {
    blob: Blob,
    is_toolbox: bool,
    /// The first repository that needs it, and the paths of all. `None` outside a registry.
    repositories: Option<(Repository, HashSet<Box<str>>)>,
}

impl Needs {
    pub fn add(
        &self,
        base: &Image,
        toolbox: &Toolbox,
        target: &ImageRef,
        Transports { registries, store, .. }: &Transports,
    ) -> Result<()> {
        let older = Label::read(&base.config)?;
        let stays = |id| older.as_ref().is_none_or(|older| older.layer(id).is_none());
        for blob in base.layers.iter().filter(|it| stays(&it.diff_id)).map(|it| &it.blob) {
            let digest = blob.descriptor.digest;
            if toolbox.reads_base() && blob.repository().is_some() && store.blob(&digest).is_none()
            {
                lock(&self.reads).insert(digest, blob.descriptor.size);
            }
            self.add_layer(blob, false, target, registries);
        }
        for ours in &toolbox.layers {
            self.add_layer(&ours.layer.blob, true, target, registries);
        }
        Ok(())
    }

    fn add_layer(&self, blob: &Blob, is_toolbox: bool, target: &ImageRef, registries: &Registries) {
        let (place, repository) = match target {
            ImageRef::Registry(name) if registries.is_known_in(blob, &name.repository) => return,
            ImageRef::Registry(name) => (name.repository.registry.clone(), Some(&name.repository)),
            ImageRef::Layout { path, .. } if layout_holds(path, &blob.descriptor) => return,
            ImageRef::Layout { path, .. } => (path.display().to_string(), None),
            _ => (target.to_string(), None),
        };

        let mut layers = lock(&self.layers);
        let need = layers.entry((place, blob.descriptor.digest)).or_insert_with(|| Need {
            blob: blob.clone(),
            is_toolbox,
            repositories: repository.map(|first| (first.clone(), HashSet::new())),
        });
        if let Some(((_, paths), repository)) = need.repositories.as_mut().zip(repository) {
            paths.insert(repository.path.as_str().into());
        }
    }

    /// Whether a registry is not known to have some layer anywhere.
    pub fn has_uploads(&self, registries: &Registries) -> bool {
        lock(&self.layers).values().any(|need| need.unknown_in(registries).is_some())
    }

    /// Asks each registry for the layers that it is not known to have.
    pub fn forecast(&self, registries: &Registries, intent: Intent, width: usize) -> Forecast {
        let layers = lock(&self.layers);
        let unknown = layers.values().filter_map(|it| Some((it, it.unknown_in(registries)?)));
        workers::map(&Vec::from_iter(unknown), width, |(need, repository)| {
            registries.look_for(&need.blob, repository, intent)
        });

        let mut reasons: BTreeMap<String, (u64, usize)> = BTreeMap::new();
        let mut mounts: BTreeMap<&str, (&Repository, u64)> = BTreeMap::new();
        for need in layers.values() {
            let size = need.blob.descriptor.size;
            let moves = need.repositories.is_none() || need.unknown_in(registries).is_some();
            if moves {
                let (bytes, count) = reasons.entry(need.why()).or_default();
                (*bytes, *count) = (bytes.saturating_add(size), *count + 1);
            }
            if let Some((first, paths)) = &need.repositories {
                let served = usize::from(moves || registries.is_known_in(&need.blob, first));
                let (_, bytes) = mounts.entry(&first.registry).or_insert((first, 0));
                *bytes = bytes.saturating_add(size.saturating_mul((paths.len() - served) as u64));
            }
        }
        mounts.values().for_each(|(first, bytes)| registries.expect_mounts(first, *bytes));

        let reason = |(why, (bytes, layers))| Reason { why, bytes, layers };
        Forecast {
            bases: 0,
            bytes: total(reasons.values().map(|(bytes, _)| *bytes)),
            reasons: reasons.into_iter().map(reason).collect(),
            mounted_bytes: total(mounts.values().map(|(_, bytes)| *bytes)),
            read_bytes: total(lock(&self.reads).values().copied()),
        }
    }
}

/// The sizes are a manifest's word, and may be anything.
fn total(sizes: impl Iterator<Item = u64>) -> u64 {
    sizes.fold(0, u64::saturating_add)
}

impl Need {
    fn unknown_in(&self, registries: &Registries) -> Option<&Repository> {
        let (first, _) = self.repositories.as_ref()?;
        (!registries.is_known_near(&self.blob, first)).then_some(first)
    }

    fn why(&self) -> String {
        let whose = if self.is_toolbox { "the toolbox" } else { "the bases" };
        match (self.blob.repository(), &self.repositories) {
            (Some(source), Some(_)) => {
                format!("{whose}, from {}: no mount reaches another registry", source.registry)
            }
            (Some(source), None) => format!("{whose}, from {} to this machine", source.registry),
            (None, Some(_)) => format!("{whose}, from this machine: the registry lacks them"),
            (None, None) => format!("{whose}, copied on this machine"),
        }
    }
}

impl Display for Forecast {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { bases, bytes, reasons, mounted_bytes, read_bytes } = self;
        let plural = |count: usize| if count == 1 { "" } else { "s" };
        let (size, s) = (text::size(*bytes), plural(*bases));
        write!(formatter, "{size} of layers will move for {bases} base{s}, and a config for each")?;
        for Reason { why, bytes, layers } in reasons {
            let (size, s) = (text::size(*bytes), plural(*layers));
            write!(formatter, "\n  {size} in {layers} layer{s} of {why}")?;
        }
        if *mounted_bytes > 0 {
            write!(formatter, "\n  {} more is mounted, and stays put", text::size(*mounted_bytes))?;
        }
        if *read_bytes > 0 {
            let size = text::size(*read_bytes);
            write!(formatter, "\n  up to {size} of the bases is downloaded, to fit the toolbox")?;
        }
        Ok(())
    }
}
