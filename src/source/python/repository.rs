//! The git repository around a local package, for a build that takes its version from there.
//!
//! The package is built from a copy. That gets a `.git` of its own, as a work tree has, which shares
//! the user's history and tags, and in which the same files count as changed.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use toml::{Table, Value};

use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::{program, text};

const SUPPLY: &str = "install git";

/// A build requirement with one of these in its name asks git, if only for the list of files.
const PLUG_INS: [&str; 3] = ["scm", "vcs", "git"];

pub struct Repository {
    pub top: PathBuf,
    own_directory: PathBuf,
    common_directory: PathBuf,
    /// `MODE OBJECT STAGE\tPATH` for each file, with a NUL after each.
    index: String,
    /// `XY PATH` for each changed file, likewise.
    status: String,
    /// Of all that a version can be made from.
    pub state: Digest,
}

impl Repository {
    /// `None` if the package is in none, or has no use for it.
    pub fn around(package: &Path) -> Result<Option<Self>> {
        if !package.is_dir() || !may_ask_git(package) {
            return Ok(None);
        }
        let flags = ["rev-parse", "--show-toplevel", "--git-dir", "--git-common-dir", "HEAD"];
        let found = program::output(git(package).args(flags), SUPPLY);
        let Ok(found) = found.inspect_err(|fault| tracing::debug!("{fault}")) else {
            return Ok(None);
        };
        let [top, own, common, commit] = found.lines().collect::<Vec<_>>()[..] else {
            return Ok(None);
        };

        let ask = |arguments: &[&str]| program::output(git(Path::new(top)).args(arguments), SUPPLY);
        let status = ask(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=no"])?;
        let history = [
            ask(&["for-each-ref", "refs/tags"])?,
            ask(&["rev-parse", "--abbrev-ref", "HEAD"])?,
            // A shallow clone that is deepened has another distance to its tag.
            ask(&["describe", "--tags", "--long", "--always"])?,
        ];
        Ok(Some(Self {
            top: fs_err::canonicalize(top)?,
            own_directory: package.join(own),
            common_directory: package.join(common),
            index: ask(&["ls-files", "--stage", "-z"])?,
            state: Digest::of_json(&(commit, history, &status)),
            status,
        }))
    }

    /// The tracked files in the folders above `package`, such as a README that its build reads.
    pub fn files_above(&self, package: &Path) -> Vec<PathBuf> {
        let is_above = |it: &Path| it != package && package.starts_with(it);
        let files = self.tracked().map(|path| self.top.join(path));
        files.filter(|it| it.parent().is_some_and(is_above) && it.is_file()).collect()
    }

    /// `copy` stands for [`top`](Self::top), and need not hold every file.
    pub fn attach(&self, copy: &Path) -> Result<()> {
        let directory = copy.join(".git");
        fs_err::create_dir(&directory)?;
        fs_err::copy(self.own_directory.join("HEAD"), directory.join("HEAD"))?;
        fs_err::write(
            directory.join("commondir"),
            self.common_directory.as_os_str().as_encoded_bytes(),
        )?;

        let changed: HashSet<&str> = self.status.split('\0').filter_map(|it| it.get(3..)).collect();
        let unchanged = self.tracked().filter(|path| !changed.contains(path));
        let unchanged: String = unchanged.flat_map(|path| [path, "\0"]).collect();
        update_index(copy, &["--index-info"], &self.index)?;
        update_index(copy, &["--assume-unchanged", "--stdin"], &unchanged)
    }

    fn tracked(&self) -> impl Iterator<Item = &str> {
        self.index.split('\0').filter_map(|line| Some(line.split_once('\t')?.1))
    }
}

fn may_ask_git(package: &Path) -> bool {
    let settings = text::read(&package.join("pyproject.toml")).unwrap_or_default();
    let settings = toml::from_str::<Table>(&settings).unwrap_or_default();
    let needs = settings.get("build-system").and_then(|it| it.get("requires")?.as_array());
    let mut needs = needs.into_iter().flatten().filter_map(Value::as_str);

    settings.get("project").and_then(|it| it.get("version")).is_none()
        || needs.any(|line| PLUG_INS.iter().any(|it| line.contains(it)))
}

/// It writes nothing to the user's repository, and is not led elsewhere by a hook's variables.
fn git(directory: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(directory).env("GIT_OPTIONAL_LOCKS", "0");
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    command
}

fn update_index(copy: &Path, flags: &[&str], input: &str) -> Result<()> {
    let mut command = git(copy);
    command.args(["update-index", "-z"]).args(flags).stdin(Stdio::piped());
    let mut child = program::logged(&mut command).spawn()?;
    child.stdin.take().map_or(Ok(()), |mut pipe| pipe.write_all(input.as_bytes()))?;
    match child.wait()? {
        status if status.success() => Ok(()),
        status => Err(error!(Source, "git could not index the package's copy ({status})")),
    }
}
