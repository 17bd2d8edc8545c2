//! Looking inside an image: its files, its packages, what it wastes, and why each file is there.

pub mod files;
mod packages;
mod survey;

pub use packages::Installed;
pub use survey::Surveyed;
