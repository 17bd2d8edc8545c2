//! From a recipe to an image that runs.

mod apt;
mod apt_host;
mod apt_trust;
mod cache;
mod config;
mod delivery;
mod docker;
mod download;
mod exports;
mod files;
mod fit;
mod from_image;
mod git;
mod layers;
mod libraries;
mod lock;
mod mirrors;
mod npm;
mod outputs;
pub mod pairs;
mod portability;
mod programs;
pub mod project;
mod recipes;
mod reuse;
pub mod server;
mod wrappers;
