//! A container's counters, read in the background, since an engine can take a second to answer.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use bollard::models::ContainerStatsResponse;
use bollard::query_parameters::StatsOptions;
use futures_util::StreamExt;

use crate::oci::engine::Engine;
use crate::sandbox::backend::Usage;

const PAUSE: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Meter(Arc<Mutex<Usage>>);

impl Meter {
    /// Reads until the meter is dropped.
    pub fn start(&self, engine: &Arc<Engine>, container: &str) {
        let (latest, engine, name) =
            (Arc::downgrade(&self.0), engine.clone(), container.to_owned());
        thread::spawn(move || {
            loop {
                let once = Some(StatsOptions { stream: false, one_shot: true });
                let stats = engine.block_on(engine.docker.stats(&name, once).next());

                let Some(latest) = latest.upgrade() else { return };
                if let (Some(Ok(stats)), Ok(mut latest)) = (stats, latest.lock()) {
                    *latest = usage(stats);
                }
                drop(latest);
                thread::sleep(PAUSE);
            }
        });
    }

    pub fn latest(&self) -> Usage {
        self.0.lock().map(|latest| *latest).unwrap_or_default()
    }
}

fn usage(stats: ContainerStatsResponse) -> Usage {
    let memory = stats.memory_stats.unwrap_or_default();
    let details = memory.stats.unwrap_or_default();
    let cpu = stats.cpu_stats.and_then(|cpu| cpu.cpu_usage?.total_usage);
    Usage {
        memory: memory.usage.filter(|bytes| *bytes > 0),
        // Podman puts the limit here.
        peak_memory: memory.max_usage.filter(|peak| *peak > 0 && Some(*peak) < memory.limit),
        page_cache: details.get("file").or(details.get("cache")).copied(),
        cpu_micros: cpu.map(|nanos| nanos / 1000),
        processes: stats.pids_stats.and_then(|pids| pids.current),
        ..Usage::default()
    }
}
