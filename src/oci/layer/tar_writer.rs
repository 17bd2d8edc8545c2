//! Writing a tree as a tar whose bytes depend on the tree alone.

use std::collections::HashMap;
use std::io::Write;

use tar::{EntryType, Header};

use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::tree::{Attributes, Content, Entry, Node};

const RECORD: u64 = 512;

pub struct TarWriter<'a, W: Write> {
    builder: tar::Builder<W>,
    default_mtime: u64,
    first_names: HashMap<(&'a Content, &'a Attributes), &'a ImagePath>,
}

impl<'a, W: Write> TarWriter<'a, W> {
    pub fn new(output: W, default_mtime: u64) -> Self {
        Self { builder: tar::Builder::new(output), default_mtime, first_names: HashMap::new() }
    }

    pub fn append(&mut self, path: &'a ImagePath, entry: &'a Entry) -> Result<()> {
        let (name, attributes) = (path.relative(), &entry.attributes);
        match &entry.node {
            Node::Directory => {
                self.header(&[name, b"/"].concat(), EntryType::Directory, attributes, 0, b"")
            }
            Node::Symlink(target) => self.header(name, EntryType::Symlink, attributes, 0, target),
            Node::File(content) => match self.earlier_name(path, content, attributes) {
                Some(first) => self.header(name, EntryType::Link, attributes, 0, first.relative()),
                None => self.file(name, attributes, content),
            },
        }
    }

    /// Writes an empty file that only marks something, such as a whiteout.
    pub fn marker(&mut self, path: &ImagePath) -> Result<()> {
        self.header(path.relative(), EntryType::Regular, &Attributes::with_mode(0o644), 0, b"")
    }

    pub fn finish(self) -> Result<W> {
        Ok(self.builder.into_inner()?)
    }

    fn earlier_name(
        &mut self,
        path: &'a ImagePath,
        content: &'a Content,
        attributes: &'a Attributes,
    ) -> Option<&'a ImagePath> {
        if !content.can_be_hard_linked() {
            return None;
        }
        let first = *self.first_names.entry((content, attributes)).or_insert(path);
        (first != path).then_some(first)
    }

    fn file(&mut self, name: &[u8], attributes: &Attributes, content: &Content) -> Result<()> {
        let size = content.size();
        self.header(name, EntryType::Regular, attributes, size, b"")?;

        let output = self.builder.get_mut();
        content.copy_to(output)?;
        let padding = size.next_multiple_of(RECORD) - size;
        Ok(output.write_all(&[0; RECORD as usize][..padding as usize])?)
    }

    /// Names are copied as bytes: the `tar` crate would tidy a link's target, changing it.
    fn header(
        &mut self,
        name: &[u8],
        kind: EntryType,
        attributes: &Attributes,
        size: u64,
        target: &[u8],
    ) -> Result<()> {
        let mut header = Header::new_ustar();
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_mode(attributes.mode);
        header.set_uid(attributes.uid.into());
        header.set_gid(attributes.gid.into());
        header.set_mtime(attributes.mtime.unwrap_or(self.default_mtime));

        let mut extensions: Vec<(String, &[u8])> = Vec::new();
        let fields = header.as_old_mut();
        for (key, field, value) in
            [("path", &mut fields.name, name), ("linkpath", &mut fields.linkname, target)]
        {
            let length = value.len().min(field.len());
            field[..length].copy_from_slice(&value[..length]);
            if length < value.len() {
                extensions.push((key.to_owned(), value));
            }
        }
        header.set_cksum();

        let xattrs = attributes.xattrs.iter();
        extensions.extend(xattrs.map(|(key, value)| (format!("SCHILY.xattr.{key}"), &value[..])));
        self.builder
            .append_pax_extensions(extensions.iter().map(|(key, value)| (&**key, *value)))?;
        Ok(self.builder.get_mut().write_all(header.as_bytes())?)
    }
}
