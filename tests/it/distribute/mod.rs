//! Registries, `overlay`, `publish` and `sbom`, against a real registry on loopback.

mod auth;
mod faults;
mod fleet;
mod gateway;
mod lab;
mod overlay;
mod publish;
mod real;
mod transfer;
