//! `ohpack overlay`

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::json;

use super::Context;
use crate::build::Builder;
use crate::build::overlay::{self, Overlay, ResultsFile, Shard, Status, Template, Toolboxes};
use crate::cli::execute::CheckFlag;
use crate::cli::recipe_args::RecipeArgs;
use crate::oci::image::Artifact;
use crate::support::error::{Context as _, ErrorKind, Result, error};
use crate::support::platform::Arch;
use crate::support::text;

const EXAMPLES: &str = "Examples:
  ohpack overlay ohpack.toml --bases bases.txt --to 'registry.example/agent/{name}:{tag}'
  ohpack overlay registry.example/toolbox --bases bases.txt \\
      --to 'registry.example/{repo}:{tag}-agent' --results results.jsonl --shard 2/8
  ohpack overlay oci:toolbox --bases - --to 'oci:out:{name}' --dry-run

The exit status is 1 if any base failed. A second run does only what is missing or stale.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A recipe, or an image that `ohpack build` made
    toolbox: String,
    /// One image on each line, with # for comments; - is stdin
    #[arg(long, value_name = "FILE")]
    bases: PathBuf,
    /// Where each result goes: {repo} is the base's path without its {host}, {name} that path's
    /// last part, {tag} its tag
    #[arg(long, value_name = "TEMPLATE")]
    to: Template,
    /// Write each base's image and digest, or its error, as JSON Lines
    #[arg(long, value_name = "FILE")]
    results: Option<PathBuf>,
    /// Do every Nth base; I runs from 0 to N-1, or from 1 to N
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Only these platforms of each base [default: all that the toolbox has]
    #[arg(long, value_name = "OS/ARCH", value_delimiter = ',')]
    platform: Vec<Arch>,
    /// Say what would be written, and write no image
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    recipe_args: RecipeArgs,
    #[command(flatten)]
    check: CheckFlag,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let mut jobs = overlay::plan(&self.read_bases()?, &self.to)?;
        if let Some(shard) = self.shard {
            jobs = shard.select(jobs);
        }
        let results = self.results.as_deref().map(ResultsFile::create).transpose()?;

        let builder = self.recipe_args.builder(context)?;
        let (transports, writer) = (&builder.transports, &builder.writer);
        let checker = self.check.checker(&transports.store)?;
        let check = &|artifact: &Artifact| checker.require_pass(artifact);
        let toolboxes = self.toolboxes(&builder)?;
        let overlay = Overlay { transports, toolboxes, writer, check, dry_run: self.dry_run };
        let outcomes = overlay.run(&jobs, context.jobs.map_or(overlay::DEFAULT_JOBS, usize::from));

        results.map_or(Ok(()), |file| file.finish(&outcomes))?;
        let failed = outcomes.iter().filter(|outcome| outcome.status == Status::Failed).count();
        let printed = context.print(&json!({"results": outcomes, "failed": failed}), |out| {
            outcomes.iter().try_for_each(|outcome| writeln!(out, "{outcome}"))
        });
        match printed {
            Err(failure) if failure.kind() != ErrorKind::ClosedPipe => Err(failure),
            _ => Ok(ExitCode::from(u8::from(failed > 0))),
        }
    }

    fn toolboxes<'a>(&self, builder: &'a Builder) -> Result<Toolboxes<'a>> {
        let Some(recipe) = self.recipe_args.load_unless_image(&self.toolbox)? else {
            return Toolboxes::carried_by(
                &self.toolbox.parse()?,
                &self.platform,
                &builder.transports,
            );
        };
        builder.check_lock(&recipe, &self.platform)?;
        Ok(Toolboxes::made_by(move |arch| builder.toolbox(&recipe, arch), &self.platform))
    }

    fn read_bases(&self) -> Result<String> {
        if self.bases == Path::new("-") {
            let mut bytes = Vec::new();
            std::io::stdin().read_to_end(&mut bytes)?;
            return text::decode(&bytes).context(|| "stdin");
        }

        let list = text::read(&self.bases)?;
        let real = |path: &PathBuf| path.canonicalize().ok();
        if self
            .results
            .as_ref()
            .is_some_and(|results| results.exists() && real(results) == real(&self.bases))
        {
            return Err(error!(Usage, "--results would overwrite the list of bases"));
        }
        Ok(list)
    }
}
