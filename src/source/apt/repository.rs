//! A repository beside the distribution's, with a key of its own.

use std::path::PathBuf;

use super::archive::{Suite, urls};
use super::network::Client;
use super::signed::Keyring;
use crate::recipe::Recipe;
use crate::recipe::document::AptRepository;
use crate::recipe::lock::Pin;
use crate::support::error::{Result, error};

pub struct Repository {
    pub name: String,
    pub suite: String,
    pub components: Vec<String>,
    written: AptRepository,
    /// Of the file that names it.
    directory: PathBuf,
}

impl Repository {
    /// Of two with one name, the later counts.
    pub fn all_of(recipe: &Recipe, suite: &Suite) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for fragment in &recipe.fragments {
            for written in &fragment.document.apt.repository {
                all.retain(|it| it.name != written.name);
                all.push(Self {
                    name: written.name.clone(),
                    suite: written.suite.clone().unwrap_or(suite.name.clone()),
                    components: written.components.clone().unwrap_or(vec!["main".into()]),
                    written: written.clone(),
                    directory: fragment.directory().into(),
                });
            }
        }
        all
    }

    /// For the lock, which names no address.
    pub fn line(&self) -> String {
        format!("repository {} {} {}", self.name, self.suite, self.components.join(" "))
    }

    /// In the order in which they are tried, and never empty.
    pub fn mirrors(&self) -> Result<Vec<String>> {
        let mirrors = Some(urls(&self.directory, &self.written.url)?).filter(|it| !it.is_empty());
        mirrors.ok_or_else(|| error!(Recipe, "the repository {} has an empty `url`", self.name))
    }

    pub fn keyring(&self, client: &Client) -> Result<Keyring> {
        let AptRepository { keyring, fingerprints, .. } = &self.written;
        match (keyring.contains("://"), &fingerprints[..]) {
            (true, pinned) => Keyring::download(client, keyring)?.only(pinned),
            (false, []) => Keyring::read(&self.directory.join(keyring)),
            (false, pinned) => Keyring::read(&self.directory.join(keyring))?.only(pinned),
        }
    }

    /// A pin of one of its packages has the path `NAME:PATH`.
    pub fn path_of<'p>(&self, pin: &'p Pin) -> Option<&'p str> {
        pin.path.as_deref()?.strip_prefix(&self.name)?.strip_prefix(':')
    }
}
