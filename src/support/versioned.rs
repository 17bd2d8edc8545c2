//! Reading the JSON formats that carry a `version`.

use std::fmt::Display;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::error::{Result, error};

/// Looks at the version first, so that a newer format is named as such and not as malformed.
pub fn parse<T: DeserializeOwned>(bytes: &[u8], known: u32, name: &dyn Display) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }

    let malformed = |fault| error!(Image, "{name} is malformed").caused_by(fault);
    let Versioned { version } = serde_json::from_slice(bytes).map_err(malformed)?;
    if version > known {
        return Err(error!(Image, "{name} has format {version}; this ohpack reads up to {known}")
            .help("upgrade ohpack"));
    }
    serde_json::from_slice(bytes).map_err(malformed)
}
