//! Package URLs, by which scanners match a package to its advisories.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::build::toolbox::Distribution;
use crate::source::{self, Purl};
use crate::support::tree::{Ecosystem, Package};

const ENCODED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'~').remove(b':');

pub fn of(package: &Package, distribution: Option<&Distribution>) -> String {
    let Purl { path, mut qualifiers } = source::purl(package);
    let path: Vec<String> = path.iter().map(|part| encode(part)).collect();
    let mut purl = format!("pkg:{}@{}", path.join("/"), encode(&package.version));

    let distribution = distribution.filter(|_| package.ecosystem == Ecosystem::Deb);
    qualifiers.extend(distribution.map(|it| ("distro", format!("{}-{}", it.name, it.release))));
    qualifiers.sort();
    for (index, (key, value)) in qualifiers.iter().enumerate() {
        purl += &format!("{}{key}={}", if index == 0 { '?' } else { '&' }, encode(value));
    }
    purl
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, ENCODED).to_string()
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

        let trixie = Distribution::of_suite("debian", "trixie");
        assert_eq!(
            [deb, conda, git, Package::new(Ecosystem::Pypi, "Typing_Ext", "4")]
                .map(|it| of(&it, Some(&trixie))),
            [
                "pkg:deb/debian/libstdc%2B%2B6@1:14.2-1%2Bb1?arch=arm64&distro=debian-13&upstream=gcc-14%4014.2-1",
                "pkg:conda/python@3.12.1?channel=forge&subdir=linux-64",
                "pkg:generic/a@c0ffee?vcs_url=git%2Bhttps:%2F%2Fgit.test%2Fa%40c0ffee",
                "pkg:pypi/typing-ext@4",
            ]
        );
    }
}
