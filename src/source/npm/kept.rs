//! Earlier pins as a `package-lock.json`, from which npm keeps all that still fits.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Map, Value, json};
use sha2::{Digest as _, Sha512};
use url::Url;

use super::npmrc;
use crate::recipe::lock::Pin;
use crate::source::archive;
use crate::source::fetcher::Fetcher;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::store::StoredBlob;
use crate::support::tree::Origin;
use crate::support::{text, workers};

/// What npm's lock repeats of a `package.json`.
const FIELDS: [&str; 10] = [
    "name",
    "version",
    "dependencies",
    "optionalDependencies",
    "peerDependencies",
    "peerDependenciesMeta",
    "bundleDependencies",
    "os",
    "cpu",
    "libc",
];

/// Writes the project in `work`, and returns the specs that npm is still to add. It would take the
/// latest version of each of those.
pub fn write_project<'s>(
    fetcher: Fetcher,
    specs: &'s [String],
    kept: &[Pin],
    work: &Path,
) -> Result<Vec<&'s String>> {
    let entries = workers::map(kept, super::DOWNLOADS_AT_ONCE, |pin| entry(fetcher, pin, kept));
    let mut packages = Map::new();
    for (pin, entry) in kept.iter().zip(entries) {
        match entry {
            Ok(entry) => drop(packages.insert(format!("node_modules/{}", pin.name), entry)),
            Err(fault) => tracing::debug!("npm: {} is not kept: {fault}", pin.name),
        }
    }

    let (mut dependencies, mut new) = (Map::new(), Vec::new());
    for spec in specs {
        let (name, range) = split(spec);
        // Any version passes for a tag, so that must be the one that it was resolved from.
        let can_be_checked = !range.starts_with(char::is_alphabetic)
            || fetcher.pins.was_asked(fetcher.arch, "npm", spec);
        match can_be_checked && packages.contains_key(&format!("node_modules/{name}")) {
            true => drop(dependencies.insert(name.into(), range.into())),
            false => new.push(spec),
        }
    }

    let project = json!({"dependencies": dependencies});
    fs_err::write(work.join("package.json"), project.to_string())?;
    packages.insert(String::new(), project);
    let lock = json!({"lockfileVersion": 3, "requires": true, "packages": packages});
    fs_err::write(work.join("package-lock.json"), lock.to_string())?;
    Ok(new)
}

/// The name and the range in `@scope/name@^1`.
fn split(spec: &str) -> (&str, &str) {
    let at = spec.match_indices('@').map(|(at, _)| at).find(|&at| at > 0);
    at.map_or((spec, "*"), |at| (&spec[..at], &spec[at + 1..]))
}

fn entry(fetcher: Fetcher, pin: &Pin, kept: &[Pin]) -> Result<Value> {
    let url = Url::parse(pin.path.as_deref().unwrap_or_default())
        .map_err(|_| error!(Drift, "it has no URL"))?;
    let blob = match fetcher.store().blob(&pin.digest()?) {
        Some(blob) => blob,
        None => {
            let authorization = npmrc::authorization(fetcher.settings, &url);
            archive::download(fetcher, &url, authorization.as_deref(), pin.digest()?)?
        }
    };
    let files = archive::unpack(fetcher.store(), &blob, 1)?.entries(&Origin::named("npm"));
    let found = files.iter().find(|(path, _)| *path == ImagePath::new("package.json"));
    let bytes = found.and_then(|(_, it)| it.content()).map(|it| it.head(u64::MAX)).transpose()?;
    let mut entry: Map<String, Value> =
        serde_json::from_str(&text::decode(&bytes.unwrap_or_default())?)
            .map_err(|fault| error!(Source, "its package.json is malformed").caused_by(fault))?;

    entry.retain(|key, _| FIELDS.contains(&key.as_str()));
    entry.insert("resolved".into(), url.as_str().into());
    entry.insert("integrity".into(), integrity(&blob)?.into());
    let mut entry = Value::Object(entry);

    // npm would not miss an optional package that was let go so as to move.
    let released =
        fetcher.pins.earlier_pins(fetcher.arch, "npm").iter().filter(|it| !kept.contains(it));
    for name in released.filter_map(|it| it.name.rsplit("node_modules/").next()) {
        let optional = entry.get_mut("optionalDependencies").and_then(Value::as_object_mut);
        if let Some(range) = optional.and_then(|it| it.remove(name)) {
            let needed = entry["dependencies"].as_object().cloned().unwrap_or_default();
            entry["dependencies"] = needed.into_iter().chain([(name.to_owned(), range)]).collect();
        }
    }
    Ok(entry)
}

/// A tarball's hash, as npm writes it.
pub fn integrity(blob: &StoredBlob) -> Result<String> {
    Ok(format!("sha512-{}", BASE64_STANDARD.encode(Sha512::digest(fs_err::read(&blob.path)?))))
}
