//! The toolbox's Python: whose it is, and where it looks for packages.

use crate::recipe::Recipe;
use crate::recipe::lock::Pin;
use crate::source::conda;
use crate::support::path::ImagePath;

/// The definition that asks for Debian's Python, and the packages that say which it is.
const DEBIAN_PYTHON: &str = "python3";
const CONDA_PYTHON: &str = "python";
const C_LIBRARY: &str = "libc6";

/// The glibc minor versions that uv has a manylinux platform for, beside 17 and 28.
const MANYLINUX: std::ops::RangeInclusive<u32> = 31..=40;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Vendor {
    Conda,
    Debian,
}

pub struct Interpreter {
    pub vendor: Vendor,
    /// The package that is this Python, and all that came with it.
    pub pin: Pin,
    pub pins: Vec<Pin>,
    /// `sys.prefix`.
    pub root: ImagePath,
    pub site: ImagePath,
    pub scripts: ImagePath,
    pub manylinux: u32,
}

impl Interpreter {
    /// Conda's if the recipe has it, and otherwise Debian's if the recipe asks for that.
    pub fn of(recipe: &Recipe, apt: &[Pin], conda: &[Pin]) -> Option<Self> {
        let find = |pins: &[Pin], name| pins.iter().find(|pin| pin.name == name).cloned();
        let glibc = find(apt, C_LIBRARY)
            .and_then(|pin| minor(&pin.version).split_once('.')?.1.parse::<u32>().ok());
        let manylinux =
            glibc.filter(|it| it >= MANYLINUX.start()).map_or(28, |it| it.min(*MANYLINUX.end()));

        if let Some(pin) = find(conda, CONDA_PYTHON) {
            let root = conda::root(&recipe.prefix);
            let site = root.join(format!("lib/python{}/site-packages", minor(&pin.version)));
            let (scripts, pins) = (root.join("bin"), conda.to_vec());
            return Some(Self { vendor: Vendor::Conda, pin, pins, root, site, scripts, manylinux });
        }

        let pin = find(apt, DEBIAN_PYTHON)
            .filter(|_| recipe.fragments.iter().any(|it| it.name == DEBIAN_PYTHON))?;
        let root = recipe.prefix.clone();
        let site = root.join(format!("local/lib/python{}/dist-packages", minor(&pin.version)));
        let (scripts, pins) = (root.join("local/bin"), apt.to_vec());
        Some(Self { vendor: Vendor::Debian, pin, pins, root, site, scripts, manylinux })
    }

    pub fn program(&self) -> ImagePath {
        self.root.join("bin/python3")
    }

    /// As `3.12`.
    pub fn minor(&self) -> &str {
        minor(&self.pin.version)
    }

    /// As `3.12.4`.
    pub fn version(&self) -> &str {
        self.pin.version.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default()
    }

    /// The packages that hold the interpreter itself. Debian's `python3` only points at them.
    pub fn identity(&self) -> Vec<&Pin> {
        let versioned = format!("python{}", self.minor());
        self.pins
            .iter()
            .filter(|pin| **pin == self.pin || pin.name.starts_with(&versioned))
            .collect()
    }

    /// All about it that decides which wheels fit.
    pub fn target(&self) -> String {
        format!("for Python {} on manylinux_2_{}", self.minor(), self.manylinux)
    }
}

/// The first two numbers of a version.
pub fn minor(version: &str) -> &str {
    let mut ends = version.match_indices(|c: char| !c.is_ascii_digit());
    ends.nth(1).map_or(version, |(end, _)| &version[..end])
}
