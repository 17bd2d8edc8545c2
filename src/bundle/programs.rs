//! Programs that come from no package: `[[program]]`, and the `programs` of `[[from_image]]`.

use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use super::apply::loader_edits;
use super::assembly::{Assembly, Link};
use super::bundler::Bundler;
use super::layout::{Layout, Libc};
use crate::bundle::elf::Elf;
use crate::recipe::Fragment;
use crate::recipe::document::Program;
use crate::support::error::{Context, Result, error};
use crate::support::path::ImagePath;
use crate::support::record::Reason;
use crate::support::tree::{HostRoot, Origin, Tree, Union, View, read_host_entry};

const COMMAND_DIRECTORIES: [&str; 5] = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"];

pub struct Foreign {
    /// The program, if the sysroot does not hold it.
    loose: Tree,
    sysroot: Arc<dyn View>,
    path: ImagePath,
    /// What it is called in the prefix.
    pub command: ImagePath,
    pub needs: Needs,
    reason: Reason,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Nothing,
    OurLoader,
    /// The C library of its sysroot, which gets a directory of its own in the prefix.
    OwnLoader(Libc),
}

impl Foreign {
    pub fn of_user(fragment: &Fragment, program: &Program, layout: &Layout) -> Result<Self> {
        let from = fragment.path(&program.from);
        let name = from.file_name().unwrap_or_default().as_bytes();
        let command = program.to.as_ref().map_or(layout.bin().join(name).into(), ImagePath::new);
        let line = fragment.line(format_args!("[[program]] {command}"));
        let origin = Origin::named(&line);

        let real = fs_err::canonicalize(&from)?;
        let root = program
            .sysroot
            .as_ref()
            .map(|it| fs_err::canonicalize(fragment.path(it)))
            .transpose()?;
        let inside = root.as_ref().and_then(|root| real.strip_prefix(root).ok());
        let path = inside.map_or(
            ImagePath::new("/usr").join(command.strip_prefix(&layout.prefix).unwrap_or(name)),
            |it| ImagePath::new(it.as_os_str().as_bytes()),
        );

        let mut loose = Tree::default();
        if let Some(mut entry) = read_host_entry(&real, false, &origin)? {
            entry.attributes.mode = 0o755;
            loose.insert(path.clone(), entry)?;
        }
        let sysroot: Arc<dyn View> = match root {
            Some(directory) => Arc::new(HostRoot { directory, origin }),
            None => Arc::new(Tree::default()),
        };
        let reason = Reason::requested(line);
        Self { loose, sysroot, path, command, needs: Needs::Nothing, reason }
            .examined(layout)
            .context(|| from.display())
    }

    /// `name` is a path in the image, or a command's name.
    pub fn of_image(files: Arc<Tree>, name: &str, line: String, layout: &Layout) -> Result<Self> {
        let directories = if name.starts_with('/') { &["/"][..] } else { &COMMAND_DIRECTORIES };
        let mut paths = directories.iter().map(|directory| ImagePath::new(directory).join(name));
        let path = paths.find(|path| files.follow(path).is_some()).ok_or_else(|| {
            error!(NotFound, "the image has no program {name}")
                .help("`ohpack ls -R` lists what it has")
        })?;

        let (command, reason) = (layout.bin().join(path.name()).into(), Reason::requested(line));
        Self {
            loose: Tree::default(),
            sysroot: files,
            path,
            command,
            needs: Needs::Nothing,
            reason,
        }
        .examined(layout)
        .context(|| name)
    }

    /// Where the program and its libraries are looked for first.
    pub fn view(&self) -> Union<'_> {
        Union(vec![&self.loose, &*self.sysroot])
    }

    /// Programs of one sysroot can share a loader.
    pub fn shares_sysroot_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.sysroot, &other.sysroot) && self.needs == other.needs
    }

    pub fn bundle(
        &self,
        bundler: &mut Bundler,
        layout: &Layout,
        assembly: &mut Assembly,
    ) -> Result<()> {
        bundler.include(&self.path, &self.reason);
        bundler.run(assembly)?;

        let view = self.view();
        let named = self.path.resolve_parent(|link| Some(view.entry(link)?.target()?.to_vec()));
        let target = layout.place(&named.unwrap_or(self.path.clone()));
        let link = Link { path: layout.place(&self.command), target, reason: self.reason.clone() };
        if link.path == link.target { Ok(()) } else { assembly.link(link) }
    }

    fn examined(mut self, layout: &Layout) -> Result<Self> {
        let content =
            self.view().trace(&self.path).and_then(|found| found.entry.content().cloned());
        let elf = content.map(|content| Elf::parse(&content.bytes()?)).transpose()?.flatten();
        let elf = elf.ok_or_else(|| {
            error!(Elf, "this is not an ELF program for amd64 or arm64")
                .help("copy scripts and data with [[files]] or `paths`")
        })?;
        if elf.arch != layout.arch {
            return Err(error!(
                Platform,
                "it is built for {}, and the toolbox for {}", elf.arch, layout.arch
            )
            .help("put @ARCH@ in its path, and supply one for each platform"));
        }

        let libc = if elf.wants_musl() { Libc::Musl } else { Libc::Glibc };
        self.needs = match (&elf.interpreter, libc) {
            (None, _) if elf.needed.is_empty() => Needs::Nothing,
            _ if self.has_usable_loader(&layout.with_own_libc(1, libc)?) => Needs::OwnLoader(libc),
            (_, Libc::Glibc) => Needs::OurLoader,
            (_, Libc::Musl) => {
                let loader = layout.with_own_libc(1, libc)?.original_loader();
                return Err(error!(
                    Elf,
                    "it is linked against musl, and nothing supplies {loader}"
                )
                .help("name a `sysroot` that has that loader, or link the program statically"));
            }
        };
        Ok(self)
    }

    fn has_usable_loader(&self, own: &Layout) -> bool {
        let found = self.sysroot.trace(&own.original_loader());
        found.is_some_and(|found| {
            found.entry.content().is_some_and(|it| loader_edits(own, it).is_ok())
        })
    }
}
