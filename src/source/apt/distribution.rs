//! The distributions whose packages can be bundled.

const UBUNTU_SUITES: [&str; 8] =
    ["bionic", "focal", "jammy", "noble", "oracular", "plucky", "questing", "resolute"];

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

    /// What has its keyring, in its own archive.
    pub fn keyring_package(self) -> &'static str {
        match self {
            Self::Debian => "debian-archive-keyring",
            Self::Ubuntu => "ubuntu-keyring",
        }
    }
}

pub fn is_ubuntu_suite(name: &str) -> bool {
    UBUNTU_SUITES.contains(&name)
}
