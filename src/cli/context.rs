//! What every command shares: the global flags, the cache, and stdout.

use std::io::{self, Write};
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use super::environment;
use crate::oci::transport::Transports;
use crate::oci::transport::registry::{Mirror, Registries, RegistryOptions};
use crate::support::error::{Result, error};
use crate::support::printable::PrintableWriter;
use crate::support::progress;
use crate::support::store::Store;

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct GlobalArgs {
    /// Print the result, or the error, as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Print no progress
    #[arg(short, long, global = true)]
    quiet: bool,
    /// Log each subprocess, request, cache hit and moved path; twice, every decision
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
    /// How many things to do at once [default: one for each core; for overlay, up to 32 bases]
    #[arg(short, long, global = true, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Use the cache and local files, and never the network
    #[arg(long, global = true)]
    offline: bool,
    /// Trust the certificates in this PEM file for registries, as well as the system's
    #[arg(long, global = true, value_name = "FILE", env = "OHPACK_CA_FILE")]
    ca_file: Option<PathBuf>,
    /// Allow plain HTTP and unverified certificates for this registry
    #[arg(long, global = true, value_name = "HOST[:PORT]")]
    #[arg(env = "OHPACK_INSECURE_REGISTRIES", value_delimiter = ',')]
    insecure_registry: Vec<String>,
    /// Show this PEM certificate to registries that ask for one
    #[arg(long, global = true, value_name = "FILE", env = "OHPACK_CLIENT_CERT")]
    client_cert: Option<PathBuf>,
    /// That certificate's key [default: in the same file]
    #[arg(long, global = true, value_name = "FILE", env = "OHPACK_CLIENT_KEY")]
    client_key: Option<PathBuf>,
    /// Read a registry's images from this one first; by default, Docker Hub's
    #[arg(long, global = true, value_name = "[REGISTRY=]HOST[/PATH]")]
    #[arg(env = "OHPACK_REGISTRY_MIRRORS", value_delimiter = ',')]
    registry_mirror: Vec<Mirror>,
    /// How long a registry may be silent
    #[arg(long, global = true, value_name = "SECONDS", default_value = "30")]
    #[arg(env = "OHPACK_REGISTRY_TIMEOUT")]
    registry_timeout: NonZeroU16,
}

pub struct Context {
    pub json: bool,
    pub offline: bool,
    pub jobs: Option<NonZeroUsize>,
    registry: RegistryOptions,
}

impl Context {
    pub fn new(args: GlobalArgs) -> Self {
        let GlobalArgs { json, quiet, verbose, jobs, offline, .. } = args;
        if environment::wants_progress_bars() {
            progress::show_bars();
        }
        progress::set_quiet(quiet);
        super::log::start(verbose);
        if let Some(jobs) = jobs {
            // A program that calls `run` twice keeps its first pool.
            let _ = rayon::ThreadPoolBuilder::new().num_threads(jobs.get()).build_global();
        }

        let registry = RegistryOptions {
            ca_file: args.ca_file,
            client_certificate: args
                .client_cert
                .map(|it| (it.clone(), args.client_key.unwrap_or(it))),
            mirrors: args.registry_mirror,
            timeout: Duration::from_secs(args.registry_timeout.get().into()),
            certificate_directories: environment::certificate_directories(),
            insecure: args.insecure_registry,
            proxy: environment::proxy(),
            no_proxy: environment::no_proxy(),
            auth_files: environment::auth_files(),
        };
        Self { json, offline, jobs, registry }
    }

    /// Opens the cache, which cannot be pruned until the result is dropped.
    pub fn store(&self) -> Result<Store> {
        let limits = environment::unpack_limits()?;
        Ok(Store::at(&environment::cache_directory()?)?.with_limits(limits))
    }

    pub fn transports(&self) -> Result<Transports> {
        self.transports_over(self.store()?)
    }

    pub fn transports_over(&self, store: Store) -> Result<Transports> {
        let registries = Registries::new(&store, &self.registry, self.offline)?;
        Ok(Transports::new(store, registries, super::engines::settings()))
    }

    /// Prints `result` as JSON, or hands stdout to `plain`.
    pub fn print(
        &self,
        result: &impl Serialize,
        plain: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        if self.json { print_json(result) } else { print(plain) }
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print_raw(|out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        writeln!(out)
    })
}

/// Prints text, with any control character in it escaped.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    print_raw(|out| write(&mut PrintableWriter(out)))
}

/// Prints bytes as they are. A closed pipe becomes the error that ends a command quietly.
pub fn print_raw(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = io::BufWriter::with_capacity(64 << 10, Stdout(io::stdout().lock()));
    Ok(write(&mut out).and_then(|()| out.flush())?)
}

struct Stdout(io::StdoutLock<'static>);

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map_err(mark_closed)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().map_err(mark_closed)
    }
}

fn mark_closed(fault: io::Error) -> io::Error {
    match fault.kind() {
        io::ErrorKind::BrokenPipe => error!(ClosedPipe, "stdout was closed").into(),
        _ => fault,
    }
}
