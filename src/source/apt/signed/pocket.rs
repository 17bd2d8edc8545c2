//! One suite at one address: its `Release` file, and the indexes that this vouches for.

use std::io::Read;

use super::index::Index;
use super::release::{Listed, Release};
use super::signature::Signed;
use crate::oci::layer::decompress;
use crate::source::apt::network::Client;
use crate::support::digest::Digest;
use crate::support::error::{Context, Error, Result, error};
use crate::support::platform::Arch;
use crate::support::redact::without_credentials;

/// Ten times the largest that Debian or Ubuntu has.
const LARGEST_RELEASE: u64 = 16 << 20;
const LARGEST_INDEX: u64 = 1 << 30;

#[derive(Clone, Copy)]
pub struct Pocket<'a> {
    pub client: &'a Client<'a>,
    /// It ends in a slash.
    pub mirror: &'a str,
    /// One that ends in a slash is the directory of a flat repository, which has no components.
    pub suite: &'a str,
}

impl Pocket<'_> {
    /// `None` if the mirror has no such suite.
    pub fn signed_release(&self) -> Result<Option<Signed>> {
        let get = |name| self.client.bytes(&self.url(name), LARGEST_RELEASE);
        let signed = if let Some(inline) = get("InRelease")? {
            Signed::inline(&inline)
        } else if let Some(text) = get("Release")? {
            let signature = get("Release.gpg")?.ok_or_else(|| error!(Source, "it is not signed"));
            signature.and_then(|signature| Signed::detached(text, &signature))
        } else {
            return Ok(None);
        };
        signed.map(Some).map_err(|fault| self.refuse(fault))
    }

    pub fn refuse(&self, why: Error) -> Error {
        why.context(format_args!("the Release file of {self} is refused"))
    }

    pub fn absent(&self) -> Error {
        error!(Source, "there is no Release file for {self}")
    }

    /// None if `release` lists no such component for `arch`.
    pub fn indexes(&self, release: &Release, component: &str, arch: Arch) -> Result<Vec<Index>> {
        let mut paths = vec![format!("{component}/binary-{arch}/Packages")];
        if self.is_flat() {
            paths = vec!["Packages".into()];
        } else if release.keeps_all_apart() {
            paths.push(format!("{component}/binary-all/Packages"));
        }
        let listed = paths.iter().map(|path| release.variants(path)).filter(|it| !it.is_empty());
        listed.map(|variants| self.index(&variants, release.is_by_hash())).collect()
    }

    pub fn is_flat(&self) -> bool {
        self.suite.ends_with('/')
    }

    fn index(&self, variants: &[Listed], is_by_hash: bool) -> Result<Index> {
        let store = self.client.store;
        if let Some(index) = variants.iter().find_map(|it| Index::cached(store, &it.digest)) {
            return Ok(index);
        }

        // A mirror need not keep every variant. By its hash, a file is still there while the
        // mirror is being updated.
        for listed in variants {
            let directory = &listed.path[..listed.path.rfind('/').map_or(0, |at| at + 1)];
            let by_hash = format!("{directory}by-hash/SHA256/{}", listed.digest.hex());
            for path in is_by_hash.then_some(&by_hash).into_iter().chain([&listed.path]) {
                let url = self.url(path);
                if let Some(bytes) = self.client.bytes(&url, listed.size.min(LARGEST_INDEX))? {
                    let text = unpack(&bytes, listed).context(|| without_credentials(&url))?;
                    return Index::new(store, &listed.digest, &text);
                }
            }
        }
        Err(error!(Source, "{self} lacks {}, which its Release file lists", variants[0].path))
    }

    fn url(&self, path: &str) -> String {
        match self.is_flat() {
            true => format!("{}{}{path}", self.mirror, self.suite.trim_start_matches(['.', '/'])),
            false => format!("{}dists/{}/{path}", self.mirror, self.suite),
        }
    }
}

impl std::fmt::Display for Pocket<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} at {}", self.suite, without_credentials(self.mirror))
    }
}

fn unpack(bytes: &[u8], listed: &Listed) -> Result<Vec<u8>> {
    if Digest::of(bytes) != listed.digest {
        return Err(error!(Source, "its hash is not the one in the Release file")
            .help("the mirror may be in the middle of an update; try again, or use another"));
    }
    let mut text = Vec::with_capacity(6 * bytes.len());
    let read = decompress(bytes).and_then(|it| it.take(LARGEST_INDEX + 1).read_to_end(&mut text));
    match read.map_err(|fault| error!(Source, "{fault}"))? as u64 {
        ..=LARGEST_INDEX => Ok(text),
        _ => Err(error!(Source, "it unpacks to more than 1 GiB")),
    }
}
