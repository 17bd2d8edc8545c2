//! The keys that a suite must be signed with: the user's, the host's, or pinned ones from the mirror.

use std::io::Read;
use std::path::Path;
use std::sync::Mutex;

use super::pocket::Pocket;
use super::release::Release;
use super::signature::{Keys, Refusal, Signed};
use crate::oci::layer::{decompress, read_entries_of_blob};
use crate::recipe::{Document, builtin};
use crate::source::apt::ar;
use crate::source::apt::distribution::Distribution;
use crate::source::apt::host::Host;
use crate::source::apt::network::Client;
use crate::support::digest::Digest;
use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::path::ImagePath;
use crate::support::platform::Arch;
use crate::support::redact::without_credentials;
use crate::support::workers;

/// The pinned keys that a mirror last gave, by their fingerprints and the suite.
const FETCHED: &str = "apt-keys-1";
const LARGEST_KEYRING: u64 = 4 << 20;

pub struct Keyring {
    keys: Keys,
    /// For messages: a path, or a URL.
    name: String,
    /// The distribution's own, for when `keys` lack the suite's.
    pinned: Option<Pinned>,
}

struct Pinned {
    distribution: Distribution,
    fingerprints: Vec<String>,
    arch: Arch,
    /// With the mirror that gave them.
    fetched: Mutex<Option<(String, Keys)>>,
}

impl Keyring {
    /// One that the user chose, and no other.
    pub fn read(path: &Path) -> Result<Self> {
        if !path.exists() {
            return Err(error!(Source, "the keyring {} is missing", path.display())
                .help("correct `keyring`, or OHPACK_APT_KEYRING"));
        }
        Self::of_bytes(&fs_err::read(path)?, path.display().to_string())
    }

    /// It is to be narrowed by [`only`](Self::only), since anyone may have written it.
    pub fn download(client: &Client, url: &str) -> Result<Self> {
        let name = without_credentials(url);
        let bytes = client.bytes(url, LARGEST_KEYRING)?;
        Self::of_bytes(&bytes.ok_or_else(|| error!(Source, "there is no keyring at {name}"))?, name)
    }

    fn of_bytes(bytes: &[u8], name: String) -> Result<Self> {
        match Keys::parse(bytes) {
            keys if keys.is_empty() => Err(error!(Source, "{name} holds no OpenPGP key").help(
                "`keyring` takes a file as `gpg --export` writes it, with or without armour",
            )),
            keys => Ok(Self { keys, name, pinned: None }),
        }
    }

    pub fn only(self, fingerprints: &[String]) -> Result<Self> {
        match self.keys.pinned_by(fingerprints) {
            keys if keys.is_empty() => {
                Err(error!(Source, "{} has none of the pinned keys", self.name).help(
                    "compare `fingerprints` with those that the repository's owner publishes",
                ))
            }
            keys => Ok(Self { keys, ..self }),
        }
    }

    /// The host's, and then the keys that its definition, or `more`, pins.
    pub fn of(
        distribution: Distribution,
        arch: Arch,
        host: &Host,
        more: &[String],
    ) -> Result<Self> {
        let definition = builtin::recipe(&format!("keys/{}", distribution.name()));
        let definition: Option<Document> = definition.map(|it| it.parse()).transpose()?;
        let fingerprints = [&definition.unwrap_or_default().apt.fingerprints, more].concat();

        let path = host.keyring(distribution);
        Ok(Self {
            keys: Keys::parse(&std::fs::read(&path).unwrap_or_default()),
            name: path.display().to_string(),
            pinned: Some(Pinned { distribution, fingerprints, arch, fetched: Mutex::default() }),
        })
    }

    /// `home` is the suite that has the keyring's package.
    pub fn verify(&self, signed: &Signed, home: Pocket) -> Result<()> {
        let mut verdict = signed.verify(&self.keys);
        if let Some(pinned) = &self.pinned
            && verdict.as_ref().is_err_and(is_worth_other_keys)
        {
            let of_mirror = pinned.verify(signed, home)?;
            verdict = verdict.or_else(|first| of_mirror.map_err(|second| first.max(second)));
        }
        verdict.map_err(|refusal| self.explain(&refusal, signed))
    }

