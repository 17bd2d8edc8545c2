//! `ohpack doctor`

use std::io::{self, Write};

use serde::Serialize;

use super::{Context, engines, environment, source_settings};
use crate::sandbox::abilities::{self, Abilities};
use crate::source::{self, Readiness};
use crate::support::error::Result;
use crate::support::progress::Task;
use crate::support::store::{Store, upkeep};
use crate::support::text;

#[derive(Serialize)]
struct Report {
    sources: Vec<Finding>,
    engines: Vec<Finding>,
    limits: Vec<Finding>,
    emulation: Vec<Finding>,
    cache: Vec<Finding>,
}

#[derive(Serialize)]
struct Finding {
    name: String,
    ok: bool,
    detail: String,
    fix: Option<String>,
}

impl From<(&str, Result<String>)> for Finding {
    fn from((name, outcome): (&str, Result<String>)) -> Self {
        let (name, ok) = (name.to_owned(), outcome.is_ok());
        match outcome {
            Ok(detail) => Self { name, ok, detail, fix: None },
            Err(fault) => {
                Self { name, ok, detail: fault.to_string(), fix: fault.fix().map(str::to_owned) }
            }
        }
    }
}

impl From<Readiness> for Finding {
    fn from(Readiness { name, status, fix }: Readiness) -> Self {
        Self { name, ok: fix.is_none(), detail: status, fix }
    }
}

pub fn run(context: &Context) -> Result<()> {
    let task = Task::spinner("trying each engine");
    let store = context.store().and_then(writable);
    // The engines can be tried without the user's cache.
    let mut elsewhere = None;
    let usable =
        store.clone().or_else(|_| Store::at(elsewhere.insert(tempfile::tempdir()?).path()))?;
    let Abilities { engines, limits } = Abilities::of(&engines::host(), &usable);
    drop(task);

    let findings = |all: Vec<_>| all.into_iter().map(Finding::from).collect();
    let report = Report {
        sources: source::readiness(&source_settings::read())
            .into_iter()
            .map(Finding::from)
            .collect(),
        engines: findings(engines),
        limits: findings(limits),
        emulation: findings(abilities::emulation()),
        cache: findings(vec![("directory", store.and_then(|it| describe_cache(&it)))]),
    };
    context.print(&report, |out| print(&report, out))
}

fn writable(store: Store) -> Result<Store> {
    let fix = "give it back with `sudo chown -R $USER` on it, or set OHPACK_CACHE_DIR";
    store.scratch().map_err(|fault| fault.help(fix))?;
    Ok(store)
}

fn describe_cache(store: &Store) -> Result<String> {
    let location = environment::cache_directory()?;
    let disk = rustix::fs::statvfs(store.scratch()?.path()).map_err(io::Error::from)?;
    let [used, free] =
        [upkeep::usage(&location).bytes, disk.f_bavail * disk.f_frsize].map(text::size);
    Ok(format!("{}: {used} used, {free} free", location.display()))
}

fn print(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let groups = [
        ("sources", &report.sources),
        ("engines", &report.engines),
        ("limits", &report.limits),
        ("emulation", &report.emulation),
        ("cache", &report.cache),
    ];
    for (heading, findings) in groups {
        writeln!(out, "{heading}")?;
        for Finding { name, ok, detail, fix } in findings {
            let answer = if *ok { "yes" } else { "no" };
            writeln!(out, "  {name:<13} {answer:<4} {}", text::printable(detail))?;
            fix.iter().try_for_each(|fix| writeln!(out, "{:21}fix: {fix}", ""))?;
        }
    }
    Ok(())
}
