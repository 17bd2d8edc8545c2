//! One toolbox over many bases.
//!
//! A run keeps no state of its own. Composing an image is cheap and repeatable, so each run
//! composes them all, and writes those whose target has another digest: whatever a crash left
//! undone, and whatever a new base or toolbox has made stale.

mod outcome;
mod plan;
mod template;
mod toolboxes;

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use outcome::{Outcome, ResultsFile, Status};
pub use plan::{Shard, plan};
pub use template::Template;
pub use toolboxes::Toolboxes;

use crate::oci::image::{Annotations, Artifact, Blob, Image, Opened};
use crate::oci::layer::LayerWriter;
use crate::oci::transport::{ImageRef, Transports};
use crate::support::digest::Digest;
use crate::support::error::{Context, Result, error};
use crate::support::platform::{Arch, Platform};
use crate::support::progress::{self, Task};
use crate::support::text;
use crate::support::workers::{self, lock};
use plan::{Job, Route};

/// The work is waiting on registries, so it does not follow the number of cores.
pub const DEFAULT_JOBS: usize = 8;

/// How many bases' errors are printed. The results hold them all.
const ERRORS_SHOWN: usize = 20;

pub struct Overlay<'a> {
    pub transports: &'a Transports,
    pub toolboxes: Toolboxes<'a>,
    pub writer: &'a LayerWriter,
    /// Has the last word on each image before it is written.
    pub check: &'a (dyn Fn(&Artifact) -> Result<()> + Sync),
    pub dry_run: bool,
}

type Bases = Vec<(Arch, Image)>;

struct Composed {
    artifact: Artifact,
    skipped: Vec<Platform>,
    notes: Vec<String>,
    warnings: Vec<String>,
}

