//! How much a layer may hold. The limits are far above real images, and stop a small blob from
//! filling the memory or the disk.

use std::io::{self, Read};

use crate::support::error::{Error, Result, error};
use crate::support::store::UnpackLimits;
use crate::support::text;

/// The longest name or link target, which is also the longest that Linux takes.
pub const MAX_NAME: usize = 4096;

/// The most components in a path. A path implies an entry for each, so a deep one costs more.
pub const MAX_DEPTH: usize = 256;
pub const USUAL_DEPTH: usize = 32;

/// The most that one entry's headers may take, with its long names and extended attributes.
pub const MAX_HEADERS: u64 = 8 << 20;

const MAX_ENTRIES: u64 = 5_000_000;

const ANY_BLOB_MAY_BECOME: u64 = 4_000_000_000;
const MAX_RATIO: u64 = 200;

/// An amount that runs out.
#[derive(Clone)]
pub struct Allowance {
    left: u64,
    exceeded: Error,
}

impl Allowance {
    /// The entries of one tar.
    pub fn entries(limits: UnpackLimits) -> Self {
        let left = limits.entries.unwrap_or(MAX_ENTRIES);
        let exceeded = error!(Limit, "it has more than {left} entries");
        Self::new(left, exceeded, "OHPACK_MAX_ENTRIES")
    }

    /// The bytes that a blob of `size` may expand to.
    pub fn expansion(size: u64, limits: UnpackLimits) -> Self {
        let usual = size.saturating_mul(MAX_RATIO).max(ANY_BLOB_MAY_BECOME);
        let left = limits.bytes.unwrap_or(usual);
        let (size, limit) = (text::size(size), text::size(left));
        let exceeded = error!(Limit, "its {size} expand to more than {limit}");
        Self::new(left, exceeded, "OHPACK_MAX_LAYER_SIZE")
    }

    fn new(left: u64, exceeded: Error, variable: &str) -> Self {
        let help = format!("if you trust this image, raise the limit with {variable}");
        Self { left, exceeded: exceeded.detail("limit", left).help(help) }
    }

    pub fn spend(&mut self, amount: u64) -> Result<()> {
        self.left = self.left.checked_sub(amount).ok_or_else(|| self.exceeded.clone())?;
        Ok(())
    }

    /// Spends every byte that is read.
    pub fn meter<R: Read>(self, reader: R) -> impl Read + use<R> {
        Metered { reader, allowance: self }
    }
}

struct Metered<R> {
    reader: R,
    allowance: Allowance,
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        self.allowance.spend(count as u64)?;
        Ok(count)
    }
}
