//! Tests that run the real binary. Those marked `#[ignore]` are slow, and run in `make e2e`.

mod agents;
mod build;
mod conda;
mod distribute;
mod execute;
mod faults;
mod harness;
mod harnesses;
mod inspection;
mod install;
mod messages;
mod packages;
mod released;
mod structure;
mod workspace;
