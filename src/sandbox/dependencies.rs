//! Python packages as one more layer on any image that has a Python.
//!
//! Only wheels are installed, because building anything else would run its code on the host.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::backend::Keep;
use super::code::run_python;
use super::runner::Runner;
use super::spec::Process;
use crate::oci::image::{Annotations, Config, Image, Layer};
use crate::oci::layer::LayerWriter;
use crate::source::{Settings, python};
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::path::ImagePath;
use crate::support::platform::Arch;
use crate::support::progress::Task;
use crate::support::store::Store;
use crate::support::tree::{Origin, Scan};
use crate::support::{program, text};

const SITE: &str = "/.ohpack/site-packages";
const DESCRIBE: &str = include_str!("describe_python.py");

/// By the digest of an image's config.
const TARGETS: &str = "python-targets-1";
/// By target and requirements.
const LAYERS: &str = "dependency-layers-1";

/// The minor versions of glibc that uv has a platform for, newest first.
const MANYLINUX: [u32; 6] = [39, 36, 34, 31, 28, 17];

/// What wheels must fit, in uv's words.
#[derive(Serialize, Deserialize)]
struct Target {
    version: String,
    platform: String,
}

/// Resolves `requirements` the first time, and reuses that layer until the cache is pruned.
pub fn add(
    image: &Image,
    requirements: &[String],
    runner: &Runner,
    settings: &Settings,
    offline: bool,
) -> Result<Image> {
    if requirements.is_empty() {
        return Ok(image.clone());
    }
    let image = runner.fit_ahead(image.clone())?;
    let layer = layer(&target(&image, runner)?, requirements, runner.store(), settings, offline)?;

    let mut config = image.config.clone();
    let search_path = [Some(SITE.to_owned()), config.variable("PYTHONPATH")];
    let search_path: Vec<String> = search_path.into_iter().flatten().collect();
    config.set_variable("PYTHONPATH", Some(search_path.join(":").trim_end_matches(':')));
    config.set("history", config.history(image.layers.len() + 1));

    Ok(Image::assemble(config, [image.layers, vec![layer]].concat(), Annotations::new()))
}

/// A variable's new value, with what [`add`] put in the image's.
pub fn still_found(config: &Config, name: &str, value: &str) -> String {
    let is_ours =
        name == "PYTHONPATH" && config.variable(name).is_some_and(|it| it.starts_with(SITE));
    if is_ours { format!("{value}:{SITE}") } else { value.to_owned() }
}

fn target(image: &Image, runner: &Runner) -> Result<Target> {
    let key = image.config_blob.descriptor.digest;
    if let Some(target) = runner.store().record(TARGETS, &key) {
        return Ok(target);
    }

    let mut job = runner.job(Duration::from_secs(60));
    job.spec.process = Process::in_image(&image.config, Vec::new());
    let launcher = runner.prepare(image, Keep::Throwaway)?;
    let (_, outcome) = run_python(&job, &image.config, &*launcher, &["-Sc", DESCRIBE])?;
    if let Some(fault) = outcome.error {
        return Err(fault);
    }

    let target = image.platform().arch().and_then(|arch| Target::parse(&outcome.stdout, arch));
    let target =
        target.ok_or_else(|| error!(Image, "no wheels fit the Python {:?}", outcome.stdout))?;
    runner.store().put_record(TARGETS, &key, &target)?;
    Ok(target)
}

impl Target {
    fn parse(description: &str, arch: Arch) -> Option<Self> {
        let (version, library) = description.trim().split_once(' ')?;
        let system = match library.strip_prefix("glibc 2.") {
            None => "unknown-linux-musl".to_owned(),
            Some(minor) => {
                let minor: u32 = minor.split('.').next()?.parse().ok()?;
                format!("manylinux_2_{}", MANYLINUX.iter().find(|known| **known <= minor)?)
            }
        };
        Some(Self { version: version.to_owned(), platform: format!("{}-{system}", arch.machine()) })
    }
}

fn layer(
    target: &Target,
    requirements: &[String],
    store: &Store,
    settings: &Settings,
    offline: bool,
) -> Result<Layer> {
    let mut requirements = requirements.to_vec();
    requirements.sort();
    requirements.dedup();

    let key = Digest::of_json(&(target, &requirements));
    let writer = LayerWriter::for_local_use(store);
    if let Some((blob, diff_id)) = store.record(LAYERS, &key)
        && let Some(written) = writer.recall(&blob, diff_id)
    {
        return Ok(Layer::from(&written));
    }
    let names = text::list(&requirements);
    if offline {
        return Err(
            error!(Offline, "the cache has no layer for {names}").help("run without --offline")
        );
    }

    let task = Task::spinner(format_args!("installing {names}"));
    let scratch = store.scratch()?;
    let mut uv = python::uv_command(settings)?;
    uv.args(["pip", "install", "--quiet", "--only-binary=:all:", "--link-mode=copy"]);
    uv.arg(format!("--python-version={}", target.version));
    uv.arg(format!("--python-platform={}", target.platform));
    uv.args(["--target=site", "--"]).args(&requirements).current_dir(scratch.path());
    program::output(&mut uv, "install uv, as with `pip install uv`")?;

    // Their scripts start with the path of the host's Python.
    let skip = |path: &std::path::Path| path.starts_with("bin");
    let scan = Scan { origin: &Origin::named("the dependencies"), verbatim: false, skip: &skip };
    let tree = scan.read(&scratch.join("site"), &ImagePath::new(SITE))?;
    let written = writer.write("dependencies", &tree, None)?;
    store.put_record(LAYERS, &key, &(written.blob.digest, written.diff_id))?;

    task.finish("done");
    Ok(Layer::from(&written))
}
