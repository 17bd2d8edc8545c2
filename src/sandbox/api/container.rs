//! One container of an engine.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use bollard::exec::StartExecResults;
use bollard::models::{ContainerCreateBody, ExecConfig};
use bollard::query_parameters::{
    AttachContainerOptions, CreateContainerOptions, DownloadFromContainerOptions,
    InspectContainerOptions, RemoveContainerOptions, ResizeContainerTTYOptions,
    UploadToContainerOptions,
};
use futures_util::StreamExt;

use super::meter::Meter;
use super::streams::{self, Download};
use super::{Api, create};
use crate::oci::engine::Engine;
use crate::oci::layer::{Kind, read_entries};
use crate::sandbox::backend::{self, Running, Sandbox, Usage};
use crate::sandbox::directory::{Holder, SandboxDirectory};
use crate::sandbox::output::OutputFolder;
use crate::sandbox::spec::{OUTPUT_DIRECTORY, Process, Spec};
use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::path::ImagePath;
use crate::support::store::{Store, UnpackLimits};
use crate::support::terminal::{self, RawMode};

/// An engine closes a process's streams a moment before it knows the status.
const STATUS_POLL: Duration = Duration::from_millis(10);

pub struct Container {
    engine: Arc<Engine>,
    directory: SandboxDirectory,
    meter: Meter,
    unpack_limits: UnpackLimits,
    raw_mode: Option<RawMode>,
}

impl Container {
    pub fn start(api: &Api, image: &str, spec: &Spec, store: &Store) -> Result<(Self, Running)> {
        let directory =
            SandboxDirectory::claim(store, &Holder::Endpoint(api.engine.endpoint.clone()))?;
        let mut container = Self {
            engine: api.engine.clone(),
            directory,
            meter: Meter::default(),
            unpack_limits: store.limits,
            raw_mode: None,
        };
        container.create(create::body(image, spec, api.has_cgroups), spec)?;

        let (engine, name) = (&api.engine, container.directory.name.clone());
        let all = AttachContainerOptions {
            stdin: true,
            stdout: true,
            stderr: true,
            stream: true,
            ..Default::default()
        };
        let attached = engine.block_on(engine.docker.attach_container(&name, Some(all)));
        let attached = attached.map_err(start_failure)?;
        engine.block_on(engine.docker.start_container(&name, None)).map_err(start_failure)?;

        container.meter.start(engine, &name);
        if spec.terminal {
            container.raw_mode = Some(RawMode::enter()?);
            container.fit_terminal();
        }
        let status = move |engine: &Engine| container_status(engine, &name);
        Ok((container, streams::relay(engine, attached.input, attached.output, status)))
    }

    fn create(&self, body: ContainerCreateBody, spec: &Spec) -> Result<()> {
        let (engine, name) = (&self.engine, &self.directory.name);
        let options = CreateContainerOptions { name: Some(name.clone()), ..Default::default() };
        let creation = engine.docker.create_container(Some(options), body);
        let warnings = engine.block_on(creation).map_err(start_failure)?.warnings;
        if let Some(warning) = warnings.iter().find(|warning| warning.contains("discarded")) {
            return Err(error!(Unsupported, "the engine cannot enforce a limit: {warning}"));
        }

        if let Some(tar) = create::additions(spec)? {
            let to_root = UploadToContainerOptions { path: "/".to_owned(), ..Default::default() };
            let body = bollard::body_full(tar.into());
            engine.block_on(engine.docker.upload_to_container(name, Some(to_root), body))?;
        }
        Ok(())
    }

    /// A program that has ended already has no terminal to resize.
    fn fit_terminal(&self) {
        if let Some((columns, rows)) = terminal::size() {
            let size = ResizeContainerTTYOptions { w: columns.into(), h: rows.into() };
            let docker = &self.engine.docker;
            let _ = self.engine.block_on(docker.resize_container_tty(&self.directory.name, size));
        }
    }
}

