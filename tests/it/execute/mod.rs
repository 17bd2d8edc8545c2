//! `run`, `check`, `sandbox_config` and `serve`, on real runtimes and engines.

mod check;
mod cleanup;
mod code;
mod config;
mod engines;
mod lab;
mod limits;
mod rootless;
mod run;
mod serve;
mod server;
