//! ohpack builds a toolbox as one self-contained prefix and lays it over any container image.
//!
//! The command line is the interface, and [`run`] is the whole of the library's. Modules are
//! listed by level below, and each imports only from its own level and those above it.

// Vocabulary
mod digest;
mod error;
mod path;
mod platform;
mod program;
mod progress;
mod redact;
mod staging;
mod terminal;
mod text;
mod variables;
mod workers;

// What is asked for, and what is kept
mod lock;
mod recipe;
mod store;
mod tree;

// File formats
mod elf;
mod layer;

// Images
mod engine;
mod image;
mod transport;

// Making a prefix
mod prefix;
mod sbom;
mod source;
mod toolbox;

// Jobs
mod build;
mod inspect;
mod overlay;
mod publish;
mod sandbox;
mod workspace;

// Front ends
mod cli;
#[cfg(any(test, fuzzing))]
mod fuzz;
mod report;
mod serve;
mod tui;

pub use cli::run;
