//! `run`, `check`, `sandbox_config` and `serve`, on real runtimes and engines.

mod check;
mod choice;
mod cleanup;
mod code;
mod config;
mod endpoints;
mod engines;
pub mod lab;
mod limits;
mod load;
mod rootless;
mod run;
mod serve;
mod server;
pub mod services;
mod setup;
