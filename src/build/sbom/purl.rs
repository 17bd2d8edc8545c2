//! Package URLs, by which scanners match a package to its advisories.

use std::collections::BTreeMap;

use crate::support::redact::without_credentials;
use crate::support::tree::{Ecosystem, Package};

pub fn of(package: &Package) -> String {
    let Package { name, version, namespace, arch, source, source_version, .. } = package;
    let source = source.as_deref().map(without_credentials);

    let (path, qualifiers) = match package.ecosystem {
        Ecosystem::Deb => {
            // Debian files its advisories under the source package.
            let at = source_version.as_ref().map(|it| format!("@{it}")).unwrap_or_default();
            let upstream = source.map(|source| source + &at);
            let distribution = encode(namespace.as_deref().unwrap_or("debian"));
            let path = format!("deb/{distribution}/{}", encode(name));
            (path, vec![("arch", arch.clone()), ("upstream", upstream)])
        }
        Ecosystem::Conda => {
            let qualifiers = vec![("channel", namespace.clone()), ("subdir", arch.clone())];
            (format!("conda/{}", encode(name)), qualifiers)
        }
        Ecosystem::Pypi => {
            (format!("pypi/{}", encode(&name.to_lowercase().replace('_', "-"))), Vec::new())
        }
        Ecosystem::Git => {
            let location = source.map(|url| format!("git+{url}@{version}"));
            (format!("generic/{}", encode(name)), vec![("vcs_url", location)])
        }
        Ecosystem::Oci => {
            let last = name.rsplit('/').next().unwrap_or(name).to_lowercase();
            (format!("oci/{}", encode(&last)), vec![("repository_url", source)])
        }
    };

    let sorted: BTreeMap<&str, String> =
        qualifiers.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
    let mut purl = format!("pkg:{path}@{}", encode(version));
    for (index, (key, value)) in sorted.iter().enumerate() {
        purl += &format!("{}{key}={}", if index == 0 { '?' } else { '&' }, encode(value));
    }
    purl
}

fn encode(text: &str) -> String {
    let encoded = |byte: u8| match byte.is_ascii_alphanumeric() || b".-_~:".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    text.bytes().map(encoded).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_ecosystem_has_its_form() {
        let text = |text: &str| Some(text.to_owned());
        let deb = Package {
            arch: text("arm64"),
            source: text("gcc-14"),
            source_version: text("14.2-1"),
            ..Package::new(Ecosystem::Deb, "libstdc++6", "1:14.2-1+b1")
        };
        let conda = Package {
            namespace: text("forge"),
            arch: text("linux-64"),
            ..Package::new(Ecosystem::Conda, "python", "3.12.1")
        };
        let git = Package {
            source: text("https://me:secret@git.test/a"),
            ..Package::new(Ecosystem::Git, "a", "c0ffee")
        };

        assert_eq!(
            [deb, conda, git, Package::new(Ecosystem::Pypi, "Typing_Ext", "4")].map(|it| of(&it)),
            [
                "pkg:deb/debian/libstdc%2B%2B6@1:14.2-1%2Bb1?arch=arm64&upstream=gcc-14%4014.2-1",
                "pkg:conda/python@3.12.1?channel=forge&subdir=linux-64",
                "pkg:generic/a@c0ffee?vcs_url=git%2Bhttps:%2F%2Fgit.test%2Fa%40c0ffee",
                "pkg:pypi/typing-ext@4",
            ]
        );
    }
}
