//! Publishing a build: an annotated index, its SBOMs and its signature, and only then its tags.

pub mod github;
mod promotion;
mod release;
mod sign;
mod tags;

use serde::Serialize;

pub use promotion::Promotion;
pub use release::Release;
pub use sign::Signer;
use tags::{LATEST, Moved, Tag, Tagging};

use crate::build::sbom;
use crate::oci::image::{Annotations, Artifact, Blob, Image, Name, Opened, Repository, media};
use crate::oci::transport::Transports;
use crate::oci::transport::registry::Intent;
use crate::support::digest::Digest;
use crate::support::error::{Context, ErrorKind, Result, error};
use crate::support::platform::{Arch, Platform};
use crate::support::progress;

#[derive(Serialize)]
pub struct Published {
    pub repository: String,
    /// The repository and the digest, as one name.
    pub image: String,
    pub digest: Digest,
    pub tags: Vec<String>,
    pub platforms: Vec<String>,
    /// What `latest` was before.
    pub previous: Option<Digest>,
    pub moved: Vec<Moved>,
    /// The manifest of the whole index's SBOM.
    pub sbom: Option<Digest>,
    pub signed: bool,
}

pub struct Publisher<'a> {
    transports: &'a Transports,
    repository: &'a Repository,
    previous: Option<Digest>,
}

impl<'a> Publisher<'a> {
    /// Contacts the registry, so that a wrong name or password shows before a long build.
    pub fn connect(transports: &'a Transports, repository: &'a Repository) -> Result<Self> {
        let latest = transports.registries.existing(&repository.tagged(LATEST), Intent::Write);
        let previous = latest.context(|| repository)?.map(|root| root.descriptor.digest);
        Ok(Self { transports, repository, previous })
    }

    pub fn publish(
        &self,
        artifact: &Artifact,
        tags: &[Tag],
        immutable: bool,
        signer: Option<&Signer>,
    ) -> Result<Published> {
        let Self { transports, repository, .. } = *self;
        let plan = || Tagging::plan(tags, artifact, immutable, repository, transports);
        // A repository that has a `latest` exists, so a refusal need not wait for the upload.
        let planned = self.previous.map(|_| plan()).transpose()?;

        let registries = &transports.registries;
        let name = repository.at(artifact.digest());
        registries.push(artifact, &name).context(|| repository)?;
        let tagging = planned.map_or_else(plan, Ok)?;
        let sbom = sbom::attach(artifact, repository, transports)?;
        if let Some(signer) = signer {
            signer.sign(&name, registries)?;
        }

        let platforms = artifact.images.iter().map(Image::platform).collect();
        let published = self.move_tags(artifact.root(), tagging, platforms)?;
        Ok(Published { sbom: Some(sbom), signed: signer.is_some(), ..published })
    }

    /// Points `latest` at an image that the repository has already.
    pub fn promote(&self, name: &Name) -> Result<Published> {
        let root =
            self.transports.registries.root(name).map_err(|failure| match failure.kind() {
                ErrorKind::NotFound => {
                    let wanted =
                        name.digest.map(String::from).or(name.tag.clone()).unwrap_or_default();
                    error!(NotFound, "{} has no image {wanted}", self.repository)
                        .help("name what an earlier publication printed, or one of its tags")
                }
                _ => failure,
            })?;

        let digest = root.descriptor.digest;
        let opened = Opened::from_root(root.clone());
        let platforms = opened.and_then(|opened| opened.image(None).map(|_| opened.platforms()));
        let platforms = platforms.context(|| format!("{digest} is not an image"))?;
        if !media::is_index(&root.descriptor.media_type) {
            return Err(error!(Image, "{digest} is not an image that was published as a whole")
                .help("give the digest that `publish` printed, and not one platform's"));
        }
        self.move_tags(
            &root,
            Tagging { tags: vec![LATEST.to_owned()], moved: Vec::new() },
            platforms,
        )
    }

    fn move_tags(
        &self,
        root: &Blob,
        Tagging { tags, moved }: Tagging,
        platforms: Vec<Platform>,
    ) -> Result<Published> {
        for tag in &tags {
            let name = self.repository.tagged(tag);
            self.transports.registries.push_manifest(root, &name).context(|| &name)?;
            if let Some(Moved { previous, .. }) = moved.iter().find(|moved| moved.tag == *tag) {
                progress::warn(format_args!("{name} has moved; it was {previous}"));
            }
        }

        let digest = root.descriptor.digest;
        Ok(Published {
            repository: self.repository.to_string(),
            image: self.repository.at(digest).to_string(),
            digest,
            tags,
            platforms: platforms.iter().filter_map(Platform::arch).map(platform_name).collect(),
            previous: self.previous,
            moved,
            sbom: None,
            signed: false,
        })
    }
}

fn platform_name(arch: Arch) -> String {
    arch.platform().to_string()
}

/// An index of `images`, even of one. Registries read annotations from the index, and clients from
/// the manifest, so both have them.
pub fn annotate(images: Vec<Image>, annotations: &Annotations) -> Artifact {
    let annotated = |Image { config_blob, config, layers, annotations: mut own, .. }| {
        own.extend(annotations.clone());
        Image::from_parts(config_blob, config, layers, own)
    };
    Artifact::indexed(images.into_iter().map(annotated).collect(), annotations)
}
