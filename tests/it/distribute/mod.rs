//! Registries, `overlay`, `publish` and `sbom`, against a real registry on loopback.

mod auth;
mod faults;
mod fleet;
pub mod gateway;
pub mod lab;
mod overlay;
mod publish;
mod real;
mod transfer;
