//! Removing workspaces, after saying what would be lost.

use bollard::query_parameters::{RemoveContainerOptions, RemoveVolumeOptions};

use super::{Workspace, Workspaces, if_found, prompt};
use crate::support::error::{Context, Result, error};
use crate::support::{progress, text};

impl Workspaces {
    /// Removes the workspace `name`, or with `None` all of them, and returns their names.
    pub fn remove(&self, name: Option<&str>, agreed: bool) -> Result<Vec<String>> {
        let selected = self.select(name)?;
        if selected.is_empty() {
            return Ok(Vec::new());
        }
        for workspace in &selected {
            progress::print(&workspace.describe_removal());
        }
        prompt::confirm(agreed)?;

        // Stopping within a workspace would leave volumes that no container leads to.
        let _deferral = self.signals.defer();
        let mut first_failure = None;
        for workspace in &selected {
            self.signals.check().context(|| format!("before removing {}", workspace.name))?;
            match workspace.destroy() {
                Err(fault) if first_failure.is_some() => progress::warn(fault.describe()),
                Err(fault) => first_failure = Some(fault),
                Ok(()) => {}
            }
        }
        first_failure
            .map_or(Ok(selected.into_iter().map(|workspace| workspace.name).collect()), Err)
    }

    fn select(&self, name: Option<&str>) -> Result<Vec<Workspace<'_>>> {
        let names = match name {
            Some(name) => vec![self.prefix.complete(name)?],
            None => self.list()?.into_iter().map(|summary| summary.name).collect(),
        };
        if names.is_empty() {
            progress::note("there are no workspaces");
        }

        let mut found = Vec::new();
        for name in names {
            match self.find(&name)? {
                Some(workspace) => found.push(workspace),
                None => progress::warn(format_args!("there is no workspace {name}")),
            }
        }
        Ok(found)
    }

    /// Tries them all, whichever fail.
    pub(super) fn remove_volumes(&self, volumes: &[String]) -> Result<()> {
        let remove = |volume: &String| {
            let removal = self.engine.docker.remove_volume(volume, None::<RemoveVolumeOptions>);
            let fault = if_found(self.engine.block_on(removal)).err()?;
            Some(format!("{volume} ({fault})"))
        };
        let left: Vec<String> = volumes.iter().filter_map(remove).collect();
        if left.is_empty() {
            return Ok(());
        }
        Err(error!(Engine, "these volumes could not be removed: {}", text::list(left))
            .help("remove what uses them, then run `docker volume rm`"))
    }
}

impl Workspace<'_> {
    fn describe_removal(&self) -> String {
        let unsaved = self.find_unsaved_work().unwrap_or_else(|fault| {
            format!("  it may hold unsaved work, but that could not be checked: {fault}")
        });
        let volumes =
            if self.volumes.is_empty() { "none".into() } else { text::join(&self.volumes) };
        format!("This will remove the workspace {}\n  volumes: {volumes}\n{unsaved}", self.name)
    }

    /// Leaves the container as it was, in case the answer is no.
    fn find_unsaved_work(&self) -> Result<String> {
        let earlier = self.start()?;
        let unsaved = self.unsaved_anywhere();
        self.return_to(earlier);
        unsaved
    }

    fn destroy(&self) -> Result<()> {
        let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
        let removal = self.engine().docker.remove_container(&self.id, Some(options));
        if_found(self.engine().block_on(removal))
            .and_then(|_| self.host.remove_volumes(&self.volumes))
            .context(|| format!("removing {}", self.name))
    }

    /// Takes back a workspace whose creation failed.
    pub(super) fn undo(&self) {
        if let Err(fault) = self.destroy() {
            progress::warn(fault.describe());
        }
    }
}
