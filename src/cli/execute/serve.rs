//! `ohpack serve`

use std::path::Path;
use std::process::ExitCode;

use serde_json::json;

use super::limits::LimitArgs;
use super::templates::resolver;
use crate::cli::Context;
use crate::cli::engines::EngineArgs;
use crate::cli::variables::variable;
use crate::sandbox::serve::{Server, Settings, Templates};
use crate::sandbox::{Needs, Template};
use crate::support::error::Result;
use crate::support::text;
use crate::support::text::random_hex;

const DEFAULT_MEMORY_MB: u64 = 1024;

const EXAMPLES: &str = "Examples:
  ohpack serve --template code-interpreter-v1
  ohpack serve --port 8100 --template review-bot=oci:image

It prints the variables that point E2B's SDK at it. The API key is E2B_API_KEY,
or a new one. A sandbox gets 1024 MiB unless --memory says otherwise.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The port on 127.0.0.1; 0 picks a free one
    #[arg(long, default_value_t = 3000)]
    port: u16,
    /// Offer a recipe or image under a name, or get a built-in template ready before the start
    #[arg(long, value_name = "NAME[=RECIPE|IMAGE]")]
    template: Vec<String>,
    #[command(flatten)]
    limits: LimitArgs,
    /// How many sandboxes may run at once
    #[arg(long, value_name = "N", default_value_t = 32)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    max_sandboxes: u16,
    /// Requests a second, for the API key and for each sandbox
    #[arg(long, value_name = "N", default_value_t = 100)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
    /// Stop a command or cell whose output exceeds this
    #[arg(long, value_name = "SIZE", default_value = "16MB", value_parser = text::parse_size)]
    max_output: u64,
    /// The largest upload
    #[arg(long, value_name = "SIZE", default_value = "100MB", value_parser = text::parse_size)]
    max_upload: u64,
    #[command(flatten)]
    engine: EngineArgs,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let given_key = variable("E2B_API_KEY");
        let new_key = given_key.is_none().then(random_hex::<20>).transpose()?;
        let new_key = new_key.map(|hex| format!("e2b_{hex}"));

        let Needs { limits, network } = self.limits.needs(Some(DEFAULT_MEMORY_MB), &self.engine);
        let settings = Settings {
            api_key: given_key.or(new_key.clone()).unwrap_or_default(),
            limits,
            network,
            max_sandboxes: self.max_sandboxes.into(),
            requests_per_second: self.rate,
            max_output: self.max_output,
            max_upload: self.max_upload,
        };
        let templates = self.templates(&settings, context)?;
        let server = Server::bind(self.port, settings, templates)?;

        let url = format!("http://{}", server.address()?);
        server.run(|| {
            context.print(&json!({"url": url, "api_key": new_key}), |out| {
                writeln!(out, "export E2B_API_URL={url}\nexport E2B_SANDBOX_URL={url}")?;
                new_key.iter().try_for_each(|key| writeln!(out, "export E2B_API_KEY={key}"))
            })
        })?;
        Ok(ExitCode::SUCCESS)
    }

    fn templates(&self, settings: &Settings, context: &Context) -> Result<Templates> {
        let transports = context.transports()?;
        let needs = Needs { limits: settings.limits, network: settings.network };
        let runner = self.engine.runner(&needs, &transports.store)?;

        let named =
            || self.template.iter().map(|text| text.split_once('=').unwrap_or((text, text)));
        let built_in = Template::built_in_names().into_iter().map(|name| (name, name));
        let parse = |(name, source): (&str, &str)| {
            Ok((name.to_owned(), Template::parse(source, Path::new(""))?))
        };
        let known: Vec<_> = built_in.chain(named()).map(parse).collect::<Result<_>>()?;

        let templates = Templates::new(known, runner, resolver(context, None)?);
        named().try_for_each(|(name, _)| templates.ready(name).map(drop))?;
        Ok(templates)
    }
}
