//! The fit layer: the account, directories and links that one base lacks.

use std::sync::Arc;

use super::accounts::{Accounts, Table};
use super::additions::Additions;
use super::{CA_BUNDLE, Spec};
use crate::oci::image::Image;
use crate::oci::layer::Merged;
use crate::recipe::Fit;
use crate::support::error::Result;
use crate::support::path::ImagePath;
use crate::support::store::Store;
use crate::support::tree::{Attributes, Entry, Origin, Tree};

const PASSWD: &str = "/etc/passwd";
const GROUP: &str = "/etc/group";
const TMP: &str = "/tmp";

pub struct Fitted {
    pub tree: Tree,
    pub notes: Vec<String>,
    pub owned: Owned,
}

/// The directories in which the user's files belong to the account.
#[derive(Default)]
pub struct Owned {
    pub directories: Vec<ImagePath>,
    pub uid: u32,
    pub gid: u32,
}

struct Fitter<'a> {
    spec: &'a Spec,
    base: &'a Image,
    additions: Additions<'a>,
    origin: Arc<Origin>,
    notes: Vec<String>,
}

/// `fit` is what of the recipe's is to be done now. `on_scratch` says that no base furnishes the image.
pub fn compute(
    spec: &Spec,
    fit: &Fit,
    base: &Image,
    merged: &Merged,
    on_scratch: bool,
    store: &Store,
) -> Result<Fitted> {
    let origin = Origin::named("the fit layer");
    let mut fitter =
        Fitter { spec, base, additions: Additions::new(merged), origin, notes: Vec::new() };

    if on_scratch {
        fitter.furnish_scratch()?;
    }
    for path in &fit.ensure {
        fitter.ensure(path)?;
    }
    let has_accounts = fit.user.is_some() || on_scratch;
    let mut owned = if has_accounts { fitter.accounts(fit, store)? } else { Owned::default() };
    owned.directories.extend(fit.workspace.iter().map(ImagePath::new));
    for directory in &owned.directories {
        let attributes =
            Attributes { uid: owned.uid, gid: owned.gid, ..Attributes::with_mode(0o755) };
        fitter.supply(directory, Entry { attributes, ..Entry::directory(&fitter.origin) })?;
    }

    Ok(Fitted { tree: fitter.additions.tree, notes: fitter.notes, owned })
}

/// What in the prefix stands in for a path that a base lacks. A directory is made, and so has nothing.
pub fn stand_in(prefix: &ImagePath, written: &str) -> Option<ImagePath> {
    let path = ImagePath::new(written);
    match path.components().next() {
        _ if path == ImagePath::new(TMP) || written.ends_with('/') => None,
        Some(b"etc") => Some(prefix.join(path.relative())),
        _ => Some(prefix.join("bin").join(path.name())),
    }
}

impl Fitter<'_> {
    /// What nearly every program assumes, and no base supplies here.
    fn furnish_scratch(&mut self) -> Result<()> {
        self.ensure(TMP)?;
        self.supply(&ImagePath::new("/root"), self.directory(0o700))?;
        if self.spec.has_ca_bundle {
            self.ensure(CA_BUNDLE)?;
        }
        for path in self.spec.lent_commands.iter().chain(&self.spec.expects) {
            self.ensure(path)?;
        }
        // On scratch these are a matter of course.
        self.notes.clear();
        Ok(())
    }

    fn ensure(&mut self, path: &str) -> Result<()> {
        let place = ImagePath::new(path);
        match stand_in(&self.spec.prefix, path) {
            Some(ours) => self.supply(&place, Entry::symlink(ours.as_bytes(), &self.origin)),
            None if place.name() == b"tmp" => self.supply(&place, self.directory(0o1777)),
            None => self.supply(&place, self.directory(0o755)),
        }
    }

    fn accounts(&mut self, fit: &Fit, store: &Store) -> Result<Owned> {
        let has_bash = self.additions.has(&ImagePath::new("/bin/bash"))?;
        let shell = if has_bash { "/bin/bash".to_owned() } else { self.spec.shell.to_string() };
        let tables = [&ImagePath::new(PASSWD), &ImagePath::new(GROUP)];
        let [passwd, group] = self.base.read_files(self.additions.base, tables, store)?;
        let mut accounts = Accounts::new(passwd, group, &shell);

        let mut owned = Owned::default();
        if let Some(account) = &fit.user {
            let added = accounts.add(account, &shell);
            self.notes.push(added.note);
            let home = Some(ImagePath::new(added.home)).filter(|home| !home.is_root());
            owned =
                Owned { directories: home.into_iter().collect(), uid: added.uid, gid: added.gid };
        }
        self.rewrite(PASSWD, accounts.passwd)?;
        self.rewrite(GROUP, accounts.group)?;
        Ok(owned)
    }

    fn rewrite(&mut self, path: &str, table: Table) -> Result<()> {
        if !table.changed {
            return Ok(());
        }
        let real = self.additions.resolve(&ImagePath::new(path))?;
        let mut entry = Entry::file(table.bytes, 0o644, &self.origin);
        if let Some(theirs) = self.additions.base.get(&real) {
            entry.attributes = Attributes { mtime: None, ..theirs.attributes.clone() };
        }
        self.additions.put(real, entry)
    }

    /// Adds an entry unless the name is taken.
    fn supply(&mut self, path: &ImagePath, entry: Entry) -> Result<()> {
        if self.additions.has(path)? {
            return Ok(());
        }
        self.notes.push(format!("added {path}"));
        self.additions.put(self.additions.locate(path)?, entry)
    }

    fn directory(&self, mode: u32) -> Entry {
        Entry { attributes: Attributes::with_mode(mode), ..Entry::directory(&self.origin) }
    }
}
