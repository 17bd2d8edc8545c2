//! What packages' post-link scripts would have done. No script is run: the indexes that the common
//! ones write are made by the packages' own programs, and any other script is named in a warning.

use std::collections::BTreeSet;
use std::process::Command;

use super::commands;
use super::link::{self, Unlinked};
use crate::oci::layer::Pack;
use crate::source::environment::Environment;
use crate::source::fetcher::Fetcher;
use crate::source::{interpreter, on_disk};
use crate::support::digest::Digest;
use crate::support::error::{Context, ErrorKind, Result};
use crate::support::path::ImagePath;
use crate::support::tree::{Entry, Origin, Scan, Tree, find};
use crate::support::{program, progress};

/// What these write only makes a start quicker, or serves a desktop.
const NOT_MISSED: [&str; 6] = [
    "fc-cache",
    "gio-querymodules",
    "gtk-query-immodules-2.0",
    "gtk-query-immodules-3.0",
    "gtk-update-icon-cache",
    "gtk4-update-icon-cache",
];

/// Paths are below the environment, and may be globs.
struct Index {
    program: &'static str,
    reads: &'static str,
    /// The one argument, if it is not the list of all that is read.
    argument: Option<&'static str>,
    writes: &'static str,
    /// The program prints the one file, and does not write it.
    is_printed: bool,
}

const INDEXES: [Index; 3] = [
    Index {
        program: "gdk-pixbuf-query-loaders",
        reads: "lib/gdk-pixbuf-2.0/2.10.0/loaders/*.so",
        argument: None,
        writes: "lib/gdk-pixbuf-2.0/2.10.0/loaders.cache",
        is_printed: true,
    },
    Index {
        program: "glib-compile-schemas",
        reads: "share/glib-2.0/schemas/*.{xml,override}",
        argument: Some("share/glib-2.0/schemas"),
        writes: "share/glib-2.0/schemas/gschemas.compiled",
        is_printed: false,
    },
    Index {
        program: "update-mime-database",
        reads: "share/mime/packages/*.xml",
        argument: Some("share/mime"),
        writes: "share/mime/{mime.cache,aliases,generic-icons,globs2,icons,magic,subclasses,types}",
        is_printed: false,
    },
];

pub struct PostLink<'a> {
    pub fetcher: Fetcher<'a>,
    pub root: &'a ImagePath,
    pub packages: &'a [Unlinked],
    /// The toolbox's, on which the programs start.
    pub c_library: &'a dyn Fn() -> Result<Tree>,
}

