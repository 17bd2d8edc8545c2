//! The ways in which a command is interrupted, and how it may end under each.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process_group};
use walkdir::WalkDir;

use super::site::{Job, Round, Version};
use super::wire::Plan;
use crate::harness::{Ran, run};

const ON_SMALL_DISK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/faults/small-disk.sh");

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillAtTime,
    KillAtRequest,
    FullDisk,
    /// Of up to three requests in a row.
    CutConnections,
    /// Likewise.
    ServerErrors,
    /// Nothing but 5xx from some request on, perhaps after a cut.
    Outage,
}

/// How far a command has come, by each measure that a fault can be set to.
pub struct Effort {
    time: Duration,
    requests: usize,
    bytes: u64,
}

impl Effort {
    /// Runs the round's command undisturbed.
    pub fn measure(round: &Round) -> Self {
        round.site.wire.calm();
        let started = Instant::now();
        round.run(Version::Current).ok();
        let time = started.elapsed();

        let files = WalkDir::new(round.path("")).into_iter().flatten();
        let sizes = files.filter(|it| it.file_type().is_file()).map(|it| it.metadata().unwrap());
        let bytes = sizes.map(|file| file.len().next_multiple_of(4096)).sum();
        Self { time, requests: round.site.wire.calm().requests, bytes }
    }

    pub fn part(&self, share: f64) -> Self {
        Self {
            time: self.time.mul_f64(share),
            requests: (self.requests as f64 * share) as usize,
            bytes: (self.bytes as f64 * share) as u64,
        }
    }
}

impl Fault {
    pub const ALL: [Self; 6] = [
        Self::KillAtTime,
        Self::KillAtRequest,
        Self::FullDisk,
        Self::CutConnections,
        Self::ServerErrors,
        Self::Outage,
    ];

    pub fn can_strike(self, job: Job) -> bool {
        job != Job::BuildFromPackages || matches!(self, Self::KillAtTime | Self::FullDisk)
    }

    /// Runs the round's command, with this fault at `point`. `None` if it never came that far.
    pub fn strike(self, round: &Round, point: &Effort, random: &mut Rng) -> Option<Ran> {
        let (first, wire) = (point.requests, &round.site.wire);
        let burst = first..first + random.usize(1..=3);
        let (cut, refused) = match self {
            Self::KillAtTime | Self::FullDisk => (0..0, 0..0),
            Self::KillAtRequest => (first..usize::MAX, 0..0),
            Self::CutConnections => (burst, 0..0),
            Self::ServerErrors => (0..0, burst),
            Self::Outage => (first..first + random.usize(..2), first..usize::MAX),
        };
        *wire.plan() = Plan { cut, refused, random: random.fork(), ..Plan::default() };

        let ran = match self {
            Self::KillAtTime => kill_when(round, |elapsed| elapsed >= point.time),
            Self::KillAtRequest => kill_when(round, |_| wire.plan().has_struck),
            Self::FullDisk => on_small_disk(round, point.bytes),
            _ => round.run(Version::Current),
        };
        let met_on_the_wire = wire.calm().has_struck;

        match self {
            Self::KillAtTime | Self::KillAtRequest if ran.status.is_none() => return Some(ran),
            Self::FullDisk if ran.status != Some(0) => ran.fails_with(&["No space left"]),
            Self::Outage if met_on_the_wire && ran.status != Some(0) => {
                ran.fails_with(&["gave up after"])
            }
            _ => ran.exits(0),
        };
        let is_passing = matches!(self, Self::CutConnections | Self::ServerErrors);
        (ran.status != Some(0) || is_passing && met_on_the_wire).then_some(ran)
    }
}

/// Kills the programs that the command has started too, as the end of a CI job does.
fn kill_when(round: &Round, is_due: impl Fn(Duration) -> bool) -> Ran {
    let mut command = round.command("exec", Version::Current);
    command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (started, mut child) = (Instant::now(), command.spawn().unwrap());

    while child.try_wait().unwrap().is_none() {
        if is_due(started.elapsed()) {
            kill_process_group(Pid::from_child(&child), Signal::KILL).unwrap();
            break;
        }
        std::thread::sleep(Duration::from_micros(500));
    }
    Ran::new(format!("{command:?}"), &child.wait_with_output().unwrap())
}

fn on_small_disk(round: &Round, room: u64) -> Ran {
    let launcher = format!("unshare -Urm bash '{ON_SMALL_DISK}' {} {room}", round.name);
    run(&mut round.command(&launcher, Version::Current))
}
