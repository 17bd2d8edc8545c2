//! One toolbox in each architecture that it comes in, made when the first base needs it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use oci_spec::image::ANNOTATION_VERSION;

use super::provenance::Identity;
use crate::build::toolbox::{Label, Toolbox};
use crate::oci::image::{Artifact, Image, Opened};
use crate::oci::layer::LayerWriter;
use crate::oci::transport::{ImageRef, Transports};
use crate::support::error::{Context, Result, error};
use crate::support::platform::{Arch, Platform};
use crate::support::progress;
use crate::support::workers::lock;

const READS_BASES: &str = "this toolbox is fitted to each base's files, so every base is read, \
    and downloaded if it is in a registry; to avoid that, set `fit = \"start\"` in the recipe and \
    keep its [[files]] under the prefix";

type Make<'a> = Box<dyn Fn(Arch) -> Result<Toolbox> + Sync + 'a>;

pub struct Toolboxes<'a> {
    /// The host's comes first.
    pub arches: Vec<Arch>,
    make: Make<'a>,
    made: Mutex<BTreeMap<Arch, Result<Arc<Toolbox>>>>,
    /// Of the image that they came from.
    carried: Option<Identity>,
    on_scratch: Mutex<BTreeMap<BTreeSet<Arch>, Identity>>,
}

impl<'a> Toolboxes<'a> {
    /// In the `wanted` architectures, or without a wish in all.
    pub fn made_by(make: impl Fn(Arch) -> Result<Toolbox> + Sync + 'a, wanted: &[Arch]) -> Self {
        let mut arches = Arch::ALL.to_vec();
        arches.retain(|arch| wanted.is_empty() || wanted.contains(arch));
        arches.sort_by_key(|arch| *arch != Arch::host());
        let (made, on_scratch) = Default::default();
        Self { arches, make: Box::new(make), made, carried: None, on_scratch }
    }

    /// Those that a built image carries.
    pub fn carried_by(
        reference: &ImageRef,
        wanted: &[Arch],
        transports: &'a Transports,
    ) -> Result<Self> {
        let opened: Opened = transports.open(reference)?;
        let mut arches = wanted.to_vec();
        if arches.is_empty() {
            arches = opened.platforms().iter().filter_map(Platform::arch).collect();
        }

        let mut images = BTreeMap::new();
        for &arch in &arches {
            let image = opened.image(Some(&arch.platform())).context(|| reference)?;
            Label::require(&image.config).context(|| reference)?;
            images.insert(arch, image);
        }
        if images.is_empty() {
            return Err(error!(Platform, "{reference} has no image for Linux on amd64 or arm64"));
        }

        let version = images.values().find_map(|it| it.annotations.get(ANNOTATION_VERSION));
        let carried = Some(Identity { digest: opened.digest(), version: version.cloned() });
        let make = move |arch| Toolbox::from_image(&images[&arch], &transports.store);
        Ok(Self { carried, ..Self::made_by(make, &arches) })
    }

    /// A recipe goes by the digest of its image on scratch, for these architectures.
    pub fn identity(&self, arches: &[Arch], writer: &LayerWriter) -> Result<Identity> {
        let arches: BTreeSet<Arch> = arches.iter().copied().collect();
        let mut known = lock(&self.on_scratch);
        if let Some(identity) = self.carried.as_ref().or(known.get(&arches)) {
            return Ok(identity.clone());
        }

        let image =
            |&arch: &Arch| Ok(self.get(arch)?.apply_to(&Image::scratch(arch), writer)?.image);
        let digest = Artifact::new(arches.iter().map(image).collect::<Result<_>>()?).digest();
        Ok(known.entry(arches).or_insert(Identity { digest, version: None }).clone())
    }

    /// Whether any that has been made so far needs its bases' files.
    pub fn read_bases(&self) -> bool {
        lock(&self.made).values().flatten().any(|toolbox| toolbox.reads_base())
    }

    pub fn get(&self, arch: Arch) -> Result<Arc<Toolbox>> {
        // Held during a build, which has all the cores and the recipe's lock file to itself.
        let mut made = lock(&self.made);
        let is_first = made.is_empty();
        made.entry(arch).or_insert_with(|| self.make(arch, is_first)).clone()
    }

    /// A failure is told in full once, and in brief to each base that it affects.
    fn make(&self, arch: Arch, is_first: bool) -> Result<Arc<Toolbox>> {
        let toolbox = (self.make)(arch).map_err(|failure| {
            progress::print(&format!("error: {}", failure.describe()));
            let cause = failure.to_string();
            let cause = cause.lines().next().unwrap_or_default();
            error!(Source, "there is no toolbox for {}: {cause}", arch.platform())
                .with_kind(failure.kind())
                .help("fix the recipe, or leave that platform out with --platform")
        })?;

        if is_first && toolbox.reads_base() {
            progress::warn(READS_BASES);
        }
        Ok(Arc::new(toolbox))
    }
}
