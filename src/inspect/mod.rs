//! Inspecting an image: its files, its packages, what it wastes, and why each file is there.

pub mod compare;
pub mod diff;
mod efficiency;
pub mod files;
mod installed;
pub mod layer_diff;
mod owner;
mod packages;
mod records;
pub mod report;
pub mod results;
mod scan;
mod shares;
pub mod summary;
pub mod tui;
pub mod verify;
pub mod why;

pub use installed::Installed;
pub use scan::ScannedImage;
