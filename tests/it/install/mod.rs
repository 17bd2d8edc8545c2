//! ohpack as people get it: from the wheel that `make test-wheel` builds, outside the checkout.

mod action;
mod wheel;

use std::path::PathBuf;

use crate::harness::project;

fn built_wheel() -> Option<PathBuf> {
    Some(project("target/test-wheel").read_dir().ok()?.next()?.ok()?.path())
}

/// The wheel's path, or else leaves the test.
macro_rules! require_wheel {
    () => {{
        $crate::harness::require!("uv");
        match $crate::install::built_wheel() {
            Some(wheel) => wheel.display().to_string(),
            None => return $crate::harness::skip("`make test-wheel`"),
        }
    }};
}
use require_wheel;
