//! What a recipe resolved to: from its lock where that still answers, and otherwise afresh.

mod file;
pub mod moves;
mod request;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Mutex;

pub use file::{Lock, Pin};
pub use request::Request;

use crate::support::digest::Digest;
use crate::support::error::{Error, Result, error};
use crate::support::platform::Arch;
use crate::support::redact::without_credentials;
use crate::support::store::Store;
use crate::support::tree::distribution_name;
use crate::support::{progress, text, workers};
use file::Section;
use request::difference;

/// The last answer to each request, which is what `--offline` builds from.
const RESOLUTIONS: &str = "resolutions-1";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Policy {
    /// Use the lock, and warn where the recipe has outgrown it.
    #[default]
    Prefer,
    /// Use the lock, and nothing else.
    Require,
    /// Keep what still holds, for a lock that is about to be written.
    Extend,
    Ignore,
}

pub struct Pins {
    store: Store,
    path: Option<PathBuf>,
    lock: Option<Lock>,
    policy: Policy,
    offline: bool,
    /// Packages that are to move, as [`loosely`] spells them.
    updated: BTreeSet<String>,
    used: Mutex<Lock>,
}

impl Pins {
    pub fn open(
        path: Option<PathBuf>,
        policy: Policy,
        offline: bool,
        store: &Store,
    ) -> Result<Self> {
        let present = path.as_deref().filter(|path| path.exists() && policy != Policy::Ignore);
        let lock = present.map(Lock::read).transpose()?;
        let (updated, used) = Default::default();
        let pins = Self { store: store.clone(), path, lock, policy, offline, updated, used };
        if policy == Policy::Require && pins.lock.is_none() {
            return Err(error!(Drift, "--locked needs {}, which is missing", pins.name())
                .help("write it with `ohpack lock`"));
        }
        Ok(pins)
    }

