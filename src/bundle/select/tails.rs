//! A package's own paths, of which a program has all but the start: `/etc` or `/usr`.

use super::holder::Holder;
use crate::support::path::ImagePath;

/// What stands before a tail: the start of a string, or the place where the directory is filled in.
const STARTS: [&str; 4] = ["\0/", "%s/", "\0", ":"];
const ENDS: [&str; 3] = ["\0", "/", ">"];

/// Those that the program may join to `directory`.
pub fn joined(holder: &Holder, directory: &ImagePath) -> Vec<ImagePath> {
    let (catalog, words) = (holder.catalog, &holder.scan.words);
    let is_candidate = |path: &ImagePath| match directory.as_bytes() {
        b"/etc" => path.parent() != *directory,
        b"/usr" => catalog.layout.is_shared(&path.parent()) && catalog.is_directory(path),
        _ => false,
    };
    let has = |tail: &[u8]| {
        let has_between =
            |start: &str, end: &str| words.has(&[start.as_bytes(), tail, end.as_bytes()].concat());
        words.has(tail) && STARTS.iter().any(|start| ENDS.iter().any(|end| has_between(start, end)))
    };
    let is_joined = |path: &&ImagePath| {
        let tail = path.strip_prefix(directory).filter(|it| it.contains(&b'/'));
        tail.is_some_and(|tail| is_candidate(path) && has(tail)) && catalog.is_movable(path)
    };

    let siblings = holder.deb.into_iter().flat_map(|it| catalog.installed.siblings(it));
    siblings.flat_map(|it| &it.paths).filter(is_joined).cloned().collect()
}
