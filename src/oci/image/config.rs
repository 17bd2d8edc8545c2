//! An image's config, kept as raw JSON so that keys we do not know survive a rebuild.

use serde_json::{Map, Value, json};

use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::json;
use crate::support::platform::Platform;

/// What runtimes use when an image sets no `PATH`.
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Clone, Debug)]
pub struct Config(Map<String, Value>);

impl Config {
    pub fn empty(platform: &Platform) -> Self {
        let mut config = Self(Map::new());
        config.set("os", platform.os.as_str());
        config.set("architecture", platform.architecture.as_str());
        config.set("config", Map::new());
        config
    }

    pub fn parse(bytes: &[u8], digest: &Digest) -> Result<Self> {
        serde_json::from_slice(bytes)
            .map(Self)
            .map_err(|fault| error!(Image, "blob {digest} is not an image config").caused_by(fault))
    }

    pub fn to_json(&self) -> Value {
        Value::Object(self.0.clone())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        json::sorted(&self.0).into_bytes()
    }

    /// A top-level key, such as `created`.
    pub fn get(&self, key: &str) -> &Value {
        self.0.get(key).unwrap_or(&Value::Null)
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.0.insert(key.to_owned(), value.into());
    }

    pub fn platform(&self) -> Platform {
        let text = |key| self.get(key).as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        Platform {
            os: text("os").unwrap_or_default(),
            architecture: text("architecture").unwrap_or_default(),
            variant: text("variant"),
        }
    }

    pub fn diff_ids(&self) -> Result<Vec<Digest>> {
        strings(&self.get("rootfs")["diff_ids"]).iter().map(|text| text.parse()).collect()
    }

    pub fn set_diff_ids(&mut self, diff_ids: impl Iterator<Item = Digest>) {
        self.set("rootfs", json!({"type": "layers", "diff_ids": diff_ids.collect::<Vec<_>>()}));
    }

    /// The history, cut or filled so that exactly `layers` of its steps make a layer.
    pub fn history(&self, layers: usize) -> Vec<Value> {
        let recorded = self.get("history").as_array().cloned().unwrap_or_default();
        let mut unclaimed = layers;
        let mut history = Vec::new();
        for mut step in recorded.into_iter().filter(Value::is_object) {
            match (Self::makes_layer(&step), unclaimed) {
                (true, 0) => step["empty_layer"] = true.into(),
                (true, _) => unclaimed -= 1,
                (false, _) => {}
            }
            history.push(step);
        }
        history.resize(history.len() + unclaimed, json!({}));
        history
    }

    pub fn makes_layer(step: &Value) -> bool {
        step["empty_layer"] != true
    }

    /// A key of the inner `config` object, such as `Cmd`, which says how a container starts.
    pub fn setting(&self, key: &str) -> &Value {
        &self.get("config")[key]
    }

    /// Null removes the setting.
    pub fn set_setting(&mut self, key: &str, value: impl Into<Value>) {
        let mut settings = self.get("config").as_object().cloned().unwrap_or_default();
        match value.into() {
            Value::Null => settings.remove(key),
            value => settings.insert(key.to_owned(), value),
        };
        self.set("config", settings);
    }

    /// Adds one key to a setting that is a map, such as `Labels`.
    pub fn insert_in_setting(&mut self, setting: &str, key: &str, value: impl Into<Value>) {
        let mut map = self.setting(setting).as_object().cloned().unwrap_or_default();
        map.insert(key.to_owned(), value.into());
        self.set_setting(setting, map);
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.setting("Labels")[key].as_str()
    }

    pub fn entrypoint(&self) -> Vec<String> {
        strings(self.setting("Entrypoint"))
    }

    pub fn cmd(&self) -> Vec<String> {
        strings(self.setting("Cmd"))
    }

    pub fn user(&self) -> Option<&str> {
        self.setting("User").as_str().filter(|user| !user.is_empty())
    }

    pub fn working_dir(&self) -> Option<&str> {
        self.setting("WorkingDir").as_str().filter(|directory| !directory.is_empty())
    }

    /// `NAME=value` pairs.
    pub fn env(&self) -> Vec<String> {
        strings(self.setting("Env"))
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        let value = |pair: &String| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned());
        self.env().iter().rev().find_map(value)
    }

    /// The `PATH` that a container of this image starts with.
    pub fn search_path(&self) -> String {
        self.variable("PATH").filter(|path| !path.is_empty()).unwrap_or(DEFAULT_PATH.to_owned())
    }

    /// `None` removes the variable.
    pub fn set_variable(&mut self, name: &str, value: Option<&str>) {
        let mut env = self.env();
        let is_it = |pair: &String| pair.split('=').next() == Some(name);
        let place = env.iter().position(is_it).unwrap_or(env.len());
        env.retain(|pair| !is_it(pair));
        if let Some(value) = value {
            env.insert(place, format!("{name}={value}"));
        }
        self.set_setting("Env", env);
    }
}

/// Docker reads a lone string as a list of one.
fn strings(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}
