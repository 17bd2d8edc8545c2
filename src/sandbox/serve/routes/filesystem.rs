//! The service `filesystem.Filesystem`, and the contents of files at `/files`.

use std::io::Read;

use axum::Json;
use axum::body::Body;
use axum::extract::multipart::MultipartError;
use axum::extract::rejection::QueryRejection;
use axum::extract::{FromRequest, Multipart, Query, Request};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::input::{self, header, read_bytes, read_json};
use super::{Addressed, Shared, blocking};
use crate::sandbox::serve::files::Files;
use crate::sandbox::serve::http_error::{HttpError, HttpResult};
use crate::support::error::{Result, error};

const MAX_FILES_IN_UPLOAD: usize = 1000;

#[derive(Deserialize)]
pub struct Transfer {
    path: Option<String>,
    username: Option<String>,
}

#[derive(Deserialize)]
struct AtPath {
    path: String,
    #[serde(default)]
    depth: u32,
}

#[derive(Deserialize)]
struct Move {
    source: String,
    destination: String,
}

pub async fn stat(state: Shared, hosted: Addressed, request: Request) -> HttpResult<Json<Value>> {
    call(state, hosted, request, |files, at: AtPath| Ok(json!({"entry": files.stat(&at.path)?})))
        .await
}

pub async fn list(state: Shared, hosted: Addressed, request: Request) -> HttpResult<Json<Value>> {
    let list = |files: &Files, at: AtPath| {
        Ok(json!({"entries": files.list(&at.path, at.depth.clamp(1, 4096))?}))
    };
    call(state, hosted, request, list).await
}

pub async fn make_directory(
    state: Shared,
    hosted: Addressed,
    request: Request,
) -> HttpResult<Json<Value>> {
    let make = |files: &Files, at: AtPath| Ok(json!({"entry": files.make_directory(&at.path)?}));
    call(state, hosted, request, make).await
}

pub async fn rename(state: Shared, hosted: Addressed, request: Request) -> HttpResult<Json<Value>> {
    let rename = |files: &Files, Move { source, destination }| {
        Ok(json!({"entry": files.rename(&source, &destination)?}))
    };
    call(state, hosted, request, rename).await
}

pub async fn remove(state: Shared, hosted: Addressed, request: Request) -> HttpResult<Json<Value>> {
    call(state, hosted, request, |files, at: AtPath| files.remove(&at.path).map(|()| json!({})))
        .await
}

async fn call<T: DeserializeOwned + Send + 'static>(
    state: Shared,
    hosted: Addressed,
    request: Request,
    act: fn(&Files, T) -> Result<Value>,
) -> HttpResult<Json<Value>> {
    let user = input::rpc_user(&state, request.headers())?;
    let arguments = read_json(request.into_body()).await?;
    Ok(Json(blocking(move || act(&Files { instance: &hosted, user }, arguments)).await?))
}

pub async fn download(
    state: Shared,
    hosted: Addressed,
    query: Result<Query<Transfer>, QueryRejection>,
) -> HttpResult {
    let Transfer { path, username } = query?.0;
    let user = input::user(&state, username)?;

    let (sender, mut chunks) = mpsc::channel::<Result<Bytes>>(4);
    std::thread::spawn(move || {
        let send = |chunk| sender.blocking_send(chunk).map_err(|_| error!(ClosedPipe, "no reader"));
        let files = Files { instance: &hosted, user };
        let read = files.read(&path.unwrap_or_default(), |it| send(Ok(Bytes::copy_from_slice(it))));
        read.or_else(|fault| send(Err(fault)))
    });

    // A failure after the first chunk can only break the connection off.
    let first = chunks.recv().await.transpose()?;
    let rest = stream::poll_fn(move |context| chunks.poll_recv(context));
    let body = Body::from_stream(stream::iter(first.map(Ok)).chain(rest));
    Ok(([(CONTENT_TYPE, "application/octet-stream")], body).into_response())
}

/// Nothing is written until the whole request has arrived.
pub async fn upload(
    state: Shared,
    hosted: Addressed,
    query: Result<Query<Transfer>, QueryRejection>,
    request: Request,
) -> HttpResult<Json<Vec<Value>>> {
    let Transfer { path, username } = query?.0;
    let user = input::user(&state, username)?;
    let most = state.settings.max_upload;

    let (head, body) = request.into_parts();
    let bytes = decode(&head.headers, read_bytes(body, most).await?, most).await?;
    let content_type = header(&head.headers, "content-type").unwrap_or_default();
    let uploads = match content_type.starts_with("multipart/") {
        true => parts(Request::from_parts(head, bytes.into()), path).await?,
        false => vec![(path.unwrap_or_default(), bytes)],
    };

    let written = blocking(move || {
        let files = Files { instance: &hosted, user };
        let write = |(path, contents): (String, Bytes)| {
            let entry = files.write(&path, contents)?;
            Ok(json!({"name": entry["name"], "path": entry["path"], "type": "file"}))
        };
        uploads.into_iter().map(write).collect()
    });
    Ok(Json(written.await?))
}

async fn decode(headers: &HeaderMap, bytes: Bytes, most: u64) -> HttpResult<Bytes> {
    match header(headers, "content-encoding") {
        None | Some("identity") => return Ok(bytes),
        Some("gzip") => {}
        Some(other) => {
            return Err(
                error!(Unsupported, "ohpack serve does not support {other:?} uploads").into()
            );
        }
    }

    let plain = blocking(move || {
        let mut plain = Vec::new();
        let read =
            MultiGzDecoder::new(&bytes[..]).take(most.saturating_add(1)).read_to_end(&mut plain);
        read.map(|_| plain)
            .map_err(|fault| error!(Usage, "the upload is not gzip").caused_by(fault))
    })
    .await?;
    if plain.len() as u64 > most { Err(HttpError::too_large(most)) } else { Ok(plain.into()) }
}

/// `path` names a lone file. Otherwise each part carries its own.
async fn parts(request: Request, mut path: Option<String>) -> HttpResult<Vec<(String, Bytes)>> {
    let malformed = |fault: MultipartError| error!(Usage, "{}", fault.body_text());
    let form = Multipart::from_request(request, &()).await;
    let mut form = form.map_err(|rejection| error!(Usage, "{}", rejection.body_text()))?;

    let mut uploads = Vec::new();
    while let Some(part) = form.next_field().await.map_err(malformed)? {
        let name = path.take().or(part.file_name().map(unescape));
        uploads.push((name.unwrap_or_default(), part.bytes().await.map_err(malformed)?));
        if uploads.len() > MAX_FILES_IN_UPLOAD {
            return Err(error!(Usage, "an upload holds {MAX_FILES_IN_UPLOAD} files at most").into());
        }
    }
    Ok(uploads)
}

/// As HTML forms escape a file's name.
fn unescape(name: &str) -> String {
    name.replace(r"\\", r"\").replace("%22", "\"").replace("%0A", "\n").replace("%0D", "\r")
}
