//! Errors as HTTP answers: the SDK's `code` and `message`, beside our own fields.

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::support::error::{Error, ErrorKind, error};

pub type HttpResult<T = Response> = Result<T, HttpError>;

const RETRY_SECONDS: u32 = 1;

pub struct HttpError {
    status: StatusCode,
    error: Error,
}

impl HttpError {
    /// The SDK recognises a sandbox that has ended by this status and these words.
    pub fn gone(id: &str) -> Self {
        Self { status: StatusCode::BAD_GATEWAY, error: sandbox_not_found(id) }
    }

    pub fn too_large(most: u64) -> Self {
        let error =
            error!(Limit, "the request is larger than {}", crate::support::text::size(most));
        Self { status: StatusCode::PAYLOAD_TOO_LARGE, error }
    }
}

pub fn sandbox_not_found(id: &str) -> Error {
    error!(NotFound, "the sandbox {id} was not found")
}

/// The cause and its fix, on one line.
pub fn message(error: &Error) -> String {
    match error.fix() {
        Some(fix) => format!("{error} ({fix})"),
        None => error.to_string(),
    }
}

impl From<Error> for HttpError {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Usage | ErrorKind::StartFailed => StatusCode::BAD_REQUEST,
            ErrorKind::Unauthorized => StatusCode::UNAUTHORIZED,
            ErrorKind::Declined => StatusCode::FORBIDDEN,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Conflict => StatusCode::CONFLICT,
            ErrorKind::Limit => StatusCode::TOO_MANY_REQUESTS,
            ErrorKind::Unsupported => StatusCode::NOT_IMPLEMENTED,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { status, error }
    }
}

impl From<QueryRejection> for HttpError {
    fn from(rejection: QueryRejection) -> Self {
        error!(Usage, "{}", rejection.body_text()).into()
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let mut body = self.error.to_json();
        body["code"] = self.status.as_u16().into();
        body["message"] = message(&self.error).into();

        let mut response = (self.status, Json(body)).into_response();
        if self.status == StatusCode::TOO_MANY_REQUESTS {
            response.headers_mut().insert(header::RETRY_AFTER, RETRY_SECONDS.into());
        }
        // For the layer that counts errors.
        response.extensions_mut().insert(self.error.kind());
        response
    }
}
