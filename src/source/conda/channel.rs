//! A channel's files, from the first of its mirrors that gives them.

use std::io::{self, Read};

use url::Url;

use super::condarc::Condarc;
use crate::oci::transport::{Site, Validators};
use crate::source::fetcher::Fetcher;
use crate::source::netrc;
use crate::support::error::{Error, ErrorKind, Result, error};
use crate::support::progress;
use crate::support::redact::without_token;

pub const DOWNLOADS_AT_ONCE: usize = 8;

pub struct Channel(Vec<Mirror>);

/// On the web, or in a folder.
pub struct Mirror(Site);

impl Channel {
    pub fn open(fetcher: Fetcher, channel: &str) -> Result<Self> {
        let condarc = Condarc::read(&fetcher.settings.conda, &fetcher.settings.variables)?;
        let ca_file = condarc.ca_file();
        let logins = netrc::parse(&fetcher.settings.conda.netrc);
        let mirror = |mut url: Url| {
            if let Some(login) = logins.iter().find(|it| it.is_for_host_of(&url))
                && url.username().is_empty()
            {
                // Only a URL with no host refuses these.
                let _ = url.set_username(&login.user.replace('%', "%25"));
                let _ = url.set_password(Some(&login.password.replace('%', "%25")));
            }
            Mirror(fetcher.transports.registries.site(&url, ca_file.as_deref()))
        };
        Ok(Self(condarc.urls(channel)?.into_iter().map(mirror).collect()))
    }

    /// A mirror that fails gives way to the next.
    pub fn with_mirror<T>(&self, work: impl Fn(&Mirror) -> Result<T>) -> Result<T> {
        let (last, others) = self.0.split_last().expect("a channel has a place");
        for mirror in others {
            match work(mirror) {
                Ok(done) => return Ok(done),
                Err(fault) => progress::warn(format_args!("{fault}; trying the next mirror")),
            }
        }
        work(last)
    }
}

impl Mirror {
    /// `path` is below the channel.
    pub fn url(&self, path: &str) -> Result<Url> {
        join(&self.0.root, path)
    }

    /// Without secrets.
    pub fn name(&self) -> String {
        without_token(self.0.root.as_str())
    }

    /// `None` if the file is as it was `seen`.
    pub fn get_changed<T>(
        &self,
        url: &Url,
        seen: &Validators,
        read: impl Fn(&mut dyn Read) -> io::Result<T>,
    ) -> Result<Option<(T, Validators)>> {
        // Only a channel in a folder may name files of this host.
        let Some(path) =
            url.to_file_path().ok().filter(|_| is_folder(url) && is_folder(&self.0.root))
        else {
            return self.0.get(url, seen, read);
        };
        match fs_err::File::open(path) {
            Err(fault) if fault.kind() == io::ErrorKind::NotFound => {
                Err(error!(NotFound, "{fault}"))
            }
            file => Ok(Some((read(&mut file?)?, Validators::default()))),
        }
    }

    pub fn get<T>(&self, url: &Url, read: impl Fn(&mut dyn Read) -> io::Result<T>) -> Result<T> {
        let fetched = self.get_changed(url, &Validators::default(), read)?;
        Ok(fetched.expect("only a conditional request is answered with nothing").0)
    }
}

pub fn join(base: &Url, path: &str) -> Result<Url> {
    base.join(path).map_err(|fault| error!(Source, "{path:?} is no URL").caused_by(fault))
}

pub fn whole(reader: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).map(|_| bytes)
}

/// A bucket that may not be listed answers 403 for what it lacks.
pub fn is_absent(fault: &Error) -> bool {
    matches!(fault.kind(), ErrorKind::NotFound | ErrorKind::Unauthorized)
}

fn is_folder(url: &Url) -> bool {
    url.scheme() == "file"
}
