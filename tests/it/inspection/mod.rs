//! `inspect`, `ls`, `cat`, `extract`, `diff`, `why` and `verify`.

pub mod browser;
mod built;
mod damage;
mod diff;
mod extract;
mod files;
pub mod fixture;
mod formats;
mod inspect;
mod page;
mod stacks;
mod tui;
mod why;
