//! One file of a recipe: the recipe itself, or a definition that it includes.

use std::path::{Path, PathBuf};

use super::{Document, SourceFile, builtin};
use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::redact::without_credentials;
use crate::support::text;

pub const SCHEMA_VERSION: u32 = 1;

#[derive(Clone, Debug)]
pub struct Fragment {
    /// The tool's name, or `recipe`. Layers and reasons are named after it.
    pub name: String,
    pub source: SourceFile,
    pub document: Document,
}

impl Fragment {
    pub const TOP: &str = "recipe";

    pub fn parse(name: &str, source: SourceFile) -> Result<Self> {
        let document = source.parse::<Document>();
        // A later format may have keys that we would call mistakes.
        let version = match &document {
            Ok(document) => document.schema.map(i64::from),
            Err(_) => {
                source.parse::<toml::Table>()?.get("schema").and_then(toml::Value::as_integer)
            }
        };
        if let Some(other) = version.filter(|it| *it != i64::from(SCHEMA_VERSION)) {
            let unknown = error!(Recipe, "this ohpack reads schema {SCHEMA_VERSION}, not {other}");
            return Err(
                source.locate("schema", unknown.help("upgrade ohpack, or correct the number"))
            );
        }

        let document = document?;
        if version.is_none() && name == Self::TOP {
            let missing = error!(Recipe, "the recipe does not say which format it is in");
            return Err(source.locate("", missing.help("begin it with `schema = 1`")));
        }
        Ok(Self { name: name.to_owned(), document, source })
    }

    /// A line of this file in words, for an image to remember.
    pub fn line(&self, what: impl std::fmt::Display) -> String {
        match self.name.as_str() {
            Self::TOP => format!("the recipe: {what}"),
            tool => format!("tool {tool}: {what}"),
        }
    }

    /// A path on the host, as this file gives it.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.directory().join(relative)
    }

    /// A URL or a path of this file's, spelt so that it means the same in any directory.
    pub fn place(&self, text: &str) -> String {
        let absolute = std::path::absolute(self.path(text)).ok().filter(|_| !text.contains(':'));
        absolute.map_or(without_credentials(text), |path| path.display().to_string())
    }

    pub fn directory(&self) -> &Path {
        self.source.directory.as_deref().unwrap_or(Path::new(""))
    }

    /// A wrapper's script: the one beside this file, or else the built-in one of that name.
    pub fn script(&self, name: &str) -> Result<String> {
        let is_own = self.source.directory.is_some() && self.path(name).exists();
        match builtin::wrapper(name) {
            Some(script) if !is_own => Ok(script.to_owned()),
            _ => text::read(&self.path(name)),
        }
    }

    /// For `map_err`: blames the value of a dotted key.
    pub fn blame(&self, key: impl AsRef<str>) -> impl FnOnce(Error) -> Error {
        move |fault| {
            let fault = match fault.kind() {
                ErrorKind::Usage => fault.with_kind(ErrorKind::Recipe),
                _ => fault,
            };
            self.source.locate(key.as_ref(), fault)
        }
    }
}
