//! Which entries are in use, so that pruning can run beside other commands.
//!
//! A command writes an entry's name in its lease, waits for any pruning that is under way, and only
//! then looks at the entry. Pruning reads the leases while it holds the cache's lock alone. So it
//! either sees the name, or has finished before the command looks.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Mutex;

use crate::support::error::Result;
use crate::support::staging::{self, StagedFile};
use crate::support::{progress, workers};

const LEASES: &str = "leases";

/// The entries that one command has used, which stay until it ends.
pub struct Lease {
    cache_lock: File,
    held: Mutex<(HashSet<String>, StagedFile)>,
}

impl Lease {
    pub fn new(root: &Path, cache_lock: File) -> Result<Self> {
        let directory = root.join(LEASES);
        fs_err::create_dir_all(&directory)?;
        staging::sweep(&directory);
        let file = StagedFile::within(&directory)?;
        Ok(Self { cache_lock, held: Mutex::new((HashSet::new(), file)) })
    }

    /// `entry` is a path below the cache's root.
    pub fn hold(&self, entry: &str) -> Result<()> {
        let (names, file) = &mut *workers::lock(&self.held);
        if names.contains(entry) {
            return Ok(());
        }

        file.write_all(format!("{entry}\n").as_bytes())?;
        if self.cache_lock.try_lock_shared().is_err() {
            progress::note("waiting for the cache to be pruned");
            self.cache_lock.lock_shared()?;
        }
        self.cache_lock.unlock()?;
        names.insert(entry.to_owned());
        Ok(())
    }
}

/// The entries that running commands hold, and those that are mounted anywhere on this machine.
pub struct InUse {
    leased: HashSet<String>,
    mounts: HashSet<String>,
}

impl InUse {
    pub fn read(root: &Path) -> Self {
        staging::sweep(&root.join(LEASES));
        let leases = texts(&root.join(LEASES), "");
        let leased = leases.flat_map(|it| Vec::from_iter(it.lines().map(str::to_owned))).collect();
        Self { leased, mounts: texts(Path::new("/proc"), "mountinfo").collect() }
    }

    pub fn has(&self, entry: &str) -> bool {
        self.leased.contains(entry)
            || (entry.starts_with("state/") && self.mounts.iter().any(|it| it.contains(entry)))
    }
}

/// Each file in `directory`, or the file `inner` of each folder there.
fn texts(directory: &Path, inner: &'static str) -> impl Iterator<Item = String> + use<> {
    let paths = std::fs::read_dir(directory).into_iter().flatten().flatten().map(|it| it.path());
    let files = paths.map(move |path| if inner.is_empty() { path } else { path.join(inner) });
    files.filter_map(|file| Some(String::from_utf8_lossy(&std::fs::read(file).ok()?).into_owned()))
}
