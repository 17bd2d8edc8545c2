//! The flags that say what makes a sandbox, and what the sandbox may use.

use crate::sandbox::{DEFAULT_PIDS, EngineChoice, Limits, Network};
use crate::support::error::{Result, error};

#[derive(clap::Args)]
pub struct EngineArgs {
    /// What runs the sandbox
    #[arg(long, value_enum, default_value_t, env = "OHPACK_ENGINE")]
    pub engine: EngineChoice,
}

#[derive(clap::Args)]
pub struct LimitArgs {
    /// The most memory that a sandbox may use, in MiB; 0 for no limit
    #[arg(long, value_name = "MB", value_parser = parse_mebibytes)]
    memory: Option<u64>,
    /// The most processor time that it may use, in cores (such as 0.5)
    #[arg(long, value_name = "N")]
    cpus: Option<f64>,
    /// The most processes and threads that it may have
    #[arg(long, value_name = "N", default_value_t = DEFAULT_PIDS)]
    #[arg(value_parser = clap::value_parser!(u64).range(16..=4_000_000))]
    pids: u64,
    /// The network that it sees
    #[arg(long, value_enum, default_value_t)]
    pub network: Network,
}

impl LimitArgs {
    /// `memory_mb` serves if the flag is not given.
    pub fn limits(&self, memory_mb: Option<u64>) -> Limits {
        let memory_mb = self.memory.or(memory_mb).filter(|megabytes| *megabytes > 0);
        Limits { memory_mb, cpus: self.cpus, pids: self.pids }
    }
}

fn parse_mebibytes(text: &str) -> Result<u64> {
    text.parse().map_err(|_| error!(Usage, "expected a number of MiB with no unit, such as 512"))
}
