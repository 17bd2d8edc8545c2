//! Reading and checking what a client sends.

use axum::body::Body;
use axum::http::HeaderMap;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;

use super::Shared;
use crate::sandbox::serve::http_error::{HttpError, HttpResult};
use crate::sandbox::serve::instance::Variables;
use crate::support::error::{Result, error};

/// For everything but files.
pub const MAX_REQUEST: u64 = 4_000_000;

/// The kernel's limit on one argument or variable.
const MAX_WORD: usize = 128 * 1024 - 1;

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub async fn read_bytes(body: Body, most: u64) -> HttpResult<Bytes> {
    let mut chunks = body.into_data_stream();
    let (mut bytes, mut length) = (Vec::new(), 0);
    while let Some(chunk) = chunks.next().await {
        let chunk =
            chunk.map_err(|fault| error!(Usage, "the request broke off").caused_by(fault))?;
        length += chunk.len() as u64;
        match length {
            _ if length <= most => bytes.extend_from_slice(&chunk),
            // A client hears the error only if it may finish sending.
            _ if length <= most.saturating_add(64 << 20) => {}
            _ => break,
        }
    }
    if length > most { Err(HttpError::too_large(most)) } else { Ok(bytes.into()) }
}

pub async fn read_json<T: DeserializeOwned>(body: Body) -> HttpResult<T> {
    Ok(parse_json(&read_bytes(body, MAX_REQUEST).await?)?)
}

pub fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(if bytes.is_empty() { b"{}" } else { bytes })
        .map_err(|fault| error!(Usage, "the request is not valid").caused_by(fault))
}

/// The user that an RPC names, as the name in Basic authentication.
pub fn rpc_user(state: &Shared, headers: &HeaderMap) -> Result<Option<String>> {
    let Some(encoded) = header(headers, "authorization").and_then(|it| it.strip_prefix("Basic "))
    else {
        return Ok(None);
    };
    let decoded = BASE64_STANDARD.decode(encoded).unwrap_or_default();
    user(state, String::from_utf8_lossy(&decoded).split(':').next().map(str::to_owned))
}

pub fn user(state: &Shared, name: Option<String>) -> Result<Option<String>> {
    let Some(name) = name else { return Ok(None) };
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    if name.is_empty() || !name.chars().all(is_plain) {
        return Err(error!(Usage, "{name:?} is not a user's name"));
    }
    state.templates.runner.require_user(&name)?;
    Ok(Some(name))
}

/// Processes start through a shell, which would drop a variable with any other kind of name.
pub fn check_variables(variables: &Variables) -> Result<()> {
    for (name, value) in variables {
        let starts_well = name.starts_with(|c: char| !c.is_ascii_digit());
        if !starts_well || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(error!(Usage, "{name:?} is not a variable's name")
                .help("use letters, digits and underscores"));
        }
        check_word(&format!("{name}={value}")).map_err(|fault| fault.context(name))?;
    }
    Ok(())
}

pub fn check_word(word: &str) -> Result<()> {
    if word.len() > MAX_WORD || word.contains('\0') {
        return Err(error!(Usage, "an argument or variable must be under 128 KiB, with no NUL")
            .help("write the text to a file"));
    }
    Ok(())
}
