//! Knowing that a file is unchanged without reading it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// Differs after any write: a program can put the modification time back, but not the change time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    device: u64,
    inode: u64,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            size: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// Whether the file has not been written to since this stamp. Making or removing a hard link
    /// moves the change time too, so that time says nothing of a file with several names.
    pub fn still_holds(&self, metadata: &Metadata) -> bool {
        let now = Self::of(metadata);
        let changed = if metadata.nlink() > 1 { self.changed } else { now.changed };
        *self == Self { changed, ..now }
    }

    /// Waits until the file system's clock has moved past this stamp. Until then a second write
    /// could leave the stamp as it is.
    pub fn settle(&self) {
        let (seconds, nanoseconds) = self.changed;
        let tick =
            if nanoseconds == 0 { Duration::from_secs(2) } else { Duration::from_millis(20) };
        // A round time comes from a file system that keeps less than the kernel's clock has.
        let is_exact = nanoseconds % 100 != 0;
        let changed = UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanoseconds as u32);

        while changed.elapsed().is_ok_and(|age| age < tick) {
            if is_exact && file_clock().is_some_and(|now| now > self.changed) {
                return;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// The earliest time that the kernel could now give to a write.
#[cfg(target_os = "linux")]
fn file_clock() -> Option<(i64, i64)> {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
    Some((now.tv_sec, now.tv_nsec))
}

#[cfg(not(target_os = "linux"))]
fn file_clock() -> Option<(i64, i64)> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_straight_after_settling_moves_the_stamp() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let write = || {
            fs_err::write(file.path(), "same").unwrap();
            Stamp::of(&file.path().metadata().unwrap())
        };
        let mut stamp = write();
        for _ in 0..20 {
            stamp.settle();
            assert_ne!(std::mem::replace(&mut stamp, write()), stamp);
        }
    }
}
