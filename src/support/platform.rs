//! Platforms as images name them, and the architectures that a toolbox can be built for.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::support::error::{Error, Result, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Arch {
    Amd64,
    Arm64,
}

impl Arch {
    pub const ALL: [Arch; 2] = [Arch::Amd64, Arch::Arm64];

    pub const fn host() -> Self {
        if cfg!(target_arch = "aarch64") { Arch::Arm64 } else { Arch::Amd64 }
    }

    /// The name that OCI and Debian share.
    pub fn name(self) -> &'static str {
        match self {
            Arch::Amd64 => "amd64",
            Arch::Arm64 => "arm64",
        }
    }

    /// The name that `uname -m` prints.
    pub fn machine(self) -> &'static str {
        match self {
            Arch::Amd64 => "x86_64",
            Arch::Arm64 => "aarch64",
        }
    }

    /// Debian's multiarch directory name.
    pub fn triple(self) -> String {
        format!("{}-linux-gnu", self.machine())
    }

    pub fn from_elf_machine(machine: u16) -> Option<Self> {
        match machine {
            goblin::elf::header::EM_X86_64 => Some(Arch::Amd64),
            goblin::elf::header::EM_AARCH64 => Some(Arch::Arm64),
            _ => None,
        }
    }

    /// The architecture in the first bytes of a file, if it is ELF and one that we build for.
    pub fn of_elf(head: &[u8]) -> Option<Self> {
        Self::from_elf_machine(goblin::elf::Elf::parse_header(head).ok()?.e_machine)
    }

    pub fn platform(self) -> Platform {
        Platform { os: "linux".into(), architecture: self.name().into(), variant: None }
    }
}

impl Display for Arch {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let platform: Platform = text.parse()?;
        platform.arch().ok_or_else(|| {
            error!(Platform, "a toolbox cannot be built for {platform}")
                .help("choose linux/amd64 or linux/arm64")
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Platform {
    pub os: String,
    pub architecture: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
}

impl Platform {
    /// The toolbox architecture that runs here, if there is one.
    pub fn arch(&self) -> Option<Arch> {
        let named = |arch: &Arch| [arch.name(), arch.machine()].contains(&&*self.architecture);
        Arch::ALL.into_iter().find(named).filter(|_| self.os == "linux")
    }

    /// BuildKit files attestations in an index under `unknown/unknown`.
    pub fn is_attestation(&self) -> bool {
        self.os == "unknown"
    }

    /// Whether an image for `offered` satisfies a request for this platform.
    pub fn accepts(&self, offered: &Platform) -> bool {
        let same_machine = self.os == offered.os && self.architecture == offered.architecture;
        same_machine && (self.variant.is_none() || self.refinement() == offered.refinement())
    }

    /// The variant, unless it only restates the architecture's baseline.
    pub fn refinement(&self) -> Option<&str> {
        match (self.architecture.as_str(), self.variant.as_deref()) {
            (_, Some("")) | ("arm64", Some("v8")) | ("amd64", Some("v1")) => None,
            (_, variant) => variant,
        }
    }
}

impl Display for Platform {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { os, architecture, variant } = self;
        match variant {
            Some(variant) => formatter.pad(&format!("{os}/{architecture}/{variant}")),
            None => formatter.pad(&format!("{os}/{architecture}")),
        }
    }
}

impl FromStr for Platform {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts: Vec<&str> = text.trim().split('/').collect();
        let (os, architecture, variant) = match parts[..] {
            _ if parts.contains(&"") => return Err(malformed(text)),
            [architecture] => ("linux", architecture, None),
            [os, architecture] => (os, architecture, None),
            [os, architecture, variant] => (os, architecture, Some(variant.to_owned())),
            _ => return Err(malformed(text)),
        };

        let alias = Arch::ALL.into_iter().find(|arch| arch.machine() == architecture);
        let architecture = alias.map_or(architecture, |arch| arch.name());
        Ok(Self { os: os.into(), architecture: architecture.into(), variant })
    }
}

fn malformed(text: &str) -> Error {
    error!(Usage, "{text:?} is not a platform such as linux/amd64")
}
