//! The room that moves use up: names at the top of the prefix, and one file's padding.

use std::collections::HashSet;

use super::decision::{Decision, Kind, NewString, To};
use crate::bundle::aliases::Aliases;
use crate::bundle::assembly::Link;
use crate::bundle::layout::{Layout, PrefixPath};
use crate::bundle::scan::Uses;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::record::Reason;

pub struct Room<'a> {
    pub layout: &'a Layout,
    /// The file whose references are decided on.
    pub file: &'a PrefixPath,
    aliases: &'a mut Aliases,
    new_strings: HashSet<ImagePath>,
    padding_used: usize,
}

impl<'a> Room<'a> {
    pub fn new(layout: &'a Layout, file: &'a PrefixPath, aliases: &'a mut Aliases) -> Self {
        Self { layout, file, aliases, new_strings: HashSet::new(), padding_used: 0 }
    }

    /// `text` with its head replaced, and the link that makes that work. `None` if it is too short.
    pub fn alias(&mut self, text: &[u8]) -> Result<Option<(Vec<u8>, Link)>> {
        let Some(head) = Aliases::head(text) else { return Ok(None) };
        let target = self.layout.place(&ImagePath::new(head));
        let alias = self.aliases.assign(head, &target)?;

        let link = Link { path: alias.link, target, reason: named(self.file, head.escape_ascii()) };
        Ok(Some(([&alias.text, &text[head.len()..]].concat(), link)))
    }

    /// A link to `path` under its own name at the top of the prefix, unless another has that.
    pub fn top_link(&mut self, path: &ImagePath, reason: Reason) -> Option<Link> {
        let (link, target) = (self.layout.top().join(path.name()), self.layout.place(path));
        self.aliases.claim(path.name(), &target).then_some(Link { path: link, target, reason })
    }

    /// The prefix, padded with slashes to the length of `directory`, if it fits.
    pub fn prefix_for(&self, directory: &[u8]) -> Option<Vec<u8>> {
        let prefix = self.layout.prefix.to_string();
        let fits = prefix.len() <= ImagePath::new(directory).as_bytes().len();
        fits.then(|| format!("{prefix:/<0$}", directory.len()).into())
    }

    /// Lets the top of the prefix stand in for `directory`, with a link there for each of its `names`.
    pub fn at_top(&mut self, directory: &[u8], names: &[&[u8]]) -> Option<Decision> {
        let is_free = !names.is_empty() && !names.iter().any(|it| self.aliases.is_reserved(it));
        let text = self.prefix_for(directory).filter(|_| is_free)?;

        let directory = ImagePath::new(directory);
        let (mut links, mut taken) = (Vec::new(), Vec::new());
        for path in names.iter().map(|name| directory.join(name)) {
            match self.top_link(&path, named(self.file, &directory)) {
                Some(link) => links.push(link),
                None => taken.push(path),
            }
        }
        Some(match taken.is_empty() {
            true => Decision::Move(To::Alias { text, links }),
            false => Decision::Partly(To::Alias { text, links }, Kind::NameTaken.about(taken)),
        })
    }

    /// `None` if no instruction loads `old`, or the padding is full.
    pub fn new_string(&mut self, old: &ImagePath, uses: &Uses) -> Option<NewString> {
        let new = self.layout.place(old);
        self.new_string_for(old, new, uses)
    }

    pub fn new_string_for(
        &mut self,
        old: &ImagePath,
        new: PrefixPath,
        uses: &Uses,
    ) -> Option<NewString> {
        if !self.new_strings.contains(old) {
            let length = |has_slash| new.in_image().as_bytes().len() + usize::from(has_slash) + 1;
            let needed: usize = uses.spellings().into_iter().map(length).sum();
            if needed == 0 || self.padding_used + needed > uses.padding.len() {
                return None;
            }
            self.padding_used += needed;
            self.new_strings.insert(old.clone());
        }
        Some(NewString { old: old.clone(), new, uses: uses.clone() })
    }
}

pub fn named(by: &PrefixPath, path: impl ToString) -> Reason {
    Reason::Named { by: by.clone().into(), path: path.to_string() }
}
