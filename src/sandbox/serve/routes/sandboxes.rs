//! The REST API that makes, describes and ends sandboxes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::body::Body;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use url::form_urlencoded;

use super::input::{header, read_json};
use super::new_sandbox::{NewSandbox, lifetime};
use super::{Shared, blocking};
use crate::sandbox::Network;
use crate::sandbox::serve::fleet::Hosted;
use crate::sandbox::serve::http_error::HttpResult;
use crate::sandbox::serve::instance::Instance;
use crate::support::error::{Result, error};
use crate::support::text::unescape_url;
use crate::support::workers::lock;

/// The SDK decides from this which calls to try. It is the last version before file metadata.
const ENVD_VERSION: &str = "0.5.7";
const PAGE: usize = 100;

#[derive(Deserialize)]
struct Timeout {
    timeout: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Filter {
    metadata: Option<String>,
    state: Option<String>,
    template: Option<String>,
    started_after: Option<String>,
    order: Option<String>,
    limit: Option<usize>,
    /// When the page's first sandbox started, which holds even as others are killed.
    next_token: Option<String>,
}

#[derive(Deserialize)]
pub struct Interval {
    start: Option<i64>,
    end: Option<i64>,
}

pub async fn create(state: Shared, headers: HeaderMap, body: Body) -> HttpResult {
    let mut options = read_json::<NewSandbox>(body).await?.check(&state.settings)?;
    options.idempotency_key = header(&headers, "idempotency-key").map(str::to_owned);

    let hosted = blocking(move || {
        let ready = state.templates.ready(&options.template)?;
        state.fleet.create(options, &ready, state.settings.requests_per_second)
    });
    Ok((StatusCode::CREATED, Json(with_token(&*hosted.await?))).into_response())
}

pub async fn info(state: Shared, id: Path<String>) -> HttpResult<Json<Value>> {
    Ok(Json(with_token(&*state.fleet.get(&id)?)))
}

/// Connecting never shortens a sandbox's life.
pub async fn connect(state: Shared, id: Path<String>, body: Body) -> HttpResult<Json<Value>> {
    let Timeout { timeout } = read_json(body).await?;
    let hosted = state.fleet.get(&id)?;
    let wanted = timeout.map(lifetime).transpose()?;
    if let Some(wanted) = wanted.filter(|wanted| Timestamp::now() + *wanted > hosted.ends()) {
        hosted.live_for(wanted);
    }
    Ok(Json(with_token(&hosted)))
}

pub async fn set_timeout(state: Shared, id: Path<String>, body: Body) -> HttpResult<StatusCode> {
    let Timeout { timeout } = read_json(body).await?;
    let seconds = timeout.ok_or_else(|| error!(Usage, "the request has no `timeout`"))?;
    state.fleet.get(&id)?.live_for(lifetime(seconds)?);
    Ok(StatusCode::NO_CONTENT)
}

pub async fn kill(state: Shared, id: Path<String>) -> HttpResult<StatusCode> {
    blocking(move || state.fleet.kill(&id)).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn list(state: Shared, filter: Result<Query<Filter>, QueryRejection>) -> HttpResult {
    let filter = filter?.0;
    let mut found = filter.select(state.fleet.all())?;
    let ascending = filter.order.as_deref() == Some("asc");
    if !ascending {
        found.reverse();
    }
    if let Some(first) = parse_time("nextToken", filter.next_token.as_deref())? {
        found.retain(|it| if ascending { it.started >= first } else { it.started <= first });
    }

    let size = filter.limit.unwrap_or(PAGE).clamp(1, PAGE);
    let page: Vec<Value> = found.iter().take(size).map(|it| describe(it)).collect();
    let more = found.get(size).map(|next| ("x-next-token", next.started.to_string()));
    Ok((AppendHeaders(more), Json(page)).into_response())
}

fn parse_time(parameter: &str, text: Option<&str>) -> Result<Option<Timestamp>> {
    let parsed = text.map(str::parse).transpose();
    parsed.map_err(|fault| error!(Usage, "{parameter} is no time").caused_by(fault))
}

impl Filter {
    fn select(&self, mut all: Vec<Arc<Hosted>>) -> Result<Vec<Arc<Hosted>>> {
        let after = parse_time("startedAfter", self.started_after.as_deref())?;
        let wants_running = self.state.as_ref().is_none_or(|states| states.contains("running"));

        // The SDK quotes each key and value, and then the pairs.
        let pairs = form_urlencoded::parse(self.metadata.as_deref().unwrap_or("").as_bytes());
        let metadata: BTreeMap<_, _> =
            pairs.map(|(k, v)| (unescape_url(&k), unescape_url(&v))).collect();

        all.retain(|hosted| {
            let Instance { options, started, .. } = &*hosted.instance;
            wants_running
                && self.template.as_ref().is_none_or(|template| *template == options.template)
                && after.is_none_or(|after| *started >= after)
                && metadata.iter().all(|(key, value)| options.metadata.get(key) == Some(value))
        });
        Ok(all)
    }
}

/// One sample, taken now. The processor's share is the mean since the sample before.
pub async fn metrics(
    state: Shared,
    id: Path<String>,
    interval: Result<Query<Interval>, QueryRejection>,
) -> HttpResult<Json<Vec<Value>>> {
    let Interval { start, end } = interval?.0;
    let hosted = state.fleet.get(&id)?;
    let now = Timestamp::now();
    if !(start.unwrap_or(i64::MIN)..=end.unwrap_or(i64::MAX)).contains(&now.as_second()) {
        return Ok(Json(Vec::new()));
    }

    let sample = blocking(move || {
        let usage = hosted.session.usage();
        let spent = usage.cpu_micros.unwrap_or(0);
        let reading = &mut *lock(&hosted.last_cpu_reading);
        let (then, spent_then) = std::mem::replace(reading, (Instant::now(), spent));
        let busy = Duration::from_micros(spent.saturating_sub(spent_then));
        let share = busy.div_duration_f64(then.elapsed()) / cpu_count(&hosted) as f64;

        let used = hosted.session.disk_used();
        Ok(json!({
            "timestamp": now.to_string(),
            "timestampUnix": now.as_second(),
            "cpuCount": cpu_count(&hosted),
            "cpuUsedPct": (share * 100.0).min(100.0),
            "memUsed": usage.memory.unwrap_or(0),
            "memTotal": hosted.options.limits.memory_bytes().unwrap_or(0),
            "memCache": usage.page_cache.unwrap_or(0),
            "diskUsed": used,
            "diskTotal": used + free_disk(&state)?,
        }))
    });
    Ok(Json(vec![sample.await?]))
}

fn free_disk(state: &Shared) -> Result<u64> {
    let cache = state.templates.runner.store().directory("tmp")?;
    Ok(rustix::fs::statvfs(cache).map_or(0, |disk| disk.f_bavail * disk.f_frsize))
}

fn describe(hosted: &Hosted) -> Value {
    let options = &hosted.options;
    json!({
        "sandboxID": hosted.id,
        "templateID": options.template,
        "alias": options.template,
        "clientID": "ohpack",
        "envdVersion": ENVD_VERSION,
        "state": "running",
        "startedAt": hosted.started.to_string(),
        "endAt": hosted.ends().to_string(),
        "expiresAt": null,
        "pausedRetentionSeconds": null,
        "cpuCount": cpu_count(hosted),
        "memoryMB": options.limits.memory_mb.unwrap_or(0),
        "diskSizeMB": 0,
        "allowInternetAccess": options.network != Network::None,
        "metadata": options.metadata,
    })
}

fn with_token(hosted: &Hosted) -> Value {
    let mut description = describe(hosted);
    description["envdAccessToken"] = hosted.token.as_str().into();
    description
}

fn cpu_count(hosted: &Hosted) -> usize {
    let of_host = || std::thread::available_parallelism().map_or(1, usize::from);
    hosted.options.limits.cpus.map_or_else(of_host, |cpus| cpus.ceil() as usize)
}
