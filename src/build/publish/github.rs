//! Telling GitHub Actions what was published: the step's outputs, and the run's summary.

use std::io::Write;

use super::Published;
use crate::support::error::{Context, Result};
use crate::support::variables::variable;

/// Does nothing outside Actions. Every value is a checked name or a digest, so none needs quoting.
pub fn report(published: &Published) -> Result<()> {
    append("GITHUB_OUTPUT", &outputs(published))?;
    append("GITHUB_STEP_SUMMARY", &summary(published))
}

fn outputs(Published { image, digest, tags, previous, .. }: &Published) -> String {
    let previous = previous.map(String::from).unwrap_or_default();
    format!("digest={digest}\nimage={image}\ntags={}\nprevious={previous}\n", tags.join(","))
}

fn summary(published: &Published) -> String {
    let Published { repository, digest, tags, platforms, previous, .. } = published;
    let mut text = format!("### `{repository}`\n\n| | |\n| --- | --- |\n");
    text += &format!("| Digest | `{digest}` |\n| Tags | `{}` |\n", tags.join("`, `"));
    text += &format!("| Platforms | `{}` |\n", platforms.join("`, `"));

    if let Some(previous) = previous.filter(|previous| previous != digest) {
        text +=
            &format!("| To undo | `ohpack publish --repo {repository} --promote {previous}` |\n");
    }
    text + "\n"
}

fn append(file_variable: &str, text: &str) -> Result<()> {
    let Some(path) = variable(file_variable) else { return Ok(()) };
    let file = fs_err::OpenOptions::new().append(true).create(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .context(|| format!("the image is published, but {file_variable} could not be written"))
}
