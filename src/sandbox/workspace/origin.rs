//! The origin of the checkout around a directory, read without git, which the launcher lacks.

use std::fs;
use std::path::{Path, PathBuf};

pub fn around(directory: &Path) -> Option<String> {
    let marker = directory.ancestors().map(|above| above.join(".git")).find(|git| git.exists())?;
    let config = crate::support::text::read(&common_directory(&marker)?.join("config")).ok()?;

    let lines = config.lines().map(str::trim);
    let section = lines.skip_while(|line| !line.starts_with("[remote \"origin\"]")).skip(1);
    section
        .take_while(|line| !line.starts_with('['))
        .filter_map(|line| line.split_once('='))
        .find(|(key, _)| key.trim().eq_ignore_ascii_case("url"))
        .map(|(_, url)| url.trim().trim_matches('"').to_owned())
}

/// In a submodule or a linked worktree, `.git` is a file that says where to look.
fn common_directory(marker: &Path) -> Option<PathBuf> {
    let own = match fs::read_to_string(marker) {
        Ok(pointer) => marker.parent()?.join(pointer.strip_prefix("gitdir:")?.trim()),
        Err(_) => marker.to_owned(),
    };
    let common = fs::read_to_string(own.join("commondir")).unwrap_or_default();
    Some(own.join(common.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_origin_is_found_from_a_subdirectory_and_from_a_linked_worktree() {
        let root = tempfile::tempdir().unwrap();
        let script = "git init -q main && cd main && mkdir deep
            git remote add fork git@git.test:me/r && git remote add origin git@git.test:o/r
            git -c user.name=t -c user.email=t@git.test commit -q --allow-empty -m first
            git worktree add -q ../linked";
        let mut shell = std::process::Command::new("sh");
        assert!(shell.args(["-ec", script]).current_dir(&root).status().unwrap().success());

        for directory in ["main/deep", "linked"] {
            assert_eq!(around(&root.path().join(directory)).unwrap(), "git@git.test:o/r");
        }
    }
}
