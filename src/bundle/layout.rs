//! Where a file of a root file system goes in the prefix.
//!
//! `/usr/X` becomes `ROOT/X` and everything else keeps its path below the root, so relative layout
//! survives, and with it `$ORIGIN` and a program's search for its own prefix.

use std::fmt::{self, Display};

use crate::recipe::SHELL;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::platform::Arch;

/// Directories that every package shares. Naming one says nothing of what a program needs.
const SHARED: [&str; 24] = [
    "bin",
    "etc",
    "etc/X11",
    "etc/ssl",
    "etc/xdg",
    "games",
    "include",
    "lib",
    "lib64",
    "libexec",
    "local",
    "local/bin",
    "local/etc",
    "local/lib",
    "local/sbin",
    "local/share",
    "opt",
    "sbin",
    "share",
    "share/applications",
    "share/misc",
    "src",
    "var",
    "var/lib",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Libc {
    Glibc,
    Musl,
}

/// A path in the finished prefix. Only a [`Layout`] makes one, so a package's path, which is a plain
/// [`ImagePath`], cannot be mistaken for it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PrefixPath(ImagePath);

impl PrefixPath {
    pub fn join(&self, tail: impl AsRef<[u8]>) -> Self {
        Self(self.0.join(tail))
    }

    pub fn parent(&self) -> Self {
        Self(self.0.parent())
    }

    pub fn name(&self) -> &[u8] {
        self.0.name()
    }

    pub fn aside(&self) -> Self {
        Self(aside(&self.0))
    }

    /// The relative target that makes a symlink here point to `destination`.
    pub fn link_to(&self, destination: &Self) -> Vec<u8> {
        self.0.link_to(&destination.0)
    }

    pub fn in_image(&self) -> &ImagePath {
        &self.0
    }
}

/// Where a program goes when a script takes its place. It keeps its name and its depth, from which
/// programs tell what to do and where their files are: `bin/a` goes to `bin.real/a`.
pub fn aside(program: &ImagePath) -> ImagePath {
    let directory = program.parent();
    directory.parent().join([directory.name(), b".real"].concat()).join(program.name())
}

impl From<PrefixPath> for ImagePath {
    fn from(path: PrefixPath) -> Self {
        path.0
    }
}

impl Display for PrefixPath {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

#[derive(Clone, Debug)]
pub struct Layout {
    pub prefix: ImagePath,
    /// The prefix, or a directory in it for programs that bring a C library of their own.
    pub root: PrefixPath,
    pub arch: Arch,
    pub libc: Libc,
}

impl Layout {
    pub fn main(prefix: &ImagePath, arch: Arch) -> Self {
        Self { prefix: prefix.clone(), root: PrefixPath(prefix.clone()), arch, libc: Libc::Glibc }
    }

    /// For programs that bring their own C library. The name is short because it has to fit where the loader's own paths were.
    pub fn with_own_libc(&self, number: usize, libc: Libc) -> Result<Self> {
        let digit = char::from_digit(number as u32, 36).ok_or_else(|| {
            error!(Limit, "at most 35 sysroots or images can bring a C library of their own")
        })?;
        Ok(Self { root: self.top().join(format!("r{digit}")), libc, ..self.clone() })
    }

    /// The prefix itself.
    pub fn top(&self) -> PrefixPath {
        PrefixPath(self.prefix.clone())
    }

    /// Where a package's path goes. One that is in the prefix already stays.
    pub fn place(&self, path: &ImagePath) -> PrefixPath {
        if path.starts_with(&self.prefix) {
            return PrefixPath(path.clone());
        }
        self.root.join(path.strip_prefix(&ImagePath::new("/usr")).unwrap_or(path.relative()))
    }

    /// The path in a package that [`place`](Self::place) turns into this one.
    pub fn original(&self, place: &ImagePath) -> ImagePath {
        let Some(rest) = place.strip_prefix(self.root.in_image()).map(ImagePath::new) else {
            return place.clone();
        };
        match rest.components().next() {
            Some(b"etc" | b"opt" | b"var") => rest.clone(),
            _ => ImagePath::new("/usr").join(rest.relative()),
        }
    }

    pub fn is_shared(&self, path: &ImagePath) -> bool {
        let place = self.place(path);
        place == self.root
            || self.library_directories().contains(&place)
            || place
                .in_image()
                .strip_prefix(self.root.in_image())
                .is_some_and(|rest| SHARED.iter().any(|it| it.as_bytes() == rest))
    }

    pub fn bin(&self) -> PrefixPath {
        self.top().join("bin")
    }

    /// The static shell that wrappers run on.
    pub fn shell(&self) -> ImagePath {
        self.prefix.join(SHELL)
    }

    /// What programs name as their interpreter: a link to the loader, shorter than any original.
    pub fn loader(&self) -> PrefixPath {
        self.root.join("lib/ld.so")
    }

    /// Where the loader is before it is bundled.
    pub fn original_loader(&self) -> ImagePath {
        ImagePath::new(match (self.libc, self.arch) {
            (Libc::Glibc, Arch::Amd64) => "/lib64/ld-linux-x86-64.so.2".to_owned(),
            (Libc::Glibc, Arch::Arm64) => "/lib/ld-linux-aarch64.so.1".to_owned(),
            (Libc::Musl, arch) => format!("/lib/ld-musl-{}.so.1", arch.machine()),
        })
    }

    /// Where the private loader looks, in its order.
    pub fn library_directories(&self) -> [PrefixPath; 2] {
        [self.root.join("lib").join(self.multiarch()), self.root.join("lib")]
    }

    /// A link to the first of those, whose own name is too long for its place in the loader.
    pub fn short_library_directory(&self) -> PrefixPath {
        self.root.join("lib/sys")
    }

    /// Where libraries are looked for before they are bundled.
    pub fn search_directories(&self) -> Vec<ImagePath> {
        let multiarch = self.multiarch();
        let ours = [format!("/lib/{multiarch}"), format!("/usr/lib/{multiarch}")];
        let others = ["/lib64", "/usr/lib64", "/lib", "/usr/lib", "/usr/local/lib", "/"];
        let theirs = ours.iter().map(ImagePath::new).chain(others.map(ImagePath::new));
        theirs.chain(self.library_directories().map(Into::into)).collect()
    }

    fn multiarch(&self) -> String {
        match self.libc {
            Libc::Glibc => self.arch.triple(),
            Libc::Musl => format!("{}-linux-musl", self.arch.machine()),
        }
    }
}
