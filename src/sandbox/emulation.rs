//! Whether this kernel can execute an image's programs.

use std::fs;

use crate::support::error::{Result, error};
use crate::support::platform::{Arch, Platform};

/// Another architecture runs only through an emulator that the kernel holds open.
pub fn require_platform(platform: &Platform) -> Result<()> {
    let is_emulated = |arch: Arch| {
        let handler = format!("/proc/sys/fs/binfmt_misc/qemu-{}", arch.machine());
        fs::read_to_string(handler).is_ok_and(|handler| {
            let held_open = |line: &str| line.starts_with("flags:") && line.contains('F');
            handler.starts_with("enabled") && handler.lines().any(held_open)
        })
    };
    if platform.arch().is_some_and(|arch| arch == Arch::host() || is_emulated(arch)) {
        return Ok(());
    }

    let host = Arch::host().platform();
    Err(error!(Platform, "this image is for {platform}, which this {host} host cannot run").help(
        "run `sudo apt install qemu-user-static binfmt-support`, or use a machine of that kind",
    ))
}
