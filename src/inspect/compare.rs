//! Comparing two trees of files.

use std::cmp::Ordering;
use std::fmt::{self, Display};
use std::mem::discriminant;

use serde::Serialize;

use crate::oci::layer::{Kind, Merged, MergedEntry};
use crate::support::digest::Digest;
use crate::support::path::ImagePath;
use crate::support::tree::Attributes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Added,
    Removed,
    Changed,
}

impl Change {
    pub fn between<T>(before: &Option<T>, after: &Option<T>) -> Self {
        match (before, after) {
            (None, _) => Self::Added,
            (_, None) => Self::Removed,
            _ => Self::Changed,
        }
    }

    pub fn sign(self) -> char {
        match self {
            Self::Added => '+',
            Self::Removed => '-',
            Self::Changed => '~',
        }
    }
}

/// One way in which two entries at a path can differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Aspect {
    Type,
    Content,
    Target,
    Device,
    Mode,
    Owner,
    Xattrs,
    Time,
}

impl Display for Aspect {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// All that is compared of an entry.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub kind: &'a Kind,
    pub attributes: &'a Attributes,
    pub digest: Option<Digest>,
    pub device: Option<(u32, u32)>,
}

impl Facts<'_> {
    pub fn differences(self, other: Self) -> Vec<Aspect> {
        if discriminant(self.kind) != discriminant(other.kind) {
            return vec![Aspect::Type];
        }

        let (ours, theirs) = (self.attributes, other.attributes);
        let same_xattrs = ours.xattrs.len() == theirs.xattrs.len()
            && ours.xattrs.iter().all(|xattr| theirs.xattrs.contains(xattr));
        let aspects = [
            (Aspect::Content, self.digest != other.digest),
            (Aspect::Target, self.kind != other.kind),
            (Aspect::Device, self.device != other.device),
            (Aspect::Mode, ours.mode != theirs.mode),
            (Aspect::Owner, (ours.uid, ours.gid) != (theirs.uid, theirs.gid)),
            (Aspect::Xattrs, !same_xattrs),
            (Aspect::Time, ours.mtime != theirs.mtime),
        ];
        aspects.into_iter().filter(|(_, differs)| *differs).map(|(aspect, _)| aspect).collect()
    }
}

pub type Pair<'a> = (&'a ImagePath, Option<&'a MergedEntry>, Option<&'a MergedEntry>);

/// Every path of either tree, in order, with its entry in each.
pub fn side_by_side<'a>(before: &'a Merged, after: &'a Merged) -> impl Iterator<Item = Pair<'a>> {
    let (mut before, mut after) = (before.iter().peekable(), after.iter().peekable());
    std::iter::from_fn(move || {
        let order = match (before.peek(), after.peek()) {
            (Some((old, _)), Some((new, _))) => old.cmp(new),
            (Some(_), None) => Ordering::Less,
            (None, _) => Ordering::Greater,
        };
        let old = before.next_if(|_| order.is_le());
        let new = after.next_if(|_| order.is_ge());
        Some((old.or(new)?.0, old.map(|(_, entry)| entry), new.map(|(_, entry)| entry)))
    })
}
