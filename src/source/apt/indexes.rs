//! All the indexes of a recipe at once, each from the first mirror that works.

use super::archive::Archive;
use super::host::Host;
use super::network::{Client, Patience, is_mirrors, warn_of_failure};
use super::repository::Repository;
use super::signed::{self, Dates, Keyring, List, Pocket, Terms};
use crate::source::settings::AptSettings;
use crate::support::error::{Context, Error, Result};
use crate::support::store::Store;
use crate::support::{progress, workers};

pub struct Indexes<'a> {
    pub store: &'a Store,
    pub host: &'a Host,
    pub settings: &'a AptSettings,
    pub archive: &'a Archive,
    pub keyring: &'a Keyring,
    /// Suites of the mirror beside the usual three, such as the backports.
    pub more_suites: &'a [String],
    pub repositories: &'a [Repository],
    pub allow_expired: bool,
}

/// Why a mirror and its security mirror did not do.
struct Failure {
    fault: Error,
    is_only_security: bool,
}

impl Indexes<'_> {
    /// The distribution's, and then each repository's.
    pub fn read(&self) -> Result<Vec<List>> {
        let jobs: Vec<_> = [None].into_iter().chain(self.repositories.iter().map(Some)).collect();
        let lists = workers::try_map(&jobs, jobs.len(), |job| match job {
            None => self.of_distribution().map_err(advise),
            Some(it) => self.of_repository(it).context(|| format!("repository {}", it.name)),
        })?;
        Ok(lists.into_iter().flatten().collect())
    }

    /// The mirror and the security mirror each give way to the next of their own list.
    fn of_distribution(&self) -> Result<Vec<List>> {
        let archive = self.archive;
        let (mut main, mut security) = (0, 0);
        loop {
            let securities = archive.security_for(&archive.mirrors[main]);
            let client = self.client(main + 1 < archive.mirrors.len());
            let Failure { fault, is_only_security } =
                match self.of_mirror(&client, &archive.mirrors[main], &securities[security]) {
                    Ok(lists) => return Ok(lists),
                    Err(failure) => failure,
                };

            // Fixes that are kept beside their mirror go with it.
            let (list, index) = match archive.names_security_mirrors() && is_only_security {
                true => (&securities, &mut security),
                false => (&archive.mirrors, &mut main),
            };
            let Some(next) = list.get(*index + 1).filter(|_| is_mirrors(&fault)) else {
                return Err(fault);
            };
            warn_of_failure(&list[*index], &fault, next);
            *index += 1;
        }
    }

    /// Leaves out the updates or the fixes if the mirror has no such suite.
    fn of_mirror(
        &self,
        client: &Client,
        mirror: &str,
        security: &str,
    ) -> Result<Vec<List>, Failure> {
        let Archive { suite, expects_security, .. } = self.archive;
        let (updates, fixes) = (suite.updates(), suite.security());
        let home = Pocket { client, mirror, suite: &suite.name };
        let mut pockets = vec![home, Pocket { suite: &updates, ..home }];
        pockets.push(Pocket { client, mirror: security, suite: &fixes });
        pockets.extend(self.more_suites.iter().map(|suite| Pocket { suite, ..home }));

        let terms = self.terms(&suite.components, self.keyring, home);
        let read = workers::map(&pockets, pockets.len(), |pocket| signed::read(*pocket, terms));
        let mut lists = Vec::new();
        for (pocket, read) in pockets.iter().zip(read) {
            let is_only_security = pocket.suite == fixes;
            match read.map_err(|fault| Failure { fault, is_only_security })? {
                Some(more) => lists.extend(more),
                None if is_only_security && *expects_security => {
                    progress::warn(format_args!(
                        "the mirror has no security fixes for {}",
                        suite.name
                    ));
                }
                None if is_only_security || pocket.suite == updates => {}
                None => return Err(Failure { fault: pocket.absent(), is_only_security }),
            }
        }
        Ok(lists)
    }

    fn of_repository(&self, repository: &Repository) -> Result<Vec<List>> {
        let (mirrors, keyring) = (repository.mirrors()?, repository.keyring(&self.client(false))?);
        let mut index = 0;
        let lists = loop {
            let (mirror, next) = (&mirrors[index], mirrors.get(index + 1));
            let client = &self.client(next.is_some());
            let pocket = Pocket { client, mirror, suite: &repository.suite };
            let read = signed::read(pocket, self.terms(&repository.components, &keyring, pocket));
            match (read.and_then(|lists| lists.ok_or_else(|| pocket.absent())), next) {
                (Err(fault), Some(next)) if is_mirrors(&fault) => {
                    warn_of_failure(mirror, &fault, next)
                }
                (result, _) => break result?,
            }
            index += 1;
        };

        let name = &repository.name;
        let named = |mut list: List| {
            list.suites.push(name.clone());
            List { repository: Some(name.clone()), ..list }
        };
        Ok(lists.into_iter().map(named).collect())
    }

    fn client(&self, has_next: bool) -> Client<'_> {
        let patience = if has_next { Patience::NONE } else { Patience::FULL };
        Client::new(self.store, self.host, self.settings, patience)
    }

    fn terms<'a>(
        &'a self,
        components: &'a [String],
        keyring: &'a Keyring,
        home: Pocket<'a>,
    ) -> Terms<'a> {
        let dates = Dates { config: &self.host.config, allow_expired: self.allow_expired };
        Terms { components, arch: self.archive.arch, keyring, home, dates }
    }
}

fn advise(fault: Error) -> Error {
    match fault.fix().is_none() && is_mirrors(&fault) {
        true => fault.help("check `suite` and `mirror` under [apt]; --offline needs no mirror"),
        false => fault,
    }
}
