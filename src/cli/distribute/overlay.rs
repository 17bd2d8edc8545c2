//! `ohpack overlay`

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Serialize;

use super::Context;
use crate::build::Builder;
use crate::build::overlay::{
    self, Check, Forecast, Outcome, Overlay, ResultsFile, Shard, Status, Template, Toolboxes,
};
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
    /// Attach the toolbox's SBOM to each result, for scanners
    #[arg(long)]
    sbom: bool,
    /// Say what would move and what would be written, and create nothing in a target
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    recipe_args: RecipeArgs,
    #[command(flatten)]
    check: CheckFlag,
}

#[derive(Serialize)]
struct Report<'a> {
    results: &'a [Outcome],
    failed: usize,
    transfer: Forecast,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        if self.sbom && !self.to.is_in_registry() {
            return Err(error!(Usage, "--sbom needs a registry to attach it in")
                .help("`ohpack sbom IMAGE` prints it"));
        }
        let all = overlay::plan(&self.read_bases()?, &self.to)?;
        let listed: Vec<String> = all.iter().map(|job| job.listed.clone()).collect();
        let (jobs, others) = match self.shard {
            Some(shard) => shard.split(all),
            None => (all, Vec::new()),
        };
        let results = self.results.as_deref().map(ResultsFile::create).transpose()?;

        let builder = self.recipe_args.builder(context)?;
        let checker = self.check.checker(&builder.transports.store)?;
        let check: Check = &|artifact: &Artifact| checker.warnings(artifact);
        let overlay = Overlay {
            transports: &builder.transports,
            toolboxes: self.toolboxes(&builder)?,
            writer: &builder.writer,
            check: checker.0.is_some().then_some(check),
            attaches_sbom: self.sbom,
            dry_run: self.dry_run,
            width: context.jobs.map(usize::from),
        };
        let (outcomes, transfer) = overlay.run(&jobs, &others);

        results.map_or(Ok(()), |file| file.finish(&outcomes, &listed))?;
        let failed = outcomes.iter().filter(|outcome| outcome.status == Status::Failed).count();
        let report = Report { results: &outcomes, failed, transfer };
        let printed = context.print(&report, |out| {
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
