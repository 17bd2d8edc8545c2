//! Registries that are slow to serve: a throttle is waited out, a quota is not, and a registry
//! that has gone silent is not asked again and again.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use ureq::http::Method;

use super::message::{Reply, Request};
use super::retry::{self, Attempt, Fault, LONGEST_WAIT, MAX_ATTEMPTS};
use crate::support::error::{Error, ErrorKind};
use crate::support::progress;
use crate::support::workers::lock;

/// After this many time-outs in a row, requests of that kind fail at once for a while.
const MAX_STALLS: usize = 64;
const STALLED_FOR: Duration = Duration::from_secs(30);

/// Registries limit each of their operations separately.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Operation {
    method: Method,
    on_manifest: bool,
    is_mount: bool,
}

#[derive(Default)]
struct History {
    served: u64,
    throttled: bool,
    stalls: usize,
    last_stall: Option<(Error, Instant)>,
}

#[derive(Default)]
pub struct Pace(Mutex<HashMap<Operation, History>>);

impl Pace {
    /// Repeats `send` until the answer is not 429. Attempts count only while no request of the
    /// same kind is served, so any number of threads can share a small rate.
    pub fn run(&self, request: &Request, send: impl Fn() -> Attempt<Reply>) -> Attempt<Reply> {
        let operation = Operation {
            method: request.method.clone(),
            on_manifest: request.url.path().contains("/manifests/"),
            is_mount: request.url.query().is_some_and(|query| query.starts_with("mount=")),
        };
        let (mut attempts, mut fruitless, mut seen) = (0, 0, None);
        loop {
            let reply = self.watch(&operation, &send)?;
            if reply.status() != 429 {
                self.with(&operation, |history| history.served += 1);
                return Ok(reply);
            }

            let refusal = Limited::read(reply);
            let served = Some(self.with(&operation, |history| history.served));
            fruitless =
                if std::mem::replace(&mut seen, served) == served { fruitless + 1 } else { 1 };
            if let Some(why) = refusal.reason_to_stop(fruitless) {
                return Err(refusal.into_quota(&why).into());
            }
            if !self.with(&operation, |history| std::mem::replace(&mut history.throttled, true)) {
                progress::note(format_args!("{}; slowing down", refusal.cause));
            }
            std::thread::sleep(refusal.wait.unwrap_or_else(|| retry::backoff(attempts)));
            attempts += 1;
        }
    }

    fn watch(&self, operation: &Operation, send: impl Fn() -> Attempt<Reply>) -> Attempt<Reply> {
        let stalled = self.with(operation, |history| {
            let recent = |(_, at): &(Error, Instant)| at.elapsed() < STALLED_FOR;
            history.last_stall.clone().filter(|it| history.stalls >= MAX_STALLS && recent(it))
        });
        if let Some((cause, _)) = stalled {
            return Err(cause
                .context(format_args!("not sent, after {MAX_STALLS} time-outs"))
                .into());
        }

        let sent = send();
        self.with(operation, |history| match &sent {
            Err(Fault::Transient { cause, .. }) if cause.kind() == ErrorKind::Timeout => {
                history.stalls += 1;
                history.last_stall = Some((cause.clone(), Instant::now()));
            }
            _ => history.stalls = 0,
        });
        sent
    }

    fn with<T>(&self, operation: &Operation, act: impl FnOnce(&mut History) -> T) -> T {
        act(lock(&self.0).entry(operation.clone()).or_default())
    }
}

/// What a 429 says.
struct Limited {
    cause: Error,
    wait: Option<Duration>,
    /// Docker Hub sends `RateLimit-Remaining: 0;w=21600`, with the window in seconds.
    spent_window: Option<Duration>,
}

impl Limited {
    fn read(reply: Reply) -> Self {
        let wait = reply.header("retry-after").and_then(retry::parse_retry_after);
        let window = reply.header("ratelimit-remaining").and_then(|it| it.strip_prefix("0;w="));
        let spent_window = window.and_then(|it| it.trim().parse().ok()).map(Duration::from_secs);
        Self { wait, spent_window, cause: reply.into_error() }
    }

    fn reason_to_stop(&self, fruitless: u32) -> Option<String> {
        let is_spent = self.spent_window.is_some_and(|window| window > LONGEST_WAIT)
            || self.cause.to_string().contains("pull rate limit");
        match self.wait {
            Some(wait) if wait > LONGEST_WAIT => Some(retry::too_long(wait)),
            _ if is_spent => Some("the quota is used up".to_owned()),
            _ => (fruitless == MAX_ATTEMPTS).then(retry::too_many),
        }
    }

    fn into_quota(self, why: &str) -> Error {
        let after = |wait: Duration| jiff::Timestamp::now().checked_add(wait).ok();
        let stated = self.wait.filter(|wait| !wait.is_zero());
        let due = stated.or(self.spent_window).and_then(after).map(|due| format!("{due:.0}"));
        let when = match (&due, stated) {
            (Some(due), Some(_)) => format!("come back at {due}"),
            (Some(due), None) => format!("come back at {due}, when its whole window has passed"),
            (None, _) => "come back later (the registry did not say when)".to_owned(),
        };
        let help = format!("{when}; a login may raise the quota, and --registry-mirror avoids it");
        self.cause.context(why).with_kind(ErrorKind::Quota).detail("retry_at", due).help(help)
    }
}
