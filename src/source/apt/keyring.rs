//! The keys that a suite's indexes must be signed with.

use std::path::{Path, PathBuf};

use super::archive::Suite;
use super::distribution::{self, Distribution};
use super::host::Host;
use crate::support::error::{Error, Result, error};

pub struct Keyring {
    pub path: PathBuf,
    pub keys: Vec<u8>,
    /// What to do if it lacks the suite's key.
    pub help: String,
}

impl Keyring {
    /// The one that the user chose, or else the host's.
    pub fn read(suite: &Suite, chosen: Option<&Path>, host: &Host) -> Result<Self> {
        let package = suite.distribution.keyring_package();
        let path = chosen.map_or(host.keyring(suite.distribution), Path::to_owned);
        if !path.exists() {
            return Err(error!(Source, "the keyring {} is missing", path.display())
                .help(format!("install the package {package}, or set `keyring` under [apt]")));
        }

        let mut help = format!(
            "set `keyring` under [apt], or OHPACK_APT_KEYRING, to one that has the key, such as \
             the file in {}'s own {package}",
            suite.name
        );
        if let Some((_, own)) = host.release().filter(|(_, own)| *own != suite.name) {
            help += &format!("; or build from this host's suite, with --set apt.suite={own}");
        }
        Ok(Self { keys: fs_err::read(&path)?, path, help })
    }

    /// Fails if this is Debian's keyring from before `suite` was signed. apt would say so only
    /// after it had tried every mirror, and by a key's number.
    pub fn check_age(&self, suite: &Suite, host: &Host) -> Result<()> {
        let is_debians = self.path == host.keyring(Distribution::Debian);
        match distribution::outdated_keyring(&self.keys, &suite.name).filter(|_| is_debians) {
            Some(newest) => Err(self.too_old(&suite.name, newest)),
            None => Ok(()),
        }
    }

    fn too_old(&self, suite: &str, newest: &str) -> Error {
        let path = self.path.display();
        error!(Source, "{path} is too old to verify {suite}: its newest key is {newest}'s")
            .help(&self.help)
    }
}
