//! `ohpack cat`

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{Context, ImageArgs, image_path};
use crate::cli::context;
use crate::oci::transport::Transports;
use crate::support::error::Result;
use crate::support::path::ImagePath;

const EXAMPLES: &str = "Examples:
  ohpack cat alpine:3.22 /etc/os-release
  ohpack cat oci:image /etc/passwd --layer 0      as it was before later layers";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    image: ImageArgs,
    /// A file in the image; symlinks are followed inside it
    #[arg(value_parser = image_path())]
    path: ImagePath,
    /// Leave out the layers above this one; the lowest is 0
    #[arg(long, value_name = "N")]
    layer: Option<usize>,
}

impl Args {
    pub fn run(self, context: &Context, transports: &Transports) -> Result<()> {
        let scanned = self.image.scan(transports)?.up_to(self.layer)?;
        let (path, entry) = scanned.file(&self.path)?;
        if !context.json {
            return scanned
                .read(entry, |file| context::print_raw(|out| io::copy(file, out).map(drop)));
        }

        let mut bytes = Vec::new();
        scanned.read(entry, |file| Ok(file.read_to_end(&mut bytes)?))?;
        let (encoding, content) = match String::from_utf8(bytes) {
            Ok(text) => ("utf-8", text),
            Err(binary) => ("base64", BASE64_STANDARD.encode(binary.as_bytes())),
        };
        context::print_json(&json!({
            "path": path,
            "size": entry.size,
            "digest": scanned.digest(entry),
            "encoding": encoding,
            "content": content,
        }))
    }
}
