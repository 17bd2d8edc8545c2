//! Checking that an image is what it says it is. Every blob is read to its end.

use std::io::{self, Read, Write};

use rayon::prelude::*;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::build::toolbox::Label;
use crate::bundle;
use crate::oci::image::{Image, Layer, Opened, media};
use crate::oci::layer::{Codec, Pack};
use crate::support::digest::{Digest, HashingWriter};
use crate::support::error::{Error, Result, error};
use crate::support::platform::Platform;
use crate::support::store::{Store, UnpackLimits};
use crate::support::tree::{Origin, Tree};

const DOCKER_FAMILY: &str = "application/vnd.docker.";
const NONDISTRIBUTABLE: &str = "nondistributable.";

#[derive(Default, Serialize)]
pub struct Verification {
    pub ok: bool,
    pub images: Vec<Checked>,
    #[serde(serialize_with = "as_json")]
    pub problems: Vec<Error>,
}

#[derive(Serialize)]
pub struct Checked {
    pub ok: bool,
    pub digest: Digest,
    pub platform: Platform,
    pub layers: usize,
    /// Whether it has a toolbox, whose ELF files were resolved.
    pub prefix_checked: bool,
}

fn as_json<S: Serializer>(problems: &[Error], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(problems.iter().map(Error::to_json))
}

impl Verification {
    /// Without a `platform`, every image of an index.
    pub fn of(opened: &Opened, platform: Option<&Platform>, store: &Store) -> Result<Self> {
        let images = match (opened, platform) {
            (Opened::Index { manifests, .. }, None) if !manifests.is_empty() => {
                manifests.iter().cloned().map(Image::open).collect()
            }
            _ => vec![Ok(opened.image(platform)?)],
        };

        let mut verification = Self::default();
        for image in images {
            match image {
                Ok(image) => verification.check(&image, store),
                Err(problem) => verification.problems.push(problem),
            }
        }
        verification.ok = verification.problems.is_empty();
        Ok(verification)
    }

    fn check(&mut self, image: &Image, store: &Store) {
        let mut problems: Vec<Error> =
            image.layers.par_iter().flat_map_iter(|layer| of_layer(layer, store.limits)).collect();
        let prefix = if problems.is_empty() { of_prefix(image, store) } else { Ok(None) };
        let prefix_checked = matches!(prefix, Ok(Some(_)));
        problems.extend(prefix.map_or_else(|fault| vec![fault], Option::unwrap_or_default));
        problems.extend(of_documents(image));

        self.images.push(Checked {
            ok: problems.is_empty(),
            digest: image.digest(),
            platform: image.platform(),
            layers: image.layers.len(),
            prefix_checked,
        });
        self.problems.extend(problems);
    }

    /// The first problem, to stand for all.
    pub fn failure(&self) -> Option<Error> {
        let (first, rest) = self.problems.split_first()?;
        Some(match rest.len() {
            0 => first.clone(),
            more => {
                first.clone().context(format_args!("{} problems, of which the first", more + 1))
            }
        })
    }
}

/// The digests and sizes of the manifest and config were checked when they were opened.
fn of_documents(image: &Image) -> Vec<Error> {
    let (digest, stated) = (image.digest(), &image.manifest.descriptor.media_type);
    let manifest: Value =
        serde_json::from_slice(&image.manifest.read().unwrap_or_default()).unwrap_or_default();
    let config = &image.config_blob.descriptor.media_type;
    let mut faults = Vec::new();

    if !media::is_manifest(stated) {
        faults.push(format!("is referred to as {stated}, which is no manifest's media type"));
    }
    if let Some(own) = manifest["mediaType"].as_str().filter(|own| own != stated) {
        faults.push(format!("has the media type {own}, but is referred to as {stated}"));
    }
    if ![media::CONFIG, media::DOCKER_CONFIG].contains(&config.as_str()) {
        faults.push(format!("gives its config the media type {config}, which is no image's"));
    }

    let own = image.platform();
    let differs = |it: &&Platform| (&it.os, &it.architecture) != (&own.os, &own.architecture);
    if let Some(listed) = image.manifest.descriptor.platform.as_ref().filter(differs) {
        faults.push(format!("is listed as {listed}, but its config says {own}"));
    }

    let is_docker = |media_type: &str| media_type.starts_with(DOCKER_FAMILY);
    let mut types = image.blobs().map(|blob| &blob.descriptor.media_type);
    if let Some(other) = types.find(|other| is_docker(other) != is_docker(stated)) {
        faults.push(format!("mixes Docker's media types with OCI's: {stated} and {other}"));
    }
    let problem = |fault| error!(Image, "manifest {digest} {fault}").detail("blob", digest);
    faults.into_iter().map(problem).collect()
}

fn of_layer(layer: &Layer, limits: UnpackLimits) -> Option<Error> {
    check_diff_id(layer, limits).and_then(|()| check_media_type(layer)).err()
}

fn check_diff_id(layer: &Layer, limits: UnpackLimits) -> Result<()> {
    layer.read_tar(limits, |tar| {
        let mut hashed = Hashed { tar, hasher: HashingWriter::new(io::sink()) };
        layer.visit_entries(&mut hashed, limits, |_, _| Ok(()))?;

        let (stated, actual) = (layer.diff_id, hashed.hasher.finish().1);
        if actual == stated {
            return Ok(());
        }
        Err(error!(DigestMismatch, "its diff ID is {actual}, but the config says {stated}"))
    })
}

fn check_media_type(layer: &Layer) -> Result<()> {
    let mut head = Vec::new();
    layer.blob.open()?.take(Codec::MAGIC_LENGTH).read_to_end(&mut head)?;
    let codec = Codec::sniff(&head);

    let (digest, stated) = (layer.digest(), &layer.blob.descriptor.media_type);
    if codec != Codec::Xz
        && media::as_oci(stated).replace(NONDISTRIBUTABLE, "") == media::of_layer(codec)
    {
        return Ok(());
    }
    let actual = format!("{codec:?}").to_lowercase();
    Err(error!(Image, "layer {digest} is a {actual} tar, but its media type is {stated}")
        .detail("blob", digest))
}

/// `None` for an image without a toolbox.
fn of_prefix(image: &Image, store: &Store) -> Result<Option<Vec<Error>>> {
    let Some(label) = Label::read(&image.config)? else { return Ok(None) };
    let is_present = |diff_id| image.layers.iter().any(|layer| layer.diff_id == diff_id);
    if let Some(lost) = label.layers.iter().find(|layer| !is_present(layer.diff_id)) {
        let (name, diff_id) = (&lost.name, lost.diff_id);
        return Err(error!(Image, "the toolbox's layer {name} ({diff_id}) is not in the image"));
    }

    // The base has no say in the prefix, but a layer added on top may have broken it.
    let layers = image.layers.iter().skip_while(|layer| label.layer(&layer.diff_id).is_none());
    let layers: Vec<&Layer> = layers.collect();
    let packs: Vec<Pack> =
        layers.par_iter().map(|layer| layer.pack(store)).collect::<Result<_>>()?;

    let mut tree = Tree::default();
    for (path, entry) in Pack::stack(&packs, &Origin::named("the image")) {
        tree.insert(path, entry)?;
    }
    bundle::unresolved(&tree, &label.spec.prefix).map(Some)
}

struct Hashed<'a> {
    tar: &'a mut dyn Read,
    hasher: HashingWriter<io::Sink>,
}

impl Read for Hashed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.tar.read(buffer)?;
        self.hasher.write_all(&buffer[..count])?;
        Ok(count)
    }
}
