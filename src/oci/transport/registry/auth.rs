//! Answering a registry's challenge: a password, or a token for each set of repositories.

use std::collections::{BTreeSet, HashMap};
use std::io::{Cursor, Read};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use docker_credential::DockerCredential;
use serde::Deserialize;
use ureq::http::Method;
use url::{Url, form_urlencoded};

use super::challenge::Challenge;
use super::credentials::Keyring;
use super::message::{Reply, Request, SMALL_BODY};
use super::network::Network;
use super::retry::{Attempt, Fault};
use crate::oci::image::Repository;
use crate::support::error::{Error, ErrorKind, error};
use crate::support::workers::{Turns, lock};

/// In seconds: what the token protocol promises when it says nothing, and the most we believe.
const DEFAULT_LIFETIME: u64 = 60;
const LONGEST_LIFETIME: u64 = 3600;

/// What a request needs to be allowed.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Access {
    pub repository: Repository,
    scopes: BTreeSet<String>,
}

impl Access {
    pub fn pull(repository: &Repository) -> Self {
        Self::to(repository, "pull")
    }

    pub fn push(repository: &Repository) -> Self {
        Self::to(repository, "pull,push")
    }

    pub fn mount(into: &Repository, from_path: &str) -> Self {
        let mut access = Self::push(into);
        access.scopes.insert(format!("repository:{from_path}:pull"));
        access
    }

    fn to(repository: &Repository, actions: &str) -> Self {
        let scopes = [format!("repository:{}:{actions}", repository.path)].into();
        Self { repository: repository.clone(), scopes }
    }
}

struct Token {
    header: String,
    renew_at: Instant,
}

pub struct Authenticator {
    keyring: Arc<Keyring>,
    challenge: Mutex<Option<Challenge>>,
    tokens: Mutex<HashMap<Access, Token>>,
    fetches: Turns<Access>,
}

impl Authenticator {
    pub fn new(keyring: Arc<Keyring>) -> Self {
        let (challenge, tokens, fetches) = Default::default();
        Self { keyring, challenge, tokens, fetches }
    }

    pub fn learn(&self, reply: &Reply) {
        if let Some(challenge) = Challenge::choose(reply.headers("www-authenticate")) {
            *lock(&self.challenge) = Some(challenge);
        }
    }

    /// The `Authorization` header to send, and never the token that was just `refused`.
    pub fn header(
        &self,
        network: &Network,
        access: &Access,
        refused: Option<&str>,
    ) -> Attempt<Option<String>> {
        let challenge = lock(&self.challenge).clone();
        match challenge {
            None => Ok(None),
            Some(Challenge::Basic) => {
                let current = || {
                    let login = self.keyring.login(&access.repository)?;
                    Ok(login.and_then(|login| basic(&login.secret)))
                };
                // Of the threads that were refused together, only the first asks a helper again.
                if refused.is_some() && current().is_ok_and(|it| it.as_deref() == refused) {
                    self.keyring.forget();
                }
                current()
            }
            Some(Challenge::Bearer { realm, service, scope }) => {
                let _turn = self.fetches.take(access.clone());
                if let Some(token) = lock(&self.tokens).get(access)
                    && token.renew_at > Instant::now()
                    && Some(&*token.header) != refused
                {
                    return Ok(Some(token.header.clone()));
                }

                // A registry that has just refused us may name a scope that we did not foresee.
                let named = scope.iter().filter(|_| refused.is_some());
                let mut scopes = access.scopes.clone();
                scopes.extend(named.flat_map(|scope| scope.split(' ')).map(str::to_owned));
                let service = TokenService { network, realm: &realm, service: service.as_deref() };
                self.renew(&service, access, &scopes).map(Some)
            }
        }
    }

