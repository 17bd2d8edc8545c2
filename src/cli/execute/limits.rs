//! The flags that say what a sandbox may use.

use clap::builder::PossibleValue;

use crate::cli::engines::EngineArgs;
use crate::sandbox::{Limits, Needs, Network};
use crate::support::error::{Result, error};

#[derive(clap::Args)]
pub struct LimitArgs {
    /// The most memory that a sandbox may use, in MiB; 0 for no limit
    #[arg(long, value_name = "MB", value_parser = parse_mebibytes)]
    memory: Option<u64>,
    /// The most processor time that it may use, in cores (such as 0.5)
    #[arg(long, value_name = "N")]
    cpus: Option<f64>,
    /// The network that it sees
    #[arg(long, value_enum, default_value_t)]
    network: Network,
}

impl LimitArgs {
    /// `memory_mb` serves if the flag is not given.
    pub fn needs(&self, memory_mb: Option<u64>, engine: &EngineArgs) -> Needs {
        let memory_mb = self.memory.or(memory_mb).filter(|megabytes| *megabytes > 0);
        let limits = Limits { memory_mb, cpus: self.cpus, ..engine.needs().limits };
        Needs { limits, network: self.network }
    }
}

impl clap::ValueEnum for Network {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::None, Self::Host, Self::Bridge]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let (name, help) = match self {
            Self::None => ("none", "Only a loopback interface of its own"),
            Self::Host => ("host", "The host's network, services on its loopback included"),
            Self::Bridge => ("bridge", "Docker's or Podman's default network"),
        };
        Some(PossibleValue::new(name).help(help))
    }
}

fn parse_mebibytes(text: &str) -> Result<u64> {
    text.parse().map_err(|_| error!(Usage, "expected a number of MiB with no unit, such as 512"))
}
