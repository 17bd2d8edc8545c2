//! Compiled-in paths with no room for the prefix: short ones, and short directories such as `/etc`
//! to which a program adds a name of its package's.

use memchr::memmem;

use super::closure::{Closure, Reached};
use super::doubts::Doubt;
use crate::bundle::elf::{Elf, Spare};
use crate::support::path::ImagePath;
use crate::support::tree::Patch;

const SHORT_DIRECTORIES: [&str; 4] = ["/etc", "/usr/bin", "/usr/sbin", "/usr/lib"];

/// Those of the machine's files whose names a program has for no other reason.
const MACHINES_NAMES: [&str; 4] = ["passwd", "resolv.conf", "nsswitch.conf", "os-release"];

impl Closure<'_> {
    /// Gives each a longer string elsewhere in the file. What cannot have one stays in doubt.
    pub(super) fn move_cramped_paths(
        &mut self,
        file: &mut Reached,
        elf: &Elf,
        bytes: &[u8],
    ) -> Vec<Patch> {
        for directory in SHORT_DIRECTORIES {
            self.doubt_joined(file, directory, bytes);
        }
        let place = self.layout.place(&file.path);
        let own = self.doubts.iter().filter(|(_, files)| files.contains(&place));
        let mut strings: Vec<ImagePath> = own.filter_map(|(doubt, _)| string_of(doubt)).collect();
        strings.retain(|directory| !self.joins_the_machines_files(directory, bytes));
        strings.extend(self.install_prefix(file, bytes));
        strings.sort();
        strings.dedup();
        let spare = (!strings.is_empty()).then(|| Spare::of(elf, bytes));
        let Some(mut spare) = spare.flatten() else { return Vec::new() };

        let mut patches = Vec::new();
        for old in strings {
            let new = self.layout.place(&old);
            let repoint = |end: &str| {
                spare.repoint(format!("{old}{end}").as_bytes(), format!("{new}{end}").as_bytes())
            };
            let moved = ["", "/"].map(repoint).concat();
            if !moved.is_empty() {
                file.changed("short path", &old, new);
                self.doubts.retain(|doubt, files| {
                    files.retain(|it| *it != place || string_of(doubt).as_ref() != Some(&old));
                    !files.is_empty()
                });
            }
            patches.extend(moved);
        }
        patches
    }

    /// `/usr`, where a file has it as the `EXEC_PREFIX` of its build. An interpreter that is embedded in
    /// another program finds its modules from there.
    fn install_prefix(&self, file: &Reached, bytes: &[u8]) -> Option<ImagePath> {
        self.wanted_owner(&file.entry)?;
        let has = |text: &str| memmem::find(bytes, text.as_bytes()).is_some();
        let usr = ImagePath::new("/usr");
        (has("\0/usr\0") && has("\0EXEC_PREFIX\0") && !self.rules.unmoved.covers(&usr))
            .then_some(usr)
    }

    /// Such a directory cannot move: the machine's files would be looked for in the prefix.
    fn joins_the_machines_files(&self, directory: &ImagePath, bytes: &[u8]) -> bool {
        let has = |text: String| memmem::find(bytes, text.as_bytes()).is_some();
        MACHINES_NAMES.iter().any(|name| {
            self.rules.unmoved.covers(&directory.join(name))
                && (has(format!("\0{name}\0")) || has(format!("\0/{name}\0")))
        })
    }

    fn doubt_joined(&mut self, file: &Reached, directory: &str, bytes: &[u8]) {
        let has = |start: &str, text: &[u8]| {
            memmem::find(bytes, &[start.as_bytes(), text, b"\0"].concat()).is_some()
        };
        let directory = ImagePath::new(directory);
        let deb = self.wanted_owner(&file.entry).filter(|_| !self.rules.unmoved.covers(&directory));
        let Some(deb) = deb.filter(|_| has("\0", directory.as_bytes())) else { return };

        let paths = self.installed.siblings(deb).flat_map(|it| &it.paths);
        for path in paths.filter(|path| path.starts_with(&directory) && path.parent() == directory)
        {
            // The bare name of a command or a directory is as likely to be the program's own.
            let is_setting = directory.name() == b"etc"
                && self.view.entry(path).is_some_and(|it| it.content().is_some());
            let is_tail = has("/", path.name()) || (is_setting && has("\0", path.name()));
            if is_tail && *path != file.path && self.is_movable(path) && !has("", path.as_bytes()) {
                self.keep_named(file, path);
                self.doubt(file, Doubt::Joined(path.clone()));
            }
        }
    }
}

/// The string in the file that a doubt is about.
fn string_of(doubt: &Doubt) -> Option<ImagePath> {
    match doubt {
        Doubt::TooShort(path) => Some(path.clone()),
        Doubt::Joined(path) => Some(path.parent()),
        _ => None,
    }
}
