//! `build --smoke`: starting each command of the named packages under the tracer.

use super::accesses::{Access, AccessKind};
use super::traced;
use crate::build::Builder;
use crate::oci::image::Artifact;
use crate::recipe::{Check, WrittenRecipe};
use crate::sandbox::runner::Runner;
use crate::support::error::Result;
use crate::support::platform::Arch;
use crate::support::progress;

/// With no argument a program mostly loads its data, and then finds no input. One that wants
/// arguments may get further with `--help`.
const START: &str = r#"cd /tmp; timeout -s KILL 3 "$0"; timeout -s KILL 3 "$0" --help"#;

/// A server that detaches itself is traced until this is over.
const SECONDS: u64 = 10;

/// Warns of the paths that the commands missed although a package has them, and returns those.
pub fn smoke(
    artifact: &Artifact,
    recipe: &WrittenRecipe,
    runner: &Runner,
    builder: &Builder,
) -> Result<Vec<Access>> {
    let arch = Arch::host();
    let Some(image) = artifact.images.iter().find(|it| it.platform().arch() == Some(arch)) else {
        progress::warn("no command was started: an emulated program cannot be traced");
        return Ok(Vec::new());
    };
    // Offline, the pins are those that the build has just used.
    let packaged = Builder { offline: true, ..builder.clone() }.packaged(recipe, arch)?;
    if packaged.commands.is_empty() {
        progress::warn("no command was started: `packages` under [apt] names none that has one");
        return Ok(Vec::new());
    }

    let start = |command| Check {
        run: vec![packaged.shell.to_string(), "-c".into(), START.into(), command],
        timeout: Some(SECONDS),
        name: None,
        expect: None,
    };
    let checks: Vec<Check> = packaged.commands.iter().map(ToString::to_string).map(start).collect();
    let accesses = traced(image, &checks, Some(&packaged.files), runner, builder)?;

    accesses.iter().map(warning).for_each(progress::warn);
    let (commands, paths) = (checks.len(), accesses.len());
    progress::note(format_args!("smoke: commands started: {commands}; paths missed: {paths}"));
    Ok(accesses)
}

fn warning(Access { program, kind, path, lines }: &Access) -> String {
    let (verb, fix) = match kind {
        AccessKind::Missed => ("missed", "to supply it"),
        AccessKind::FromBase => ("took the base's", "if that is meant"),
    };
    format!("{program} {verb} {path}, which a package has\n  {fix}: {}", lines.join("\n    and "))
}
