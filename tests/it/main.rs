//! Tests that run the real binary. Those marked `#[ignore]` are slow, and run in `make e2e`.

mod build;
mod agents;
mod distribute;
mod execute;
mod harness;
mod look;
mod workspace;
