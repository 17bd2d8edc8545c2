//! Learning whether an engine works by starting a container in it.
//!
//! The image is one program of a few instructions, so it needs no download. It forks more often
//! than its limit allows, which also shows whether the engine enforces what it was asked to.

use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use rustix::process::{Resource, getrlimit};

use super::backend::{Event, Launcher};
use super::interrupt;
use super::spec::{Limits, Network, Process, Spec};
use crate::oci::image::{Annotations, Blob, Config, Image, Layer, media};
use crate::support::error::{Result, error};
use crate::support::platform::Arch;

const PROGRAM: &str = "probe";
const PROCESSES: u64 = 256;
const MEMORY_MB: u64 = 256;
const TIMEOUT: Duration = Duration::from_secs(60);
const BETWEEN_CHECKS: Duration = Duration::from_millis(100);

/// The program's status if a fork was refused, and if all 300 were allowed. An engine that runs
/// nothing gives 0.
const LIMITED: i32 = 42;
const UNLIMITED: i32 = 3;

#[rustfmt::skip]
const AMD64: &[u8] = &[
    0xbf, 0x2a, 0x00, 0x00, 0x00, //       mov edi, LIMITED
    0xbb, 0x2c, 0x01, 0x00, 0x00, //       mov ebx, 300
    0xb8, 0x39, 0x00, 0x00, 0x00, // next: mov eax, SYS_fork
    0x0f, 0x05,                   //       syscall
    0x85, 0xc0,                   //       test eax, eax
    0x7e, 0x09,                   //       jle end (the child, or a failure)
    0xff, 0xcb,                   //       dec ebx
    0x75, 0xf1,                   //       jnz next
    0xbf, 0x03, 0x00, 0x00, 0x00, //       mov edi, UNLIMITED
    0xb8, 0x3c, 0x00, 0x00, 0x00, // end:  mov eax, SYS_exit
    0x0f, 0x05,                   //       syscall
];

const ARM64: &[u32] = &[
    0xd2802593, //       mov x19, 300
    0xd2800220, // next: mov x0, SIGCHLD
    0xd2800001, //       mov x1, 0
    0xd2801b88, //       mov x8, SYS_clone
    0xd4000001, //       svc 0
    0xf100001f, //       cmp x0, 0
    0xd2800540, //       mov x0, LIMITED
    0x5400008d, //       b.le end (the child, or a failure)
    0xf1000673, //       subs x19, x19, 1
    0x54ffff01, //       b.ne next
    0xd2800060, //       mov x0, UNLIMITED
    0xd2800ba8, // end:  mov x8, SYS_exit
    0xd4000001, //       svc 0
];

/// `mark` goes into the image's ID, so that one probe cannot remove the image of another.
pub fn image(arch: Arch, mark: &str) -> Result<Image> {
    let program = executable(arch);
    let mut header = tar::Header::new_ustar();
    header.set_mode(0o755);
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(program.len() as u64);
    let mut tar = tar::Builder::new(Vec::new());
    tar.append_data(&mut header, PROGRAM, &program[..])?;

    let blob = Blob::in_memory(media::LAYER, tar.into_inner()?);
    let layer = Layer { diff_id: blob.descriptor.digest, blob };
    let mut config = Config::empty(&arch.platform());
    config.insert_in_setting("Labels", "dev.ohpack.probe", mark);
    Ok(Image::assemble(config, vec![layer], Annotations::new()))
}

/// Starts [`image`] with each kind of limit that `wanted` has.
pub fn run(launcher: &dyn Launcher, wanted: &Limits, network: Network) -> Result<()> {
    // Without root, no limit can be raised above this.
    let allowed = getrlimit(Resource::Nproc).maximum.unwrap_or(PROCESSES);
    let limits = Limits {
        memory_mb: wanted.memory_mb.and(Some(MEMORY_MB)),
        cpus: wanted.cpus.and(Some(1.0)),
        pids: wanted.pids.and(Some(PROCESSES.min(allowed))),
    };
    let args = vec![format!("/{PROGRAM}")];
    let process = Process { args, workdir: "/".to_owned(), ..Process::default() };
    let (_sandbox, running) =
        launcher.start(&Spec { process, limits, network, ..Spec::default() })?;

    let (mut said, start) = (Vec::new(), Instant::now());
    let status = loop {
        match running.events.recv_timeout(BETWEEN_CHECKS) {
            Ok(Event::Output(_, chunk)) => said.extend(chunk),
            Ok(Event::Exit(status)) => break status,
            Err(RecvTimeoutError::Timeout) if start.elapsed() < TIMEOUT => interrupt::check()?,
            Err(_) => break Err(error!(Engine, "nothing happened for {} s", TIMEOUT.as_secs())),
        }
    };
    interrupt::check()?;

    match status? {
        LIMITED => Ok(()),
        UNLIMITED if limits.pids.is_none() => Ok(()),
        UNLIMITED => Err(error!(Unsupported, "it ignores the limit on processes")
            .help("run it as root or on cgroup v2, or do without the limit: `--pids unlimited`")),
        other => {
            let said = String::from_utf8_lossy(&said);
            Err(error!(
                Engine,
                "the program did not run, and the status was {other}. {}",
                said.trim()
            ))
        }
    }
}

/// A static ELF file: its header, one segment that maps the whole file, and the code.
fn executable(arch: Arch) -> Vec<u8> {
    const ADDRESS: u64 = 0x40_0000;
    const HEADER: u16 = 64;
    const SEGMENT: u16 = 56;

    let (machine, code) = match arch {
        Arch::Amd64 => (goblin::elf::header::EM_X86_64, AMD64.to_vec()),
        Arch::Arm64 => (
            goblin::elf::header::EM_AARCH64,
            ARM64.iter().flat_map(|it| it.to_le_bytes()).collect(),
        ),
    };
    let start = u64::from(HEADER + SEGMENT);
    let size = start + code.len() as u64;
    let (is_executable, is_loaded, read_and_execute) = (2, 1, 5);

    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    file.extend([is_executable, machine, 1, 0].map(u16::to_le_bytes).concat());
    file.extend([ADDRESS + start, HEADER.into(), 0].map(u64::to_le_bytes).concat());
    file.extend([0, 0, HEADER, SEGMENT, 1, 0, 0, 0].map(u16::to_le_bytes).concat());
    file.extend([is_loaded, read_and_execute].map(u32::to_le_bytes).concat());
    file.extend([0, ADDRESS, ADDRESS, size, size, 0x1_0000].map(u64::to_le_bytes).concat());
    file.extend(code);
    file
}
