//! File calls. Each is a run of `guest/files.sh` in the sandbox: the host never opens the path.

use std::io::Write;
use std::ops::ControlFlow;
use std::thread;
use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};

use super::instance::Instance;
use crate::sandbox::{Stream, Supervision};
use crate::support::error::{Error, Result, error};
use crate::support::path::ImagePath;

const SCRIPT: &str = "/.ohpack/files.sh";
const TIMEOUT: Duration = Duration::from_secs(600);
const MAX_LISTING: usize = 32 << 20;
const MAX_STDERR: usize = 2000;

const TYPE_BITS: u32 = 0o170_000;
const DIRECTORY: u32 = 0o040_000;
const SYMLINK: u32 = 0o120_000;

pub fn script() -> (ImagePath, Vec<u8>) {
    (ImagePath::new(SCRIPT), include_bytes!("guest/files.sh").to_vec())
}

pub struct Files<'a> {
    pub instance: &'a Instance,
    pub user: Option<String>,
}

impl Files<'_> {
    pub fn read(&self, path: &str, sink: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.call("read", &[path], Bytes::new(), sink)
    }

    pub fn write(&self, path: &str, contents: Bytes) -> Result<Value> {
        self.entry("write", &[path], contents)
    }

    pub fn stat(&self, path: &str) -> Result<Value> {
        self.entry("stat", &[path], Bytes::new())
    }

    pub fn make_directory(&self, path: &str) -> Result<Value> {
        self.entry("make_directory", &[path], Bytes::new())
    }

    pub fn rename(&self, from: &str, to: &str) -> Result<Value> {
        self.entry("move", &[from, validated(to)?], Bytes::new())
    }

    pub fn remove(&self, path: &str) -> Result<()> {
        self.call("remove", &[path], Bytes::new(), |_| Ok(()))
    }

    pub fn list(&self, path: &str, depth: u32) -> Result<Vec<Value>> {
        let output = self.capture("list", &[path, &depth.to_string()], Bytes::new())?;
        let mut listed = parse(&output, |directory, name| directory.join(name))?;
        listed.sort_by(|a, b| a["path"].as_str().cmp(&b["path"].as_str()));
        Ok(listed)
    }

    fn entry(&self, operation: &str, arguments: &[&str], input: Bytes) -> Result<Value> {
        let output = self.capture(operation, arguments, input)?;
        parse(&output, |path, _| path.clone())?.pop().ok_or_else(garbled)
    }

    fn capture(&self, operation: &str, arguments: &[&str], input: Bytes) -> Result<Vec<u8>> {
        let mut output = Vec::new();
        self.call(operation, arguments, input, |chunk| {
            output.extend_from_slice(chunk);
            if output.len() > MAX_LISTING {
                return Err(error!(Usage, "there is too much to list").help("lower the depth"));
            }
            Ok(())
        })?;
        Ok(output)
    }

    fn call(
        &self,
        operation: &str,
        arguments: &[&str],
        input: Bytes,
        mut sink: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let (session, path) = (&self.instance.session, validated(arguments[0])?);
        let words =
            [&session.shell, SCRIPT, operation].into_iter().chain(arguments.iter().copied());

        // Without the client's variables, which could change what the script's commands do.
        let mut process = session.defaults.clone();
        process.args = words.map(str::to_owned).collect();
        process.user = self.user.clone().or(process.user);
        process.set_variable("OHPACK_SHELL", &session.shell);
        process.set_variable("LC_ALL", "C");

        let mut child = session.spawn(&process)?;
        let stdin = child.stdin.take();
        // If the script does not read it all, its status says why.
        thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(&input).and(stdin.flush())));

        let mut stderr = Vec::new();
        let supervision = Supervision { timeout: Some(TIMEOUT), ..Supervision::default() };
        let ending = session.follow(&mut child, &supervision, |stream, chunk: &[u8]| {
            match stream {
                Stream::Stdout => sink(chunk)?,
                Stream::Stderr => stderr.extend(chunk.iter().take(MAX_STDERR - stderr.len())),
            }
            Ok(ControlFlow::Continue(()))
        });
        match (ending.fault, ending.status) {
            (Some(fault), _) => Err(fault),
            (None, Some(0)) => Ok(()),
            (None, status) => Err(failure(path, status, String::from_utf8_lossy(&stderr).trim())),
        }
    }
}

