//! The service `process.Process`.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::http::HeaderMap;
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;

use super::input::{check_variables, check_word, header, read_json, rpc_user};
use super::{Addressed, Shared, blocking, connect};
use crate::sandbox::Signal;
use crate::sandbox::serve::commands::{self, Command, Config, Event, Launch};
use crate::sandbox::serve::fleet::Hosted;
use crate::sandbox::serve::http_error::{self, HttpResult};
use crate::sandbox::serve::metrics::type_name;
use crate::support::error::{Error, ErrorKind, Result, error};

#[derive(Deserialize)]
struct Start {
    process: Config,
    pty: Option<Value>,
    tag: Option<String>,
    stdin: Option<bool>,
}

/// A request to a process that is running.
#[derive(Deserialize)]
struct Selected {
    process: Selector,
    #[serde(default)]
    signal: String,
    #[serde(default)]
    input: Input,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Selector {
    Pid(u32),
    Tag(String),
}

#[derive(Default, Deserialize)]
struct Input {
    stdin: Option<String>,
}

pub async fn start(state: Shared, hosted: Addressed, headers: HeaderMap, body: Body) -> HttpResult {
    let Start { process: config, pty, tag, stdin } = connect::read(body).await?;
    if pty.is_some() {
        return Err(error!(Unsupported, "ohpack serve does not support terminals").into());
    }
    check_variables(&config.envs)?;
    for word in config.args.iter().chain(&config.cwd).chain([&config.cmd]) {
        check_word(word)?;
    }

    let deadline = header(&headers, "connect-timeout-ms").map(str::parse).transpose();
    let deadline = deadline.map_err(|_| error!(Usage, "Connect-Timeout-Ms is not a number"))?;
    let launch = Launch {
        config,
        tag,
        user: rpc_user(&state, &headers)?,
        keeps_stdin: stdin.unwrap_or(true),
        timeout: deadline.filter(|millis| *millis > 0).map(Duration::from_millis),
        max_output: state.settings.max_output,
    };
    let errors = state.errors.clone();
    let (pid, events) =
        blocking(move || commands::start(&hosted.instance, &hosted.commands, launch, errors))
            .await?;
    Ok(report(pid, events))
}

pub async fn attach(hosted: Addressed, body: Body) -> HttpResult {
    let command = find(&hosted, &connect::read(body).await?)?;
    Ok(report(command.pid, command.listen()?))
}

pub async fn list(hosted: Addressed) -> Json<Value> {
    let describe = |it: Arc<Command>| json!({"pid": it.pid, "tag": it.tag, "config": it.config});
    Json(json!({"processes": Value::from_iter(hosted.commands.all().into_iter().map(describe))}))
}

pub async fn send_signal(hosted: Addressed, body: Body) -> HttpResult<Json<Value>> {
    let request: Selected = read_json(body).await?;
    let signal = match request.signal.as_str() {
        "SIGNAL_SIGKILL" => Signal::Kill,
        "SIGNAL_SIGTERM" => Signal::Terminate,
        other => return Err(error!(Usage, "{other:?} is not a signal that can be sent").into()),
    };
    find(&hosted, &request)?.signal(&hosted, signal);
    Ok(Json(json!({})))
}

pub async fn send_input(hosted: Addressed, body: Body) -> HttpResult<Json<Value>> {
    let request: Selected = read_json(body).await?;
    let command = find(&hosted, &request)?;
    let bytes = request.input.stdin.and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
    let bytes = bytes.ok_or_else(|| error!(Usage, "input.stdin must be base64"))?;

    blocking(move || command.send_input(&bytes)).await?;
    Ok(Json(json!({})))
}

pub async fn close_stdin(hosted: Addressed, body: Body) -> HttpResult<Json<Value>> {
    let command = find(&hosted, &read_json(body).await?)?;
    blocking(move || {
        command.close_input();
        Ok(Json(json!({})))
    })
    .await
    .map_err(Into::into)
}

fn find(hosted: &Hosted, request: &Selected) -> Result<Arc<Command>> {
    let found = hosted.commands.all().into_iter().find(|command| match &request.process {
        Selector::Pid(pid) => command.pid == *pid,
        Selector::Tag(tag) => command.tag.as_ref() == Some(tag),
    });
    found.ok_or_else(|| error!(NotFound, "there is no such process"))
}

fn report(pid: u32, mut events: UnboundedReceiver<Event>) -> Response {
    let rest = stream::poll_fn(move |context| events.poll_recv(context)).map(|next| match next {
        Event::Output(stream, bytes) => {
            event(json!({"data": {stream.name(): BASE64_STANDARD.encode(bytes)}}))
        }
        Event::Ended { status, fault } => ending(status, fault.as_ref()),
    });
    connect::respond(stream::iter([event(json!({"start": {"pid": pid}}))]).chain(rest))
}

fn ending(status: Option<i32>, fault: Option<&Error>) -> Vec<u8> {
    let (code, error) = match (fault, status.unwrap_or(-1)) {
        (None, 0) => (0, None),
        (None, code) => (code, Some(format!("exit status {code}"))),
        (Some(fault), code) => match fault.kind() {
            ErrorKind::Timeout => return connect::failure("deadline_exceeded", &fault.to_string()),
            ErrorKind::NotFound => return connect::failure("unavailable", &fault.to_string()),
            // The SDK raises only if the status is not 0.
            kind => {
                let named = format!("{}: {}", type_name(kind), http_error::message(fault));
                (if code == 0 { -1 } else { code }, Some(named))
            }
        },
    };
    let status = format!("exit status {code}");
    let end =
        json!({"exitCode": code, "exited": fault.is_none(), "status": status, "error": error});
    [event(json!({"end": end})), connect::success()].concat()
}

fn event(event: Value) -> Vec<u8> {
    connect::message(&json!({"event": event}))
}
