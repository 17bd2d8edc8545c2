//! What is served where, and what every request goes through first.

mod code;
pub mod connect;
mod filesystem;
mod input;
mod new_sandbox;
mod process;
mod sandboxes;

use std::sync::Arc;

use axum::Router;
use axum::extract::{self, DefaultBodyLimit, Request};
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{get, post};

use super::fleet::Hosted;
use super::http_error::{HttpError, HttpResult};
use super::{State, metrics};
use crate::support::error::{ErrorKind, Result, error};
use input::header;

type Shared = extract::State<Arc<State>>;
type Addressed = extract::Extension<Arc<Hosted>>;

/// Those of the SDK's two services in a sandbox. No other port is forwarded.
const PORTS: [&str; 2] = ["49983", "49999"];

pub fn router(state: Arc<State>) -> Router {
    let management = Router::new()
        .route("/sandboxes", get(sandboxes::list).post(sandboxes::create))
        .route("/v2/sandboxes", get(sandboxes::list).post(sandboxes::create))
        .route("/sandboxes/{id}", get(sandboxes::info).delete(sandboxes::kill))
        .route("/sandboxes/{id}/connect", post(sandboxes::connect))
        .route("/v2/sandboxes/{id}/connect", post(sandboxes::connect))
        .route("/sandboxes/{id}/timeout", post(sandboxes::set_timeout))
        .route("/sandboxes/{id}/metrics", get(sandboxes::metrics))
        .route_layer(from_fn_with_state(state.clone(), require_api_key));

    let uploads = DefaultBodyLimit::max(state.settings.max_upload as usize);
    let inside = Router::new()
        .route("/health", get(StatusCode::NO_CONTENT))
        .route("/execute", post(code::execute))
        .route("/files", get(filesystem::download).post(filesystem::upload).layer(uploads))
        .route("/filesystem.Filesystem/ListDir", post(filesystem::list))
        .route("/filesystem.Filesystem/MakeDir", post(filesystem::make_directory))
        .route("/filesystem.Filesystem/Move", post(filesystem::rename))
        .route("/filesystem.Filesystem/Remove", post(filesystem::remove))
        .route("/filesystem.Filesystem/Stat", post(filesystem::stat))
        .route("/process.Process/CloseStdin", post(process::close_stdin))
        .route("/process.Process/Connect", post(process::attach))
        .route("/process.Process/List", post(process::list))
        .route("/process.Process/SendInput", post(process::send_input))
        .route("/process.Process/SendSignal", post(process::send_signal))
        .route("/process.Process/Start", post(process::start))
        .route_layer(from_fn_with_state(state.clone(), require_token));

    Router::new()
        .route("/metrics", get(server_metrics))
        .merge(management)
        .merge(inside)
        .fallback(unsupported)
        .method_not_allowed_fallback(unsupported)
        .layer(from_fn_with_state(state.clone(), record))
        .with_state(state)
}

async fn require_api_key(state: Shared, request: Request, next: Next) -> HttpResult {
    if !state.api_key.is(header(request.headers(), "x-api-key")) {
        state.anonymous_rate.admit()?;
        let wrong = error!(Unauthorized, "the API key is missing or wrong");
        return Err(wrong.help("set E2B_API_KEY to the key that the server has").into());
    }
    state.api_rate.admit()?;
    Ok(next.run(request).await)
}

async fn require_token(state: Shared, mut request: Request, next: Next) -> HttpResult {
    if request.uri().query().is_some_and(|query| query.contains("&signature=")) {
        state.anonymous_rate.admit()?;
        return Err(error!(Unsupported, "ohpack serve does not take signed URLs").into());
    }

    let headers = request.headers();
    let id = header(headers, "e2b-sandbox-id");
    let hosted = match id.map(|id| state.fleet.get(id).map_err(|_| HttpError::gone(id))) {
        Some(Ok(hosted)) if hosted.secret.is(header(headers, "x-access-token")) => hosted,
        found => {
            state.anonymous_rate.admit()?;
            found.transpose()?;
            let wrong = error!(Unauthorized, "the sandbox's access token is missing or wrong");
            return Err(wrong.help("send E2b-Sandbox-Id and X-Access-Token").into());
        }
    };
    hosted.rate.admit()?;

    if let Some(port) = header(headers, "e2b-sandbox-port").filter(|port| !PORTS.contains(port)) {
        return Err(error!(Unsupported, "ohpack serve does not forward port {port}").into());
    }
    request.extensions_mut().insert(hosted.clone());
    let response = next.run(request).await;
    if !response.status().is_success() && hosted.is_over() {
        return Err(HttpError::gone(&hosted.id));
    }
    Ok(response)
}

async fn record(state: Shared, request: Request, next: Next) -> Response {
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let response = next.run(request).await;
    tracing::debug!("served {method} {}: {}", uri.path(), response.status());

    if let Some(kind) = response.extensions().get::<ErrorKind>() {
        state.errors.count(*kind);
    }
    response
}

async fn server_metrics(state: Shared) -> HttpResult<String> {
    state.anonymous_rate.admit()?;
    Ok(metrics::render(&state.errors, state.fleet.all().len()))
}

async fn unsupported(state: Shared, method: Method, uri: Uri) -> HttpResult {
    state.anonymous_rate.admit()?;
    Err(error!(Unsupported, "ohpack serve does not support {method} {}", uri.path()).into())
}

/// Runs to its end even if the client goes away.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|fault| error!(Io, "the request was not finished").caused_by(fault))?
}
