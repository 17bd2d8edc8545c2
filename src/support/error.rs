//! The one error type: a kind for programs, a cause and a fix for people.
//!
//! Whatever goes into an error, its text fits on a screen and holds no control character.

use std::fmt::{self, Display};
use std::io;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};

use super::printable::{printable_lines, shortened};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The `error_type` of JSON output. Scripts match on these names, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    Usage,
    Recipe,
    Source,
    MissingProgram,
    MissingLibrary,
    Conflict,
    Elf,
    Drift,
    Offline,
    Image,
    DigestMismatch,
    NotFound,
    Platform,
    Registry,
    Unauthorized,
    /// A registry will serve no more for now.
    Quota,
    Engine,
    Limit,
    Check,
    Config,
    Syntax,
    Timeout,
    OutOfMemory,
    ProcessLimit,
    OutputLimit,
    ProgramFailed,
    StartFailed,
    Interrupted,
    Declined,
    Unsupported,
    Io,
    /// The reader of our output went away, which ends a command quietly.
    ClosedPipe,
}

#[derive(Clone, Debug)]
pub struct Error(Box<Report>);

#[derive(Clone, Debug)]
struct Report {
    kind: ErrorKind,
    message: String,
    excerpt: Option<String>,
    help: Option<String>,
    details: Map<String, Value>,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Report {
            kind,
            message: tidy(message.into()),
            excerpt: None,
            help: None,
            details: Map::new(),
            cause: None,
        }))
    }

    /// Says how to put it right.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(tidy(help.into()));
        self
    }

    /// Adds a field to the `details` of the JSON form.
    pub fn detail(mut self, key: &str, value: impl Serialize) -> Self {
        let value = serde_json::to_value(value).unwrap_or(Value::Null);
        self.0.details.insert(key.to_owned(), value);
        self
    }

    /// Attaches the offending lines of a file, already drawn.
    pub fn excerpt(mut self, excerpt: String) -> Self {
        self.0.excerpt = Some(excerpt);
        self
    }

    /// Puts what was being done in front of the cause.
    pub fn context(mut self, doing: impl Display) -> Self {
        self.0.message = tidy(format!("{doing}: {}", self.0.message));
        self
    }

    /// Keeps another library's error, and adds to the message what it and its own causes say.
    pub fn caused_by(mut self, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        let mut message = std::mem::take(&mut self.0.message);
        let first: &dyn std::error::Error = &cause;
        for said in std::iter::successors(Some(first), |it| it.source()).map(ToString::to_string) {
            // Many errors repeat their cause in their own text.
            if message.is_empty() {
                message = said;
            } else if !message.contains(&said) {
                message = format!("{message}: {said}");
            }
        }
        self.0.message = tidy(message);
        self.0.cause = Some(Arc::new(cause));
        self
    }

    pub fn with_message(mut self, message: String) -> Self {
        self.0.message = tidy(message);
        self
    }

    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn has_detail(&self, key: &str, value: impl Into<Value>) -> bool {
        self.0.details.get(key) == Some(&value.into())
    }

    pub fn fix(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// The message with its excerpt and fix, as the terminal shows it.
    pub fn describe(&self) -> String {
        let mut text = self.0.message.clone();
        if let Some(excerpt) = &self.0.excerpt {
            text = format!("{text}\n{}", excerpt.trim_end());
        }
        if let Some(help) = &self.0.help {
            text = format!("{text}\n  help: {help}");
        }
        text
    }

    pub fn to_json(&self) -> Value {
        let mut details = self.0.details.clone();
        if let Some(help) = &self.0.help {
            details.insert("help".to_owned(), help.as_str().into());
        }
        serde_json::json!({
            "error_type": self.0.kind,
            "message": self.0.message,
            "details": details,
            "timestamp": format!("{:.0}", jiff::Timestamp::now()),
        })
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.cause.as_deref()?)
    }
}

fn tidy(message: String) -> String {
    shortened(printable_lines(&message))
}

/// Lets an error pass through `Read` and `Write` and come out whole.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        io::Error::other(error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let error = match error.downcast::<Error>() {
            Ok(ours) => return ours,
            Err(foreign) => foreign,
        };

        let kind = error.kind();
        let converted = Error::new(ErrorKind::Io, "").caused_by(error);
        match kind {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => converted.help(
                "free some space (`ohpack cache prune`), or set OHPACK_CACHE_DIR to a larger disk",
            ),
            _ => converted,
        }
    }
}

pub trait Context<T> {
    /// Puts what was being done in front of the cause.
    fn context<D: Display>(self, doing: impl FnOnce() -> D) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context<D: Display>(self, doing: impl FnOnce() -> D) -> Result<T> {
        self.map_err(|error| error.into().context(doing()))
    }
}

/// `error!(Kind, "format {arguments}")` makes an [`Error`].
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::support::error::Error::new($crate::support::error::ErrorKind::$kind, format!($($message)+))
    };
}
pub(crate) use error;

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    #[test]
    fn no_text_can_make_an_error_long_or_drive_the_terminal() {
        let hostile = format!("\x1b[2J{}the end", "é".repeat(50_000));
        let error = error!(Image, "{hostile}").context(&hostile).help(hostile.clone()).describe();
        assert!(error.len() < 9000 && !error.contains('\x1b'), "{error}");
        assert!(error.starts_with("\\u{1b}[2J") && error.ends_with("the end"));
    }

    #[test]
    fn every_cause_is_kept_and_said_once() {
        let inner = error!(Io, "connecting").caused_by(io::Error::other("no route"));
        let outer = error!(Registry, "pushing").caused_by(inner);
        assert_eq!(outer.to_string(), "pushing: connecting: no route");
        assert_eq!(outer.source().unwrap().source().unwrap().to_string(), "no route");
    }
}
