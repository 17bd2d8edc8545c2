//! Fuzz targets: each gives any bytes to one parser, and panics if what comes out breaks a rule.
//!
//! `scripts/fuzz.sh` builds these with `--cfg fuzzing`. No release holds them.

mod binary;
#[cfg(fuzzing)]
mod driver;
mod textual;

use crate::support::error::Result;

struct Target {
    name: &'static str,
    /// An error means that the parser refused the input, as it may.
    run: fn(&[u8]) -> Result<()>,
    /// Valid inputs to start from.
    seeds: fn() -> Vec<Vec<u8>>,
}

const TARGETS: [Target; 12] = [
    textual::REFERENCE,
    textual::CHALLENGE,
    textual::IMAGE_CONFIG,
    textual::BASES,
    textual::RECIPE,
    textual::LOCK,
    textual::SANDBOX_CONFIG,
    textual::POSTINST,
    binary::CONNECT,
    binary::LAYER,
    binary::DEB,
    binary::ELF,
];

#[test]
fn every_target_accepts_its_seeds_and_refuses_noise() {
    for Target { name, run, seeds } in TARGETS {
        for seed in seeds() {
            run(&seed).unwrap_or_else(|fault| panic!("{name}: {fault}"));
        }
        assert!(run(b"\x7fELF\xff noise").is_err(), "{name}");
    }
}
