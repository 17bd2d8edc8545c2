//! Registries, `overlay`, `publish` and `sbom`, against a real registry on loopback.

mod across;
mod auth;
mod faults;
mod fleet;
pub mod gateway;
mod hosted;
pub mod lab;
mod overlay;
mod publish;
mod real;
mod refusals;
mod releases;
mod results;
mod scanners;
mod transfer;
