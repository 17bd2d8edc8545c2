//! GitHub Actions: what it says about a run, and telling it what was published.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::Published;
use crate::support::error::{Context, Result};
use crate::support::text::printable;

/// Outside Actions, every field is `None`.
pub struct Actions {
    pub commit: Option<String>,
    /// The git tag that started the run.
    pub tag: Option<String>,
    pub repository_url: Option<String>,
    pub output_file: Option<PathBuf>,
    pub summary_file: Option<PathBuf>,
}

impl Actions {
    /// Every output is a checked name or a digest, so none needs quoting.
    pub fn report(&self, published: &Published) -> Result<()> {
        append("GITHUB_OUTPUT", self.output_file.as_deref(), &outputs(published))?;
        append("GITHUB_STEP_SUMMARY", self.summary_file.as_deref(), &summary(published))
    }
}

fn outputs(Published { image, digest, tags, previous, .. }: &Published) -> String {
    let previous = previous.map(String::from).unwrap_or_default();
    format!("digest={digest}\nimage={image}\ntags={}\nprevious={previous}\n", tags.join(","))
}

fn summary(published: &Published) -> String {
    let Published { repository, digest, tags, platforms, previous, moved, .. } = published;
    let mut text = format!("### `{repository}`\n\n| | |\n| --- | --- |\n");
    text += &format!("| Digest | `{digest}` |\n| Tags | `{}` |\n", tags.join("`, `"));
    text += &format!("| Platforms | `{}` |\n", printable(&platforms.join("`, `")));
    for moved in moved {
        text += &format!("| `{}` was | `{}` |\n", moved.tag, moved.previous);
    }

    if let Some(previous) = previous.filter(|previous| previous != digest) {
        text +=
            &format!("| To undo | `ohpack publish --repo {repository} --promote {previous}` |\n");
    }
    text + "\n"
}

fn append(name: &str, path: Option<&Path>, text: &str) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    let file = fs_err::OpenOptions::new().append(true).create(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .context(|| format!("the image is published, but {name} could not be written"))
}
