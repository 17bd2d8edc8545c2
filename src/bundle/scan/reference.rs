//! What a scanner finds: a path or a name, and the place in the file that holds it.

use std::ops::Range;

use crate::bundle::elf::RunPath;
use crate::support::path::ImagePath;

#[derive(Clone, Debug)]
pub struct Reference {
    pub text: Vec<u8>,
    pub offset: usize,
    /// Whether a format or a glob goes on from here, as in `/usr/share/x/font-%s`.
    pub is_pattern: bool,
    pub site: Site,
}

/// Where a reference stands, which settles how much room it has.
#[derive(Clone, Debug)]
pub enum Site {
    /// An ELF file's loader. A shorter path fits.
    Interpreter,
    /// An ELF file's search list. A shorter one fits.
    RunPath(RunPath),
    /// A library that an ELF file needs, by its soname.
    Library,
    /// One that a module or a jar loads at run time, and whether it always does.
    Opened {
        is_sure: bool,
    },
    /// The `/usr/local/share` that starts the default of `XDG_DATA_DIRS`.
    DataDirectories,
    /// The search lists and variables of the loader itself.
    Loader,
    /// A variable of the loader's, in a file that has `LD_PRELOAD`. As many bytes fit.
    LoaderVariable,
    /// The command `ldd`, in a script.
    Ldd,
    /// In a binary file, where only as many bytes fit. It may be the whole of a C string.
    String {
        is_whole: bool,
    },
    /// Stored piece by piece, by machine code. `others` are the paths that share its first piece.
    Constants {
        pieces: Vec<Piece>,
        others: Vec<Vec<u8>>,
    },
    /// A short directory as a C string of its own, to which a program may add a name.
    Directory,
    /// `/usr`, as the `EXEC_PREFIX` of the build. An embedded interpreter finds its modules from there.
    InstallPrefix,
    /// In text, where anything fits. It may be the value of a variable such as `libdir`.
    Text {
        is_install_directory: bool,
    },
    Shebang(Shebang),
    /// A symbolic link's target.
    Link,
}

/// One constant: where it is in the file, and the part of the path that it holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    pub offset: usize,
    pub part: Range<usize>,
}

/// A `#!` line. The reference's text is its program, which is a bare name after `env`.
#[derive(Clone, Debug)]
pub struct Shebang {
    pub line: String,
    pub arguments: Range<usize>,
    pub payload: Payload,
}

/// What the rest of a script allows its first line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Payload {
    /// Nothing depends on where it starts.
    Movable,
    /// Its offsets must stay.
    Fixed,
    /// Likewise, and other programs open it by its name: a jar.
    Library,
    /// A signature covers the line too.
    Signed,
}

impl Reference {
    pub fn new(text: impl AsRef<[u8]>, offset: usize, site: Site) -> Self {
        Self { text: text.as_ref().to_vec(), offset, is_pattern: false, site }
    }

    /// The part that is sure to be a path.
    pub fn literal(&self) -> &[u8] {
        match self.is_pattern {
            true => &self.text[..memchr::memrchr(b'/', &self.text).unwrap_or(0)],
            false => &self.text,
        }
    }

    pub fn path(&self) -> ImagePath {
        ImagePath::new(&self.text)
    }
}

impl Shebang {
    pub fn arguments(&self) -> &str {
        &self.line[self.arguments.clone()]
    }

    pub fn line_for(interpreter: impl std::fmt::Display, arguments: &str) -> String {
        format!("#!{interpreter} {arguments}").trim_end().to_owned()
    }
}
