//! Finding which bases are still to do, and what they need. Nothing is written, and no layer read.

use super::base::Base;
use super::forecast::{Forecast, Needs};
use super::ledger::Ledger;
use super::outcome::{Outcome, Status};
use super::plan::{Job, Route};
use super::provenance::Provenance;
use super::{Overlay, WAITING_JOBS, batches};
use crate::oci::image::Name;
use crate::oci::transport::ImageRef;
use crate::oci::transport::registry::Intent;
use crate::support::digest::Digest;
use crate::support::error::{Context, Result, error};
use crate::support::{text, workers};

/// A job that is not known to be done. It holds only names, so that a long list costs no memory.
#[derive(Clone)]
pub struct Due<'a> {
    pub number: usize,
    pub listed: &'a str,
    pub route: &'a Route,
    /// For a base in a registry: its digest there, or in a mirror.
    located: Option<Name>,
    /// A result that is current if its base is.
    made: Option<(Digest, Provenance)>,
}

struct Survey<'a> {
    overlay: &'a Overlay<'a>,
    ledger: &'a Ledger<'a>,
    intent: Intent,
    needs: Needs,
}

/// Settles the jobs that are done or cannot be, and returns the rest.
pub fn survey<'j>(
    overlay: &Overlay,
    jobs: &'j [Job],
    others: &[Job],
    ledger: &Ledger,
) -> (Vec<Due<'j>>, Forecast) {
    let intent = if overlay.dry_run { Intent::Read } else { Intent::Write };
    let survey = Survey { overlay, ledger, intent, needs: Needs::default() };
    let (transports, width) = (overlay.transports, overlay.width.unwrap_or(WAITING_JOBS));

    let numbered: Vec<_> = jobs.iter().enumerate().collect();
    let unsure = workers::map(&numbered, width, |&(number, job)| {
        ledger.attempt(number, || survey.recall(number, job))
    });
    let unsure: Vec<Due> = unsure.into_iter().flatten().collect();

    // An index costs several pulls. Were many begun at once, a quota could leave none finished.
    let mut due = Vec::new();
    for batch in batches(&unsure, |done| if done < width { done / 2 + 1 } else { usize::MAX }) {
        let read = workers::map(batch, width, |it| ledger.attempt(it.number, || survey.read(it)));
        due.extend(read.into_iter().flatten());
    }

    // The other shards' results tell where else the registry has a layer.
    if survey.needs.has_uploads(&transports.registries) {
        let routes: Vec<&Route> = others.iter().flat_map(|job| &job.route).collect();
        workers::map(&routes, width, |it| transports.existing(&it.target, Intent::Read).is_ok());
    }
    let forecast = survey.needs.forecast(&transports.registries, intent, width);
    let bases = due.len();
    (due, Forecast { bases, ..forecast })
}

impl Survey<'_> {
    /// Settles a job whose result is current, without a pull from the base's registry.
    fn recall<'j>(&self, number: usize, job: &'j Job) -> Result<Option<Due<'j>>> {
        let transports = self.overlay.transports;
        let route = job.route.as_ref().map_err(Clone::clone)?;
        let existing = transports.existing(&route.target, self.intent)?;
        let made = existing.as_ref().and_then(|it| Some((it.digest, Provenance::of(it)?)));
        let made = made.filter(|(_, made)| self.would_make(made));

        let located = match (&route.base, existing.filter(|_| route.is_in_place())) {
            (ImageRef::Registry(name), Some(own)) => Some(name.repository.at(own.digest)),
            (ImageRef::Registry(name), None) => {
                Some(transports.registries.locate(name).context(|| name)?)
            }
            _ => None,
        };
        let base = located.as_ref().and_then(|name| name.digest);
        Ok(self.unless_current(Due { number, listed: &job.listed, route, located, made }, base))
    }

    /// Whether this run has the toolbox, the platforms and the settings that made a result.
    fn would_make(&self, Provenance { toolbox, details, .. }: &Provenance) -> bool {
        let Overlay { toolboxes, writer, .. } = self.overlay;
        let has = |arch| toolboxes.arches.contains(&arch);
        details.settings == self.overlay.settings()
            && details.arches.iter().copied().all(has)
            && !details.skipped.iter().filter_map(|platform| platform.arch()).any(has)
            && toolboxes.identity(&details.arches, writer).is_ok_and(|ours| ours == *toolbox)
    }

    /// A base that is its own target has been replaced, so only the toolbox counts.
    fn unless_current<'j>(&self, due: Due<'j>, base: Option<Digest>) -> Option<Due<'j>> {
        match &due.made {
            Some((digest, made)) if base == Some(made.base) || due.route.is_in_place() => {
                let (status, target) = (Status::Unchanged, &due.route.target);
                self.ledger
                    .settle(due.number, Outcome::of(due.listed, status, target, *digest, made));
                None
            }
            _ => Some(due),
        }
    }

    /// Reads a base's manifests and configs, and notes the layers that its target needs.
    fn read<'j>(&self, due: &Due<'j>) -> Result<Option<Due<'j>>> {
        let Overlay { transports, toolboxes, .. } = self.overlay;
        let Route { base: name, target } = due.route;
        let base = due.open(self.overlay)?;
        let Some(due) = self.unless_current(due.clone(), Some(base.digest)) else {
            return Ok(None);
        };
        if !base.skipped.is_empty() && due.route.is_in_place() {
            return Err(error!(Conflict, "{name} would lose {}", text::list(&base.skipped))
                .help("write it to another name, or use a toolbox that has those platforms"));
        }
        if let ImageRef::Registry(name) = name {
            transports.registries.remember(name, base.digest)?;
        }

        for (arch, image) in &base.images {
            let toolbox = toolboxes.get(*arch).context(|| name)?;
            self.needs.add(image, &toolbox, target, transports).context(|| name)?;
        }
        Ok(Some(due))
    }
}

impl Due<'_> {
    /// The second time, the cache answers for a registry.
    pub fn open(&self, Overlay { transports, toolboxes, .. }: &Overlay) -> Result<Base> {
        let base = &self.route.base;
        let is_mirror =
            |it: &Name| matches!(base, ImageRef::Registry(own) if own.repository != it.repository);
        let opened =
            match self.located.as_ref().map(|it| (it, transports.registries.open_located(it))) {
                // A mirror that has spent its own quota still says where a name leads.
                Some((name, Err(_))) if is_mirror(name) => transports.open(base)?,
                Some((_, opened)) => opened.context(|| base)?,
                None => transports.open(base)?,
            };
        Base::split(opened, &toolboxes.arches).context(|| base)
    }
}
