//! `POST /execute`, which runs a cell.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use tokio::sync::mpsc::unbounded_channel;

use super::input::{check_variables, read_json};
use super::{Addressed, Shared};
use crate::sandbox::serve::http_error::HttpResult;
use crate::sandbox::serve::instance::Variables;
use crate::sandbox::serve::kernel::Cell;
use crate::support::error::error;

#[derive(Deserialize)]
struct Execute {
    code: String,
    context_id: Option<String>,
    language: Option<String>,
    env_vars: Option<Variables>,
}

pub async fn execute(state: Shared, hosted: Addressed, body: Body) -> HttpResult {
    let Execute { code, context_id, language, env_vars } = read_json(body).await?;
    if context_id.is_some() {
        return Err(error!(Unsupported, "ohpack serve does not support further contexts").into());
    }
    if let Some(language) = language.filter(|language| !language.eq_ignore_ascii_case("python")) {
        return Err(
            error!(Unsupported, "ohpack serve does not support {language:?}, only Python").into()
        );
    }
    let variables = env_vars.unwrap_or_default();
    check_variables(&variables)?;

    let turn = hosted.kernel.turn().await;
    let (client, mut events) = unbounded_channel();
    let cell = Cell { code, variables, max_output: state.settings.max_output, client };
    std::thread::spawn(move || hosted.kernel.execute(turn, &hosted, &cell, &state.errors));

    let lines = stream::poll_fn(move |context| events.poll_recv(context));
    let body = Body::from_stream(lines.map(Ok::<_, Infallible>));
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], body).into_response())
}
