//! Packages that are installed at their place in the prefix, and go in whole.

use crate::support::path::ImagePath;
use crate::support::tree::Tree;

pub struct Environment {
    /// Of its layer.
    pub name: &'static str,
    /// The recipe's table that asks for it.
    pub table: &'static str,
    pub tree: Tree,
    /// The programs of the packages that were asked for by name.
    pub commands: Vec<ImagePath>,
}

impl Environment {
    pub fn new(name: &'static str, table: &'static str) -> Self {
        Self { name, table, tree: Tree::default(), commands: Vec::new() }
    }
}
