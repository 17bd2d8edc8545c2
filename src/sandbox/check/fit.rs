//! What the files of an image say about how its toolbox and its base get along.

use std::io::Read;

use goblin::elf::Elf;
use rayon::prelude::*;

use super::{Status, Verdict, problem, worst};
use crate::build::toolbox::Label;
use crate::oci::image::Image;
use crate::oci::layer::{Kind, Listing, Merged};
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::platform::Arch;
use crate::support::store::Store;

const PASSWD: &str = "/etc/passwd";

/// How many of a base's programs to open in search of one that is not a script.
const SAMPLE: usize = 16;

pub struct Stack<'a> {
    pub image: &'a Image,
    pub label: &'a Label,
    /// The layers below the toolbox's first.
    pub base: Merged,
    pub whole: Merged,
    pub listings: Vec<Listing>,
    pub base_layers: usize,
    store: &'a Store,
}

impl<'a> Stack<'a> {
    pub fn read(image: &'a Image, label: &'a Label, store: &'a Store) -> Result<Self> {
        let listings: Vec<Listing> =
            image.layers.par_iter().map(|layer| layer.listing(store)).collect::<Result<_>>()?;
        let first = label.layers.first().map(|ours| ours.diff_id);
        let base_layers = image.layers.iter().rposition(|layer| Some(layer.diff_id) == first);
        let base_layers = base_layers.unwrap_or(listings.len());

        let merge = |listings: &[Listing]| {
            let mut merged = Merged::default();
            listings.iter().for_each(|listing| merged.apply(listing));
            merged
        };
        let (base, whole) = (merge(&listings[..base_layers]), merge(&listings));
        Ok(Self { image, label, base, whole, listings, base_layers, store })
    }

    /// A small file, as it is in `base` or in `whole`.
    pub fn file(&self, merged: &Merged, path: &ImagePath) -> Result<Option<Vec<u8>>> {
        self.image.read_files(merged, [path], self.store).map(|[file]| file)
    }

    /// A config can claim any architecture, so the programs themselves are asked.
    pub fn architecture(&self) -> Result<Verdict> {
        let platform = self.image.platform();
        let prefix = &self.label.spec.prefix;
        let ours = [prefix.join("lib/ld.so"), self.label.spec.shell.clone()];

        let directories = ["/bin", "/usr/bin"].map(ImagePath::new);
        let programs = directories.iter().flat_map(|directory| self.base.under(directory));
        let programs = programs.filter(|(_, entry)| entry.kind == Kind::File).take(SAMPLE);
        let theirs = [ImagePath::new("/bin/sh")].into_iter().chain(programs.map(|it| it.0.clone()));

        let found = [
            ("the toolbox", self.machines(&self.whole, ours.into_iter())?),
            ("the base", self.machines(&self.base, theirs)?),
        ];
        let problems = found.map(|(part, machines)| {
            let fits = machines.iter().any(|machine| *machine == platform.arch());
            let actual = machines.first()?.map_or("another machine", Arch::name);
            let detail = format!("the image says {platform}, but {part} is built for {actual}");
            (!fits).then_some((Status::Fail, detail))
        });
        Ok(worst(problems, platform.to_string()))
    }

    /// For each ELF file among `paths`, its architecture if we know it.
    fn machines(
        &self,
        tree: &Merged,
        paths: impl Iterator<Item = ImagePath>,
    ) -> Result<Vec<Option<Arch>>> {
        let sources = paths.filter_map(|path| tree.follow(&path)?.1.source);
        let machines = self.image.read_each(sources, self.store.limits, |_, contents| {
            let mut head = Vec::new();
            contents.take(64).read_to_end(&mut head)?;
            Ok(Elf::parse_header(&head).ok().map(|header| Arch::from_elf_machine(header.e_machine)))
        })?;
        Ok(machines.into_iter().flatten().collect())
    }

    pub fn shadowed_commands(&self) -> Verdict {
        let prefix = &self.label.spec.prefix;
        let bin = prefix.join("bin");
        let search_path = self.image.config.search_path();
        let directories: Vec<ImagePath> = search_path.split(':').map(ImagePath::new).collect();

        let (mut reserved, mut hidden, mut hiding) = (Vec::new(), Vec::new(), Vec::new());
        for (command, _) in self.whole.under(&bin).filter(|(path, _)| path.parent() == bin) {
            // For each command of this name on PATH, in order: is it ours?
            let found = directories.iter().filter_map(|directory| {
                let (real, entry) = self.whole.follow(&directory.join(command.name()))?;
                let is_program = entry.kind == Kind::File && entry.attributes.mode & 0o111 != 0;
                is_program.then(|| real.starts_with(prefix))
            });
            let found: Vec<bool> = found.collect();

            let name = String::from_utf8_lossy(command.name()).into_owned();
            match found.first() {
                Some(false) if name.starts_with("oh-") => reserved.push(name),
                _ if self.label.spec.exports.all().any(|it| *it == name) => {}
                // Every toolbox has a shell for bases that lack one.
                Some(false) if name != "sh" => hidden.push(name),
                Some(true) if found.contains(&false) => hiding.push(name),
                _ => {}
            }
        }

        let problems = [
            problem(Status::Fail, "the base hides names that must mean ours", &reserved),
            problem(Status::Warn, "the base's come first on PATH", &hidden),
            problem(Status::Warn, "ours come before the base's on PATH", &hiding),
        ];
        worst(problems, "none".to_owned())
    }

    pub fn account(&self) -> Result<Verdict> {
        let passwd = self.file(&self.whole, &ImagePath::new(PASSWD))?;
        let passwd = String::from_utf8_lossy(&passwd.unwrap_or_default()).into_owned();
        let accounts: Vec<(&str, &str)> = passwd.lines().filter_map(name_and_uid).collect();
        let uid_of = |name: &str| accounts.iter().find(|row| row.0 == name).map(|row| row.1);

        let runs_as = self.image.config.user().and_then(|user| user.split(':').next());
        let is_unknown = |user: &&str| user.parse::<u32>().is_err() && uid_of(user).is_none();
        if let Some(user) = runs_as.filter(is_unknown) {
            return Ok((Status::Fail, format!("the image runs as {user}, who is not in {PASSWD}")));
        }

        let Some(wanted) = &self.label.spec.fit.user else {
            return Ok((Status::Pass, format!("runs as {}", runs_as.unwrap_or("root"))));
        };
        let name = &wanted.name;
        let Some(uid) = uid_of(name) else {
            return Ok((Status::Fail, format!("the account {name} is not in {PASSWD}")));
        };

        let asked = wanted.uid.unwrap_or(1000).to_string();
        let holder = accounts.iter().find(|row| row.1 == asked && row.0 != name).map(|row| row.0);
        Ok(match holder {
            Some(other) if uid == asked => {
                (Status::Fail, format!("{name} shares uid {uid} with {other}"))
            }
            Some(other) if runs_as == Some(&asked) => {
                (Status::Fail, format!("the image runs as uid {asked}, who is {other}, not {name}"))
            }
            Some(other) => {
                (Status::Warn, format!("uid {asked} is taken by {other}, so {name} has {uid}"))
            }
            None if wanted.uid.is_some() && uid != asked => {
                (Status::Warn, format!("the base has its own {name}, with uid {uid}, not {asked}"))
            }
            None => (Status::Pass, format!("{name} has uid {uid}")),
        })
    }
}

fn name_and_uid(row: &str) -> Option<(&str, &str)> {
    let mut fields = row.split(':');
    Some((fields.next()?, fields.nth(1)?))
}
