//! Resolutions that are still fresh, so that a build with no lock need not run uv each time.

use std::time::Duration;

use crate::recipe::lock::Pin;
use crate::source::fetcher::Fetcher;
use crate::support::digest::Digest;
use crate::support::error::Result;

const ANSWERS: &str = "uv-answers-1";

/// As long as PyPI lets its own pages be cached. No other index is known to allow that.
const LIFE: Duration = Duration::from_secs(600);

/// `question` is a key of all that is asked, if it is asked of PyPI alone. A lock is always
/// written from a new answer.
pub fn recent_or(
    fetcher: Fetcher,
    question: Option<Digest>,
    resolve: impl FnOnce() -> Result<Vec<Pin>>,
) -> Result<Vec<Pin>> {
    let (Some(key), store) = (question, fetcher.store()) else { return resolve() };
    if !fetcher.pins.are_for_a_new_lock()
        && let Some(pins) = store.recent(ANSWERS, &key, LIFE)
    {
        return Ok(pins);
    }

    let pins = resolve()?;
    // A branch, or the file at a URL, may move at any time.
    if pins.iter().all(|pin| pin.path.is_none()) {
        store.put_dated(ANSWERS, &key, &pins)?;
    }
    Ok(pins)
}
