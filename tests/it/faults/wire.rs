//! The way to a real registry, on which faults can be planned.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fastrand::Rng;

use crate::distribute::gateway::{Ending, Gateway, Request, Response};
use crate::harness::registry::Registry;

pub struct Wire {
    pub registry: Registry,
    pub main: Gateway,
    /// The same registry under another address, so that nothing can be mounted from it.
    pub other: Gateway,
    /// Held while the registry works, so that a dead client's last request races with no other.
    plan: Arc<Mutex<Plan>>,
}

/// What becomes of requests, which are numbered from 0.
#[derive(Default)]
pub struct Plan {
    pub cut: Range<usize>,
    pub refused: Range<usize>,
    pub random: Rng,
    pub requests: usize,
    pub has_struck: bool,
}

impl Wire {
    pub fn new() -> Self {
        let (registry, plan) = (Registry::open(), Arc::<Mutex<Plan>>::default());
        let gateway = || {
            let (host, plan) = (registry.host.clone(), plan.clone());
            Gateway::start(move |request| lock(&plan).answer(request, &host))
        };
        Self { main: gateway(), other: gateway(), registry, plan }
    }

    /// No request gets through until this is dropped.
    pub fn plan(&self) -> MutexGuard<'_, Plan> {
        lock(&self.plan)
    }

    /// Ends the plan, and returns it.
    pub fn calm(&self) -> Plan {
        std::mem::take(&mut self.plan())
    }
}

fn lock(plan: &Mutex<Plan>) -> MutexGuard<'_, Plan> {
    plan.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Plan {
    fn answer(&mut self, request: &Request, registry: &str) -> Response {
        let number = self.requests;
        self.requests += 1;

        // A host that drops the very first request is taken for a misspelt one, and not retried.
        if self.cut.contains(&number) && request.target != "/v2/" {
            self.cut(request, registry)
        } else if self.refused.contains(&number) {
            self.refuse(request, registry)
        } else {
            request.forward(registry)
        }
    }

    /// Before the request, in its body, before the answer, or in the answer's body.
    fn cut(&mut self, request: &Request, registry: &str) -> Response {
        self.has_struck = true;
        match self.random.u8(..4) {
            0 => {}
            1 => request.forward_cut(registry, self.random.usize(..=request.body.len())),
            _ => {
                let response = request.forward(registry);
                if !response.body.is_empty() {
                    let length = self.random.usize(..response.body.len());
                    return response.ending(Ending::Cut(length));
                }
            }
        }
        Response::new(500).ending(Ending::Silent)
    }

    /// A proxy may report an error although the registry has acted.
    fn refuse(&mut self, request: &Request, registry: &str) -> Response {
        self.has_struck = true;
        if self.random.bool() {
            request.forward(registry);
        }
        let status = self.random.choice([500, 502, 503, 504]).unwrap();
        Response::new(status).with("retry-after", 0)
    }
}
