//! The user's settings for uv. uv reads them itself: we only point it at the project, add pip's
//! indexes, and note what would change a cached install.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Serialize;
use toml::{Table, Value};

use crate::source::settings::Settings;
use crate::support::error::{Result, error};
use crate::support::text;

/// A setting or a variable with one of these in its name bears on how a package is built.
const OF_BUILDS: [&str; 3] = ["binary", "build", "config-setting"];

/// The variables by which build back ends are told a version.
const OF_VERSIONS: [&str; 5] = [
    "SETUPTOOLS_SCM_",
    "PDM_BUILD_",
    "POETRY_DYNAMIC_VERSIONING_",
    "PBR_",
    "UV_DYNAMIC_VERSIONING_",
];

/// Variables that containers and CI often set, and that change no resolution.
const OF_THE_HOST: [&str; 5] =
    ["UV_CACHE_DIR", "UV_COMPILE_BYTECODE", "UV_HTTP_TIMEOUT", "UV_LINK_MODE", "UV_NATIVE_TLS"];

pub struct Config<'a> {
    settings: &'a Settings,
    project: Option<PathBuf>,
    /// Of each file, its top and its `[pip]`.
    tables: Vec<Table>,
}

/// All in the settings that can change what a pin or a project installs as.
#[derive(Serialize)]
pub struct OfBuilds {
    keys: Vec<(String, Value)>,
    variables: BTreeMap<String, String>,
}

impl<'a> Config<'a> {
    /// `project` is where uv starts to look for a `uv.toml` or a `[tool.uv]`. A file that cannot be
    /// read is left for uv to explain.
    pub fn read(settings: &'a Settings, project: Option<&Path>) -> Self {
        let project = project.and_then(|it| std::path::absolute(it.join(".")).ok());
        let in_folder = |folder: &Path| {
            let of_pyproject = || {
                table(&folder.join("pyproject.toml"))?.get("tool")?.get("uv")?.as_table().cloned()
            };
            table(&folder.join("uv.toml")).or_else(of_pyproject)
        };
        let searched = project.as_ref().filter(|_| settings.uv.reads_project);
        let own = searched.and_then(|it| it.ancestors().find_map(in_folder));

        let files = own.into_iter().chain(settings.uv.files.iter().filter_map(|it| table(it)));
        let tables =
            files.flat_map(|top| [top.get("pip").and_then(Value::as_table).cloned(), Some(top)]);
        Self { settings, project, tables: tables.flatten().collect() }
    }

    /// `has_index` says that the requirements name an index, which wins over pip's as it does in pip.
    pub fn command(&self, has_index: bool) -> Result<Command> {
        if self.has("target") {
            return Err(error!(
                Config,
                "uv's settings name a `target`, where it would install instead"
            )
            .help("take that out of [pip], or set UV_NO_CONFIG=1"));
        }
        let uv = &self.settings.uv;
        let mut command = Command::new(self.program());
        if let Some(project) = &self.project {
            command.arg("--project").arg(project);
        }
        let pip_index = uv.pip_index.as_ref().filter(|_| !has_index && !self.names_default_index());
        command.envs(pip_index.map(|url| ("UV_DEFAULT_INDEX", url)));
        command.envs(uv.extra_indexes.as_ref().map(|urls| ("UV_EXTRA_INDEX_URL", urls)));
        Ok(command)
    }

    /// A project that wants one version of uv has it on `PATH`, and ours is likely another.
    fn program(&self) -> PathBuf {
        let folders = self.settings.search_path.iter().flat_map(std::env::split_paths);
        let users = folders.map(|it| it.join("uv")).find(|it| it.is_file());
        users.filter(|_| self.has("required-version")).unwrap_or(program(self.settings).into())
    }

    /// Whether uv is left to itself, and so asks PyPI.
    pub fn is_default(&self) -> bool {
        let Settings { uv, variables, .. } = self.settings;
        let is_setting = |name: &String| name.starts_with("UV_") && !OF_THE_HOST.contains(&&**name);
        // A file that we cannot read has no table, and uv must get to say why.
        let folders = self.project.iter().flat_map(|it| it.ancestors());
        let mut files = folders.map(|it| it.join("uv.toml")).chain(uv.files.iter().cloned());
        self.tables.is_empty()
            && !files.any(|it| it.exists())
            && uv.pip_index.is_none()
            && uv.extra_indexes.is_none()
            && !variables.keys().any(is_setting)
    }

    fn has(&self, key: &str) -> bool {
        self.tables.iter().any(|table| table.contains_key(key))
    }

    pub fn of_builds(&self) -> OfBuilds {
        let is_of_builds = |name: &str| {
            let name = name.to_lowercase().replace('_', "-");
            OF_BUILDS.iter().any(|it| name.contains(it)) && !name.contains("concurrent")
        };
        let keys = self.tables.iter().flatten().filter(|(name, _)| is_of_builds(name));
        let mut variables = self.settings.variables.clone();
        variables.retain(|name, _| {
            (name.starts_with("UV_") && is_of_builds(name))
                || OF_VERSIONS.iter().any(|it| name.starts_with(it))
        });
        OfBuilds { keys: keys.map(|(name, it)| (name.clone(), it.clone())).collect(), variables }
    }

    fn names_default_index(&self) -> bool {
        let is_default =
            |index: &Value| index.get("default").and_then(Value::as_bool) == Some(true);
        self.tables.iter().any(|table| {
            table.contains_key("index-url")
                || table
                    .get("index")
                    .and_then(Value::as_array)
                    .is_some_and(|it| it.iter().any(is_default))
        })
    }
}

pub fn program(settings: &Settings) -> &Path {
    settings.uv.program.as_deref().unwrap_or(Path::new("uv"))
}

fn table(path: &Path) -> Option<Table> {
    toml::from_str(&text::read(path).ok()?).ok()
}
