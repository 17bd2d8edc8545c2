//! What every other folder stands on: errors, paths, digests, progress, the cache and `Tree`.

pub mod digest;
pub mod error;
pub mod json;
pub mod path;
pub mod platform;
pub mod printable;
pub mod program;
pub mod progress;
pub mod record;
pub mod redact;
pub mod staging;
pub mod store;
pub mod terminal;
pub mod text;
pub mod tree;
pub mod versioned;
pub mod workers;