impl Sandbox for Container {
    fn exec(&self, process: &Process) -> Result<Running> {
        let config = ExecConfig {
            cmd: Some(process.args.clone()),
            env: Some(process.env.clone()),
            user: Some(process.user.clone().unwrap_or("0".to_owned())),
            working_dir: Some(process.workdir.clone()),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let engine = &self.engine;
        let creation = engine.docker.create_exec(&self.directory.name, config);
        let id = engine.block_on(creation).map_err(start_failure)?.id;

        match engine.block_on(engine.docker.start_exec(&id, None)).map_err(start_failure)? {
            StartExecResults::Attached { input, output } => {
                Ok(streams::relay(engine, input, output, move |engine| exec_status(engine, &id)))
            }
            StartExecResults::Detached => Err(error!(Engine, "the engine detached the process")),
        }
    }

    fn usage(&self) -> Usage {
        self.meter.latest()
    }

    fn remove(&self) {
        self.directory.release(|| delete(&self.engine, &self.directory.name));
    }

    fn kill(&self) {
        let _ = self.engine.block_on(self.engine.docker.kill_container(&self.directory.name, None));
    }

    fn collect(&self, folder: &mut OutputFolder) -> Result<()> {
        let options = DownloadFromContainerOptions { path: OUTPUT_DIRECTORY.to_owned() };
        let chunks =
            self.engine.docker.download_from_container(&self.directory.name, Some(options));

        let top = ImagePath::new(OUTPUT_DIRECTORY);
        let inside = |path: &ImagePath| {
            path.strip_prefix(&top).filter(|name| !name.is_empty()).map(ImagePath::new)
        };
        let read = read_entries(
            Download::new(&self.engine, chunks.boxed()),
            self.unpack_limits,
            |listed, contents| {
                let Some(name) = inside(&listed.path) else { return Ok(()) };
                match &listed.kind {
                    Kind::File => folder.add(&name, listed.size, contents),
                    Kind::HardLink(first) => {
                        inside(first).map_or(Ok(()), |it| folder.copy(&it, &name))
                    }
                    _ => Ok(()),
                }
            },
        );
        unless_absent(read)
    }

    fn disk_used(&self) -> u64 {
        let sized = Some(InspectContainerOptions { size: true });
        let found =
            self.engine.block_on(self.engine.docker.inspect_container(&self.directory.name, sized));
        found.ok().and_then(|container| container.size_rw).unwrap_or(0) as u64
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        self.raw_mode = None;
        self.remove();
    }
}

/// Ends and removes a container, with the volumes that its image asked for.
pub fn delete(engine: &Engine, name: &str) -> Result<()> {
    // Podman's forced removal first waits ten seconds for the container to stop by itself.
    let _ = engine.block_on(engine.docker.kill_container(name, None));

    let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
    let removed = engine.block_on(engine.docker.remove_container(name, Some(options)));
    unless_absent(removed.map_err(Error::from))
}

fn container_status(engine: &Engine, name: &str) -> Result<i32> {
    match engine.block_on(engine.docker.wait_container(name, None).next()) {
        Some(Ok(exit)) => Ok(exit.status_code as i32),
        Some(Err(bollard::errors::Error::DockerContainerWaitError { code, .. })) => Ok(code as i32),
        Some(Err(fault)) => Err(fault.into()),
        None => Err(error!(Engine, "the engine did not say how the container ended")),
    }
}

fn exec_status(engine: &Engine, id: &str) -> Result<i32> {
    loop {
        let exec = engine.block_on(engine.docker.inspect_exec(id))?;
        if exec.running != Some(true) {
            let status = exec.exit_code.map(|status| status as i32);
            return status
                .ok_or_else(|| error!(StartFailed, "the engine did not start the program"));
        }
        thread::sleep(STATUS_POLL);
    }
}

fn start_failure(fault: bollard::errors::Error) -> Error {
    match fault {
        bollard::errors::Error::DockerResponseServerError { message, .. } => {
            backend::start_failure(&message)
        }
        other => other.into(),
    }
}

fn unless_absent(outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(fault) if fault.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
