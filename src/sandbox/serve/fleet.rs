//! The sandboxes that are running: their number is capped, and each ends on time.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::access::{RateLimit, Secret};
use super::commands::Commands;
use super::http_error::sandbox_not_found;
use super::instance::{Instance, SandboxOptions};
use super::kernel::Kernel;
use super::templates::Ready;
use super::{files, kernel};
use crate::sandbox::{Session, Spec, interpreters};
use crate::support::error::{Result, error};
use crate::support::text::random_hex;
use crate::support::workers::{Turns, lock};

/// How long a server that is stopping waits for sandboxes that are being made or removed.
const CLOSING_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Fleet {
    capacity: usize,
    places: Arc<Semaphore>,
    running: Mutex<BTreeMap<String, Arc<Hosted>>>,
    closing: AtomicBool,
    /// By idempotency key, so that a retry waits for the request that it repeats.
    creations: Turns<String>,
}

/// A sandbox with all that the server keeps for it.
pub struct Hosted {
    pub instance: Arc<Instance>,
    pub token: String,
    pub secret: Secret,
    pub rate: RateLimit,
    pub commands: Commands,
    pub kernel: Kernel,
    /// When the processor time was last read, and what it was.
    pub last_cpu_reading: Mutex<(Instant, u64)>,
    place: Mutex<Option<OwnedSemaphorePermit>>,
}

impl Fleet {
    pub fn new(capacity: usize) -> Self {
        let places = Semaphore::new(capacity).into();
        Self {
            capacity,
            places,
            running: Mutex::default(),
            closing: false.into(),
            creations: Turns::default(),
        }
    }

    pub fn create(&self, options: SandboxOptions, ready: &Ready, rate: u32) -> Result<Arc<Hosted>> {
        let _turn = options.idempotency_key.clone().map(|key| self.creations.take(key));
        let is_repeat = |hosted: &Arc<Hosted>| {
            options.idempotency_key.is_some()
                && hosted.options.idempotency_key == options.idempotency_key
        };
        if let Some(made) = self.all().into_iter().find(is_repeat) {
            return Ok(made);
        }
        let place = self.places.clone().try_acquire_owned().map_err(|_| {
            error!(Limit, "{} sandboxes are running already", self.capacity)
                .help("kill one, or start the server with a higher --max-sandboxes")
        })?;

        let files = vec![files::script(), kernel::script()];
        let spec =
            Spec { limits: options.limits, network: options.network, files, ..Spec::default() };
        let token = random_hex::<32>()?;
        let id = random_hex::<10>()?;
        let session = Session::start(&*ready.launcher, &ready.config, &spec)?;
        let hosted = Arc::new(Hosted {
            instance: Instance::new(id, options, session).into(),
            secret: Secret::new(&token),
            token,
            rate: RateLimit::new(rate),
            commands: Commands::default(),
            kernel: Kernel::new(interpreters(&ready.config)?),
            last_cpu_reading: Mutex::new((Instant::now(), 0)),
            place: Mutex::new(Some(place)),
        });
        lock(&self.running).insert(hosted.id.clone(), hosted.clone());
        Ok(hosted)
    }

    pub fn get(&self, id: &str) -> Result<Arc<Hosted>> {
        let found = lock(&self.running).get(id).cloned();
        found.filter(|hosted| !hosted.is_over()).ok_or_else(|| sandbox_not_found(id))
    }

    /// Oldest first.
    pub fn all(&self) -> Vec<Arc<Hosted>> {
        let mut all: Vec<_> = lock(&self.running).values().cloned().collect();
        all.retain(|hosted| !hosted.is_over());
        all.sort_by_key(|hosted| hosted.started);
        all
    }

    /// Returns once the sandbox is gone.
    pub fn kill(&self, id: &str) -> Result<()> {
        let removed = lock(&self.running).remove(id);
        removed.ok_or_else(|| sandbox_not_found(id)).map(|hosted| hosted.close())
    }

    /// Starts to remove the sandboxes whose time is up or that have died.
    pub fn reap(&self) {
        let closing = self.closing.load(Ordering::SeqCst);
        for (_, hosted) in lock(&self.running).extract_if(.., |_, one| closing || one.is_over()) {
            thread::spawn(move || hosted.close());
        }
    }

    /// Removes every sandbox, and admits no more.
    pub fn close(&self) {
        self.closing.store(true, Ordering::SeqCst);
        let started = Instant::now();
        let mut freed = 0;
        while freed < self.capacity && started.elapsed() < CLOSING_TIMEOUT {
            freed += self.places.forget_permits(self.capacity);
            self.reap();
            thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Deref for Hosted {
    type Target = Instance;

    fn deref(&self) -> &Instance {
        &self.instance
    }
}

impl Hosted {
    fn close(&self) {
        self.session.close();
        self.kernel.forget();
        lock(&self.place).take();
    }
}
