//! Making one self-contained prefix out of packages: the closure of what is asked for, a private
//! loader, and compiled-in paths that lead into the prefix. `docs/portability.md` has the method.

mod aliases;
pub mod applets;
mod assembly;
mod bytecode;
mod check;
mod closure;
mod cramped;
mod doubts;
pub mod edits;
pub mod elf;
pub mod indexes;
mod jars;
mod layout;
mod libraries;
mod linker;
pub mod links;
mod loader;
mod mentions;
mod named;
mod packages;
mod programs;
mod relocate;
pub mod remedy;
mod rules;
mod scripts;
mod shared;
mod spread;
mod texts;
pub mod wrappers;

pub use assembly::{Assembly, Part};
pub use check::unresolved;
pub use closure::Closure;
pub use layout::Layout;
pub use programs::{Foreign, Needs};
pub use rules::Rules;
