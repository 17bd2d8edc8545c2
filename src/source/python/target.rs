//! All that decides which wheels fit, and which markers hold.

use std::fmt::{self, Display};

use pep508_rs::{MarkerEnvironment, MarkerEnvironmentBuilder};
use serde::Serialize;

use crate::source::interpreter::{self, Interpreter};
use crate::support::error::{Result, error};
use crate::support::platform::Arch;

/// The glibc minor versions that uv has a manylinux platform for, beside 17 and 28.
const MANYLINUX: std::ops::RangeInclusive<u32> = 31..=40;

/// Its serialised form is part of the key of all that is installed for it.
#[derive(Serialize)]
pub struct Target {
    pub python: Interpreter,
    pub arch: Arch,
    pub markers: MarkerEnvironment,
    manylinux: u32,
}

impl Target {
    pub fn new(python: Interpreter, glibc: Option<u32>, arch: Arch) -> Result<Self> {
        let manylinux = manylinux(glibc);
        Ok(Self { markers: markers(python.version(), arch)?, python, arch, manylinux })
    }

    /// As uv names it.
    pub fn platform(&self) -> String {
        platform(self.arch, self.manylinux)
    }
}

/// The newest wheels that a C library of this minor version can run.
pub fn manylinux(glibc: Option<u32>) -> u32 {
    glibc.filter(|it| it >= MANYLINUX.start()).map_or(28, |it| it.min(*MANYLINUX.end()))
}

pub fn platform(arch: Arch, manylinux: u32) -> String {
    format!("{}-manylinux_2_{manylinux}", arch.machine())
}

/// What markers see in CPython of this version. Like uv, it says nothing of the kernel.
pub fn markers(version: &str, arch: Arch) -> Result<MarkerEnvironment> {
    let environment = MarkerEnvironment::try_from(MarkerEnvironmentBuilder {
        implementation_name: "cpython",
        implementation_version: version,
        os_name: "posix",
        platform_machine: arch.machine(),
        platform_python_implementation: "CPython",
        platform_release: "",
        platform_system: "Linux",
        platform_version: "",
        python_full_version: version,
        python_version: interpreter::minor(version),
        sys_platform: "linux",
    });
    environment
        .map_err(|fault| error!(Source, "Python has no version {version:?}").caused_by(fault))
}

/// As a lock records it.
impl Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "for Python {} on manylinux_2_{}", self.python.minor(), self.manylinux)
    }
}
