//! Threads for work that waits on the network, which would starve rayon's pool of its cores.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::error::Result;

/// Does `work` on up to `width` items at once, in order. After a failure no more are started.
pub fn try_each<T: Sync>(
    items: &[T],
    width: usize,
    work: impl Fn(&T) -> Result<()> + Sync,
) -> Result<()> {
    let next = AtomicUsize::new(0);
    let drain = || {
        std::iter::from_fn(|| items.get(next.fetch_add(1, Ordering::Relaxed)))
            .try_for_each(&work)
            .inspect_err(|_| next.store(items.len(), Ordering::Relaxed))
    };

    std::thread::scope(|scope| {
        let others: Vec<_> = (1..width.min(items.len())).map(|_| scope.spawn(drain)).collect();
        others.into_iter().fold(drain(), |outcome, other| {
            outcome.and(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    })
}

/// Locks data that stays valid even if another thread panicked while holding it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A lock for each key, so that of many threads that need one thing, only the first makes it.
pub struct Turns<K> {
    taken: Mutex<HashSet<K>>,
    released: Condvar,
}

impl<K> Default for Turns<K> {
    fn default() -> Self {
        Self { taken: Mutex::default(), released: Condvar::new() }
    }
}

impl<K: Clone + Eq + Hash> Turns<K> {
    pub fn take(&self, key: K) -> Turn<'_, K> {
        let waited = self.released.wait_while(lock(&self.taken), |taken| taken.contains(&key));
        waited.unwrap_or_else(PoisonError::into_inner).insert(key.clone());
        Turn { turns: self, key }
    }
}

pub struct Turn<'a, K: Eq + Hash> {
    turns: &'a Turns<K>,
    key: K,
}

impl<K: Eq + Hash> Drop for Turn<'_, K> {
    fn drop(&mut self) {
        lock(&self.turns.taken).remove(&self.key);
        self.turns.released.notify_all();
    }
}
