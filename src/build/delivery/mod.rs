//! The prefix by itself, to be mounted or unpacked at its place: no image for each task.

mod mount;
mod prefix;

pub use mount::{Mounts, Volume};
pub use prefix::Prefix;
