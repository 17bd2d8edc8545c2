//! `ohpack publish`

use std::path::PathBuf;

use super::Context;
use crate::build::publish::github::Actions;
use crate::build::publish::{self, Published, Publisher, Release, Signer};
use crate::cli::environment;
use crate::cli::execute::CheckFlag;
use crate::cli::recipe_args::RecipeArgs;
use crate::oci::image::{Name, Repository};
use crate::oci::transport::ImageRef;
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::platform::Arch;

const EXAMPLES: &str = "Examples:
  ohpack publish ohpack.toml --repo registry.example/team/toolbox --sign
  ohpack publish ohpack.toml --repo registry.example/team/toolbox --key cosign.key --locked
  ohpack publish --repo registry.example/team/toolbox --promote sha256:HEX

The tags are sha-<commit>, the version if the commit has a tag such as v1.2.0, and latest.";

const FOR_BUILDING: [&str; 9] =
    ["recipe", "base", "platform", "tag", "revision", "sign", "key", "check", "RecipeArgs"];

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A recipe, or a directory that has an ohpack.toml
    #[arg(required_unless_present = "promote")]
    recipe: Option<PathBuf>,
    /// The repository, without a tag
    #[arg(long, value_name = "NAME", value_parser = parse_repository)]
    repo: Repository,
    /// Build nothing, and move `latest` to this digest
    #[arg(long, value_name = "DIGEST", conflicts_with_all = FOR_BUILDING)]
    promote: Option<Digest>,
    /// Use this base in place of the recipe's
    #[arg(long, value_name = "REF")]
    base: Option<ImageRef>,
    /// The platforms of the index
    #[arg(long, value_name = "OS/ARCH", value_delimiter = ',', default_values_t = Arch::ALL)]
    platform: Vec<Arch>,
    /// One more tag
    #[arg(short, long, value_parser = parse_tag)]
    tag: Vec<String>,
    /// The commit that is published [default: the HEAD of the recipe's repository]
    #[arg(long, value_name = "COMMIT")]
    revision: Option<String>,
    /// Sign with cosign, keyless and in Sigstore's public log unless there is a --key
    #[arg(long)]
    sign: bool,
    /// Sign with this cosign key: a file, env://NAME or a KMS URI
    #[arg(long)]
    key: Option<String>,
    /// Record the signature of --key in Sigstore's public log too
    #[arg(long, requires = "key")]
    transparency_log: bool,
    #[command(flatten)]
    recipe_args: RecipeArgs,
    #[command(flatten)]
    check: CheckFlag,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let actions = environment::github_actions();
        let published = match self.promote {
            Some(digest) => {
                Publisher::connect(&context.transports()?, &self.repo)?.promote(digest)?
            }
            None => self.publish(context, &actions)?,
        };
        actions.report(&published)?;
        context.print(&published, |out| writeln!(out, "{}", published.image))
    }

    fn publish(&self, context: &Context, actions: &Actions) -> Result<Published> {
        let recipe = self.recipe_args.load(&self.recipe.clone().unwrap_or_default())?;
        let source_date = environment::source_date()?;
        let release = Release::detect(&recipe, self.revision.clone(), source_date, actions)?;
        let signer = self.signer();
        signer.iter().try_for_each(Signer::preflight)?;

        let builder = self.recipe_args.builder(context)?;
        let publisher = Publisher::connect(&builder.transports, &self.repo)?;
        let checker = self.check.checker(&builder.transports.store)?;
        let built = builder.build(&recipe, self.base.as_ref(), &self.platform)?;
        checker.require_pass(&built.artifact)?;
        let artifact = publish::annotate(built.artifact.images, &release.annotations(&recipe));

        publisher.publish(&artifact, release.tags(&self.tag), signer.as_ref())
    }

    fn signer(&self) -> Option<Signer> {
        match self.key.clone() {
            Some(key) => Some(Signer::Key { key, logged: self.transparency_log }),
            None => self.sign.then_some(Signer::Keyless),
        }
    }
}

fn parse_repository(text: &str) -> Result<Repository> {
    let name: Name = text.parse()?;
    if text.rsplit('/').next().is_some_and(|last| last.contains(':')) {
        return Err(error!(Usage, "a repository has no tag or digest; --tag adds a tag"));
    }
    Ok(name.repository)
}

fn parse_tag(text: &str) -> Result<String> {
    match Name::is_valid_tag(text) {
        true => Ok(text.to_owned()),
        false => Err(error!(Usage, "a tag has up to 128 letters, digits, and _ . -")),
    }
}
