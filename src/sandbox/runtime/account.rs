//! Turning a user's name into numbers, from the image's own `/etc/passwd` and `/etc/group`.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use crate::support::error::{Result, error};
use crate::support::path::ImagePath;

const MAX_TABLE_BYTES: u64 = 16 << 20;

pub struct Account {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
    pub home: String,
}

impl Account {
    /// Takes `USER[:GROUP]`, each a name or a number, as Docker does.
    pub fn resolve(root: &Path, wanted: &str) -> Result<Self> {
        let (user, group) = wanted.split_once(':').unwrap_or((wanted, ""));
        let (passwd, groups) = (read_table(root, "/etc/passwd"), read_table(root, "/etc/group"));
        let unknown = |what: &str, name: &str| {
            error!(StartFailed, "the image has no {what} called {name:?}")
                .help("name one that it has, or give a number")
        };

        let entry = rows(&passwd, 6).find(|row| row[0] == user || row[2] == user);
        let uid = entry.as_ref().map_or(user, |row| row[2]);
        let uid = uid.parse().map_err(|_| unknown("user", user))?;
        let home = entry.as_ref().map_or("/", |row| row[5]).to_owned();

        if !group.is_empty() {
            let gid = rows(&groups, 3).find(|row| row[0] == group).map_or(group, |row| row[2]);
            let gid = gid.parse().map_err(|_| unknown("group", group))?;
            return Ok(Self { uid, gid, groups: Vec::new(), home });
        }

        let gid = entry.as_ref().and_then(|row| row[3].parse().ok()).unwrap_or(0);
        let name = entry.as_ref().map(|row| row[0]);
        let joined = rows(&groups, 4).filter(|row| row[3].split(',').any(|one| Some(one) == name));
        Ok(Self { uid, gid, groups: joined.filter_map(|row| row[2].parse().ok()).collect(), home })
    }
}

fn rows(table: &str, columns: usize) -> impl Iterator<Item = Vec<&str>> {
    let rows = table.lines().map(|line| line.split(':').collect::<Vec<_>>());
    rows.filter(move |row| row.len() >= columns)
}

/// Follows the image's symlinks within the image. Empty unless it finds a regular file.
fn read_table(root: &Path, name: &str) -> String {
    let on_host = |path: &ImagePath| root.join(OsStr::from_bytes(path.relative()));
    let read_link = |path: &ImagePath| fs::read_link(on_host(path)).ok();
    let real = ImagePath::new(name)
        .resolve(|path| read_link(path).map(|target| target.into_os_string().into_vec()));

    let is_table = |file: fs::Metadata| file.is_file() && file.len() <= MAX_TABLE_BYTES;
    let file = real.map(|real| on_host(&real)).filter(|file| file.metadata().is_ok_and(is_table));
    let bytes = file.and_then(|file| fs::read(file).ok()).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}
