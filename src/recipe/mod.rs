//! Recipes: what is asked for.
//!
//! A recipe is a list of fragments, its own file last. Their lists add up, and of two values for
//! one key the later wins. A [`WrittenRecipe`] resolves to a [`Recipe`] for each architecture.

pub mod applications;
pub mod builtin;
pub mod document;
mod fragment;
mod include;
pub mod lock;
mod overrides;
mod resolved;
mod settings;
mod source_file;
pub mod starter;
mod typos;
mod validate;
mod version;
mod written;

pub use document::Document;
pub use fragment::Fragment;
pub use include::package_name;
pub use resolved::{Recipe, expand};
pub use settings::{Account, Check, Exports, Fit, FitTime, ImageSettings, PathPlace};
pub use source_file::SourceFile;
pub use validate::MAX_PREFIX;
pub use written::{DEFAULT_FILE, WrittenRecipe};

/// The definition that holds the C library, the loader and the wrappers' shell.
pub const RUNTIME: &str = "runtime";

/// Where the runtime's definition puts the static shell that scripts run on, below the prefix.
pub const SHELL: &str = "libexec/ohpack/sh";
