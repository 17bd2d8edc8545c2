//! Where the user's `.condarc` and variables say that a channel is.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rattler_conda_types::{Channel, ChannelConfig};
use serde::Deserialize;
use serde_yaml::Value;
use url::Url;

use crate::source::settings::{self, CondaSettings};
use crate::support::error::{Result, error};
use crate::support::redact::without_credentials;
use crate::support::text;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Condarc {
    channel_alias: Option<String>,
    /// Each URL is that of the folder above the channel.
    custom_channels: Option<BTreeMap<String, String>>,
    mirrored_channels: Option<BTreeMap<String, Vec<String>>>,
    ssl_verify: Value,
}

impl Condarc {
    pub fn read(conda: &CondaSettings, variables: &BTreeMap<String, String>) -> Result<Self> {
        let mut all = Self::default();
        for path in conda.files.iter().filter(|path| path.is_file()) {
            let text = settings::expand(&text::read(path)?, variables);
            // The parser's own words may quote a password.
            let file: Option<Self> = serde_yaml::from_str(&text).map_err(|fault| {
                let line = fault.location().map_or(1, |it| it.line());
                error!(Config, "{}:{line}: conda's settings cannot be read here", path.display())
                    .help("correct the YAML, or take that line out")
            })?;
            all.overlay(file.unwrap_or_default());
        }
        all.channel_alias = conda.channel_alias.clone().or(all.channel_alias);
        all.ssl_verify = conda.ssl_verify.clone().map_or(all.ssl_verify, Value::String);
        Ok(all)
    }

    fn overlay(&mut self, file: Self) {
        self.channel_alias = file.channel_alias.or(self.channel_alias.take());
        self.custom_channels
            .get_or_insert_default()
            .extend(file.custom_channels.into_iter().flatten());
        let mirrored = file.mirrored_channels.into_iter().flatten();
        self.mirrored_channels.get_or_insert_default().extend(mirrored);
        if !file.ssl_verify.is_null() {
            self.ssl_verify = file.ssl_verify;
        }
    }

    pub fn ca_file(&self) -> Option<PathBuf> {
        self.ssl_verify.as_str().map(PathBuf::from).filter(|path| path.is_file())
    }

    /// The places of a channel, which is a name, a URL or a path, in the order to try them.
    pub fn urls(&self, channel: &str) -> Result<Vec<Url>> {
        let top = channel.split('/').next().unwrap_or_default();
        let custom = self.custom_channels.as_ref().and_then(|it| it.get(channel).or(it.get(top)));
        let mirrored = self.mirrored_channels.as_ref().and_then(|it| it.get(channel));
        let places = match (mirrored.filter(|it| !it.is_empty()), custom) {
            (Some(mirrors), _) => mirrors.clone(),
            (None, Some(above)) => vec![format!("{}/{channel}", above.trim_end_matches('/'))],
            (None, None) => vec![channel.to_owned()],
        };

        let mut config = ChannelConfig::default_with_root_dir(std::path::absolute(".")?);
        let url = |place: &str, config: &ChannelConfig| {
            let channel = Channel::from_str(place.trim(), config).map_err(|_| {
                error!(Config, "`{}` is no conda channel", without_credentials(place))
                    .help("give a name, a URL or the path of a folder")
            });
            channel.map(|it| Url::from(it.base_url))
        };
        if let Some(alias) = &self.channel_alias {
            config.channel_alias = url(alias, &config)?;
        }
        places.iter().map(|place| url(place, &config)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(files: &[&str]) -> Result<Condarc> {
        let directory = tempfile::tempdir().unwrap();
        let mut conda = CondaSettings::default();
        for (index, text) in files.iter().enumerate() {
            conda.files.push(directory.path().join(index.to_string()));
            std::fs::write(&conda.files[index], text).unwrap();
        }
        Condarc::read(&conda, &[("TOKEN".into(), "secret".into())].into())
    }

    #[test]
    fn a_name_goes_to_its_mirrors_or_its_own_place_or_else_below_the_alias() {
        let condarc = read(&[
            "channel_alias: https://old.test\ncustom_channels: {own: 'https://own.test/x/'}",
            "# nothing\n",
            "\u{feff}channel_alias: https://me:${TOKEN}@new.test/c\r\ncustom_channels:\r\nother: 1\r\n",
            "mirrored_channels: {forge: ['http://a.test/f', 'http://b.test/f/']}",
        ]);
        let condarc = condarc.unwrap();
        for (channel, places) in [
            ("forge", "http://a.test/f/, http://b.test/f/"),
            ("own/label/dev", "https://own.test/x/own/label/dev/"),
            ("plain", "https://me:secret@new.test/c/plain/"),
            ("https://there.test/forge", "https://there.test/forge/"),
            ("/srv/my channel", "file:///srv/my%20channel/"),
        ] {
            assert_eq!(text::list(condarc.urls(channel).unwrap()), places);
        }
    }

    #[test]
    fn a_bad_file_is_named_and_not_quoted() {
        let said = read(&["a: 1\ncustom_channels: ${TOKEN}"]).err().unwrap().describe();
        assert!(said.contains("/0:2: ") && !said.contains("secret"), "{said}");
    }
}
