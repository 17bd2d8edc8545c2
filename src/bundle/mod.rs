//! Making one self-contained prefix out of packages, in four steps with plain data between them:
//! `scan` finds a file's references, `select` follows them, `decide` says which move, and `apply`
//! patches them. `bundler` runs the steps, and `docs/portability.md` has the method.

mod aliases;
pub mod applets;
mod apply;
mod assembly;
mod bundler;
mod check;
mod decide;
pub mod diversions;
pub mod elf;
pub mod indexes;
mod layout;
mod linker;
pub mod links;
pub mod patch;
mod programs;
mod rules;
pub mod scan;
mod scripts;
mod select;
pub mod suggest;
pub mod text_patches;
pub mod triggers;
mod warnings;
pub mod wrappers;

pub use assembly::{Assembly, Link, Part};
pub use bundler::Bundler;
pub use check::unresolved;
pub use layout::Layout;
pub use programs::{Foreign, Needs};
pub use rules::Rules;
pub use select::USUAL_PATHS;
