//! Applying a recipe's `[image]` to a base's config, in a way that can be undone.

use serde_json::{Value, json};

use super::label::Replacement;
use super::{LABEL, Spec, exports};
use crate::oci::image::Config;
use crate::recipe::{FitTime, PathPlace};

struct Editor<'a> {
    config: &'a mut Config,
    replaced: Vec<Replacement>,
}

/// Returns what was replaced, and warnings.
pub fn apply(spec: &Spec, config: &mut Config) -> (Vec<Replacement>, Vec<String>) {
    let settings = &spec.image;
    let mut editor = Editor { config, replaced: Vec::new() };

    for (name, value) in &settings.env {
        editor.set("Env", Some(name), json!(value));
    }
    editor.extend_path(&spec.prefix.join("bin").to_string(), settings.path.unwrap_or_default());
    if !spec.exports.is_empty() {
        let search_path = exports::extend_path(spec, &editor.config.search_path());
        editor.set("Env", Some("PATH"), json!(search_path));
    }
    for (key, value) in &settings.labels {
        editor.set("Labels", Some(key), json!(value));
    }
    for port in &settings.ports {
        editor.set("ExposedPorts", Some(&format!("{port}/tcp")), json!({}));
    }
    for (setting, value) in [("User", &settings.user), ("WorkingDir", &settings.workdir)] {
        if value.is_some() {
            editor.set(setting, None, json!(value));
        }
    }

    let warnings = editor.set_command(spec).into_iter().collect();
    if spec.fit.when == FitTime::Start && !spec.fit.asks_for_nothing() {
        editor.fit_at_start(spec);
    }
    (editor.replaced, warnings)
}

/// Puts back each value that nobody has changed since.
pub fn undo(replaced: &[Replacement], config: &mut Config) {
    for Replacement { setting, key, was, now } in replaced.iter().rev() {
        if read(config, setting, key.as_deref()) == *now {
            write(config, setting, key.as_deref(), was.clone());
        }
    }
    write(config, "Labels", Some(LABEL), Value::Null);
}

impl Editor<'_> {
    fn set(&mut self, setting: &str, key: Option<&str>, now: Value) {
        let was = read(self.config, setting, key);
        if was != now {
            write(self.config, setting, key, now.clone());
            self.replaced.push(Replacement {
                setting: setting.into(),
                key: key.map(Into::into),
                was,
                now,
            });
        }
    }

    fn extend_path(&mut self, bin: &str, place: PathPlace) {
        let present = self.config.search_path();
        let mut directories: Vec<&str> = present.split(':').collect();
        match place {
            PathPlace::First => directories.insert(0, bin),
            PathPlace::Last if !directories.contains(&bin) => directories.push(bin),
            PathPlace::Last | PathPlace::None => return,
        }
        self.set("Env", Some("PATH"), json!(directories.join(":")));
    }

    /// Docker's rule: a new entrypoint clears the base's `Cmd`, and a new `Cmd` keeps its entrypoint.
    fn set_command(&mut self, Spec { image, .. }: &Spec) -> Option<String> {
        let listed =
            |words: &Option<Vec<String>>| json!(words.as_ref().filter(|it| !it.is_empty()));
        if image.entrypoint.is_some() {
            self.set("Entrypoint", None, listed(&image.entrypoint));
        }
        if image.entrypoint.is_some() || image.cmd.is_some() {
            self.set("Cmd", None, listed(&image.cmd));
        }

        let inherited = self.config.entrypoint();
        (image.entrypoint.is_none() && image.cmd.is_some() && !inherited.is_empty()).then(|| {
            format!(
                "the base's entrypoint {inherited:?} will receive `cmd` as its arguments; \
                 `entrypoint = []` under [image] removes it"
            )
        })
    }

    /// The container starts as root in `oh-init`, which becomes the user once all is in place.
    fn fit_at_start(&mut self, spec: &Spec) {
        let mut entrypoint = vec![spec.prefix.join("bin/oh-init").to_string()];
        if let Some(user) = self.config.user() {
            entrypoint.extend(["--as".into(), user.into()]);
        }
        // An engine would create a missing working directory as root's, before `oh-init` could.
        if let Some(directory) = self.config.working_dir() {
            entrypoint.extend(["--in".into(), directory.into()]);
        }
        entrypoint.push("--".into());
        entrypoint.extend(self.config.entrypoint());

        self.set("Entrypoint", None, json!(entrypoint));
        self.set("User", None, Value::Null);
        self.set("WorkingDir", None, Value::Null);
    }
}

fn read(config: &Config, setting: &str, key: Option<&str>) -> Value {
    match (setting, key) {
        ("Env", Some(name)) => json!(config.variable(name)),
        (_, Some(key)) => config.setting(setting)[key].clone(),
        (_, None) => config.setting(setting).clone(),
    }
}

fn write(config: &mut Config, setting: &str, key: Option<&str>, value: Value) {
    match (setting, key) {
        ("Env", Some(name)) => config.set_variable(name, value.as_str()),
        (_, Some(key)) if value.is_null() => {
            let mut map = config.setting(setting).as_object().cloned().unwrap_or_default();
            map.remove(key);
            config.set_setting(setting, json!(Some(map).filter(|map| !map.is_empty())));
        }
        (_, Some(key)) => config.insert_in_setting(setting, key, value),
        (_, None) => config.set_setting(setting, value),
    }
}
