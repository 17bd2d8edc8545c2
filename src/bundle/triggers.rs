//! `[[trigger]]`: indexes that only a package's own program can write, such as TeX's formats.
//!
//! A built-in definition's script runs as the user, in a scratch directory that holds what it reads,
//! with no variable of the host's and a fixed time. Programs start on the suite's own loader.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use super::layout::Layout;
use crate::recipe::document::Trigger;
use crate::recipe::{self, Recipe};
use crate::source::apt::{Deb, Installed};
use crate::support::digest::Digest;
use crate::support::error::{Context, Result};
use crate::support::path::ImagePath;
use crate::support::program;
use crate::support::progress::Task;
use crate::support::store::Store;
use crate::support::tree::{Content, Entry, Origin, Scan, Tree, find};

const OUTPUTS: &str = "triggers-1";
const SHELL: &str = "/usr/bin/busybox";

/// Where a script finds the paths that `lists` matches.
const LIST: &str = "list";

type Files = BTreeMap<ImagePath, Entry>;

#[derive(Default)]
pub struct Triggered {
    /// Each file that was written, and the name of its trigger.
    pub written: Vec<(ImagePath, String)>,
    /// A warning for each trigger that this host cannot run.
    pub skipped: Vec<String>,
}

/// Runs the triggers of the packages that the named ones depend on, where there is something to read.
pub fn run_all(
    recipe: &Recipe,
    layout: &Layout,
    store: &Store,
    installed: &mut Installed,
) -> Result<Triggered> {
    let named = recipe.all(|it| &it.apt.packages).map(|spec| recipe::package_name(spec));
    let named = named.filter_map(|name| installed.package(name));
    let wanted: BTreeSet<String> =
        named.flat_map(|it| installed.dependency_tree(it)).map(|it| it.name().into()).collect();

    let mut triggered = Triggered::default();
    for fragment in recipe.fragments.iter().filter(|it| wanted.contains(&it.name)) {
        for trigger in &fragment.document.trigger {
            let Some(job) = Job::new(trigger, installed, layout) else { continue };
            let what = format!("{} ({}'s trigger)", trigger.name, fragment.name);
            let Some(files) = job.outputs(store).context(|| format!("making {what}"))? else {
                triggered.skipped.push(format!(
                    "the toolbox lacks {what}: this host cannot run programs for linux/{}\n  \
                     to supply it: build on such a host, or on Linux with qemu-user-static",
                    layout.arch
                ));
                continue;
            };
            for (path, content) in files {
                installed.add_written(&fragment.name, path.clone(), content)?;
                triggered.written.push((path, what.clone()));
            }
        }
    }
    Ok(triggered)
}

struct Job<'a> {
    trigger: &'a Trigger,
    layout: &'a Layout,
    files: Files,
    list: Vec<u8>,
}

impl<'a> Job<'a> {
    /// `None` if the packages have nothing for it to do, or not its first program.
    fn new(trigger: &'a Trigger, installed: &Installed, layout: &'a Layout) -> Option<Self> {
        let tree = &installed.tree;
        find(tree, &trigger.when).ok()?;
        trigger.programs.iter().take(1).try_for_each(|it| find(tree, it).map(drop)).ok()?;

        let programs = matches(tree, &trigger.programs);
        let owner = |it: &Entry| installed.package(&it.origin.package()?.name);
        let owners = programs.values().filter_map(owner);
        let needed: Vec<&Deb> = owners.flat_map(|it| installed.dependency_tree(it)).collect();

        let mut paths = vec![ImagePath::new(SHELL), layout.original_loader()];
        paths.extend(needed.into_iter().flat_map(|it| it.libraries.iter().cloned()));
        paths.extend(programs.into_keys().chain(matches(tree, &trigger.reads).into_keys()));
        // Links become copies, so that none leads to a file of the host's.
        let file = |path: ImagePath| {
            let (_, entry) = tree.follow(&path).filter(|(_, it)| it.content().is_some())?;
            Some((path, entry.clone()))
        };

        let listed = matches(tree, &trigger.lists).into_keys();
        let list = listed.flat_map(|it| [it.relative(), b"\n"].concat()).collect();
        Some(Self { trigger, layout, files: paths.into_iter().filter_map(file).collect(), list })
    }

