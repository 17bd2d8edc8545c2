//! The distributions whose packages can be bundled, and the keys that sign their suites.

const UBUNTU_SUITES: [&str; 8] =
    ["bionic", "focal", "jammy", "noble", "oracular", "plucky", "questing", "resolute"];

/// Oldest first. Each is signed with its own key, and the newest also with the key before it.
const DEBIAN_RELEASES: [&str; 5] = ["stretch", "buster", "bullseye", "bookworm", "trixie"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Distribution {
    Debian,
    Ubuntu,
}

impl Distribution {
    pub fn name(self) -> &'static str {
        match self {
            Self::Debian => "debian",
            Self::Ubuntu => "ubuntu",
        }
    }

    /// What has its keyring on the other distribution.
    pub fn keyring_package(self) -> String {
        format!("{}-archive-keyring", self.name())
    }
}

pub fn is_ubuntu_suite(name: &str) -> bool {
    UBUNTU_SUITES.contains(&name)
}

/// The newest release that a keyring of Debian's has a key of, if that is too old to verify
/// `suite`. A key's user ID names its release, as in `(12/bookworm)`.
pub fn outdated_keyring(keyring: &[u8], suite: &str) -> Option<&'static str> {
    let has_key =
        |name: &&str| memchr::memmem::find(keyring, format!("/{name})").as_bytes()).is_some();
    let newest = DEBIAN_RELEASES.iter().rposition(has_key)?;
    let wanted = DEBIAN_RELEASES.iter().position(|name| *name == suite)?;
    let oldest_signer = wanted.min(DEBIAN_RELEASES.len() - 2);
    (newest < oldest_signer).then_some(DEBIAN_RELEASES[newest])
}
