//! `ohpack mount`

use serde_json::{Value, json};

use crate::build::Builder;
use crate::build::delivery::{Mounts, Prefix, Volume};
use crate::cli::Context;
use crate::cli::context::print_json;
use crate::cli::recipe_args::RecipeArgs;
use crate::oci::image::Name;
use crate::oci::transport::ImageRef;
use crate::recipe;
use crate::support::error::{Context as _, Result};
use crate::support::platform::Arch;
use crate::support::progress;

const EXAMPLES: &str = r#"Examples:
  docker run $(ohpack mount ohpack.toml --for docker) IMAGE codex --version
  harbor run --mounts "$(ohpack mount ohpack.toml --for harbor)" …
  ohpack mount ohpack.toml --for compose --service task > ohpack.yaml
  ohpack mount registry.example/agent:1 --for kubernetes

The files stay in the cache until `ohpack cache prune` finds them unmounted."#;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A recipe, or an image that `ohpack build` made
    #[arg(default_value = recipe::DEFAULT_FILE)]
    toolbox: String,
    /// Whose arguments or fragment to print
    #[arg(long = "for", value_enum, value_name = "TOOL")]
    tool: Tool,
    /// The name of Compose's service, or of the pod's container
    #[arg(long, value_name = "NAME", default_value = "main")]
    service: String,
    /// The containers' platform [default: the host's]
    #[arg(long, value_name = "OS/ARCH")]
    platform: Option<Arch>,
    #[command(flatten)]
    recipe_args: RecipeArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Tool {
    Docker,
    Podman,
    Compose,
    Harbor,
    Kubernetes,
    Apptainer,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let builder = self.recipe_args.builder(context)?;
        let (prefix, pushed) = self.prefix(&builder)?;
        if prefix.exports.is_empty() {
            let bin = prefix.path.join("bin");
            progress::note(format_args!(
                "the recipe has no `export`, so its commands are only in {bin}"
            ));
        }
        if let Some(name) = pushed.filter(|_| self.tool == Tool::Kubernetes) {
            return print_json(&Volume::Image(name).pod(&prefix, &self.service));
        }

        let mounts = Mounts::new(&prefix, &prefix.unpacked(&builder.transports.store)?)?;
        match self.tool {
            Tool::Docker | Tool::Apptainer => print_arguments(context, &mounts, &[]),
            // Under SELinux, a container may read only files that have its label.
            Tool::Podman => print_arguments(context, &mounts, &["relabel=shared"]),
            Tool::Compose => print_json(&mounts.compose(&self.service)),
            Tool::Harbor => print_line(context, &mounts.volumes()),
            Tool::Kubernetes => {
                progress::note(
                    "this is a hostPath, for a node on this machine; for others, name a pushed image",
                );
                print_json(
                    &Volume::HostPath(mounts.0[0].source.clone()).pod(&prefix, &self.service),
                )
            }
        }
    }

    /// With its name and digest, if it is in a registry.
    fn prefix(&self, builder: &Builder) -> Result<(Prefix, Option<Name>)> {
        let arch = self.platform.unwrap_or(Arch::host());
        if let Some(recipe) = self.recipe_args.load_unless_image(&self.toolbox)? {
            return Ok((Prefix::of_toolbox(&builder.toolbox(&recipe, arch)?), None));
        }

        let reference: ImageRef = self.toolbox.parse()?;
        let opened = builder.transports.open(&reference)?;
        let image = opened.image(Some(&arch.platform())).context(|| &reference)?;
        let prefix = Prefix::of_image(&image, &builder.transports.store).context(|| &reference)?;
        match reference {
            ImageRef::Registry(name) => Ok((prefix, Some(name.repository.at(opened.digest())))),
            _ => Ok((prefix, None)),
        }
    }
}

/// Quoted only where a path needs it, so that `$(…)` serves everywhere else.
fn print_arguments(context: &Context, mounts: &Mounts, more: &[&str]) -> Result<()> {
    let arguments = mounts.arguments(more);
    let is_plain =
        |word: &str| word.chars().all(|c| c.is_alphanumeric() || "-_=,./+@:".contains(c));
    let quoted = |word: &String| match shlex::try_quote(word) {
        Ok(quoted) if !is_plain(word) => quoted.into_owned(),
        _ => word.clone(),
    };
    let line = arguments.iter().map(quoted).collect::<Vec<_>>().join(" ");
    if !arguments.iter().all(|word| is_plain(word)) && !context.json {
        progress::note("the cache's path needs quotes, so give this line to `eval`");
    }
    context
        .print(&json!({"arguments": arguments, "mounts": mounts.0}), |out| writeln!(out, "{line}"))
}

fn print_line(context: &Context, value: &Value) -> Result<()> {
    context.print(value, |out| writeln!(out, "{value}"))
}