impl PostLink<'_> {
    pub fn stand_in(&self, environment: &mut Environment) -> Result<()> {
        let has_plug_in_list =
            self.matches(&environment.tree, "lib/graphviz/config*").next().is_some();
        let is_covered = |name: &String| {
            NOT_MISSED.contains(&name.as_str())
                || INDEXES.iter().any(|it| it.program == name)
                || (name == "dot" && has_plug_in_list)
        };

        let mut asked = BTreeSet::new();
        for (path, entry) in self.matches(&environment.tree, "bin/.*-post-link.sh") {
            let script =
                entry.content().map(|it| it.head(u64::MAX)).transpose()?.unwrap_or_default();
            let names = commands::with_effects(&String::from_utf8_lossy(&script));
            if let Some(name) = names.iter().find(|name| !is_covered(name)) {
                environment.warnings.push(format!(
                    "conda: the post-link script of {} was not run, and would have run `{name}`\n  \
                     if that is missed, read {path} and supply its files with [[files]]",
                    entry.origin
                ));
            }
            asked.extend(names);
        }
        let mut indexes = INDEXES.iter().filter(|it| asked.contains(it.program));
        indexes.try_for_each(|it| self.add(it, environment).context(|| it.program))
    }

    fn add(&self, index: &Index, environment: &mut Environment) -> Result<()> {
        let program = environment.tree.follow(&self.root.join("bin").join(index.program));
        let read: Vec<_> = self.matches(&environment.tree, index.reads).collect();
        let Some((program, entry)) = program.filter(|_| !read.is_empty()) else { return Ok(()) };
        let origin = entry.origin.clone();

        let all: Vec<_> = self.packages.iter().map(|it| it.origin.package()).collect();
        let key = Digest::of_json(&("post-link-1", index.program, self.root, all));
        let lacks = format!("conda: the index that {} writes is left out", index.program);
        if self.fetcher.settings.skips_linux_programs {
            progress::note(format_args!("{lacks}, since it takes a Linux host"));
            return Ok(());
        }
        let pack = match Pack::cached(self.fetcher.store(), &key) {
            Some(pack) => Some(pack),
            None => self.run(index, &program, &read, &environment.tree, &key)?,
        };
        let Some(pack) = pack else {
            let fix = "build on such a host, or install qemu-user-static";
            let arch = self.fetcher.arch;
            environment.warnings.push(format!("{lacks}: this host runs no {arch} program; {fix}"));
            return Ok(());
        };
        let files = pack.entries(&origin).into_iter().filter(|(_, it)| !it.is_directory());
        files.into_iter().try_for_each(|(path, entry)| environment.tree.replace(path, entry))
    }

    /// `None` if this host cannot start it.
    fn run(
        &self,
        index: &Index,
        program: &ImagePath,
        read: &[(ImagePath, Entry)],
        linked: &Tree,
        key: &Digest,
    ) -> Result<Option<Pack>> {
        let mut needed = (self.c_library)()?;
        let loader = interpreter::loader(&needed, self.fetcher.arch)?.path;
        let own = linked.get(program).map(|it| (program.clone(), it.clone()));
        let own: Vec<_> = read.iter().cloned().chain(own).collect();
        for (path, entry) in self.libraries(&own, linked).chain(own.iter().cloned()) {
            needed.insert(path, entry)?;
        }

        let scratch = self.fetcher.store().scratch()?;
        on_disk::write(&needed, scratch.path())?;
        let on_host = |path: &ImagePath| format!("{}{path}", scratch.path().display());
        let mut command = Command::new(on_host(&loader));
        command.current_dir(on_host(self.root)).env_clear().env("PKGSYSTEM_ENABLE_FSYNC", "0");
        command.args([
            "--inhibit-cache",
            "--library-path",
            &on_host(&loader.parent()),
            &on_host(program),
        ]);
        match index.argument {
            Some(argument) => command.arg(argument),
            None => command.args(read.iter().map(|(path, _)| on_host(path))),
        };
        let printed = match program::output(&mut command, "") {
            Err(fault) if fault.kind() != ErrorKind::Source => return Ok(None),
            printed => printed?,
        };

        let origin = &Origin::named(index.program);
        let mut written = Tree::default();
        if index.is_printed {
            let lines = printed.split_inclusive('\n').filter(|line| !line.starts_with('#'));
            let text =
                lines.collect::<String>().replace(&on_host(self.root), &self.root.to_string());
            written.insert(self.root.join(index.writes), Entry::file(text, 0o644, origin))?;
        } else {
            let scan = Scan { origin, verbatim: false, skip: &|_| false };
            let after = scan.read(on_host(self.root).as_ref(), self.root)?;
            self.matches(&after, index.writes)
                .try_for_each(|(path, it)| written.insert(path, it))?;
        }
        Pack::from_tree(self.fetcher.store(), key, &written).map(Some)
    }

    /// Those of the packages that own `files`, and of all that these depend on.
    fn libraries(
        &self,
        files: &[(ImagePath, Entry)],
        linked: &Tree,
    ) -> impl Iterator<Item = (ImagePath, Entry)> {
        let programs = files.iter().filter(|(path, _)| !path.starts_with(&self.root.join("share")));
        let owners = programs.filter_map(|(_, it)| Some(it.origin.package()?.name.as_str()));
        let needed = link::with_dependencies(self.packages, owners.collect());
        self.matches(linked, "lib/*.so*")
            .filter(move |(_, it)| needed.iter().any(|package| package.origin == it.origin))
    }

    fn matches(
        &self,
        tree: &Tree,
        pattern: &str,
    ) -> impl Iterator<Item = (ImagePath, Entry)> + use<> {
        find(tree, &format!("{}/{pattern}", self.root)).unwrap_or_default().into_iter()
    }
}
