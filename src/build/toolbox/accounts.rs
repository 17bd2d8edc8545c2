//! Adding an account to `/etc/passwd` and `/etc/group` without changing any that is there.
//!
//! `wrappers/oh-init` follows the same rules inside a running container.

use crate::recipe::Account;

const DEFAULT_ID: u32 = 1000;

/// A file of colon-separated rows that start with a name, a password and a number.
pub struct Table {
    pub bytes: Vec<u8>,
    pub changed: bool,
}

pub struct Accounts {
    pub passwd: Table,
    pub group: Table,
}

/// The account as the finished image has it.
pub struct Added {
    pub uid: u32,
    pub gid: u32,
    pub home: String,
    pub note: String,
}

impl Accounts {
    /// A file that the base lacks starts with root's row.
    pub fn new(passwd: Option<Vec<u8>>, group: Option<Vec<u8>>, shell: &str) -> Self {
        Self {
            passwd: Table::new(passwd, &format!("root:*:0:0:root:/root:{shell}")),
            group: Table::new(group, "root:*:0:"),
        }
    }

    pub fn add(&mut self, account: &Account, default_shell: &str) -> Added {
        let name = &account.name;
        if let Some(row) = self.passwd.row(name) {
            let (uid, gid) = (number(&row, 2).unwrap_or(0), number(&row, 3).unwrap_or(0));
            let note = format!("kept the base's account {name} (uid {uid}, gid {gid})");
            return Added { uid, gid, home: row.get(5).cloned().unwrap_or_default(), note };
        }

        let wanted = account.uid.unwrap_or(DEFAULT_ID);
        let uid = self.passwd.free_from(wanted);
        let gid = self.group_for(name, account.gid.unwrap_or(uid));
        let home = account.home.clone().unwrap_or_else(|| format!("/home/{name}"));
        let shell = account.shell.as_deref().unwrap_or(default_shell);
        // With `*` and not `x`, nothing looks for a row in /etc/shadow.
        self.passwd.append(&format!("{name}:*:{uid}:{gid}::{home}:{shell}"));

        let taken = if uid == wanted { String::new() } else { format!("; uid {wanted} was taken") };
        let note = format!("added the account {name} (uid {uid}, gid {gid}){taken}");
        Added { uid, gid, home, note }
    }

    fn group_for(&mut self, name: &str, wanted: u32) -> u32 {
        self.group.row(name).and_then(|row| number(&row, 2)).unwrap_or_else(|| {
            let gid = self.group.free_from(wanted);
            self.group.append(&format!("{name}:*:{gid}:"));
            gid
        })
    }
}

impl Table {
    fn new(bytes: Option<Vec<u8>>, first_row: &str) -> Self {
        let changed = bytes.is_none();
        Self { bytes: bytes.unwrap_or_else(|| format!("{first_row}\n").into()), changed }
    }

    fn rows(&self) -> impl Iterator<Item = Vec<String>> {
        let fields = |line| String::from_utf8_lossy(line).split(':').map(str::to_owned).collect();
        self.bytes.split(|&byte| byte == b'\n').map(fields)
    }

    fn row(&self, name: &str) -> Option<Vec<String>> {
        self.rows().find(|row| row[0] == name)
    }

    fn free_from(&self, wanted: u32) -> u32 {
        let taken: Vec<u32> = self.rows().filter_map(|row| number(&row, 2)).collect();
        (wanted..u32::MAX).find(|id| !taken.contains(id)).unwrap_or(wanted)
    }

    fn append(&mut self, row: &str) {
        if self.bytes.last().is_some_and(|&last| last != b'\n') {
            self.bytes.push(b'\n');
        }
        self.bytes.extend_from_slice(format!("{row}\n").as_bytes());
        self.changed = true;
    }
}

fn number(row: &[String], field: usize) -> Option<u32> {
    row.get(field)?.parse().ok()
}