    fn explain(&self, refusal: &Refusal, signed: &Signed) -> Error {
        let (name, signers) = (&self.name, signed.signers());
        match refusal {
            Refusal::BadSignature => error!(Source, "its signature is bad")
                .help("the file was changed after it was signed; use another mirror"),
            Refusal::WeakHash => error!(Source, "it is signed with a hash as weak as SHA-1")
                .help("the repository's owner has to sign it with SHA-256"),
            Refusal::ExpiredSignature => error!(Source, "its signature has expired")
                .help("check this host's clock, or use a mirror that is up to date"),
            Refusal::ExpiredKey => error!(Source, "the key that signed it has expired ({signers})")
                .help("set `keyring` to one that has the present key"),
            Refusal::RevokedKey => error!(Source, "the key that signed it is revoked ({signers})")
                .help("use another mirror"),
            Refusal::UnknownKey if self.pinned.is_some() => {
                error!(Source, "it is signed with a key that {name} lacks, and that is not pinned ({signers})")
                    .help("set `keyring` under [apt] to one that has the key, or add its primary key to `fingerprints`")
            }
            Refusal::UnknownKey => error!(Source, "it is signed with a key that {name} lacks ({signers})")
                .help("set `keyring`, or OHPACK_APT_KEYRING, to one that has the key"),
        }
    }
}

/// A newer copy of an expired key may last longer. Nothing undoes a revocation.
fn is_worth_other_keys(refusal: &Refusal) -> bool {
    matches!(refusal, Refusal::UnknownKey | Refusal::ExpiredKey)
}

impl Pinned {
    fn verify(&self, signed: &Signed, home: Pocket) -> Result<Result<(), Refusal>> {
        let store = home.client.store;
        let key = Digest::of_json(&(&self.fingerprints, home.suite));
        let kept = Keys::parse(&store.record_bytes(FETCHED, &key).unwrap_or_default());
        match signed.verify(&kept.pinned_by(&self.fingerprints)) {
            Err(refusal) if is_worth_other_keys(&refusal) => {}
            verdict => return Ok(verdict),
        }

        let mut fetched = workers::lock(&self.fetched);
        let keys = match fetched.take().filter(|(mirror, _)| mirror == home.mirror) {
            Some((_, keys)) => keys,
            None => self.fetch(home).map_err(|fault| {
                let kind =
                    if fault.kind() == ErrorKind::Io { ErrorKind::Io } else { ErrorKind::Source };
                fault.with_kind(kind).context("the mirror's keyring cannot be read")
            })?,
        };
        store.put_record_bytes(FETCHED, &key, &keys.to_bytes())?;
        Ok(signed.verify(&fetched.insert((home.mirror.to_owned(), keys)).1))
    }

    /// Nothing that leads to the package is verified yet, and so nothing in it counts but the keys
    /// whose fingerprints are pinned.
    fn fetch(&self, home: Pocket) -> Result<Keys> {
        let name = self.distribution.keyring_package();
        tracing::debug!("taking the pinned keys out of {name}, from {home}");
        let release = Release::parse(home.signed_release()?.ok_or_else(|| home.absent())?.text())?;
        let indexes = home.indexes(&release, "main", self.arch)?;
        let mut stanzas = indexes.iter().flat_map(|index| index.find(name));
        let Some(stanza) = stanzas.rfind(|it| it.name == name) else { return Ok(Keys::default()) };

        let digest = Digest::from_hex(stanza.sha256)?;
        let deb = home.client.package(home.mirror, stanza.path, &digest)?;
        let files = decompress(ar::member(&deb.path, "data.tar")?)?;
        let mut keys = Vec::new();
        read_entries_of_blob(files, deb.size, home.client.store.limits, |listed, contents| {
            if listed.path.parent() == ImagePath::new("/usr/share/keyrings") {
                let mut bytes = Vec::new();
                contents.take(LARGEST_KEYRING).read_to_end(&mut bytes)?;
                keys.extend(Keys::parse(&bytes).pinned_by(&self.fingerprints).to_bytes());
            }
            Ok(())
        })?;
        Ok(Keys::parse(&keys))
    }
}
