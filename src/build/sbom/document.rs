//! CycloneDX, in the form that grype and trivy need before they match a Debian package.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::purl;
use crate::build::toolbox::Distribution;
use crate::support::tree::{Ecosystem, Package};

const SYSTEM_REF: &str = "operating-system";

/// Says that `root` consists of `packages`.
pub fn of(
    root: Value,
    packages: &BTreeSet<&Package>,
    distribution: Option<&Distribution>,
) -> Value {
    let named: BTreeMap<String, &Package> =
        packages.iter().map(|package| (purl::of(package, distribution), *package)).collect();
    let mut components: Vec<Value> = named.iter().map(|(purl, it)| component(purl, it)).collect();

    // trivy takes for the system's packages those that its component depends on.
    let is_of_system =
        |purl: &&str| distribution.is_some() && named[*purl].ecosystem == Ecosystem::Deb;
    let (debs, mut direct): (Vec<&str>, Vec<&str>) =
        named.keys().map(String::as_str).partition(is_of_system);
    let mut dependencies = Vec::new();
    if let Some(Distribution { name, release }) = distribution.filter(|_| !debs.is_empty()) {
        let kind = "operating-system";
        components
            .push(json!({"bom-ref": SYSTEM_REF, "type": kind, "name": name, "version": release}));
        dependencies.push(json!({"ref": SYSTEM_REF, "dependsOn": debs}));
        direct.push(SYSTEM_REF);
    }
    dependencies.insert(0, json!({"ref": root["bom-ref"], "dependsOn": direct}));

    json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {"component": root},
        "components": components,
        "dependencies": dependencies,
    })
}

pub fn component(purl: &str, package: &Package) -> Value {
    let mut component = json!({
        "bom-ref": purl,
        "type": if package.ecosystem == Ecosystem::Oci { "container" } else { "library" },
        "name": package.name,
        "version": package.version,
        "purl": purl,
    });

    // Packages state licences freely, and CycloneDX takes an `id` only from SPDX's list.
    if let Some(license) = &package.license {
        component["licenses"] = json!([{"license": {"name": license}}]);
    }
    if let Some(digest) = package.digest {
        component["hashes"] = json!([{"alg": "SHA-256", "content": digest.hex()}]);
    }
    if package.ecosystem == Ecosystem::Deb {
        let (name, version) = source_of(package);
        component["properties"] = json!([
            {"name": "aquasecurity:trivy:SrcName", "value": name},
            {"name": "aquasecurity:trivy:SrcVersion", "value": version},
        ]);
    }
    component
}

/// Debian files its advisories under the source package.
pub fn source_of(package: &Package) -> (&str, &str) {
    let name = package.source.as_ref().unwrap_or(&package.name);
    (name, package.source_version.as_ref().unwrap_or(&package.version))
}
