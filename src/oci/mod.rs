//! Layers, images, and the places where they live.

pub mod crypto;
pub mod engine;
pub mod image;
pub mod layer;
pub mod transport;
