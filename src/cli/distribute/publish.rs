//! `ohpack publish`

use std::path::PathBuf;

use super::Context;
use crate::build::publish::github::Actions;
use crate::build::publish::{self, Promotion, Published, Publisher, Release, Signer};
use crate::cli::environment;
use crate::cli::execute::CheckFlag;
use crate::cli::recipe_args::RecipeArgs;
use crate::oci::image::{Name, Repository};
use crate::oci::transport::ImageRef;
use crate::support::error::{Result, error};
use crate::support::platform::Arch;

const EXAMPLES: &str = "Examples:
  ohpack publish ohpack.toml --repo registry.example/team/toolbox --sign
  ohpack publish ohpack.toml --repo registry.example/team/toolbox --key cosign.key --locked
  ohpack publish --repo registry.example/team/toolbox --promote 1.2.0
  ohpack publish --promote registry.example/team/toolbox@sha256:HEX

The tags are sha-<commit>, the version if the commit has a tag such as v1.2.0, and latest.
From a checkout with uncommitted changes, the first two end in -dirty.";

const FOR_BUILDING: [&str; 10] = [
    "recipe",
    "base",
    "platform",
    "tag",
    "revision",
    "sign",
    "key",
    "check",
    "immutable",
    "RecipeArgs",
];

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A recipe, or a directory that has an ohpack.toml
    #[arg(required_unless_present = "promote")]
    recipe: Option<PathBuf>,
    /// The repository, without a tag
    #[arg(long, value_name = "NAME", value_parser = parse_repository)]
    #[arg(required_unless_present = "promote")]
    repo: Option<Repository>,
    /// Build nothing, and move `latest` to this tag, digest or REPOSITORY@DIGEST
    #[arg(long, value_name = "IMAGE", conflicts_with_all = FOR_BUILDING)]
    promote: Option<Promotion>,
    /// Refuse to move the tag of a commit or a version to another image
    #[arg(long)]
    immutable: bool,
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
        let published = match (&self.promote, &self.repo) {
            (Some(promotion), repository) => {
                let name = promotion.name(repository.as_ref())?;
                Publisher::connect(&context.transports()?, &name.repository)?.promote(&name)?
            }
            (None, Some(repository)) => self.publish(repository, context, &actions)?,
            (None, None) => unreachable!("clap requires one of them"),
        };
        actions.report(&published)?;
        context.print(&published, |out| writeln!(out, "{}", published.image))
    }

    fn publish(
        &self,
        repository: &Repository,
        context: &Context,
        actions: &Actions,
    ) -> Result<Published> {
        let recipe = self.recipe_args.load(&self.recipe.clone().unwrap_or_default())?;
        let source_date = environment::source_date()?;
        let release = Release::detect(&recipe, self.revision.clone(), source_date, actions)?;
        let signer = self.signer();
        signer.iter().try_for_each(Signer::preflight)?;

        let builder = self.recipe_args.builder(context)?;
        let publisher = Publisher::connect(&builder.transports, repository)?;
        let checker = self.check.checker(&builder.transports.store)?;
        let built = builder.build(&recipe, self.base.as_ref(), &self.platform)?;
        checker.require_pass(&built.artifact)?;
        let artifact = publish::annotate(built.artifact.images, &release.annotations(&recipe));

        publisher.publish(&artifact, &release.tags(&self.tag), self.immutable, signer.as_ref())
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
