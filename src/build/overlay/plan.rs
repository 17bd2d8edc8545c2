//! From a list of bases to jobs, each with a target of its own.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::str::FromStr;

use super::Template;
use crate::oci::transport::ImageRef;
use crate::support::error::{Error, Result, error};
use crate::support::redact::without_credentials;
use crate::support::{progress, text};

/// How many clashes an error spells out, and how many bases of each.
const CLASHES_SHOWN: usize = 8;
const BASES_SHOWN: usize = 4;

/// What a list that was exported from a table may have as its first line.
const HEADERS: [&str; 8] =
    ["image", "images", "image_name", "docker_image", "base", "bases", "base_image", "name"];

pub struct Job {
    /// As the list spells it.
    pub listed: String,
    /// A line that names no image fails alone.
    pub route: Result<Route>,
}

pub struct Route {
    pub base: ImageRef,
    pub target: ImageRef,
}

impl Route {
    pub fn is_in_place(&self) -> bool {
        location(&self.base) == location(&self.target)
    }
}

/// One job for each distinct base of `list`. Fails if one job would overwrite another's image.
pub fn plan(list: &str, template: &Template) -> Result<Vec<Job>> {
    let mut seen = HashSet::new();
    let mut jobs = Vec::new();
    let lines = (1..).zip(list.lines().map(without_comment)).filter(|(_, it)| !it.is_empty());
    let mut header = None;
    for (place, (number, listed)) in lines.enumerate() {
        if place == 0 && is_header(listed) {
            progress::note(format_args!(
                "line {number} is a header; for an image of that name, write {listed}:latest"
            ));
            header = Some(listed);
        }
        // Lists that were joined end to end repeat it.
        if header == Some(listed) {
            continue;
        }

        let base = listed.parse::<ImageRef>();
        if !seen.insert(base.as_ref().map(normalized).map_err(|_| listed)) {
            continue;
        }

        let route = base.and_then(|base| Ok(Route { target: template.target(&base)?, base }));
        let route = route.map_err(|fault| fault.context(format_args!("line {number}")));
        jobs.push(Job { listed: without_secrets(listed, route.is_ok()), route });
    }

    if jobs.is_empty() {
        return Err(error!(Usage, "the list names no base").help("write one image on each line"));
    }
    refuse_clashes(&jobs)?;
    Ok(jobs)
}

fn is_header(line: &str) -> bool {
    HEADERS.contains(&&*line.trim_matches('"').to_lowercase().replace([' ', '-'], "_"))
}

fn without_comment(line: &str) -> &str {
    let starts_comment =
        |(at, _): &(usize, &str)| line[..*at].chars().next_back().is_none_or(char::is_whitespace);
    let end = line.match_indices('#').find(starts_comment).map_or(line.len(), |(at, _)| at);

    // Lists that were joined end to end have a byte order mark at each seam.
    line[..end].trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

/// A line that was refused may be `user:password@host/image`.
fn without_secrets(listed: &str, is_valid: bool) -> String {
    match listed.rsplit_once('@') {
        _ if is_valid => listed.to_owned(),
        Some((_, rest)) if !listed.contains("://") && rest.contains('/') => rest.to_owned(),
        _ => without_credentials(listed),
    }
}

fn refuse_clashes(jobs: &[Job]) -> Result<()> {
    let routes = || jobs.iter().filter_map(|job| Some((&*job.listed, job.route.as_ref().ok()?)));
    let mut writers: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (listed, route) in routes() {
        writers.entry(location(&route.target)).or_default().push(listed);
    }
    let readers: HashMap<String, &str> =
        routes().map(|(it, to)| (location(&to.base), it)).collect();

    let clash = |(target, bases): (&String, &Vec<&str>)| match (&bases[..], readers.get(target)) {
        ([base], Some(other)) if other != base => Some(format!("{base} would overwrite {other}")),
        ([_], _) => None,
        _ => Some(format!("{} would all go to {target}", text::list_first(BASES_SHOWN, bases))),
    };
    let clashes: Vec<String> = writers.iter().filter_map(clash).collect();
    if clashes.is_empty() {
        return Ok(());
    }

    let mut shown = clashes[..clashes.len().min(CLASHES_SHOWN)].join("\n    ");
    if clashes.len() > CLASHES_SHOWN {
        shown += &format!("\n    and {} more", clashes.len() - CLASHES_SHOWN);
    }
    Err(error!(Conflict, "--to does not give each base a name of its own:\n    {shown}")
        .detail("clashes", clashes)
        .help("tell them apart with {repo}, {tag} or {host}; nothing has been written"))
}

/// The one spelling of a reference.
fn normalized(reference: &ImageRef) -> ImageRef {
    let mut reference = reference.clone();
    if let ImageRef::Layout { path, .. }
    | ImageRef::OciArchive { path, .. }
    | ImageRef::DockerArchive { path, .. }
    | ImageRef::Rootfs(path) = &mut reference
        && let Ok(absolute) = std::path::absolute(&path)
    {
        *path = absolute.components().collect();
    }
    reference
}

/// What a write to `reference` replaces. An archive holds one image, whatever its tag.
fn location(reference: &ImageRef) -> String {
    match normalized(reference) {
        ImageRef::OciArchive { path, .. } | ImageRef::DockerArchive { path, .. } => {
            path.display().to_string()
        }
        untagged @ ImageRef::Layout { tag: None, .. } => format!("{untagged}:latest"),
        other => other.to_string(),
    }
}

/// Every `count`th job. Shards may be numbered from 0 or from 1: `0/N` is `N/N`.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// This shard's jobs, and the others'.
    pub fn split(self, jobs: Vec<Job>) -> (Vec<Job>, Vec<Job>) {
        let first = self.index.checked_sub(1).unwrap_or(self.count - 1);
        let mut places = 0..;
        jobs.into_iter().partition(|_| places.next().is_some_and(|it| it % self.count == first))
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = |(index, count): (&str, &str)| {
            Some(Self { index: index.trim().parse().ok()?, count: count.trim().parse().ok()? })
        };
        text.split_once('/')
            .and_then(parse)
            .filter(|shard| shard.count > 0 && shard.index <= shard.count)
            .ok_or_else(|| error!(Usage, "a shard is I/N, such as 2/8, with I no larger than N"))
    }
}
