//! The two functions that libFuzzer calls. A panic cannot leave them, so it aborts, and libFuzzer
//! keeps the input.

#![allow(unsafe_code, reason = "libFuzzer's interface is C")]

use std::ffi::c_int;
use std::sync::LazyLock;

use super::{TARGETS, Target};

/// Without a name in `FUZZ_TARGET`, the names are listed.
static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let Ok(wanted) = std::env::var("FUZZ_TARGET") else {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        std::process::exit(0);
    };
    TARGETS.iter().find(|target| target.name == wanted).expect("FUZZ_TARGET names a target")
});

/// Writes the seeds into `corpus`, in the working directory.
#[unsafe(no_mangle)]
extern "C" fn LLVMFuzzerInitialize() -> c_int {
    let seeds = (TARGET.seeds)();
    fs_err::create_dir_all("corpus").unwrap();
    for (number, seed) in seeds.into_iter().enumerate() {
        fs_err::write(format!("corpus/seed-{number}"), seed).unwrap();
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> c_int {
    // SAFETY: libFuzzer passes `size` bytes that it has allocated, and keeps them until we return.
    let input = unsafe { std::slice::from_raw_parts(data, size) };
    let _ = (TARGET.run)(input);
    0
}
