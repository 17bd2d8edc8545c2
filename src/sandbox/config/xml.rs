//! XML of two levels: a root, and elements that hold text.
//!
//! A DTD is refused, so no entity is ever defined, fetched or expanded.

use std::fmt::Display;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion, escape};

use super::fault_at;
use crate::support::error::{Error, Result};

const ESCAPES: &str = "in a value, write < as &lt; and & as &amp;";

pub struct Document {
    pub root: Element,
    pub children: Vec<Element>,
}

pub struct Element {
    /// Without a namespace prefix.
    pub name: String,
    pub line: usize,
    /// Those that belong to no namespace.
    pub attributes: Vec<(String, String)>,
    pub text: String,
}

#[derive(Default)]
struct Parser {
    open: Vec<Element>,
    children: Vec<Element>,
    root: Option<Element>,
}

impl Document {
    pub fn parse(text: &str) -> Result<Self> {
        let mut reader = Reader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        let mut parser = Parser::default();

        let (mut line, mut counted) = (1, 0);
        loop {
            let position = (reader.buffer_position() as usize).clamp(counted, text.len());
            line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..position]).count();
            counted = position;

            match reader.read_event() {
                Ok(Event::Eof) => return parser.finish(line),
                Ok(event) => parser.take(event, line)?,
                Err(fault) => return Err(parser.malformed(line, fault)),
            }
        }
    }
}

impl Parser {
    fn take(&mut self, event: Event, line: usize) -> Result<()> {
        match event {
            Event::Start(tag) => self.start(&tag, line),
            Event::End(_) => {
                match (self.open.pop(), self.open.is_empty()) {
                    (root, true) => self.root = root,
                    (child, false) => self.children.extend(child),
                }
                Ok(())
            }
            Event::Text(text) => self.text(&text, line),
            Event::CData(text) => self.text(&text, line),
            Event::GeneralRef(name) => match escape::unescape(&format!("&{};", &*name)) {
                Ok(character) => self.text(&character, line),
                Err(_) => Err(self
                    .fault(line, format_args!("the entity &{}; is not expanded", &*name))
                    .help("write the text itself")),
            },
            Event::DocType(_) => Err(fault_at(line, "a <!DOCTYPE> is not allowed")
                .detail("element", "!DOCTYPE")
                .help("remove it, and write out the text of any entities")),
            _ => Ok(()),
        }
    }

    fn start(&mut self, tag: &BytesStart, line: usize) -> Result<()> {
        let name = tag.local_name().into_inner().to_owned();
        if let [_, parent] = &self.open[..] {
            let fix = format!("close <{}> first, or remove the inner tag; {ESCAPES}", parent.name);
            return Err(self
                .fault(line, format_args!("found <{name}> where text belongs"))
                .help(fix));
        }

        let mut element = Element { name, line, attributes: Vec::new(), text: String::new() };
        if self.root.is_some() {
            return Err(element.fault("follows the end of the root", "move it inside the root"));
        }
        for attribute in tag.attributes() {
            let broken = |fault: &dyn Display| {
                element.fault(format_args!("has a bad attribute: {fault}"), "write name=\"value\"")
            };
            let attribute = attribute.map_err(|fault| broken(&fault))?;
            let name = attribute.key.into_inner();
            let value = attribute.normalized_value(XmlVersion::Explicit1_0);
            let value = value.map_err(|fault| broken(&fault))?.into_owned();
            if name != "xmlns" && !name.contains(':') {
                element.attributes.push((name.to_owned(), value));
            }
        }
        self.open.push(element);
        Ok(())
    }

    fn text(&mut self, text: &str, line: usize) -> Result<()> {
        if let [_, child] = &mut self.open[..] {
            child.text.push_str(text);
            return Ok(());
        }

        let Some(start) = text.find(|c: char| !c.is_whitespace()) else { return Ok(()) };
        let line = line + text[..start].matches('\n').count();
        let stray: String = text[start..].trim_end().chars().take(40).collect();
        Err(self
            .fault(line, format_args!("the text {stray:?} belongs to no setting"))
            .help("put it in an element, or in a <!-- comment -->"))
    }

    fn finish(self, line: usize) -> Result<Document> {
        if let Some(unclosed) = self.open.last() {
            return Err(unclosed.fault("is never closed", format!("add </{}>", unclosed.name)));
        }
        let empty = || fault_at(line, "there is no element").help("start with <sandbox_config>");
        Ok(Document { root: self.root.ok_or_else(empty)?, children: self.children })
    }

    fn malformed(&self, line: usize, fault: quick_xml::Error) -> Error {
        self.fault(line, fault).help(format!("close each tag with its own name; {ESCAPES}"))
    }

    /// Names the element that is open.
    fn fault(&self, line: usize, problem: impl Display) -> Error {
        match self.open.last() {
            Some(Element { name, .. }) => {
                fault_at(line, format_args!("in <{name}>: {problem}")).detail("element", name)
            }
            None => fault_at(line, problem),
        }
    }
}

impl Element {
    pub fn fault(&self, problem: impl Display, fix: impl Into<String>) -> Error {
        let fault = fault_at(self.line, format_args!("<{}> {problem}", self.name));
        fault.detail("element", &self.name).help(fix)
    }
}
