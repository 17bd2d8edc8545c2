//! Linking one conda package into an environment: its files, with the environment's path written
//! where the package holds a placeholder.

use std::sync::Arc;

use memchr::memmem;
use serde::Deserialize;
use serde_json::Value;

use crate::oci::layer::Pack;
use crate::recipe;
use crate::recipe::lock::Pin;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::tree::{Content, Ecosystem, Entry, Node, Origin, Package, Patch, Tree};

pub struct Unlinked {
    pub origin: Arc<Origin>,
    files: Tree,
    index: Value,
}

#[derive(Deserialize)]
struct Listed {
    #[serde(rename = "_path")]
    path: String,
    prefix_placeholder: Option<String>,
    file_mode: Option<String>,
}

impl Unlinked {
    pub fn read(pin: &Pin, pack: &Pack, channel: &str) -> Result<Self> {
        let mut files = Tree::default();
        for (path, entry) in pack.entries(&Origin::named(&pin.name)) {
            files.insert(path, entry)?;
        }

        let index = json(&files, "index.json")?;
        let text = |key| index[key].as_str().map(str::to_owned);
        let package = Package {
            namespace: Some(channel.into()),
            arch: text("subdir"),
            license: text("license"),
            digest: Some(pin.digest()?),
            ..Package::new(Ecosystem::Conda, &pin.name, &pin.version)
        };
        Ok(Self { origin: package.into(), files, index })
    }

    pub fn name(&self) -> &str {
        self.index["name"].as_str().unwrap_or_default()
    }

    pub fn is_noarch_python(&self) -> bool {
        self.index["noarch"] == "python"
    }

    pub fn dependencies(&self) -> impl Iterator<Item = &str> {
        strings(&self.index["depends"]).map(recipe::package_name)
    }

    /// Adds the package to `tree` under `root`, and returns its commands. `python` is as `3.12`.
    pub fn link(
        &self,
        root: &ImagePath,
        python: Option<&str>,
        tree: &mut Tree,
    ) -> Result<Vec<ImagePath>> {
        let listed: Vec<Listed> = serde_json::from_value(
            json(&self.files, "paths.json")?["paths"].take(),
        )
        .map_err(|fault| error!(Source, "its info/paths.json is malformed").caused_by(fault))?;

        let mut linked = Vec::new();
        for file in listed {
            let Some(mut entry) = self.files.get(&ImagePath::new(&file.path)).cloned() else {
                continue;
            };
            if let (Some(placeholder), Some(content)) = (&file.prefix_placeholder, entry.content())
            {
                let is_binary = file.file_mode.as_deref() == Some("binary");
                entry.node = Node::File(relocated(content, placeholder, root, is_binary)?);
            }
            linked.push((self.place(&file.path, python.unwrap_or_default()), entry));
        }
        linked.extend(self.entry_points(root)?);
        linked.extend(self.licences_and_record());

        let mut commands = Vec::new();
        for (path, entry) in linked {
            let path = root.join(path);
            commands.extend((path.parent() == root.join("bin")).then(|| path.clone()));
            // As in conda, of two packages with one path the later wins.
            let path = path.resolve_parent(|link| tree.read_link(link)).unwrap_or(path);
            tree.replace(path, Entry { origin: self.origin.clone(), ..entry })?;
        }
        Ok(commands)
    }

    fn place(&self, path: &str, python: &str) -> String {
        match path.split_once('/').filter(|_| self.is_noarch_python()) {
            Some(("site-packages", _)) => format!("lib/python{python}/{path}"),
            Some(("python-scripts", rest)) => format!("bin/{rest}"),
            _ => path.to_owned(),
        }
    }

    /// Each is declared as `name = module:function`.
    fn entry_points(&self, root: &ImagePath) -> Result<Vec<(String, Entry)>> {
        let script = |declared: &str| {
            let (name, (module, function)) = declared
                .split_once('=')
                .and_then(|(name, it)| Some((name, it.split_once(':')?)))?;
            let (module, function) = (module.trim(), function.split('[').next()?.trim());
            let python = root.join("bin/python");
            let text = format!(
                "#!{python}\nimport sys\nimport {module} as module\n\nif __name__ == '__main__':\n    sys.exit(module.{function}())\n"
            );
            Some((format!("bin/{}", name.trim()), Entry::file(text, 0o755, &self.origin)))
        };
        Ok(strings(&json(&self.files, "link.json")?["noarch"]["entry_points"])
            .filter_map(script)
            .collect())
    }

    /// Its licences, and the record by which micromamba knows that it is installed.
    fn licences_and_record(&self) -> Vec<(String, Entry)> {
        let (name, licences) = (self.name(), ImagePath::new("/info/licenses"));
        let moved = self.files.under(&licences).filter_map(|(path, entry)| {
            let below = String::from_utf8_lossy(path.strip_prefix(&licences)?);
            Some((format!("share/licenses/{name}/{below}"), entry.clone()))
        });

        let text = |key| self.index[key].as_str().unwrap_or_default();
        let record = format!("conda-meta/{name}-{}-{}.json", text("version"), text("build"));
        moved.chain([(record, Entry::file(self.index.to_string(), 0o644, &self.origin))]).collect()
    }
}

/// In a binary, each string keeps its length: what follows the placeholder moves up, and NULs fill in.
fn relocated(
    content: &Content,
    placeholder: &str,
    root: &ImagePath,
    is_binary: bool,
) -> Result<Content> {
    let bytes = content.bytes()?;
    let replace = |text: &[u8]| {
        let (mut replaced, mut done) = (Vec::new(), 0);
        for at in memmem::find_iter(text, placeholder) {
            replaced.extend([&text[done..at], root.as_bytes()].concat());
            done = at + placeholder.len();
        }
        [&replaced, &text[done..]].concat()
    };
    if !is_binary {
        return Ok(replace(&bytes).into());
    }
    if root.as_bytes().len() > placeholder.len() {
        return Err(error!(
            Source,
            "it was built with too short a placeholder to be moved to {root}"
        ));
    }

    let (mut patches, mut done) = (Vec::new(), 0);
    while let Some(start) = memmem::find(&bytes[done..], placeholder.as_bytes()).map(|at| done + at)
    {
        done = memchr::memchr(0, &bytes[start..]).map_or(bytes.len(), |length| start + length);
        let mut text = replace(&bytes[start..done]);
        text.resize(done - start, 0);
        patches.push(Patch::new(start, text));
    }
    Ok(content.clone().patched(patches))
}

/// A file of `info/`; null if there is none.
fn json(files: &Tree, name: &str) -> Result<Value> {
    let Some(content) = files.get(&ImagePath::new("info").join(name)).and_then(Entry::content)
    else {
        return Ok(Value::Null);
    };
    serde_json::from_slice(&content.bytes()?)
        .map_err(|fault| error!(Source, "its info/{name} is malformed").caused_by(fault))
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}
