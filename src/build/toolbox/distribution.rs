//! The release that a toolbox's Debian packages are of, as advisories name it.

use serde::{Deserialize, Serialize};

const NUMBERS: [(&str, &str); 16] = [
    ("stretch", "9"),
    ("buster", "10"),
    ("bullseye", "11"),
    ("bookworm", "12"),
    ("trixie", "13"),
    ("forky", "14"),
    ("duke", "15"),
    ("sid", "unstable"),
    ("bionic", "18.04"),
    ("focal", "20.04"),
    ("jammy", "22.04"),
    ("noble", "24.04"),
    ("oracular", "24.10"),
    ("plucky", "25.04"),
    ("questing", "25.10"),
    ("resolute", "26.04"),
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Distribution {
    /// `debian` or `ubuntu`.
    pub name: String,
    /// Such as `13` or `24.04`; or the suite, if its number is not known.
    pub release: String,
}

impl Distribution {
    pub fn of_suite(name: &str, suite: &str) -> Self {
        let known = NUMBERS.iter().find(|(codename, _)| *codename == suite);
        Self { name: name.to_owned(), release: known.map_or(suite, |(_, it)| it).to_owned() }
    }

    pub fn is_numbered(&self) -> bool {
        self.release.starts_with(|c: char| c.is_ascii_digit())
    }
}
