//! What registries mean when they refuse, and what to do about it.

use super::message::Reply;
use crate::oci::image::{Name, Repository};
use crate::support::error::{Error, ErrorKind};

/// For a refusal to start an upload.
pub fn of_upload(failure: Error, repository: &Repository) -> Error {
    match failure.kind() {
        ErrorKind::NotFound => missing_repository(failure, repository),
        _ => failure,
    }
}

/// For a refusal to take a manifest. No two registries give an immutable tag the same status.
pub fn of_manifest(reply: Reply, name: &Name) -> Error {
    let status = reply.status();
    let failure = reply.into_error();
    let is_immutable =
        status == 409 || says(&failure, "immutab") || says(&failure, "cannot be overwritten");
    match status {
        _ if is_immutable && name.tag.is_some() => failure
            .context("the tag exists, and the registry keeps it immutable")
            .with_kind(ErrorKind::Conflict)
            .help("write to a new tag, or have the registry let this one move"),
        404 if says(&failure, "name_unknown") => missing_repository(failure, &name.repository),
        413 => failure
            .with_kind(ErrorKind::Limit)
            .help("a manifest cannot go in parts: raise the body limit of the registry's proxy"),
        _ => failure,
    }
}

pub fn is_for_a_missing_blob(failure: &Error) -> bool {
    says(failure, "blob_unknown")
}

pub fn is_expiry(denial: &Error) -> bool {
    says(denial, "expired")
}

fn missing_repository(failure: Error, repository: &Repository) -> Error {
    failure.context(format_args!("the repository {repository} does not exist")).help(
        "this registry makes no repository on a push: create it first. One is enough for a fleet, \
         with --to 'HOST/REPOSITORY:{name}-{tag}'",
    )
}

/// Looks only at the registry's words: the URL before them holds the user's.
fn says(failure: &Error, words: &str) -> bool {
    let message = failure.to_string().to_lowercase();
    message.split_once(" was answered ").is_some_and(|(_, answer)| answer.contains(words))
}
