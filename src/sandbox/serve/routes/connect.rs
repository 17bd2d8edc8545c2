//! The framing of Connect RPC's streams: a flag byte, a big-endian length, and JSON.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::input::{MAX_REQUEST, parse_json, read_bytes};
use crate::sandbox::serve::http_error::HttpResult;
use crate::support::error::error;

const MESSAGE: u8 = 0;
const END_OF_STREAM: u8 = 2;

/// Reads a request of one message.
pub async fn read<T: DeserializeOwned>(body: Body) -> HttpResult<T> {
    match read_bytes(body, MAX_REQUEST).await?.split_first_chunk() {
        Some((&[MESSAGE, a, b, c, d], json))
            if u32::from_be_bytes([a, b, c, d]) as usize == json.len() =>
        {
            Ok(parse_json(json)?)
        }
        _ => Err(error!(Usage, "the request is not one uncompressed Connect message").into()),
    }
}

pub fn message(value: &Value) -> Vec<u8> {
    frame(MESSAGE, value)
}

pub fn success() -> Vec<u8> {
    frame(END_OF_STREAM, &json!({}))
}

pub fn failure(code: &str, message: &str) -> Vec<u8> {
    frame(END_OF_STREAM, &json!({"error": {"code": code, "message": message}}))
}

pub fn respond(frames: impl Stream<Item = Vec<u8>> + Send + 'static) -> Response {
    let body = Body::from_stream(frames.map(|frame| Ok::<_, Infallible>(Bytes::from(frame))));
    ([(CONTENT_TYPE, "application/connect+json")], body).into_response()
}

fn frame(flag: u8, value: &Value) -> Vec<u8> {
    let json = value.to_string();
    [&[flag][..], &(json.len() as u32).to_be_bytes(), json.as_bytes()].concat()
}
