//! What a sandbox is asked to be, whichever engine makes it.

use std::path::PathBuf;
use std::str::FromStr;

use crate::oci::image::Config;
use crate::support::error::{Context, Error, Result, error};
use crate::support::path::ImagePath;

const DEFAULT_PIDS: u64 = 512;

/// Where a program leaves the files that it wants to hand back.
pub const OUTPUT_DIRECTORY: &str = "/output";

pub const HOSTNAME: &str = "sandbox";

#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub process: Process,
    pub limits: Limits,
    pub network: Network,
    pub mounts: Vec<Mount>,
    /// Gives the process a terminal, joined to ours.
    pub terminal: bool,
    /// Files to put in the throwaway root before the start.
    pub files: Vec<(ImagePath, Vec<u8>)>,
    /// Makes [`OUTPUT_DIRECTORY`], which every user can write to.
    pub has_output: bool,
    /// What the first process keeps, without `CAP_`.
    pub capabilities: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Process {
    pub args: Vec<String>,
    /// `NAME=value` pairs, with no name twice.
    pub env: Vec<String>,
    /// `name`, `uid` or either with `:group`. Root if left out.
    pub user: Option<String>,
    pub workdir: String,
}

impl Process {
    /// `args` alone, with the image's environment, user and directory but not its entrypoint.
    pub fn in_image(config: &Config, args: Vec<String>) -> Self {
        let mut process = Self {
            args,
            env: config.env(),
            user: config.user().map(str::to_owned),
            workdir: ImagePath::new(config.working_dir().unwrap_or("/")).to_string(),
        };
        process.set_variable("PATH", &config.search_path());
        process
    }

    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.env.retain(|pair| pair.split('=').next() != Some(name));
        self.env.push(format!("{name}={value}"));
    }

    pub fn has_variable(&self, name: &str) -> bool {
        self.env.iter().any(|pair| pair.split('=').next() == Some(name))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub memory_mb: Option<u64>,
    pub cpus: Option<f64>,
    /// Processes and threads.
    pub pids: Option<u64>,
}

impl Limits {
    /// Runtimes need this much to start anything.
    pub const MIN_MEMORY_MB: u64 = 6;
    pub const MAX_MEMORY_MB: u64 = 1 << 30;
    pub const CPU_PERIOD_MICROS: u64 = 100_000;

    pub fn memory_bytes(&self) -> Option<u64> {
        self.memory_mb.map(|megabytes| megabytes << 20)
    }

    /// The processor time allowed in each [`CPU_PERIOD_MICROS`](Self::CPU_PERIOD_MICROS).
    pub fn cpu_quota_micros(&self) -> Option<u64> {
        self.cpus.map(|cpus| (cpus * Self::CPU_PERIOD_MICROS as f64) as u64)
    }

    pub fn validate(&self) -> Result<()> {
        let (least, most) = (Self::MIN_MEMORY_MB, Self::MAX_MEMORY_MB);
        if let Some(memory) = self.memory_mb.filter(|memory| !(least..=most).contains(memory)) {
            return Err(error!(Usage, "a memory limit of {memory} MB cannot be enforced")
                .help(format!("give a number from {least} to {most}")));
        }
        if let Some(cpus) = self.cpus.filter(|cpus| !(0.01..=4096.0).contains(cpus)) {
            return Err(error!(Usage, "a limit of {cpus} CPUs cannot be enforced")
                .help("give a number from 0.01 to 4096"));
        }
        Ok(())
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory_mb: None, cpus: None, pids: Some(DEFAULT_PIDS) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Network {
    #[default]
    None,
    Host,
    Bridge,
}

/// A host path inside the sandbox: `HOST:TARGET[:ro|:rw]`.
#[derive(Clone, Debug)]
pub struct Mount {
    pub source: PathBuf,
    pub target: ImagePath,
    pub writable: bool,
}

impl FromStr for Mount {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (paths, writable) = match text.rsplit_once(':') {
            Some((paths, mode @ ("ro" | "rw"))) => (paths, mode == "rw"),
            _ => (text, false),
        };
        let (source, target) = paths
            .rsplit_once(':')
            .filter(|(_, target)| target.starts_with('/') && !ImagePath::new(target).is_root())
            .ok_or_else(|| {
                error!(Usage, "expected HOST:TARGET[:rw], with TARGET a path below /")
            })?;

        let source = std::fs::canonicalize(source).context(|| source)?;
        Ok(Self { source, target: ImagePath::new(target), writable })
    }
}
