//! Composing each image that is due, and writing it.

use super::base::Base;
use super::ledger::Ledger;
use super::outcome::{Outcome, Status};
use super::plan::Route;
use super::provenance::{Details, Provenance};
use super::survey::Due;
use super::{Overlay, WAITING_JOBS, WORKING_JOBS, batches};
use crate::build::sbom;
use crate::oci::image::Artifact;
use crate::oci::transport::{ImageRef, Untagged};
use crate::support::error::{Context, Result};
use crate::support::{progress, text, workers};

/// The fewest images for which a layout's index is written again. The number grows with the
/// index, so that the time for each image does not.
const TAGGED_TOGETHER: usize = 128;

pub fn deliver(overlay: &Overlay, due: &[Due], ledger: &Ledger) {
    let to_registry = due.iter().all(|it| matches!(it.route.target, ImageRef::Registry(_)));
    let only_waits = to_registry && overlay.check.is_none() && !overlay.toolboxes.read_bases();
    let width = overlay.width.unwrap_or(if only_waits { WAITING_JOBS } else { WORKING_JOBS });

    let size = |done: usize| if to_registry { usize::MAX } else { done.max(TAGGED_TOGETHER) };
    for batch in batches(due, size) {
        let waiting = workers::map(batch, width, |due| {
            ledger.attempt(due.number, || match write(overlay, due, ledger)? {
                (outcome, Some(untagged)) => Ok(Some((due.number, outcome, untagged))),
                (outcome, None) => {
                    ledger.settle(due.number, outcome);
                    Ok(None)
                }
            })
        });

        let waiting: Vec<_> = waiting.into_iter().flatten().collect();
        let untagged: Vec<&Untagged> = waiting.iter().map(|(_, _, untagged)| untagged).collect();
        let tagged = overlay.transports.tag_all(&untagged);
        for ((number, outcome, _), tagged) in waiting.into_iter().zip(tagged) {
            match tagged {
                Ok(()) => ledger.settle(number, outcome),
                Err(failure) => ledger.fail(number, failure),
            }
        }
    }
}

fn write(overlay: &Overlay, due: &Due, ledger: &Ledger) -> Result<(Outcome, Option<Untagged>)> {
    let Route { base, target } = due.route;
    let warn = |warning| ledger.warn_once(due.number, warning);
    let (artifact, made) = compose(overlay, due.open(overlay)?, warn).context(|| base)?;

    let status = if overlay.dry_run { Status::Planned } else { Status::Written };
    let mut outcome = Outcome::of(due.listed, status, target, artifact.digest(), &made);
    if overlay.dry_run {
        return Ok((outcome, None));
    }

    if let Some(check) = overlay.check {
        outcome.warnings = check(&artifact).context(|| format!("{base}, as {target}"))?;
        outcome.warnings.iter().for_each(|it| progress::warn(format_args!("{base}: {it}")));
    }
    if let (ImageRef::Registry(name), true) = (target, overlay.attaches_sbom) {
        let (transports, repository) = (overlay.transports, &name.repository);
        transports
            .registries
            .push(&artifact, &repository.at(artifact.digest()))
            .context(|| name)?;
        sbom::attach(&artifact, repository, transports).context(|| name)?;
    }
    Ok((outcome, overlay.transports.write_untagged(&artifact, target)?))
}

/// Applies the toolbox to each platform of a base that it can. An index stays an index.
fn compose(
    overlay: &Overlay,
    Base { digest, is_index, images: bases, skipped }: Base,
    warn: impl Fn(String),
) -> Result<(Artifact, Provenance)> {
    let Overlay { toolboxes, writer, .. } = overlay;
    let (mut images, mut arches, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    for (arch, base) in bases {
        let applied = toolboxes.get(arch)?.apply_to(&base, writer)?;
        images.push(applied.image);
        arches.push(arch);
        notes.extend(applied.notes);
        applied.warnings.into_iter().for_each(&warn);
    }
    if !skipped.is_empty() {
        warn(format!("no toolbox for {}, which the result lacks", text::list(&skipped)));
    }

    let toolbox = toolboxes.identity(&arches, writer)?;
    let details = Details { settings: overlay.settings(), arches, skipped, notes };
    let made = Provenance { base: digest, toolbox, details };
    Ok((made.annotate(images, is_index), made))
}
