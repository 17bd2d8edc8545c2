//! ohpack builds a toolbox as one self-contained prefix and adds it to any container image.
//!
//! The command line is the interface, and [`run`] is the whole of the library's. Each folder
//! imports only from those listed before it.

mod support;

mod recipe;

mod oci;

mod source;

mod bundle;

mod build;

mod inspect;

mod sandbox;

mod cli;

#[cfg(any(test, fuzzing))]
#[path = "../fuzz/mod.rs"]
mod fuzz;

pub use cli::run;
