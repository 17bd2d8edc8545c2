//! `sandbox_config`: a template, its limits and its Python dependencies, in XML.
//!
//! `schemas/sandbox_config-1.xsd` describes the same format, and a test holds the two together.

mod to_recipe;
mod xml;

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::spec::Limits;
use super::template::Template;
use crate::support::error::{Context, Error, ErrorKind, Result, error};
use crate::support::text;
use xml::{Document, Element};

const ROOT: &str = "sandbox_config";
const VERSION: &str = "1";
const ELEMENTS: [(&str, &str); 4] = [
    ("template", "code-interpreter-v1"),
    ("timeout_ms", "600000"),
    ("memory_mb", "512"),
    ("dependencies", "httpx>=0.27"),
];

#[derive(Clone, Debug, PartialEq)]
pub struct SandboxConfig {
    pub template: String,
    pub timeout: Duration,
    pub memory_mb: u64,
    pub dependencies: Vec<String>,
    file: PathBuf,
    template_line: usize,
    /// Of the first, if there are any.
    dependencies_line: usize,
}

impl SandboxConfig {
    pub fn read(file: &Path) -> Result<Self> {
        let bytes = fs_err::read(file)?;
        let parsed = decode(&bytes).and_then(|text| Self::parse(&text, file));
        let in_file = |fault: Error| fault.detail("file", file.display().to_string());
        parsed
            .map_err(|fault| in_file(fault).with_kind(ErrorKind::Config))
            .context(|| file.display())
    }

    fn parse(text: &str, file: &Path) -> Result<Self> {
        let document = Document::parse(text)?;
        check_root(&document.root)?;
        document.children.iter().try_for_each(check_known)?;

        let template = only(&document, "template")?;
        let memory = Limits::MIN_MEMORY_MB..=Limits::MAX_MEMORY_MB;
        let dependencies = document.children.iter().filter(|child| child.name == "dependencies");
        Ok(Self {
            template: value(template)?.to_owned(),
            timeout: Duration::from_millis(number(only(&document, "timeout_ms")?, 1..=u64::MAX)?),
            memory_mb: number(only(&document, "memory_mb")?, memory)?,
            dependencies_line: dependencies.clone().next().map_or(0, |first| first.line),
            dependencies: dependencies.filter_map(requirement).collect::<Result<_>>()?,
            file: file.to_owned(),
            template_line: template.line,
        })
    }

    /// Hands the template to `using`, and points any error at its element.
    pub fn with_template<T>(&self, using: impl FnOnce(&Template) -> Result<T>) -> Result<T> {
        let template = Template::parse(&self.template, self.directory());
        template.and_then(|it| using(&it)).map_err(self.blame("template", self.template_line))
    }

    /// The same for the dependencies.
    pub fn with_dependencies<T>(&self, using: impl FnOnce(&[String]) -> Result<T>) -> Result<T> {
        using(&self.dependencies).map_err(self.blame("dependencies", self.dependencies_line))
    }

    fn blame(&self, element: &str, line: usize) -> impl FnOnce(Error) -> Error {
        move |fault| {
            let fault = fault.detail("line", line).detail("element", element);
            fault.context(format_args!("{}: line {line}: <{element}>", self.file.display()))
        }
    }

    /// Where the template's relative paths start.
    fn directory(&self) -> &Path {
        self.file.parent().unwrap_or(Path::new(""))
    }
}

fn check_root(root: &Element) -> Result<()> {
    if root.name != ROOT {
        return Err(root.fault("cannot be the root", format!("put everything in <{ROOT}>")));
    }
    for (name, value) in &root.attributes {
        if name != "version" {
            let fix = "remove it: the only attribute is `version`";
            return Err(root.fault(format_args!("has an unknown attribute `{name}`"), fix));
        }
        if value.trim() != VERSION {
            let fix = format!("write version=\"{VERSION}\", or upgrade ohpack");
            return Err(root.fault(format_args!("has version {value:?}, which is unknown"), fix));
        }
    }
    Ok(())
}

fn check_known(element: &Element) -> Result<()> {
    let names = ELEMENTS.map(|(name, _)| name);
    if !names.contains(&element.name.as_str()) {
        let fix = match text::nearest(&element.name, names) {
            Some(nearest) => format!("did you mean <{nearest}>?"),
            None => format!("the elements are {}", text::list(names)),
        };
        return Err(element.fault("is not an element of this format", fix));
    }
    match element.attributes.first() {
        Some((name, _)) => Err(element
            .fault(format_args!("has an unknown attribute `{name}`"), example(&element.name))),
        None => Ok(()),
    }
}