    /// `None` if they are not in the cache, and this host cannot make them.
    fn outputs(&self, store: &Store) -> Result<Option<Vec<(ImagePath, Content)>>> {
        let key = self.key();
        let load = |kept: Vec<(ImagePath, Digest)>| {
            let content = |(path, digest)| {
                let blob = Arc::new(store.blob(&digest)?);
                Some((path, Content::stored(&blob, 0, blob.size)))
            };
            kept.into_iter().map(content).collect::<Option<Vec<_>>>()
        };
        if let Some(files) = store.record(OUTPUTS, &key).and_then(load) {
            return Ok(Some(files));
        }

        let Some(kept) = self.run(store)? else { return Ok(None) };
        store.put_record(OUTPUTS, &key, &kept)?;
        Ok(load(kept))
    }

    fn key(&self) -> Digest {
        let inputs = self.files.iter().map(|(path, entry)| {
            let package = entry.origin.package().and_then(|it| it.digest);
            (path, package, entry.content().and_then(Content::text_in_memory))
        });
        let Trigger { script, writes, .. } = self.trigger;
        let inputs: Vec<_> = inputs.collect();
        Digest::of_json(&(self.prelude(), script, writes, Digest::of(&self.list), inputs))
    }

    fn run(&self, store: &Store) -> Result<Option<Vec<(ImagePath, Digest)>>> {
        let _task = Task::spinner(format_args!("making {}", self.trigger.name));
        let scratch = store.scratch()?;
        let root = scratch.path();
        self.files.iter().try_for_each(|(path, entry)| unpack(entry, &on_host(root, path)))?;
        fs_err::write(root.join(LIST), &self.list)?;

        let shell = |script: &str| {
            let mut command = Command::new(on_host(root, &ImagePath::new(SHELL)));
            command.args(["sh", "-euc", script]).current_dir(root).env_clear();
            program::output(&mut command, "")
        };
        if let Err(fault) = shell("true") {
            tracing::debug!("the suite's shell does not start: {fault}");
            return Ok(None);
        }
        shell(&(self.prelude() + &self.trigger.script))?;

        let mut kept = Vec::new();
        let origin = &Origin::named(&self.trigger.name);
        let scan = Scan { origin, verbatim: false, skip: &|_| false };
        for (path, entry) in matches(&scan.read(root, &ImagePath::root())?, &self.trigger.writes) {
            if let Some(content) = entry.content() {
                kept.push((path, store.put(&content.bytes()?[..])?.digest));
            }
        }
        Ok(Some(kept))
    }

    /// `run PROGRAM ARGUMENT...` starts one of `programs`. Relative paths keep the scratch
    /// directory's name out of what is written.
    fn prelude(&self) -> String {
        let (loader, triple) = (self.layout.original_loader(), self.layout.arch.triple());
        format!(
            "export PATH=/nonexistent HOME=. TMPDIR=. TZ=UTC LC_ALL=C SOURCE_DATE_EPOCH=0\n\
             set -o pipefail\n\
             run() {{ .{loader} --inhibit-cache --library-path usr/lib/{triple}:usr/lib \"$@\"; }}\n"
        )
    }
}

fn matches(tree: &Tree, patterns: &[String]) -> Files {
    patterns.iter().flat_map(|it| find(tree, it).unwrap_or_default()).collect()
}

fn on_host(root: &Path, path: &ImagePath) -> PathBuf {
    root.join(OsStr::from_bytes(path.relative()))
}

fn unpack(entry: &Entry, to: &Path) -> Result<()> {
    fs_err::create_dir_all(to.parent().unwrap_or(to))?;
    let mut file = fs_err::File::create(to)?;
    entry.content().map(|it| it.copy_to(&mut file)).transpose()?;
    Ok(file.set_permissions(std::fs::Permissions::from_mode(0o755))?)
}