    fn renew(
        &self,
        service: &TokenService,
        access: &Access,
        scopes: &BTreeSet<String>,
    ) -> Attempt<String> {
        let fetch = || {
            let login = self.keyring.login(&access.repository)?;
            service.fetch(scopes, login.as_ref().map(|login| &login.secret))
        };
        let token = fetch().or_else(|fault| match fault {
            Fault::Permanent(cause) if cause.kind() == ErrorKind::Unauthorized => {
                self.keyring.forget();
                fetch()
            }
            _ => Err(fault),
        })?;

        let header = token.header.clone();
        let mut tokens = lock(&self.tokens);
        tokens.retain(|_, token| token.renew_at > Instant::now());
        tokens.insert(access.clone(), token);
        Ok(header)
    }

    /// Adds to a denial whose credentials were tried, and how to supply others.
    pub fn advise(&self, denial: Error, repository: &Repository) -> Error {
        let log_in =
            format!("log in with `docker login {}` or `podman login`", repository.registry);
        match self.keyring.login(repository) {
            Ok(Some(login)) if denial.has_detail("status", 403) => denial.help(format!(
                "the credentials from {} have expired, or do not allow this: {log_in}",
                login.origin
            )),
            Ok(Some(login)) => denial.help(format!(
                "the credentials from {} do not allow this: check the name, or {log_in}",
                login.origin
            )),
            Ok(None) => {
                denial.help(format!("no credentials were found: check the name, or {log_in}"))
            }
            Err(_) => denial,
        }
    }
}

fn basic(secret: &DockerCredential) -> Option<String> {
    let DockerCredential::UsernamePassword(user, password) = secret else { return None };
    Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
}

struct TokenService<'a> {
    network: &'a Network,
    realm: &'a str,
    service: Option<&'a str>,
}

impl TokenService<'_> {
    fn fetch(
        &self,
        scopes: &BTreeSet<String>,
        secret: Option<&DockerCredential>,
    ) -> Attempt<Token> {
        let realm = self.realm;
        let mut url = Url::parse(realm)
            .map_err(|_| error!(Registry, "the registry's token service {realm:?} is not a URL"))?;
        let service = self.service.map(|service| ("service", service));

        let reply = if let Some(DockerCredential::IdentityToken(identity)) = secret {
            let form = form_urlencoded::Serializer::new(String::new())
                .extend_pairs([("grant_type", "refresh_token"), ("client_id", "ohpack")])
                .extend_pairs(service)
                .append_pair("scope", &Vec::from_iter(scopes.iter().cloned()).join(" "))
                .append_pair("refresh_token", identity)
                .finish();
            let open = || Ok(Box::new(Cursor::new(form.clone())) as Box<dyn Read>);
            let media_type = "application/x-www-form-urlencoded";
            let request =
                Request::new(Method::POST, url).body(media_type, form.len() as u64, &open);
            self.network.exchange(&request, None)?
        } else {
            let scopes = scopes.iter().map(|scope| ("scope", scope));
            url.query_pairs_mut().extend_pairs(service).extend_pairs(scopes);
            let password = secret.and_then(basic);
            self.network.follow(&Request::new(Method::GET, url), password.as_deref())?
        };
        read_token(reply.unless_busy()?.success()?)
    }
}

fn read_token(reply: Reply) -> Attempt<Token> {
    #[derive(Default, Deserialize)]
    struct Granted {
        token: Option<String>,
        access_token: Option<String>,
        expires_in: Option<u64>,
    }

    let label = reply.label.clone();
    let granted: Granted = serde_json::from_slice(&reply.bytes(SMALL_BODY)?).unwrap_or_default();
    let mut offered = granted.token.into_iter().chain(granted.access_token);
    let token = offered
        .find(|token| !token.is_empty())
        .ok_or_else(|| error!(Registry, "the answer to {label} holds no token"))?;

    let stated = granted.expires_in.filter(|seconds| *seconds > 0);
    let lifetime = Duration::from_secs(stated.unwrap_or(DEFAULT_LIFETIME).min(LONGEST_LIFETIME));
    Ok(Token { header: format!("Bearer {token}"), renew_at: Instant::now() + lifetime * 4 / 5 })
}
