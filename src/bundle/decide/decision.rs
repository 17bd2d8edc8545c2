//! What is to become of a reference.

use std::fmt::{self, Display};

use crate::bundle::assembly::Link;
use crate::bundle::layout::PrefixPath;
use crate::bundle::scan::Uses;
use crate::support::path::ImagePath;
use crate::support::text;

#[derive(Debug)]
pub enum Decision {
    Move(To),
    /// It is right as it is, for this reason.
    Leave(&'static str),
    /// It should move, and the user is told why it does not.
    Cannot(Problem),
    /// Some of its uses move, and the user is told of the rest.
    Partly(To, Problem),
}

#[derive(Debug)]
pub enum To {
    /// The first `length` bytes are replaced by this path, spelled out.
    Path {
        length: usize,
        place: PrefixPath,
    },
    /// The start is overwritten with `text`, which leads through links at the top of the prefix.
    Alias {
        text: Vec<u8>,
        links: Vec<Link>,
    },
    /// A command's bare name, to be found on `PATH`. Those who load its path get a new string.
    Command(Option<NewString>),
    /// The same at the start of a command line, after spaces that keep its length.
    CommandLine,
    NewString(NewString),
    RunPath {
        text: String,
        links: Vec<Link>,
    },
    /// The private loader's own paths and variables.
    PrivateLoader,
    /// The name by which the private loader knows a variable.
    Variable(&'static str),
    /// A `#!` line is filled up with spaces to its old length.
    PaddedLine(PrefixPath),
    /// The script stays as it is, in another directory, and a launcher takes its place.
    Launcher {
        interpreter: PrefixPath,
        shell: PrefixPath,
    },
}

/// A string in a segment's padding, at which the instructions that loaded `old` are pointed.
#[derive(Clone, Debug)]
pub struct NewString {
    pub old: ImagePath,
    pub new: PrefixPath,
    pub uses: Uses,
}

#[derive(Debug)]
pub struct Problem {
    pub kind: Kind,
    /// The paths or names that it is about.
    pub subjects: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A symbol's name shares the run path's bytes.
    RunPath,
    /// There is no room for the prefix.
    TooShort,
    /// It is put together from a short directory and a name.
    Joined,
    /// It got a new string, and something still leads to the old one.
    OtherUses,
    /// Its first bytes are also those of a path that cannot move with it.
    Overlapping,
    /// Its name at the top of the prefix went to another.
    NameTaken,
    /// An install script would make or fill it.
    Generated,
    NoInterpreter,
    /// It is large, and few of the package's commands run it.
    LeftOut,
    /// A longer `#!` line would move what stands behind it.
    Payload,
    NoLibrary,
}

impl Kind {
    pub fn about(self, subjects: impl IntoIterator<Item = impl ToString>) -> Problem {
        Problem { kind: self, subjects: subjects.into_iter().map(|it| it.to_string()).collect() }
    }
}

impl Decision {
    pub fn destination(&self) -> Option<&To> {
        match self {
            Self::Move(to) | Self::Partly(to, _) => Some(to),
            Self::Leave(_) | Self::Cannot(_) => None,
        }
    }

    pub fn problem(&self) -> Option<&Problem> {
        match self {
            Self::Cannot(problem) | Self::Partly(_, problem) => Some(problem),
            Self::Move(_) | Self::Leave(_) => None,
        }
    }
}

/// For the log.
impl Display for Decision {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Move(to) => write!(formatter, "moves to {to}"),
            Self::Leave(why) => write!(formatter, "stays: {why}"),
            Self::Cannot(problem) => write!(formatter, "cannot move: {problem}"),
            Self::Partly(to, problem) => write!(formatter, "partly moves to {to}: {problem}"),
        }
    }
}

impl Display for To {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path { place, .. } => write!(formatter, "{place}"),
            Self::Alias { text, .. } => write!(formatter, "{}", text.escape_ascii()),
            Self::Command(None) | Self::CommandLine => write!(formatter, "its bare name"),
            Self::Command(Some(it)) => {
                write!(formatter, "its bare name, and a new string {}", it.new)
            }
            Self::NewString(it) => write!(formatter, "a new string {}", it.new),
            Self::RunPath { text, .. } => write!(formatter, "`{text}`"),
            Self::PrivateLoader => write!(formatter, "the prefix alone"),
            Self::Variable(name) => write!(formatter, "{name}"),
            Self::PaddedLine(interpreter) => write!(formatter, "{interpreter}, padded"),
            Self::Launcher { interpreter, .. } => write!(formatter, "a launcher for {interpreter}"),
        }
    }
}

impl Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let cause = match self.kind {
            Kind::RunPath => "a symbol shares its bytes",
            Kind::TooShort => "it is too short",
            Kind::Joined => "it is joined at run time",
            Kind::OtherUses => "other uses stay",
            Kind::Overlapping => "it shares its start with a path that stays",
            Kind::NameTaken => "its name in the prefix is taken",
            Kind::Generated => "an install script would make it",
            Kind::NoInterpreter => "no package has the interpreter",
            Kind::LeftOut => "it is left out for its size",
            Kind::Payload => "a payload follows the line",
            Kind::NoLibrary => "no package has the library",
        };
        write!(formatter, "{cause} ({})", text::list(&self.subjects))
    }
}