fn validated(path: &str) -> Result<&str> {
    if path.is_empty() || path.contains('\0') || path.len() > 4096 {
        return Err(error!(Usage, "a path must have 1 to 4096 bytes, and no NUL"));
    }
    Ok(path)
}

fn failure(path: &str, status: Option<i32>, stderr: &str) -> Error {
    match status {
        Some(44) => error!(NotFound, "{path} does not exist"),
        Some(45) => error!(Conflict, "{path} exists already"),
        Some(46) => error!(Usage, "{path} is not the kind of file that this call needs"),
        _ if stderr.contains("Permission denied") => error!(Declined, "{path}: {stderr}"),
        _ => error!(Usage, "{path}: {stderr}"),
    }
}

/// Reads the script's descriptions as the SDK's `EntryInfo`. `locate` gets the path that the script
/// printed first, and an entry's name.
fn parse(mut output: &[u8], locate: fn(&ImagePath, &[u8]) -> ImagePath) -> Result<Vec<Value>> {
    let top = ImagePath::new(take_until(&mut output, b"\0").ok_or_else(garbled)?);
    let mut entries = Vec::new();
    while !output.is_empty() {
        entries.push(parse_entry(&mut output, |name| locate(&top, name)).ok_or_else(garbled)?);
    }
    Ok(entries)
}

fn parse_entry(output: &mut &[u8], locate: impl Fn(&[u8]) -> ImagePath) -> Option<Value> {
    let mut word = || Some(String::from_utf8_lossy(take_until(output, b" ")?).into_owned());
    let mode = u32::from_str_radix(&word()?, 16).ok()?;
    let size: u64 = word()?.parse().ok()?;
    let modified = jiff::Timestamp::from_second(word()?.parse().ok()?).unwrap_or_default();
    let (owner, group) = (word()?, word()?);
    let path = locate(take_until(output, b"//\n")?);

    let is_symlink = mode & TYPE_BITS == SYMLINK;
    let link = if is_symlink { take_until(output, b"\0")?.split_first() } else { None };
    let (letter, kind) = match (link, mode & TYPE_BITS) {
        (Some((b'd', _)), _) => ('l', "FILE_TYPE_DIRECTORY"),
        (Some((b'f', _)), _) => ('l', "FILE_TYPE_FILE"),
        (Some(_), _) => ('l', "FILE_TYPE_SYMLINK"),
        (None, DIRECTORY) => ('d', "FILE_TYPE_DIRECTORY"),
        (None, _) => ('-', "FILE_TYPE_FILE"),
    };
    let rights = "rwxrwxrwx".chars().enumerate();
    let rights = rights.map(|(bit, right)| if mode & (0o400 >> bit) == 0 { '-' } else { right });

    Some(json!({
        "name": String::from_utf8_lossy(path.name()),
        "path": String::from_utf8_lossy(path.as_bytes()),
        "type": kind,
        "size": size.to_string(),
        "mode": mode & 0o777,
        "permissions": String::from_iter(std::iter::once(letter).chain(rights)),
        "owner": owner,
        "group": group,
        "modifiedTime": modified.to_string(),
        "isSymlink": is_symlink,
        "symlinkTarget": link.map(|(_, target)| String::from_utf8_lossy(target)),
    }))
}

fn take_until<'a>(bytes: &mut &'a [u8], end: &[u8]) -> Option<&'a [u8]> {
    let (taken, rest) = bytes.split_at(memchr::memmem::find(bytes, end)?);
    *bytes = &rest[end.len()..];
    Some(taken)
}

fn garbled() -> Error {
    error!(Engine, "the sandbox's `stat` gave an answer that cannot be read")
}