fn only<'a>(document: &'a Document, name: &str) -> Result<&'a Element> {
    let mut found = document.children.iter().filter(|child| child.name == name);
    match (found.next(), found.next()) {
        (Some(element), None) => Ok(element),
        (Some(first), Some(second)) => {
            Err(second.fault(format_args!("repeats line {}", first.line), "remove one of the two"))
        }
        (None, _) => {
            let missing = document.root.fault(format_args!("lacks <{name}>"), example(name));
            Err(missing.detail("element", name))
        }
    }
}

fn value(element: &Element) -> Result<&str> {
    let value = Some(element.text.trim()).filter(|value| !value.is_empty());
    value.ok_or_else(|| element.fault("is empty", example(&element.name)))
}

fn number(element: &Element, allowed: std::ops::RangeInclusive<u64>) -> Result<u64> {
    let value = value(element)?;
    let problem = match value.parse::<u64>() {
        Ok(number) if allowed.contains(&number) => return Ok(number),
        Ok(1..) => format!("must be from {} to {}, not {value}", allowed.start(), allowed.end()),
        _ => format!("must be a positive whole number, not {value:?}"),
    };
    Err(element.fault(problem, example(&element.name)))
}

/// An empty element asks for nothing. Installers would read anything but a name as an option or
/// as a path on the host.
fn requirement(element: &Element) -> Option<Result<String>> {
    let text = element.text.split_whitespace().collect::<Vec<_>>().join(" ");
    let after_name =
        text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let is_named = text.chars().next()?.is_ascii_alphanumeric()
        && after_name.trim_start().chars().next().is_none_or(|next| "[(<>=!~;".contains(next));

    Some(if is_named && !text.contains('@') {
        Ok(text)
    } else {
        let fix = "give each package an element of its own, with a name and perhaps versions";
        Err(element.fault(format_args!("holds {text:?}, which is not one requirement"), fix))
    })
}

fn example(name: &str) -> String {
    let value = ELEMENTS.iter().find(|(known, _)| *known == name).map_or("", |(_, value)| value);
    format!("write it as <{name}>{value}</{name}>")
}

fn fault_at(line: usize, problem: impl std::fmt::Display) -> Error {
    error!(Config, "line {line}: {problem}").detail("line", line)
}

/// XML's rule: without a byte order mark, the first `<` says which UTF-16 it is.
fn decode(bytes: &[u8]) -> Result<String> {
    match bytes {
        [b'<', 0, ..] => text::decode_as(encoding_rs::UTF_16LE, bytes),
        [0, b'<', ..] => text::decode_as(encoding_rs::UTF_16BE, bytes),
        _ => text::decode(bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: &str = "<sandbox_config version=\"1\"><template>base</template>
        <timeout_ms>600000</timeout_ms>
        <memory_mb>512</memory_mb>
        <dependencies>numpy&lt;3</dependencies>
        <dependencies>httpx>=0.27</dependencies>
    </sandbox_config>";

    #[test]
    fn no_way_of_writing_it_changes_what_it_says() {
        let declared = format!("\u{feff}<?xml version='1.0' encoding='UTF-16'?>{PLAIN}");
        let namespaces = "xmlns='urn:example' xmlns:xsi='urn:xsi' xsi:schemaLocation='a b'";
        let spellings: [Vec<u8>; 10] = [
            format!("\u{feff}{PLAIN}").into(),
            declared.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            declared.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            PLAIN.replace('\n', "\r\n").into(),
            format!("<!-- <template>no</template> -->{}", PLAIN.replace("512", "5<!---->12"))
                .into(),
            PLAIN.replace("512", "\n\t512\u{a0}\n").replace("base", " base\n").into(),
            PLAIN.replace("version=\"1\"", namespaces).into(),
            PLAIN.replace("numpy&lt;3", "<![CDATA[numpy<3]]>").into(),
            PLAIN.replace("&lt;", "&#x3c;").into(),
            PLAIN.replace("<memory_mb>", "<dependencies/><memory_mb>").into(),
        ];

        let read = |bytes: &[u8]| SandboxConfig::parse(&decode(bytes)?, Path::new(""));
        let expected = SandboxConfig {
            template: "base".into(),
            timeout: Duration::from_secs(600),
            memory_mb: 512,
            dependencies: vec!["numpy<3".into(), "httpx>=0.27".into()],
            file: PathBuf::new(),
            template_line: 1,
            dependencies_line: 1,
        };
        for spelling in spellings {
            assert_eq!(
                SandboxConfig { dependencies_line: 1, ..read(&spelling).unwrap() },
                expected,
                "{}",
                String::from_utf8_lossy(&spelling)
            );
        }
    }
}
