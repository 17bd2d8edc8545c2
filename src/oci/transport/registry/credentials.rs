//! Credentials, from where `docker login` and `podman login` put them. They are read only once a
//! registry asks, and no message repeats them.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use docker_credential::{CredentialRetrievalError, DockerCredential};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::oci::image::Repository;
use crate::support::error::{Result, error};
use crate::support::text;
use crate::support::workers::lock;

pub struct Login {
    pub secret: DockerCredential,
    /// The file or helper that it came from.
    pub origin: String,
}

/// A file and one of its keys.
type Entry = (PathBuf, String);

pub struct Keyring {
    paths: Vec<PathBuf>,
    files: Mutex<Option<Result<Arc<[AuthFile]>>>>,
    answers: Mutex<HashMap<Entry, Option<Arc<Login>>>>,
}

impl Keyring {
    /// Those of `paths` that do not exist are passed over.
    pub fn new(paths: Vec<PathBuf>) -> Self {
        Self { paths, files: Mutex::default(), answers: Mutex::default() }
    }

    /// From the first file that has one. `None` means anonymous.
    pub fn login(&self, repository: &Repository) -> Result<Option<Arc<Login>>> {
        let files = lock(&self.files).get_or_insert_with(|| read_files(&self.paths)).clone()?;

        // Held while a helper runs, so that it runs, and perhaps prompts, once.
        let mut answers = lock(&self.answers);
        for file in files.iter() {
            let key = file.key_for(repository);
            let entry = (file.path.clone(), key.clone());
            if !answers.contains_key(&entry) {
                answers.insert(entry.clone(), file.login(repository, &key)?.map(Arc::new));
            }
            if let Some(login) = &answers[&entry] {
                tracing::trace!("the login for {} is from {}", repository.registry, login.origin);
                return Ok(Some(login.clone()));
            }
        }
        Ok(None)
    }

    /// Makes files and helpers answer afresh: the passwords of cloud registries expire.
    pub fn forget(&self) {
        lock(&self.files).take();
        lock(&self.answers).clear();
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AuthFile {
    #[serde(skip)]
    path: PathBuf,
    auths: Option<BTreeMap<String, Map<String, Value>>>,
    creds_store: Option<String>,
    cred_helpers: Option<BTreeMap<String, String>>,
}

impl AuthFile {
    fn read(path: &Path) -> Result<Self> {
        let text = text::read(path)?;
        let text = if text.trim().is_empty() { "{}" } else { &text };

        // The parser's own message may quote a secret.
        let file: Self = serde_json::from_str(text).map_err(|fault| {
            let (path, line) = (path.display(), fault.line());
            error!(Config, "{path} is not a valid credential file: see line {line}")
                .help("fix or remove it, and log in again")
        })?;
        Ok(Self { path: path.to_owned(), ..file })
    }

    /// The most specific key: Podman's may name a namespace, and Docker's may be URLs.
    fn key_for(&self, repository: &Repository) -> String {
        let whole = format!("{}/{}/", repository.registry, repository.path);
        let server = server_name(repository);
        let fits = |key: &&String| match key.contains("://") {
            true => host_of(key) == host_of(&server),
            false => whole.starts_with(&format!("{key}/")) || *key == host_of(&server),
        };
        let keys = self.auths.iter().flat_map(BTreeMap::keys).filter(fits);
        keys.max_by_key(|key| (!key.contains("://"), key.len())).cloned().unwrap_or(server)
    }

    /// Docker's order: the registry's own helper, or else the store, and only then the file.
    fn login(&self, repository: &Repository, key: &str) -> Result<Option<Login>> {
        let server = server_name(repository);
        let own = |name: &String| self.cred_helpers.as_ref()?.get(name);
        let helper = own(&server).or(own(&repository.registry)).or(self.creds_store.as_ref());
        if let Some(helper) = helper.filter(|helper| !helper.is_empty())
            && let Some(login) = ask_helper(helper, &server)?
        {
            return Ok(Some(login));
        }

        let mut fields = self.auths.as_ref().and_then(|all| all.get(key)).cloned();
        fields.iter_mut().for_each(|fields| fields.retain(|_, value| value != ""));
        let origin = self.path.display().to_string();
        match retrieve(&json!({"auths": {key: fields.unwrap_or_default()}}), key) {
            Ok(secret) => Ok(Some(Login { secret, origin })),
            Err(CredentialRetrievalError::NoCredentialConfigured) => Ok(None),
            Err(_) => Err(error!(Config, "the entry for {key} in {origin} is malformed")
                .help(format!("log in again with `docker login {}`", repository.registry))),
        }
    }
}

fn ask_helper(helper: &str, server: &str) -> Result<Option<Login>> {
    let origin = format!("docker-credential-{helper}");
    tracing::debug!("running {origin} for {server}");
    match retrieve(&json!({"credsStore": helper}), server) {
        Ok(DockerCredential::UsernamePassword(_, password)) if password.is_empty() => Ok(None),
        Ok(secret) => Ok(Some(Login { secret, origin })),
        Err(CredentialRetrievalError::HelperFailure { stdout, stderr, .. }) => {
            let said = format!("{stdout} {stderr}");
            if said.contains("credentials not found") {
                return Ok(None);
            }
            Err(error!(Unauthorized, "{origin} failed for {server}: {}", said.trim()))
        }
        Err(CredentialRetrievalError::MalformedHelperResponse) => {
            Err(error!(Unauthorized, "{origin} did not answer with a Username and a Secret"))
        }
        Err(_) => Err(error!(MissingProgram, "{origin} could not be run")
            .help("install it, or take it out of credsStore or credHelpers in config.json")),
    }
}

fn retrieve(config: &Value, server: &str) -> Result<DockerCredential, CredentialRetrievalError> {
    docker_credential::get_credential_from_reader(config.to_string().as_bytes(), server)
}

/// The name that Docker files a registry's credentials under.
pub fn server_name(repository: &Repository) -> String {
    match repository.is_on_default_registry() {
        true => format!("https://index.{}/v1/", repository.registry),
        false => repository.registry.clone(),
    }
}

fn host_of(key: &str) -> &str {
    let rest = key.split_once("://").map_or(key, |(_, rest)| rest);
    rest.split('/').next().unwrap_or(rest)
}

fn read_files(paths: &[PathBuf]) -> Result<Arc<[AuthFile]>> {
    let present = paths.iter().filter(|path| path.is_file());
    present.map(|path| AuthFile::read(path)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::oci::image::Name;

    fn key_for(name: &str, keys: &[&str]) -> String {
        let auths = keys.iter().map(|key| (key.to_string(), Map::new())).collect();
        let file = AuthFile { auths: Some(auths), ..AuthFile::default() };
        file.key_for(&name.parse::<Name>().unwrap().repository)
    }

    #[test]
    fn the_most_specific_key_wins() {
        let keys = ["r.test", "r.test/team", "https://r.test/v2/", "http://other.test/v1/"];
        assert_eq!(key_for("r.test/team/app", &keys), "r.test/team");
        assert_eq!(key_for("r.test/teammate", &keys), "r.test");
        assert_eq!(key_for("other.test/app", &keys), "http://other.test/v1/");
        assert_eq!(key_for("r.test:5000/app", &keys), "r.test:5000");
        assert!(key_for("alpine", &keys).ends_with("/v1/"));
    }
}
