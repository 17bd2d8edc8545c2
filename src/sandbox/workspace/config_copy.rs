//! Copying the host's `~/.config` into a new workspace, without the token.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek};
use std::path::Path;

use bollard::query_parameters::UploadToContainerOptions;
use bytes::Bytes;
use futures_util::{Stream, stream};
use walkdir::{DirEntry, WalkDir};

use super::command::Script;
use super::plan::Plan;
use super::{HOME, ROOT, USER, Workspace, mounts};
use crate::support::error::Result;
use crate::support::{progress, text};

/// What is mounted instead, what the image brings itself, and where logins to git hosts and
/// registries are kept.
const LEFT_OUT: [&str; 6] = [
    "codex_secrets",
    "codex-kit",
    "zsh",
    "gh/hosts.yml",
    "git/credentials",
    "containers/auth.json",
];

/// Anything larger is some program's cache or database, and no setting.
const MAX_FILE: u64 = 10_000_000;

impl Workspace<'_> {
    pub(super) fn copy_config(&self, plan: &Plan) -> Result<()> {
        let Some(source) = plan.host_paths.home.as_ref().map(|home| home.join(".config")) else {
            return Ok(());
        };
        if let Err(fault) = std::fs::read_dir(&source) {
            progress::note(format_args!("not copying {}: {fault}", source.display()));
            return Ok(());
        }

        let body = bollard::body_try_stream(chunks(pack(&source, plan)?));
        let options = UploadToContainerOptions { path: HOME.to_owned(), ..Default::default() };
        let upload = self.engine().docker.upload_to_container(&self.id, Some(options), body);
        self.interruptible(async { Ok(upload.await?) })?;

        let adopt = r#"chown -hR "$(id -u "$1"):$(id -g "$1")" "$2""#;
        self.run(Script::new(adopt).user(ROOT).args([USER, mounts::CONFIG]))?.checked().map(drop)
    }
}

/// Follows links, since their targets will not be there in the workspace.
fn pack(source: &Path, plan: &Plan) -> Result<File> {
    let mut archive = tar::Builder::new(BufWriter::new(tempfile::tempfile()?));
    let mut left_out = LEFT_OUT.map(|it| source.join(it)).to_vec();
    left_out.extend(plan.host_paths.secrets.clone());
    let is_wanted = |entry: &DirEntry| !left_out.iter().any(|it| it == entry.path());

    for entry in WalkDir::new(source).follow_links(true).into_iter().filter_entry(is_wanted) {
        let read = entry.map_err(io::Error::other).and_then(|entry| {
            let named = |fault| io::Error::other(format!("{}: {fault}", entry.path().display()));
            Ok((read(&entry, plan).map_err(named)?, entry))
        });
        match read {
            Ok((Some((mut header, bytes)), entry)) => {
                let below = entry.path().strip_prefix(source).unwrap_or(entry.path());
                archive.append_data(&mut header, Path::new(".config").join(below), &bytes[..])?;
            }
            Ok((None, _)) => {}
            Err(fault) => progress::note(format_args!("not copying {fault}")),
        }
    }

    let mut file = archive.into_inner()?.into_inner().map_err(io::Error::from)?;
    file.rewind()?;
    Ok(file)
}

/// `None` for a socket, a pipe or a device.
fn read(entry: &DirEntry, plan: &Plan) -> io::Result<Option<(tar::Header, Vec<u8>)>> {
    let metadata = std::fs::metadata(entry.path())?;
    let bytes = match metadata.len() {
        _ if metadata.is_dir() => Vec::new(),
        _ if !metadata.is_file() => return Ok(None),
        0..=MAX_FILE => std::fs::read(entry.path())?,
        _ => return Err(io::Error::other(format!("it is over {}", text::size(MAX_FILE)))),
    };
    if plan.auth.has_token_in(&bytes, plan.token.as_ref()) {
        return Err(io::Error::other("it holds the token"));
    }
    if entry.path().ends_with("git/config") && rewrites_to_ssh(&bytes) {
        return Err(io::Error::other("it sends git to SSH, and a workspace has no keys"));
    }

    let mut header = tar::Header::new_gnu();
    header.set_metadata(&metadata);
    header.set_size(bytes.len() as u64);
    header.set_uid(0);
    header.set_gid(0);
    Ok(Some((header, bytes)))
}

fn rewrites_to_ssh(git_config: &[u8]) -> bool {
    let text = String::from_utf8_lossy(git_config).to_lowercase();
    ["[url \"git@", "[url \"ssh://"].iter().any(|section| text.contains(section))
}

fn chunks(file: File) -> impl Stream<Item = io::Result<Bytes>> {
    stream::try_unfold(file, |mut file| async {
        let mut chunk = Vec::new();
        let count = file.by_ref().take(1 << 20).read_to_end(&mut chunk)?;
        Ok((count > 0).then(|| (chunk.into(), file)))
    })
}