impl Overlay<'_> {
    /// Works on `width` bases at once. The outcomes are in the order of the jobs.
    pub fn run(&self, jobs: &[Job], width: usize) -> Vec<Outcome> {
        let task = Task::items("overlay", jobs.len());
        let warned = Mutex::new(HashSet::new());
        let failures = AtomicUsize::new(0);
        let outcomes = workers::map(jobs, width, |job| {
            let route = job.route.as_ref().map_err(Clone::clone);
            let done = route.and_then(|route| self.run_job(job, route, &warned));
            task.advance(1);
            done.unwrap_or_else(|failure| {
                if failures.fetch_add(1, Ordering::Relaxed) < ERRORS_SHOWN {
                    progress::print(&format!("error: {}", failure.describe()));
                }
                let mut outcome = Outcome::new(&job.listed, Status::Failed);
                outcome.error = Some(failure.to_json());
                outcome
            })
        });

        if let unshown @ 1.. = failures.into_inner().saturating_sub(ERRORS_SHOWN) {
            let help = "--results FILE and --json give each base's error";
            progress::print(&format!("error: {unshown} more failed\n  help: {help}"));
        }
        task.finish(outcome::tally(&outcomes));
        outcomes
    }

    fn run_job(
        &self,
        job: &Job,
        route: &Route,
        warned: &Mutex<HashSet<String>>,
    ) -> Result<Outcome> {
        let Route { base, target } = route;
        let opened = self.transports.open(base)?;
        let Composed { artifact, skipped, notes, warnings } =
            self.compose(opened).context(|| base)?;
        if !skipped.is_empty() && route.is_in_place() {
            return Err(error!(Conflict, "{base} would lose {}", text::list(&skipped))
                .help("write it to another name, or use a toolbox that has those platforms"));
        }
        for warning in warnings.into_iter().filter(|warning| lock(warned).insert(warning.clone())) {
            progress::warn(format_args!("{base}: {warning}"));
        }

        let mut outcome = Outcome::new(&job.listed, self.deliver(&artifact, target)?);
        outcome.image = Some(target.to_string());
        outcome.digest = Some(artifact.digest());
        outcome.skipped_platforms = skipped.iter().map(Platform::to_string).collect();
        outcome.notes = notes;
        Ok(outcome)
    }

    /// Applies the toolbox to each platform of a base that it can. An index stays an index.
    fn compose(&self, base: Opened) -> Result<Composed> {
        let is_index = matches!(base, Opened::Index { .. });
        let (bases, skipped) = self.split_by_platform(base)?;
        let (mut images, mut notes, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        for (arch, base) in bases {
            let applied = self.toolboxes.get(arch)?.apply_to(&base, self.writer)?;
            images.push(applied.image);
            notes.extend(applied.notes);
            warnings.extend(applied.warnings);
        }
        if !skipped.is_empty() {
            warnings
                .push(format!("no toolbox for {}, which the result lacks", text::list(&skipped)));
        }

        let artifact = match is_index {
            true => Artifact::indexed(images, &Annotations::new()),
            false => Artifact::new(images),
        };
        Ok(Composed { artifact, skipped, notes, warnings })
    }

    /// The images that we have a toolbox for, and the platforms of the rest.
    fn split_by_platform(&self, base: Opened) -> Result<(Bases, Vec<Platform>)> {
        let arches = &self.toolboxes.arches;
        let ours = |platform: &Platform| platform.arch().filter(|arch| arches.contains(arch));
        let mut skipped = base.platforms();
        skipped.retain(|platform| ours(platform).is_none());

        let mut images = Vec::new();
        match base {
            Opened::Anywhere(_) => {
                return Ok((
                    vec![(arches[0], base.image(Some(&arches[0].platform()))?)],
                    Vec::new(),
                ));
            }
            Opened::Image(image) => {
                images.extend(ours(&image.platform()).map(|arch| (arch, *image)))
            }
            Opened::Index { manifests, .. } => {
                for manifest in manifests {
                    if let Some(arch) = manifest.descriptor.platform.as_ref().and_then(ours) {
                        images.push((arch, with_its_variant(manifest)?));
                    }
                }
            }
        }

        if images.is_empty() && skipped.is_empty() {
            return Err(error!(Image, "the index holds no image"));
        }
        if images.is_empty() {
            let theirs = text::list(&skipped);
            let ours = text::list(arches.iter().map(|arch| arch.platform()));
            return Err(error!(Platform, "the base is for {theirs}; the toolbox is for {ours}")
                .detail("platforms", skipped)
                .help("use a toolbox of the base's platform: ohpack builds for amd64 and arm64"));
        }
        Ok((images, skipped))
    }

    /// The one step between a composed image and its tag.
    fn deliver(&self, artifact: &Artifact, target: &ImageRef) -> Result<Status> {
        if self.current(target)? == Some(artifact.digest()) {
            return Ok(Status::Unchanged);
        }
        if self.dry_run {
            return Ok(Status::Planned);
        }

        (self.check)(artifact).context(|| target)?;
        self.transports.write(artifact, target, &[])?;
        Ok(Status::Written)
    }

    /// Docker's archives and its engine do not keep our digests, so they are always written.
    fn current(&self, target: &ImageRef) -> Result<Option<Digest>> {
        match target {
            ImageRef::Registry(name) => self.transports.registries.current(name).context(|| name),
            ImageRef::Layout { .. } | ImageRef::OciArchive { .. } => {
                Ok(self.transports.open(target).ok().filter(is_whole).map(|it| it.digest()))
            }
            _ => Ok(None),
        }
    }
}

/// A variant that only the index states goes into the config, from which the new index is made.
fn with_its_variant(manifest: Blob) -> Result<Image> {
    let platform = manifest.descriptor.platform.clone();
    let mut image = Image::open(manifest)?;
    if let Some(variant) = platform.as_ref().and_then(Platform::refinement) {
        image.config.set("variant", variant);
    }
    Ok(image)
}

fn is_whole(opened: &Opened) -> bool {
    let has_blobs = |image: Image| image.blobs().all(Blob::is_present);
    opened.platforms().iter().all(|platform| opened.image(Some(platform)).is_ok_and(has_blobs))
}
