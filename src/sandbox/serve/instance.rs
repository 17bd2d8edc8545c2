//! One running sandbox: what its client asked for, and when it ends.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use jiff::Timestamp;

use crate::sandbox::{Limits, Network, Process, Session};
use crate::support::workers::lock;

pub type Variables = BTreeMap<String, String>;

/// What a client asked for, checked.
pub struct SandboxOptions {
    pub template: String,
    pub lifetime: Duration,
    pub limits: Limits,
    pub network: Network,
    pub metadata: Variables,
    pub variables: Variables,
    pub idempotency_key: Option<String>,
}

pub struct Instance {
    pub id: String,
    pub options: SandboxOptions,
    pub session: Session,
    pub started: Timestamp,
    ends: Mutex<Timestamp>,
}

impl Instance {
    pub fn new(id: String, options: SandboxOptions, session: Session) -> Self {
        let started = Timestamp::now();
        Self { id, session, started, ends: Mutex::new(started + options.lifetime), options }
    }

    pub fn ends(&self) -> Timestamp {
        *lock(&self.ends)
    }

    pub fn live_for(&self, lifetime: Duration) {
        *lock(&self.ends) = Timestamp::now() + lifetime;
    }

    pub fn is_over(&self) -> bool {
        self.session.has_ended() || self.ends() <= Timestamp::now()
    }

    /// A process with this sandbox's variables, run by `user` or else by the image's.
    pub fn process(&self, args: Vec<String>, user: Option<String>) -> Process {
        let defaults = self.session.defaults.clone();
        let mut process = Process { args, user: user.or(defaults.user.clone()), ..defaults };
        for (name, value) in &self.options.variables {
            process.set_variable(name, value);
        }
        process
    }
}
