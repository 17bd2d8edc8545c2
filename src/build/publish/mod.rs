//! Publishing a build: an annotated index, its SBOMs and its signature, and only then its tags.

pub mod github;
mod release;
mod sign;

use serde::Serialize;

use release::LATEST;
pub use release::Release;
pub use sign::Signer;

use crate::build::sbom;
use crate::oci::image::{
    Annotations, Artifact, Blob, Descriptor, Image, Opened, Repository, media,
};
use crate::oci::transport::Transports;
use crate::support::digest::Digest;
use crate::support::error::{Context, ErrorKind, Result, error};
use crate::support::platform::{Arch, Platform};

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
        let previous = transports.registries.current(&repository.tagged(LATEST));
        Ok(Self { transports, repository, previous: previous.context(|| repository)? })
    }

    pub fn publish(
        &self,
        artifact: &Artifact,
        tags: Vec<String>,
        signer: Option<&Signer>,
    ) -> Result<Published> {
        let registries = &self.transports.registries;
        let name = self.repository.at(artifact.digest());
        registries.push(artifact, &name).context(|| self.repository)?;

        for image in &artifact.images {
            self.attach_sbom(std::slice::from_ref(image), &image.manifest.descriptor)?;
        }
        let sbom = self.attach_sbom(&artifact.images, &artifact.root().descriptor)?;
        if let Some(signer) = signer {
            signer.sign(&name, registries)?;
        }

        let platforms = artifact.images.iter().map(Image::platform).collect();
        let published = self.move_tags(artifact.root(), tags, platforms)?;
        Ok(Published { sbom: Some(sbom), signed: signer.is_some(), ..published })
    }

    /// Points `latest` at an image that the repository has already.
    pub fn promote(&self, digest: Digest) -> Result<Published> {
        let repository = self.repository;
        let root =
            self.transports.registries.root(&repository.at(digest)).map_err(
                |failure| match failure.kind() {
                    ErrorKind::NotFound => error!(NotFound, "{repository} has no image {digest}")
                        .help("take the digest from an earlier publication, or from its sha- tag"),
                    _ => failure,
                },
            )?;

        let opened = Opened::from_root(root.clone());
        let platforms = opened.and_then(|opened| opened.image(None).map(|_| opened.platforms()));
        let platforms = platforms.context(|| format!("{digest} is not an image"))?;
        if !media::is_index(&root.descriptor.media_type) {
            return Err(error!(Image, "{digest} is not an image that was published as a whole")
                .help("give the digest that `publish` printed, and not one platform's"));
        }
        self.move_tags(&root, vec![LATEST.to_owned()], platforms)
    }

    fn attach_sbom(&self, images: &[Image], subject: &Descriptor) -> Result<Digest> {
        let Transports { store, registries, .. } = self.transports;
        let document = sbom::describe(images, subject.digest, store)?;
        let mut content = Blob::in_memory(sbom::MEDIA_TYPE, document.to_string().into_bytes());

        // `oras pull` saves a layer under its title.
        let title = oci_spec::image::ANNOTATION_TITLE.to_owned();
        content.descriptor.annotations.insert(title, "sbom.cdx.json".into());
        registries.attach(&content, subject, self.repository).context(|| "attaching the SBOM")
    }

    fn move_tags(
        &self,
        root: &Blob,
        tags: Vec<String>,
        platforms: Vec<Platform>,
    ) -> Result<Published> {
        for tag in &tags {
            let name = self.repository.tagged(tag);
            self.transports.registries.push_manifest(root, &name).context(|| &name)?;
        }

        let digest = root.descriptor.digest;
        Ok(Published {
            repository: self.repository.to_string(),
            image: self.repository.at(digest).to_string(),
            digest,
            tags,
            platforms: platforms.iter().filter_map(Platform::arch).map(platform_name).collect(),
            previous: self.previous,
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
