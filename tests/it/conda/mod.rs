//! `[conda]`, against channels of our own and against conda-forge.

mod channel;
mod forge;
mod own;
