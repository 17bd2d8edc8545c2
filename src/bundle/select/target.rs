//! What a reference leads to among the packages: all the facts that deciding on it takes.

use crate::bundle::layout::PrefixPath;
use crate::bundle::scan::Uses;
use crate::support::path::ImagePath;

/// A `length` counts the bytes at the start of the reference that name the target.
#[derive(Clone, Debug)]
pub enum Target {
    /// Something that is selected.
    Packaged {
        length: usize,
        /// The files beside it that it names, as in `include site.cfg`.
        neighbours: Vec<ImagePath>,
        /// Other selected paths that start with the same bytes of the file.
        overlapping: Vec<ImagePath>,
    },
    /// Likewise, but in a binary file and too short for the prefix and a name.
    Short(Box<Short>),
    /// Likewise, but its bytes also start a path that has to stay.
    Overlapping(ImagePath),
    /// A directory that all packages share, with the parts of it that the file names.
    Shared {
        length: usize,
        parts: Vec<ImagePath>,
    },
    /// A short directory, with the package's files whose names the program adds to it.
    Joined {
        files: Vec<ImagePath>,
        names_machine_files: bool,
        uses: Uses,
    },
    /// The entries of a run path that go on working, and whether each leads into a package.
    Directories(Vec<(String, bool)>),
    /// The loader, which every dynamic program has in the prefix.
    Loader,
    /// A script's interpreter. `brings` is its path, if the script is the reason to select it.
    Interpreter {
        place: PrefixPath,
        brings: Option<ImagePath>,
        shell: Option<PrefixPath>,
    },
    /// A command that the toolbox's shell has.
    Applet {
        place: PrefixPath,
        shell: Option<PrefixPath>,
    },
    /// A command by its path in a program. The shell has it if no package does, and it has no
    /// `uses` at the start of a command line.
    Command {
        is_packaged: bool,
        uses: Option<Uses>,
    },
    /// An interpreter that every Debian has, and that few of a package's commands run.
    LeftOut,
    /// A library that is loaded by its name.
    Library(ImagePath),
    /// The toolbox's `share`, as one of the directories that are searched for data.
    Data,
    /// An empty directory under `/var`.
    State(ImagePath),
    /// A path that the recipe or the runtime leaves to the base.
    Unmoved,
    Excluded,
    /// The packages have it, but nothing shows that this file means it or may count on it.
    Unrelated,
    /// No package has it.
    Absent,
}

#[derive(Clone, Debug, Default)]
pub struct Short {
    pub length: usize,
    /// The names in it, if it is a directory that is small and is not read by listing it.
    pub entries: Vec<Vec<u8>>,
    /// Whether the file adds `/bin/NAME` to it, for a command that is in `/usr/bin` too.
    pub holds_commands: bool,
    /// Whether the file also names what is in it, and so goes by those names.
    pub is_named_inside: bool,
    pub uses: Uses,
    /// Whether the loads in `uses` are all that lead to this occurrence.
    pub is_only_loaded: bool,
}

impl Target {
    pub fn packaged(length: usize) -> Self {
        Self::Packaged { length, neighbours: Vec::new(), overlapping: Vec::new() }
    }
}
