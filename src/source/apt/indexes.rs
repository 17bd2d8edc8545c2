//! Resolving packages against the signed indexes of the first mirror that works.

use std::path::Path;

use super::archive::Archive;
use super::client::{Client, warn_of_failure};
use super::keyring::Keyring;
use crate::recipe::lock::Pin;
use crate::support::digest::Digest;
use crate::support::error::{Error, Result, error};
use crate::support::progress;
use crate::support::redact::without_credentials;
use crate::support::store::StateDir;
use crate::support::text::unescape_url;

/// apt waits twice for each of three suites, which by its defaults is many minutes of silence.
const IMPATIENT: [&str; 2] = ["-oAcquire::http::Timeout=8", "-oAcquire::Retries=0"];

/// A mirror, and where its security fixes come from.
struct Route<'a> {
    client: &'a Client<'a>,
    mirror: &'a str,
    security: &'a str,
}

pub fn resolve(client: &Client, keyring: &Keyring, names: &[String]) -> Result<Vec<Pin>> {
    client.trust(&keyring.keys)?;
    let state = update_from_any(client, keyring).map_err(|fault| explain(fault, keyring))?;

    let mut arguments = vec!["install", "--print-uris", "--yes", "--no-install-recommends", "--"];
    arguments.extend(names.iter().map(String::as_str));
    let printed = client.apt_get(&state.path, &arguments)?;

    let places = client.archive.places();
    printed.lines().filter(|line| line.starts_with('\'')).map(|it| pin(it, &places)).collect()
}

/// The mirror and the security mirror each give way to the next of their own list.
fn update_from_any(client: &Client, keyring: &Keyring) -> Result<StateDir> {
    let archive = &client.archive;
    let (mut main, mut security) = (0, 0);
    loop {
        let securities = archive.security_for(&archive.mirrors[main]);
        let route =
            Route { client, mirror: &archive.mirrors[main], security: &securities[security] };
        let fault = match route.fresh_state(keyring) {
            Ok(state) => return Ok(state),
            // It is the host's, such as a missing program, and no mirror's.
            Err(fault) if fault.fix().is_some() => return Err(fault),
            Err(fault) => fault,
        };

        // Fixes that are kept beside their mirror go with it.
        let are_apart = archive.names_security_mirrors();
        let (list, index) = match are_apart && only_security_failed(&fault, archive) {
            true => (&securities, &mut security),
            false => (&archive.mirrors, &mut main),
        };
        let Some(next) = list.get(*index + 1) else { return Err(fault) };
        warn_of_failure(&list[*index], &fault, next);
        *index += 1;
    }
}

impl Route<'_> {
    fn fresh_state(&self, keyring: &Keyring) -> Result<StateDir> {
        let Client { archive, store, .. } = self.client;
        // Lists that one keyring verified must not pass for another's.
        let key = Digest::of_json(&(archive.arch, self.sources(&[]), Digest::of(&keyring.keys)));
        let state = store.state("apt-1", &key)?;
        store.update_sealed(&state.path.join("lists"), || self.update(&state.path))?;
        Ok(state)
    }

    /// Leaves out the updates or the fixes if the mirror has no such suite.
    fn update(&self, state: &Path) -> Result<()> {
        let Archive { suite, expects_security, .. } = &self.client.archive;
        tracing::debug!("reading {} at {}", suite.name, without_credentials(self.mirror));
        fs_err::create_dir_all(state.join("lists/partial"))?;

        let has_next = self.client.archive.mirrors.last().is_some_and(|last| last != self.mirror);
        let mut arguments = vec!["update"];
        arguments.extend(IMPATIENT.iter().filter(|_| has_next));

        let mut absent: Vec<String> = Vec::new();
        loop {
            self.client.use_sources(&self.sources(&absent))?;
            let Err(fault) = self.client.apt_get(state, &arguments) else { break };

            let said = fault.to_string();
            let is_absent = |name: &String| {
                said.contains(&format!(" {name} Release' does not have")) && !absent.contains(name)
            };
            let more: Vec<String> =
                [suite.updates(), suite.security()].into_iter().filter(is_absent).collect();
            if more.is_empty() || mentions(&said, &suite.name) {
                return Err(fault);
            }
            absent.extend(more);
        }

        if *expects_security && absent.contains(&suite.security()) {
            progress::warn(format_args!("the mirror has no security fixes for {}", suite.name));
        }
        Ok(())
    }

    /// The suite itself, its updates and its security fixes, as lines of `sources.list`.
    fn sources(&self, absent: &[String]) -> String {
        let suite = &self.client.archive.suite;
        let pockets = [
            (self.mirror, suite.name.clone()),
            (self.mirror, suite.updates()),
            (self.security, suite.security()),
        ];
        let components = suite.components.join(" ");
        let line = |(url, name)| format!("deb {} {name} {components}\n", without_credentials(url));
        pockets.into_iter().filter(|(_, name)| !absent.contains(name)).map(line).collect()
    }
}

fn only_security_failed(fault: &Error, Archive { suite, .. }: &Archive) -> bool {
    let said = fault.to_string();
    mentions(&said, &suite.security())
        && !mentions(&said, &suite.name)
        && !mentions(&said, &suite.updates())
}

/// Whether apt's complaint is about this suite.
fn mentions(said: &str, suite: &str) -> bool {
    let mut phrases = ["/dists/{}/", " {} InRelease", " {} Release"].into_iter();
    phrases.any(|phrase| said.contains(&phrase.replace("{}", suite)))
}

fn explain(fault: Error, keyring: &Keyring) -> Error {
    let said = fault.to_string();
    if fault.fix().is_some() {
        fault
    } else if said.contains("NO_PUBKEY") || said.contains("Missing key") {
        let path = keyring.path.display();
        fault
            .context(format_args!("the mirror is signed with a key that {path} lacks"))
            .help(&keyring.help)
    } else {
        fault.help("check `suite`, `mirror` and `keyring` under [apt]; --offline needs no mirror")
    }
}

/// Reads `'URL' NAME_VERSION_ARCH.deb SIZE SHA256:HEX`.
fn pin(line: &str, places: &[String]) -> Result<Pin> {
    let parse = || {
        let (url, rest) = line.strip_prefix('\'')?.split_once("' ")?;
        let [file, _, hash] = rest.split(' ').collect::<Vec<_>>()[..] else { return None };
        let [name, version, _] = file.split('_').collect::<Vec<_>>()[..] else { return None };

        // One mirror may lie below another.
        let url = unescape_url(url);
        let below = places.iter().filter_map(|place| Some(url.split_once(&location(place))?.1));
        let path = Some(below.min_by_key(|path| path.len())?.to_owned());
        let digests = vec![Digest::from_hex(hash.strip_prefix("SHA256:")?).ok()?];
        Some(Pin { name: name.into(), version: unescape_url(version), path, digests })
    };
    parse().ok_or_else(|| {
        error!(Source, "apt gave no path and SHA-256 in: {}", without_credentials(line))
    })
}

/// A mirror's host and path, which is how apt prints it whatever it does to the scheme.
fn location(mirror: &str) -> String {
    let bare = without_credentials(mirror);
    unescape_url(bare.split_once("://").map_or(&bare, |(_, rest)| rest))
}