    /// Lets go of the pins of these packages, in every table that has them.
    pub fn updating(self, names: &[String]) -> Result<Self> {
        let pinned: BTreeSet<&str> =
            self.lock.iter().flat_map(Lock::pins).map(|pin| pin.name.as_str()).collect();
        let is_pinned = |name: &&String| pinned.iter().any(|it| loosely(it) == loosely(name));
        if let Some(name) = names.iter().find(|name| !is_pinned(name)) {
            let help = match text::nearest(name, pinned) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => "add it to the recipe, and run `ohpack lock`".into(),
            };
            return Err(error!(Usage, "{} pins no package `{name}`", self.name()).help(help));
        }
        Ok(Self { updated: names.iter().map(|name| loosely(name)).collect(), ..self })
    }

    /// Reports a lock that is for other platforms than these.
    pub fn check_platforms(&self, arches: &[Arch]) -> Result<()> {
        let Some(lock) = self.lock.as_ref().filter(|it| !it.platform.is_empty()) else {
            return Ok(());
        };
        let lacking = arches.iter().filter(|arch| !lock.platform.contains_key(arch));
        let lacking = lacking.map(|arch| arch.platform().to_string()).collect::<Vec<_>>().join(",");
        if lacking.is_empty() {
            return Ok(());
        }
        self.drifted_until(format_args!("it has no pins for {lacking}"), &["--platform", &lacking])
    }

    /// The pins for a request. `resolve` runs only if nothing else answers.
    pub fn resolve(
        &self,
        arch: Arch,
        request: Request,
        resolve: impl FnOnce(&[Pin]) -> Result<Vec<Pin>>,
    ) -> Result<Vec<Pin>> {
        let Request { table, asked, place, is_local } = request;
        let pins = if is_local {
            let pins = resolve(&[])?;
            self.check_unchanged(arch, &table, &asked, &pins)?;
            pins
        } else if let Some(pins) = self.locked(arch, &table, &asked)?
            && pins.iter().all(|pin| self.stays(pin))
        {
            tracing::debug!("{table} for {arch}: {} pins from {}", pins.len(), self.name());
            pins
        } else {
            let key = Digest::of_json(&(place, arch, &table, &asked));
            self.afresh(&key, &table, || resolve(&self.kept(arch, &table)))?
        };
        Ok(self.remember(arch, &table, Section { asked, pins }))
    }

    /// The packages of a table that are to move, even if others have to move with them.
    pub fn updated(&self, arch: Arch, table: &str) -> Vec<String> {
        let section = self.lock.as_ref().and_then(|lock| lock.platform.get(&arch)?.get(table));
        let pins = section.iter().flat_map(|it| &it.pins);
        pins.filter(|pin| !self.stays(pin)).map(|pin| pin.name.clone()).collect()
    }

    pub fn are_for_a_new_lock(&self) -> bool {
        matches!(self.policy, Policy::Extend | Policy::Ignore)
    }

    fn stays(&self, pin: &Pin) -> bool {
        !self.updated.contains(&loosely(&pin.name))
    }

    fn kept(&self, arch: Arch, table: &str) -> Vec<Pin> {
        let section = self.lock.as_ref().and_then(|lock| lock.platform.get(&arch)?.get(table));
        section.iter().flat_map(|it| &it.pins).filter(|pin| self.stays(pin)).cloned().collect()
    }

    /// Whether the table's earlier pins were an answer to this line, among others.
    pub fn was_asked(&self, arch: Arch, table: &str, line: &str) -> bool {
        self.section(arch, table).is_some_and(|it| it.asked.contains(&without_credentials(line)))
    }

    /// All that the lock has for the table, with the pins that are to move.
    pub fn earlier_pins(&self, arch: Arch, table: &str) -> &[Pin] {
        self.section(arch, table).map_or(&[], |it| &it.pins)
    }

    /// What the lock has for `other` in the table that holds this pin of `arch`.
    pub fn counterparts(&self, pin: &Pin, arch: Arch, other: Arch) -> &[Pin] {
        let mut tables = self.lock.iter().filter_map(|lock| lock.platform.get(&arch)).flatten();
        let holder = tables.find(|(_, section)| section.pins.contains(pin));
        holder.map_or(&[], |(table, _)| self.earlier_pins(other, table))
    }

    fn section(&self, arch: Arch, table: &str) -> Option<&Section> {
        self.lock.as_ref()?.platform.get(&arch)?.get(table)
    }

    fn check_unchanged(
        &self,
        arch: Arch,
        table: &str,
        asked: &[String],
        pins: &[Pin],
    ) -> Result<()> {
        let Some(locked) = self.locked(arch, table, asked)?.filter(|locked| locked != pins) else {
            return Ok(());
        };
        let digests = |pins: &[Pin]| text::list(pins.iter().flat_map(|pin| &pin.digests));
        let (name, was, now) = (text::list(asked), digests(&locked), digests(pins));
        self.drifted(format_args!("{table} {name} was {was}, and is now {now}"))
    }

    fn remember(&self, arch: Arch, table: &str, section: Section) -> Vec<Pin> {
        let pins = section.pins.clone();
        let mut used = workers::lock(&self.used);
        used.platform.entry(arch).or_default().insert(table.to_owned(), section);
        pins
    }

    fn drifted(&self, what: impl Display) -> Result<()> {
        self.drifted_until(what, &[])
    }

    /// Reports that something differs from the lock: an error with `--locked`, or else a warning.
    /// `flags` are what `ohpack lock` needs to fix it.
    fn drifted_until(&self, what: impl Display, flags: &[&str]) -> Result<()> {
        let drift: Error = error!(Drift, "{} is out of date: {what}", self.name());
        let recipe = self.path.iter().map(|it| it.with_extension("toml").display().to_string());
        let recipe = recipe.map(|it| shlex::try_quote(&it).unwrap_or_default().into_owned());
        let words: Vec<String> = recipe.chain(flags.iter().map(|&it| it.into())).collect();
        let fix = format!("`ohpack lock {}` brings it up to date", words.join(" "));
        match self.policy {
            Policy::Require => return Err(drift.help(fix)),
            Policy::Prefer => progress::warn(format_args!("{drift}; {fix}")),
            Policy::Extend | Policy::Ignore => {}
        }
        Ok(())
    }

    /// Reports tables that the lock pins and the recipe no longer has.
    pub fn check_all_used(&self, arch: Arch) -> Result<()> {
        let used = self.used().platform.remove(&arch).unwrap_or_default();
        let locked = self.lock.iter().filter_map(|lock| lock.platform.get(&arch)).flatten();
        // A base on the command line stands in for the recipe's.
        let mut unused =
            locked.map(|(table, _)| table).filter(|it| !used.contains_key(*it) && *it != "base");
        unused.try_for_each(|table| self.drifted(format_args!("the recipe no longer has {table}")))
    }

    /// All that was resolved so far.
    pub fn used(&self) -> Lock {
        workers::lock(&self.used).clone()
    }

    fn locked(&self, arch: Arch, table: &str, asked: &[String]) -> Result<Option<Vec<Pin>>> {
        let Some(lock) = &self.lock else { return Ok(None) };
        let drift = match lock.platform.get(&arch).map(|sections| sections.get(table)) {
            Some(Some(section)) if section.asked == asked => return Ok(Some(section.pins.clone())),
            Some(Some(section)) => format!("in {table}, {}", difference(&section.asked, asked)),
            // `check_platforms` has said so, once for all tables.
            None if !lock.platform.is_empty() => return Ok(None),
            Some(None) | None => format!("it lacks {table}: {}", text::list(asked)),
        };
        self.drifted(drift).map(|()| None)
    }

    fn afresh(
        &self,
        key: &Digest,
        table: &str,
        resolve: impl FnOnce() -> Result<Vec<Pin>>,
    ) -> Result<Vec<Pin>> {
        if self.offline {
            tracing::debug!("{table}: looking in the cache for its last resolution");
            return self.store.record(RESOLUTIONS, key).ok_or_else(|| {
                error!(Offline, "neither a lock nor the cache says what {table} resolves to")
                    .help("build once without --offline")
            });
        }
        tracing::debug!("{table}: resolving afresh");
        let mut pins = resolve()?;
        pins.sort();
        self.store.put_record(RESOLUTIONS, key, &pins)?;
        Ok(pins)
    }

    fn name(&self) -> String {
        self.path.as_ref().map_or("a lock".into(), |path| path.display().to_string())
    }
}

/// Python spells one name in many ways, and npm puts the folders that a package is nested in before it.
fn loosely(name: &str) -> String {
    distribution_name(name.rsplit("/node_modules/").next().unwrap_or(name))
}
