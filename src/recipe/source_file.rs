//! The text of a file that a person wrote, and errors that point into it.

use std::ops::Range;
use std::path::{Path, PathBuf};

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, NamedSource};
use serde::de::DeserializeOwned;

use super::typos;
use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::redact::without_credentials;
use crate::support::text;

#[derive(Clone, Debug)]
pub struct SourceFile {
    /// As errors show it.
    pub name: String,
    pub text: String,
    /// Where its relative paths start. `None` for a file that is built in.
    pub directory: Option<PathBuf>,
}

impl SourceFile {
    pub fn read(path: &Path) -> Result<Self> {
        let text = text::read(path).map_err(|fault| fault.with_kind(ErrorKind::Recipe))?;
        let directory = path.parent().map(Path::to_owned);
        Ok(Self { name: path.display().to_string(), text, directory })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|fault| {
            let span = self.conflict_marker().or(fault.span());
            let (message, help) = match span.clone().and_then(|span| self.typo_at(span.start)) {
                Some((typo, help)) => (typo, Some(help.to_owned())),
                None => explain(fault.message().trim(), is_top_level_key::<T>),
            };
            let error = self.error_in(span, error!(Recipe, "{message}"));
            match help {
                Some(help) => error.help(help),
                None => error,
            }
        })
    }

    /// Inside a list, the parser stops only some way after it.
    fn conflict_marker(&self) -> Option<Range<usize>> {
        const MARKER: &str = "\n<<<<<<< ";
        toml::de::DeTable::parse(&self.text).err()?;
        self.text.find(MARKER).map(|start| start + 1..start + MARKER.len())
    }

    /// What an editor, a web page or git has left where the text stops being TOML.
    fn typo_at(&self, position: usize) -> Option<(String, &'static str)> {
        toml::de::DeTable::parse(&self.text).err()?;
        let (before, after) = self.text.split_at_checked(position)?;
        let (before, after) = (before.rsplit('\n').next()?, after.split('\n').next()?);
        typos::find(before, after)
    }

    /// Points `error` at the value of a dotted key, such as `files.0.to`.
    pub fn locate(&self, key: &str, error: Error) -> Error {
        self.error_in(self.span_of(key), error)
    }

    /// The value of a dotted key, as it is written.
    pub fn spelling(&self, key: &str) -> &str {
        self.span_of(key).map_or("", |span| &self.text[span])
    }

    /// The value's span, or else that of the nearest table above it.
    fn span_of(&self, key: &str) -> Option<Range<usize>> {
        let document = toml_edit::Document::parse(&self.text).ok()?;
        let mut item = document.as_item();
        let mut span = None;
        for step in key.split('.') {
            let inner = step.parse::<usize>().ok().and_then(|index| item.get(index));
            let Some(inner) = inner.or_else(|| item.get(step)) else { break };
            (item, span) = (inner, inner.span().or(span));
        }
        span
    }

    /// Points `error` at these bytes, or with none at the file.
    pub fn error_in(&self, span: Option<Range<usize>>, error: Error) -> Error {
        let error = error.detail("file", &self.name);
        let Some((span, before)) =
            span.and_then(|it| Some((it.clone(), self.text.get(..it.start)?)))
        else {
            return error.context(&self.name);
        };

        let line = before.matches('\n').count() + 1;
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        let located = error.context(format_args!("{}:{line}:{column}", self.name));
        located.detail("line", line).detail("column", column).excerpt(self.draw(span))
    }

    fn draw(&self, span: Range<usize>) -> String {
        let diagnostic = MietteDiagnostic::new("").with_label(LabeledSpan::underline(span));
        let source = NamedSource::new(&self.name, self.text.clone());
        let report = miette::Report::new(diagnostic).with_source_code(source);

        let mut drawn = String::new();
        let handler = GraphicalReportHandler::new_themed(GraphicalTheme::none());
        let _ = handler.with_context_lines(1).render_report(&mut drawn, report.as_ref());
        // The first lines repeat the message and the place.
        let lines = drawn.lines().skip_while(|line| !line.contains(",-[")).skip(1);
        without_credentials(&lines.collect::<Vec<_>>().join("\n"))
    }
}

/// Turns serde's "unknown field `x`, expected one of `a`, `b`" into a message and a suggestion.
fn explain(message: &str, is_top_level: fn(&str) -> bool) -> (String, Option<String>) {
    if let Some(found) = message.strip_suffix(", expected a sequence") {
        let help = match found.ends_with("map") {
            true => "an entry of a list has double brackets, as in [[files]]",
            false => r#"write it in brackets, as in ["bash", "-l"]"#,
        };
        return ("this must be a list".into(), Some(help.into()));
    }
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    let noun = match message {
        _ if message.starts_with("unknown field") => "key",
        _ if message.starts_with("unknown variant") => "value",
        _ if is_quoted_number(message) => {
            return ("this is text, not a number".into(), Some("remove the quotes".into()));
        }
        _ => return (without_credentials(&message.replace("missing field", "missing key")), None),
    };
    let Some((wrong, valid)) = quoted.split_first() else { return (message.to_owned(), None) };

    let help = match text::nearest(wrong, valid.iter().copied()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if noun == "key" && is_top_level(wrong) => "move it above the first [table]".into(),
        None => format!("the {noun}s here are {}", text::list(valid)),
    };
    (format!("unknown {noun} `{wrong}`"), Some(help))
}

fn is_top_level_key<T: DeserializeOwned>(key: &str) -> bool {
    let alone = toml::Table::from_iter([(key.to_owned(), toml::Value::Boolean(true))]);
    !alone.try_into::<T>().is_err_and(|fault| fault.message().starts_with("unknown field"))
}

/// Recognises serde's `invalid type: string "1", expected u32`.
fn is_quoted_number(message: &str) -> bool {
    let parts = message
        .strip_prefix("invalid type: string \"")
        .and_then(|it| it.split_once("\", expected "));
    parts.is_some_and(|(text, wanted)| {
        text.parse::<u64>().is_ok() && ["u32", "u64", "i64"].contains(&wanted)
    })
}
