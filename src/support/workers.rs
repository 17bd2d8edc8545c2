//! Threads for work that waits on the network, which would starve rayon's pool of its cores.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::ScopedJoinHandle;

use crate::support::error::Result;

/// Does `work` on up to `width` items at once. The results are in the order of the items.
pub fn map<T: Sync, R: Send>(items: &[T], width: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let waiting = Mutex::new(items.iter().enumerate());
    let drain = || -> Vec<(usize, R)> {
        let claimed = std::iter::from_fn(|| lock(&waiting).next());
        claimed.map(|(index, item)| (index, work(item))).collect()
    };

    let mut results = std::thread::scope(|scope| {
        let others: Vec<_> = (1..width.min(items.len())).map(|_| scope.spawn(drain)).collect();
        let mut results = drain();
        results.extend(others.into_iter().flat_map(joined));
        results
    });
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Like [`map`], but starts nothing more after a failure.
pub fn try_map<T: Sync, R: Send>(
    items: &[T],
    width: usize,
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let failure = OnceLock::new();
    let results = map(items, width, |item| match failure.get() {
        None => work(item).map_err(|error| failure.get_or_init(|| error)).ok(),
        Some(_) => None,
    });
    failure.into_inner().map_or_else(|| Ok(results.into_iter().flatten().collect()), Err)
}

/// Does both at once.
pub fn join<A: Send, B>(other: impl FnOnce() -> A + Send, own: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (other, own) = (scope.spawn(other), own());
        (joined(other), own)
    })
}

fn joined<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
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
