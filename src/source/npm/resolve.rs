//! Asking npm for a tree of packages, and pinning each tarball by its SHA-256.

use std::collections::BTreeMap;
use std::process::Command;

use serde::Deserialize;
use url::Url;

use super::manifest::{self, Manifest, Platforms};
use super::{DOWNLOADS_AT_ONCE, kept, npmrc};
use crate::recipe::lock::Pin;
use crate::source::archive;
use crate::source::fetcher::Fetcher;
use crate::support::digest::Digest;
use crate::support::error::{Context, Result, error};
use crate::support::store::StoredBlob;
use crate::support::tree::Origin;
use crate::support::{program, workers};

pub const INSTALL: &str = "sudo apt install npm";

/// What we use of a `package-lock.json`.
#[derive(Deserialize)]
struct Lock {
    packages: BTreeMap<String, Locked>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Locked {
    version: String,
    resolved: String,
    integrity: String,
    /// It comes in another package's tarball.
    in_bundle: bool,
    optional: bool,
    #[serde(flatten)]
    platforms: Platforms,
}

pub fn pins(fetcher: Fetcher, specs: &[String], kept: &[Pin]) -> Result<Vec<Pin>> {
    let Lock { packages } = ask_npm(fetcher, specs, kept)?;
    let places =
        packages.iter().filter_map(|(path, it)| Some((path.strip_prefix("node_modules/")?, it)));
    let wanted: Vec<(&str, &Locked)> = places.filter(|(_, it)| !it.in_bundle).collect();

    let pin = |(place, locked): &(&str, &Locked)| pin(fetcher, place, locked).context(|| place);
    Ok(workers::try_map(&wanted, DOWNLOADS_AT_ONCE, pin)?.into_iter().flatten().collect())
}

fn ask_npm(fetcher: Fetcher, specs: &[String], kept: &[Pin]) -> Result<Lock> {
    let mut urls = specs.iter().filter_map(|it| Url::parse(&it[it.find("http")?..]).ok());
    if let Some(url) = urls.find(|url| url.password().is_some() || url.query().is_some()) {
        let shown = archive::public(&url);
        return Err(error!(Recipe, "{shown} has a password or a query, which the lock would hold")
            .help("put a token in ~/.npmrc"));
    }
    let work = fetcher.store().scratch()?;
    let new = kept::write_project(fetcher, specs, kept, work.path())?;
    let cache = fetcher.store().state("npm-1", &Digest::of(""))?;

    let mut npm = Command::new("npm");
    npm.current_dir(work.path()).args([
        "install",
        "--package-lock-only",
        "--package-lock",
        "--lockfile-version=3",
    ]);
    npm.args([
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
        "--no-update-notifier",
        "--prefer-online",
    ]);
    // `--force` lets the host be of another platform than a package. `pin` tests for the target.
    npm.args(["--force", "--os=linux", "--libc=glibc", "--cpu", manifest::cpu(fetcher.arch)]);
    npm.args(["--loglevel=error", "--logs-max=0", "--omit-lockfile-registry-resolved=false"]);
    program::output(npm.arg("--cache").arg(&cache.path).arg("--").args(new), INSTALL)?;

    serde_json::from_slice(&fs_err::read(work.join("package-lock.json"))?)
        .map_err(|fault| error!(Source, "npm's answer cannot be read").caused_by(fault))
}

/// `None` for an optional package of another platform.
fn pin(fetcher: Fetcher, place: &str, locked: &Locked) -> Result<Option<Pin>> {
    let not_ours = || match locked.optional {
        true => Ok(None),
        false => Err(error!(Platform, "it is not for {} with glibc", fetcher.arch.platform())),
    };
    if !locked.platforms.include(fetcher.arch) {
        return not_ours();
    }

    let url = Url::parse(&locked.resolved).ok().filter(|url| url.scheme().starts_with("http"));
    let url = url.ok_or_else(|| {
        error!(Source, "only a registry's packages and tarballs on the web can be pinned")
            .help("publish it, or serve what `npm pack` makes of it")
    })?;
    let authorization = npmrc::authorization(fetcher.settings, &url);
    let blob = fetcher.transports.registries.download_file(&url, authorization.as_deref())?;
    check_integrity(&blob, &locked.integrity)?;

    // Before version 11, npm leaves `libc` out of its lock.
    let entries = archive::unpack(fetcher.store(), &blob, 1)?.entries(&Origin::named("npm"));
    if !Manifest::among(&entries)?.platforms.include(fetcher.arch) {
        return not_ours();
    }
    let (name, version, path) =
        (place.to_owned(), locked.version.clone(), Some(archive::public(&url)));
    Ok(Some(Pin { name, version, path, digests: vec![blob.digest] }))
}

/// A package from before 2017 has only SHA-1, which is not worth checking.
fn check_integrity(blob: &StoredBlob, stated: &str) -> Result<()> {
    let Some(stated) = stated.split_whitespace().find(|it| it.starts_with("sha512-")) else {
        return Ok(());
    };
    if kept::integrity(blob)? != stated {
        return Err(error!(
            DigestMismatch,
            "its tarball does not have the hash that the registry states"
        )
        .help("try again, and if it stays so, tell whoever runs the registry"));
    }
    Ok(())
}
