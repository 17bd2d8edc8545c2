//! Whether exported commands are found by plain name, in each way that a harness starts a shell.
//!
//! The shells get the image's variables, and so the base's own, and read the base's start-up files.

use super::sandboxed::SandboxedChecks;
use super::{Status, Verdict};
use crate::build::toolbox::exports::OWN;
use crate::oci::layer::Merged;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::text;

const SECONDS: u64 = 30;

/// Has no account, and so no start-up files of its own.
const STRANGER: &str = "54321:54321";

/// A base's start-up files may print, so each answer has a mark.
const WHERE: &str = r#"for name do echo "found $name $(command -v "$name")"; done"#;

/// With these a base steers its own programs, and could break ours.
const VARIABLES: [&str; 7] = [
    "PYTHONHOME",
    "PYTHONPATH",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "NODE_OPTIONS",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
];

pub fn are_found(checks: &SandboxedChecks, files: &Merged) -> Result<Verdict> {
    let launcher = match &checks.launcher {
        Ok(launcher) => &**launcher,
        Err(reason) => return Ok((Status::Skip, reason.to_string())),
    };
    let search_path = checks.config.search_path();
    let has = |shell: &str| {
        search_path.split(':').any(|it| files.follow(&ImagePath::new(it).join(shell)).is_some())
    };
    let shells = [["sh", "-c"], ["sh", "-lc"], ["bash", "-c"], ["bash", "-lc"]];
    let shells: Vec<[&str; 2]> = shells.into_iter().filter(|[shell, _]| has(shell)).collect();
    let stranger = checks.runner.require_user(STRANGER).is_ok().then_some(Some(STRANGER));

    let names: Vec<&str> = checks.spec.exports.all().map(String::as_str).collect();
    for user in [None].into_iter().chain(stranger) {
        for shell in &shells {
            let words = [&shell[..], &[WHERE, "sh"], &names].concat();
            let outcome =
                checks.run(launcher, words.into_iter().map(Into::into).collect(), SECONDS, user)?;
            if let Some(fault) =
                names.iter().find_map(|name| misplaced(checks, name, &outcome.stdout))
            {
                let who = user.map(|user| format!(" as {user}")).unwrap_or_default();
                let fix = "the base's start-up files must keep PATH, or read /etc/profile.d last";
                return Ok((Status::Fail, format!("`{}`{who} {fault}; {fix}", shell.join(" "))));
            }
        }
    }

    let mut detail =
        format!("{} from {}", text::list(names), text::list(shells.iter().map(|it| it.join(" "))));
    let set: Vec<&str> =
        VARIABLES.into_iter().filter(|name| checks.config.variable(name).is_some()).collect();
    if !set.is_empty() {
        detail += &format!("; every check has the image's {}", text::list(set));
    }
    Ok((Status::Pass, detail))
}

fn misplaced(checks: &SandboxedChecks, name: &str, printed: &str) -> Option<String> {
    let found = printed.lines().find_map(|line| line.strip_prefix(&format!("found {name} ")));
    let ours = checks.spec.prefix.join(OWN).join(name).to_string();
    match found.unwrap_or_default() {
        "" => Some(format!("does not find {name}")),
        // The toolbox's shell answers for its built-in commands with their bare names.
        other if checks.spec.exports.own.contains(name) && other != ours && other != name => {
            Some(format!("finds {name} at {other}"))
        }
        _ => None,
    }
}
