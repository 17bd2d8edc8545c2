//! All that decides which wheels fit, and which markers hold.

use std::fmt::{self, Display};

use crate::source::interpreter::Interpreter;
use crate::support::platform::Arch;

/// The glibc minor versions that uv has a manylinux platform for, beside 17 and 28.
const MANYLINUX: std::ops::RangeInclusive<u32> = 31..=40;

pub struct Target {
    pub python: Interpreter,
    pub arch: Arch,
    manylinux: u32,
}

impl Target {
    pub fn new(python: Interpreter, glibc: Option<u32>, arch: Arch) -> Self {
        let manylinux =
            glibc.filter(|it| it >= MANYLINUX.start()).map_or(28, |it| it.min(*MANYLINUX.end()));
        Self { python, arch, manylinux }
    }

    /// As uv names it.
    pub fn platform(&self) -> String {
        format!("{}-manylinux_2_{}", self.arch.machine(), self.manylinux)
    }
}

/// As a lock records it.
impl Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "for Python {} on manylinux_2_{}", self.python.minor(), self.manylinux)
    }
}
