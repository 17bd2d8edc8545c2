//! A [`Spec`] as the engine's API spells it.

use std::collections::HashMap;
use std::io;

use bollard::models::{
    ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig, Mount as EngineMount,
    MountBindOptions, MountType, ResourcesUlimits,
};

use crate::sandbox::spec::{HOSTNAME, Limits, Mount, Network, OUTPUT_DIRECTORY, Spec};

const LABEL: &str = "dev.ohpack.sandbox";

pub fn body(image: &str, spec: &Spec, has_cgroups: bool) -> ContainerCreateBody {
    let (program, arguments) = spec.process.args.split_at(spec.process.args.len().min(1));
    ContainerCreateBody {
        image: Some(image.to_owned()),
        hostname: Some(HOSTNAME.to_owned()),
        entrypoint: Some(program.to_vec()),
        cmd: Some(arguments.to_vec()),
        env: Some(spec.process.env.clone()),
        user: Some(spec.process.user.clone().unwrap_or("0".to_owned())),
        working_dir: Some(spec.process.workdir.clone()),
        tty: Some(spec.terminal),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        open_stdin: Some(true),
        stdin_once: Some(true),
        labels: Some(HashMap::from([(LABEL.to_owned(), "1".to_owned())])),
        healthcheck: Some(HealthConfig { test: Some(vec!["NONE".into()]), ..Default::default() }),
        host_config: Some(host_config(spec, has_cgroups)),
        ..Default::default()
    }
}

fn host_config(spec: &Spec, has_cgroups: bool) -> HostConfig {
    let network = match spec.network {
        Network::None => "none",
        Network::Host => "host",
        Network::Bridge => "bridge",
    };
    let memory = spec.limits.memory_bytes().map(|bytes| bytes as i64);
    let quota = spec.limits.cpu_quota_micros().map(|quota| quota as i64);
    let pids = spec.limits.pids.map(|most| most as i64);
    let stand_in = ResourcesUlimits { name: Some("nproc".to_owned()), soft: pids, hard: pids };

    HostConfig {
        network_mode: Some(network.to_owned()),
        cap_drop: Some(vec!["ALL".to_owned()]),
        cap_add: Some(spec.capabilities.clone()),
        security_opt: Some(vec!["no-new-privileges".to_owned()]),
        pids_limit: has_cgroups.then(|| pids.unwrap_or(-1)),
        ulimits: (!has_cgroups && pids.is_some()).then(|| vec![stand_in]),
        memory,
        memory_swap: memory,
        cpu_quota: quota,
        cpu_period: quota.map(|_| Limits::CPU_PERIOD_MICROS as i64),
        mounts: Some(spec.mounts.iter().map(bind).collect()),
        // The output comes to us. A log of it would only fill the engine's disk.
        log_config: Some(HostConfigLogConfig { typ: Some("none".to_owned()), config: None }),
        ..Default::default()
    }
}

/// Not recursive: before Docker 25, a mount below a read-only one would stay writable.
fn bind(mount: &Mount) -> EngineMount {
    EngineMount {
        typ: Some(MountType::BIND),
        source: Some(mount.source.to_string_lossy().into_owned()),
        target: Some(mount.target.to_string()),
        read_only: Some(!mount.writable),
        bind_options: Some(MountBindOptions { non_recursive: Some(true), ..Default::default() }),
        ..Default::default()
    }
}

/// A tar of what the spec adds to the root, if it adds anything.
pub fn additions(spec: &Spec) -> io::Result<Option<Vec<u8>>> {
    let mut archive = tar::Builder::new(Vec::new());
    let mut add = |path: String, kind, mode, contents: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_size(contents.len() as u64);
        archive.append_data(&mut header, path.trim_start_matches('/'), contents)
    };

    for (path, contents) in &spec.files {
        add(path.parent().to_string(), tar::EntryType::Directory, 0o755, &[])?;
        add(path.to_string(), tar::EntryType::Regular, 0o644, contents)?;
    }
    if spec.has_output {
        add(OUTPUT_DIRECTORY.to_owned(), tar::EntryType::Directory, 0o1777, &[])?;
    }
    (spec.has_output || !spec.files.is_empty()).then(|| archive.into_inner()).transpose()
}
