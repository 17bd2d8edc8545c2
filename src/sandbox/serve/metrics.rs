//! The server's own counters, in Prometheus's text format.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::support::error::ErrorKind;
use crate::support::workers::lock;

#[derive(Clone, Default)]
pub struct ErrorCounts(Arc<Mutex<BTreeMap<ErrorKind, u64>>>);

impl ErrorCounts {
    pub fn count(&self, kind: ErrorKind) {
        *lock(&self.0).entry(kind).or_default() += 1;
    }
}

pub fn render(errors: &ErrorCounts, sandboxes: usize) -> String {
    let mut text = format!(
        "# HELP ohpack_sandboxes Sandboxes that are running.\n\
         # TYPE ohpack_sandboxes gauge\n\
         ohpack_sandboxes {sandboxes}\n\
         # HELP ohpack_errors_total Refused requests, and commands and cells that failed.\n\
         # TYPE ohpack_errors_total counter\n"
    );
    for (kind, count) in lock(&errors.0).iter() {
        text += &format!("ohpack_errors_total{{error_type=\"{}\"}} {count}\n", type_name(*kind));
    }
    text
}

/// The `error_type` of JSON output.
pub fn type_name(kind: ErrorKind) -> String {
    serde_json::json!(kind).as_str().unwrap_or_default().to_owned()
}
