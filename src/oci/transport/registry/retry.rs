//! Trying again after transient faults: a cut connection, a busy registry.

use std::time::Duration;

use crate::support::error::{Error, ErrorKind, Result};
use crate::support::progress;

pub const MAX_ATTEMPTS: u32 = 6;

/// Each has cost a long wait already.
const MAX_TIMEOUTS: u32 = 2;

/// Doubled after each failure.
const FIRST_WAIT: Duration = Duration::from_millis(250);

/// A registry that asks for a longer pause has set a quota, which waiting here would only hide.
pub const LONGEST_WAIT: Duration = Duration::from_secs(120);

pub enum Fault {
    /// `wait` is what the registry asked for.
    Transient {
        cause: Error,
        wait: Option<Duration>,
    },
    Permanent(Error),
}

impl Fault {
    pub fn transient(cause: Error) -> Self {
        Self::Transient { cause, wait: None }
    }

    /// The registry has forgotten an upload, as after a restart.
    pub fn lost_session(cause: Error) -> Self {
        Self::transient(cause.with_kind(ErrorKind::Registry))
    }
}

impl From<Error> for Fault {
    fn from(cause: Error) -> Self {
        Self::Permanent(cause)
    }
}

pub type Attempt<T> = Result<T, Fault>;

pub fn retry<T>(mut attempt: impl FnMut() -> Attempt<T>) -> Result<T> {
    let (mut failures, mut timeouts) = (0, 0);
    loop {
        let (cause, asked) = match attempt() {
            Ok(done) => return Ok(done),
            Err(Fault::Permanent(cause)) => return Err(cause),
            Err(Fault::Transient { cause, wait }) => (cause, wait),
        };

        let wait = asked.unwrap_or_else(|| backoff(failures));
        failures += 1;
        timeouts += u32::from(cause.kind() == ErrorKind::Timeout);
        if timeouts == MAX_TIMEOUTS {
            return Err(cause.context(format_args!("gave up after {MAX_TIMEOUTS} time-outs")));
        }
        if failures == MAX_ATTEMPTS {
            return Err(give_up(cause, &too_many()));
        }
        if wait > LONGEST_WAIT {
            return Err(give_up(cause, &too_long(wait)));
        }

        progress::note(format_args!("{cause}; trying again in {:.1} s", wait.as_secs_f64()));
        std::thread::sleep(wait);
    }
}

pub fn too_many() -> String {
    format!("gave up after {MAX_ATTEMPTS} attempts")
}

pub fn too_long(asked: Duration) -> String {
    format!("told to wait {} s; the limit is {} s", asked.as_secs(), LONGEST_WAIT.as_secs())
}

fn give_up(cause: Error, why: &str) -> Error {
    cause.context(why).help("run the command again later: what has been transferred is kept")
}

/// With jitter, which keeps threads that failed together from coming back together.
pub fn backoff(failures: u32) -> Duration {
    let wait = FIRST_WAIT * (1 << failures.min(MAX_ATTEMPTS - 2));
    let fraction = f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX);
    wait.mul_f64(0.75 + fraction / 2.0)
}

/// `Retry-After` holds seconds or a date.
pub fn parse_retry_after(value: &str) -> Option<Duration> {
    if let Ok(seconds) = value.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let due = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
    Some(due.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        assert_eq!(parse_retry_after("7"), Some(Duration::from_secs(7)));
        assert_eq!(parse_retry_after("Sun, 06 Nov 1994 08:49:37 GMT"), Some(Duration::ZERO));
        assert!(parse_retry_after("Fri, 01 Jan 2100 00:00:00 GMT").unwrap() > LONGEST_WAIT);
        assert_eq!(parse_retry_after("soon"), None);
    }
}
