//! Which suites this host can build from, judged without the network.

use super::archive::{Archive, Choices, DEFAULT_SUITE, Suite};
use super::host::Host;
use super::signed::Keyring;
use crate::source::kind::Readiness;
use crate::source::settings::AptSettings;
use crate::support::platform::Arch;
use crate::support::redact::without_credentials;

/// The default suite if this host names a mirror for it, and otherwise the host's own.
pub fn usable_suite(settings: &AptSettings, host: &Host) -> String {
    let usable = suites(host).into_iter().find(|name| mirror_for(name, settings, host).is_ok());
    usable.unwrap_or(DEFAULT_SUITE.into())
}

/// Of the default suite, and of the host's own.
pub fn of_suites(settings: &AptSettings, host: &Host) -> Vec<Readiness> {
    let judge = |suite: String| {
        let (status, fix) = match mirror_for(&suite, settings, host) {
            Ok(mirror) => (without_credentials(&mirror), None),
            Err((problem, fix)) => (problem, Some(fix)),
        };
        Readiness { name: format!("apt {suite}"), status, fix }
    };
    suites(host).into_iter().map(judge).collect()
}

fn suites(host: &Host) -> Vec<String> {
    let own = host.release().map(|(_, name)| name).filter(|name| name != DEFAULT_SUITE);
    [DEFAULT_SUITE.to_owned()].into_iter().chain(own).collect()
}

/// The first mirror that a build would try, or else what stops it and the command that fixes that.
fn mirror_for(name: &str, settings: &AptSettings, host: &Host) -> Result<String, (String, String)> {
    let problem = |what: &str, fix: &str| (what.to_owned(), fix.to_owned());
    let suite = Suite::named(name, host);
    let choices = Choices::of(None, settings).map_err(|fault| {
        let unset = "unset OHPACK_APT_MIRROR OHPACK_APT_SECURITY_MIRROR OHPACK_APT_SNAPSHOT";
        problem(&fault.to_string(), unset)
    })?;

    // Without a choice, a key that the host lacks comes from the mirror.
    if choices.keyring.as_deref().is_some_and(|path| Keyring::read(path).is_err()) {
        return Err(problem("OHPACK_APT_KEYRING names no keyring", "unset OHPACK_APT_KEYRING"));
    }

    let fix = format!("export OHPACK_APT_MIRROR=https://HOST/{}", suite.distribution.name());
    let archive = Archive::new(&suite, Arch::host(), &choices, host);
    let archive = archive.map_err(|_| problem("no mirror", &fix))?;
    Ok(archive.mirrors[0].clone())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::apt::host::Config;

    /// One of `tests/apt-hosts`.
    fn host(name: &str) -> Host {
        let root = format!("{}/tests/apt-hosts/{name}", env!("CARGO_MANIFEST_DIR"));
        Host { config: Config::parse(&format!("Dir \"{root}\";")) }
    }

    #[test]
    fn only_the_distributions_own_mirrors_are_chosen() {
        for (name, suite, main, security) in [
            (
                "ubuntu-22.04",
                "jammy",
                "de.archive.example/ubuntu archive.example/ubuntu",
                "security.example/ubuntu",
            ),
            ("ubuntu-pro", "noble", "archive.example/ubuntu", "security.example/ubuntu"),
            ("mint-21", "jammy", "archive.example/ubuntu", "security.example/ubuntu"),
            ("lmde-6", "trixie", "deb.example/debian", "security.example"),
            (
                "debian-cloud",
                "trixie",
                "cdn.example/debian deb.example/debian",
                "cdn.example/debian-security",
            ),
        ] {
            let host = host(name);
            let choices = Choices::of(None, &AptSettings::default()).unwrap();
            let archive = Archive::new(&Suite::named(suite, &host), Arch::host(), &choices, &host);
            let archive = archive.unwrap();

            let bare =
                |url: &String| url.split_once("://").unwrap().1.trim_end_matches('/').to_owned();
            assert_eq!(Vec::from_iter(archive.mirrors.iter().map(bare)).join(" "), main, "{name}");
            assert_eq!(bare(&archive.security_mirrors()[0]), security, "{name}");
            assert!(!archive.security_mirrors().concat().contains("esm."), "{name}");
        }
    }

    #[test]
    fn a_new_recipe_gets_a_suite_that_the_host_has_a_mirror_for() {
        for (name, suite) in [
            ("ubuntu-22.04", "trixie"),
            ("mint-21", "jammy"),
            ("ubuntu-pro", "trixie"),
            ("lmde-6", "trixie"),
        ] {
            let host = host(name);
            assert_eq!(usable_suite(&AptSettings::default(), &host), suite, "{name}");
        }
    }

    #[test]
    fn each_suite_is_judged_with_the_command_that_fixes_it() {
        let host = host("mint-21");
        let judged = of_suites(&AptSettings::default(), &host);
        let judged = judged.iter().map(|it| (&*it.name, &*it.status, it.fix.as_deref()));
        assert_eq!(
            Vec::from_iter(judged),
            [
                ("apt trixie", "no mirror", Some("export OHPACK_APT_MIRROR=https://HOST/debian")),
                ("apt jammy", "http://archive.example/ubuntu/", None),
            ]
        );
    }
}
