//! Checking a request for a sandbox against what the server offers.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::input::check_variables;
use crate::sandbox::serve::Settings;
use crate::sandbox::serve::instance::{SandboxOptions, Variables};
use crate::sandbox::{Limits, Network};
use crate::support::error::{Result, error};

const DEFAULT_SECONDS: u64 = 10 * 60;
const MAX_SECONDS: u64 = 24 * 60 * 60;

#[derive(Deserialize)]
pub struct NewSandbox {
    #[serde(rename = "templateID")]
    template: String,
    timeout: Option<u64>,
    metadata: Option<Variables>,
    #[serde(rename = "envVars")]
    variables: Option<Variables>,
    #[serde(rename = "cpuCount")]
    cpus: Option<f64>,
    #[serde(rename = "memoryMB")]
    memory_mb: Option<u64>,
    allow_internet_access: Option<bool>,
    /// Every sandbox has a token, whatever this says.
    #[serde(rename = "secure")]
    _secure: Option<bool>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

impl NewSandbox {
    pub fn check(self, settings: &Settings) -> Result<SandboxOptions> {
        if let Some((option, _)) = self.others.iter().find(|(_, value)| asks_for_something(value)) {
            return Err(error!(Unsupported, "ohpack serve does not support `{option}`"));
        }
        let variables = self.variables.unwrap_or_default();
        check_variables(&variables)?;

        let most = settings.limits;
        let limits = Limits {
            memory_mb: within(self.memory_mb, most.memory_mb, "--memory")?,
            cpus: within(self.cpus, most.cpus, "--cpus")?,
            ..most
        };
        limits.validate()?;

        let network = match (self.allow_internet_access, settings.network) {
            (Some(false), _) => Network::None,
            (Some(true), Network::None) => {
                return Err(error!(Unsupported, "this server gives sandboxes no network")
                    .help("start it with --network"));
            }
            (_, offered) => offered,
        };
        Ok(SandboxOptions {
            template: self.template,
            lifetime: lifetime(self.timeout.unwrap_or(DEFAULT_SECONDS))?,
            limits,
            network,
            metadata: self.metadata.unwrap_or_default(),
            variables,
            idempotency_key: None,
        })
    }
}

pub fn lifetime(seconds: u64) -> Result<Duration> {
    if seconds > MAX_SECONDS {
        return Err(error!(Usage, "a timeout can be {MAX_SECONDS} seconds at most, not {seconds}"));
    }
    Ok(Duration::from_secs(seconds))
}

fn within<T: PartialOrd + Display>(
    asked: Option<T>,
    most: Option<T>,
    flag: &str,
) -> Result<Option<T>> {
    match (asked, most) {
        (Some(asked), Some(most)) if asked > most => {
            Err(error!(Usage, "{asked} is more than the server's {flag}, which is {most}"))
        }
        (asked, most) => Ok(asked.or(most)),
    }
}

/// The SDK sends some options even when they are turned off.
fn asks_for_something(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => fields.values().any(asks_for_something),
        _ => true,
    }
}
