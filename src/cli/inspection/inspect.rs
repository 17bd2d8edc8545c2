//! `ohpack inspect`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::{Context, ImageArgs, print_report};
use crate::inspect::report::{self, html};
use crate::inspect::results::Results;
use crate::inspect::summary::Summary;
use crate::inspect::tui;
use crate::oci::transport::Transports;
use crate::support::error::{Result, error};
use crate::support::{progress, text};

const EXAMPLES: &str = "Examples:
  ohpack inspect oci:image
  ohpack inspect image.tar --max-size 500MB --min-efficiency 95%
  ohpack inspect oci:image --tui
  ohpack inspect oci:image --html image.html
  ohpack inspect results.jsonl --html results.html      what `overlay --results` wrote";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    image: ImageArgs,
    /// Browse the layers and files in the terminal
    #[arg(long, conflicts_with_all = ["html", "max_size", "min_efficiency"])]
    tui: bool,
    /// Also write one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Fail if the layers' blobs add up to more (such as 500MB)
    #[arg(long, value_name = "SIZE", value_parser = text::parse_size)]
    max_size: Option<u64>,
    /// Fail if the efficiency is lower (such as 0.95 or 95%)
    #[arg(long, value_name = "RATIO", value_parser = parse_ratio)]
    min_efficiency: Option<f64>,
    /// How many of the largest, wasted and duplicate files to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
}

impl Args {
    pub fn run(self, context: &Context, transports: &Transports) -> Result<ExitCode> {
        if self.tui && context.json {
            return Err(error!(Usage, "--tui has no JSON form").help("leave out one of the two"));
        }
        if let Some(results) = Results::recognise(Path::new(&self.image.reference))? {
            return self.show_results(context, &results);
        }

        let reference = self.image.reference()?.to_string();
        if self.tui {
            tui::browse(reference, self.image.image(transports)?, transports.store.clone())?;
            return Ok(ExitCode::SUCCESS);
        }

        let scanned = self.image.scan(transports)?;
        let summary = Summary::of(&scanned, reference, self.top)?;
        self.write_page(|| html::of_image(&scanned, &summary))?;

        let breach = summary.breach(self.max_size, self.min_efficiency);
        print_report(context, &summary, breach, |out| report::summary::write(out, &summary))
    }

    fn show_results(&self, context: &Context, results: &Results) -> Result<ExitCode> {
        if self.tui || self.max_size.is_some() || self.min_efficiency.is_some() {
            return Err(error!(Usage, "{} holds an overlay's results, not an image", results.name)
                .help("results take only --html and --json"));
        }
        self.write_page(|| html::of_results(results))?;
        print_report(context, results, None, |out| report::findings::results(out, results))
    }

    fn write_page(&self, page: impl FnOnce() -> String) -> Result<()> {
        let Some(path) = &self.html else { return Ok(()) };
        html::save(path, &page())?;
        progress::note(format_args!("wrote {}", path.display()));
        Ok(())
    }
}

fn parse_ratio(text: &str) -> Result<f64> {
    let ratio = match text.strip_suffix('%') {
        Some(percent) => percent.trim().parse().map(|percent: f64| percent / 100.0),
        None => text.parse(),
    };
    let ratio = ratio.ok().filter(|ratio| (0.0..=1.0).contains(ratio));
    ratio.ok_or_else(|| error!(Usage, "give a ratio from 0 to 1, or a percentage such as 95%"))
}
