//! The resolver against the host's apt, on Debian's own indexes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;

use super::archive::{Archive, Choices, Suite};
use super::host::Host;
use super::indexes::Indexes;
use super::signed::{Keyring, List};
use super::solve::{Earlier, solve};
use crate::source::settings::AptSettings;
use crate::support::platform::Arch;
use crate::support::store::Store;

const SEED: u64 = 1;

/// Every other package is asked for beside these, as it is in a recipe.
const RUNTIME: &str = "bash busybox-static ca-certificates libc-bin libc6 libgcc-s1 ncurses-base netbase perl-base tzdata";

/// Of `NAME=VERSION`. Empty where the packages cannot be installed.
type Set = BTreeSet<String>;

struct Trial {
    directory: tempfile::TempDir,
    lists: Vec<List>,
    arch: Arch,
}

#[test]
#[ignore = "slow"]
fn apt_agrees_on_a_few_packages() {
    Trial::new("trixie", Arch::Amd64).judge(100);
    Trial::new("bookworm", Arch::Arm64).judge(100);
}

#[test]
#[ignore = "slow"]
fn apt_agrees_on_500_packages() {
    for suite in ["bookworm", "trixie"] {
        Trial::new(suite, Arch::Amd64).judge(500);
        Trial::new(suite, Arch::Arm64).judge(500);
    }
}

impl Trial {
    fn new(name: &str, arch: Arch) -> Self {
        let (directory, settings) = (tempfile::tempdir().unwrap(), &AptSettings::default());
        let (store, host) = (&Store::at(directory.path()).unwrap(), &Host::of(settings));
        let (suite, choices) = (Suite::named(name, host), Choices::of(None, settings).unwrap());
        let archive = &Archive::new(&suite, arch, &choices, host).unwrap();
        let keyring = &Keyring::of(suite.distribution, arch, host, &[]).unwrap();
        let (more_suites, repositories, allow_expired) = (&[], &[], true);
        let indexes = Indexes {
            store,
            host,
            settings,
            archive,
            keyring,
            more_suites,
            repositories,
            allow_expired,
        };

        let trial = Self { lists: indexes.read().unwrap(), directory, arch };
        trial.set_apt_up(name, &archive.mirrors[0], &archive.security_mirrors()[0]);
        trial
    }

    fn set_apt_up(&self, suite: &str, mirror: &str, security: &str) {
        let (here, arch) = (self.directory.path().display(), self.arch);
        let sources = [(mirror, ""), (mirror, "-updates"), (security, "-security")];
        let sources =
            sources.map(|(url, end)| format!("deb [trusted=yes] {url} {suite}{end} main\n"));
        let config = format!(
            r#"Dir::Etc "{here}"; Dir::State "{here}"; Dir::State::status "{here}/status"; Dir::Cache "{here}";
            APT {{ Architecture {arch}; Architectures {{ {arch}; }}; Install-Recommends false; Sandbox::User root; }};
            Acquire {{ Languages none; Check-Date false; }}; Debug::NoLocking true;"#
        );
        for (name, text) in
            [("sources.list", sources.concat()), ("status", String::new()), ("config", config)]
        {
            std::fs::write(self.path(name), text).unwrap();
        }
        assert!(self.command("apt-get").args(["-qq", "update"]).output().unwrap().status.success());
    }

    fn judge(&self, count: usize) {
        let mut names: Vec<&str> = self.lists[0].index.names().collect();
        fastrand::Rng::with_seed(SEED).shuffle(&mut names);
        let beside = ["", RUNTIME].into_iter().cycle();
        let requests = Vec::from_iter(
            names[..count].iter().zip(beside).map(|(it, more)| format!("{it} {more}")),
        );

        let (mut verdicts, mut unexplained) = (BTreeMap::<&str, usize>::new(), Vec::new());
        for (number, (request, of_library)) in
            requests.iter().zip(self.of_library(&requests)).enumerate()
        {
            let ours = self.ours(request);
            // apt-get itself has the last word, and shows now and then that its library speaks for it.
            let is_sampled = number % 25 == 1;
            let apts = if is_sampled || ours != of_library {
                self.of_apt_get(request)
            } else {
                of_library.clone()
            };
            assert!(!is_sampled || apts == of_library, "the library is not apt-get for {request}");

            let verdict = self.verdict(request, &ours, &apts);
            if ours != apts {
                let only =
                    |a: &Set, b: &Set| Vec::from_iter(a.difference(b).take(12).cloned()).join(" ");
                println!(
                    "{request}: {verdict:?}\n  ours: {}\n  apt's: {}",
                    only(&ours, &apts),
                    only(&apts, &ours)
                );
            }
            match verdict {
                Some(verdict) => *verdicts.entry(verdict).or_default() += 1,
                None => unexplained.push(request),
            }
        }
        println!("{} {}: {verdicts:?}", self.lists[0].suites.last().unwrap(), self.arch);
        assert!(unexplained.is_empty(), "{unexplained:?}");
        assert!(verdicts["equal"] * 100 >= count * 95, "{verdicts:?}");
    }

    /// A set that differs has to be one that apt-get installs as it stands, with nothing added.
    fn verdict(&self, request: &str, ours: &Set, apts: &Set) -> Option<&'static str> {
        let is_whole =
            |set: &Set| self.of_apt_get(&Vec::from_iter(set.iter().cloned()).join(" ")) == *set;
        let has_all = |name| ours.iter().any(|it| it.split('=').next() == Some(name));
        match (ours.is_empty(), apts.is_empty()) {
            (true, true) => Some("neither can"),
            _ if ours == apts => Some("equal"),
            (true, false) => None,
            _ if !request.split_whitespace().all(has_all) || !is_whole(ours) => None,
            (false, true) => Some("apt gives up, and accepts our set"),
            (false, false) => None,
        }
    }

    fn ours(&self, request: &str) -> Set {
        let names: Vec<String> = request.split_whitespace().map(Into::into).collect();
        let pins = solve(&self.lists, self.arch, &names, Earlier::default(), |_, fault| fault)
            .unwrap_or_default();
        pins.iter().map(|pin| format!("{}={}", pin.name, pin.version)).collect()
    }

    fn of_library(&self, requests: &[String]) -> Vec<Set> {
        std::fs::write(self.path("requests"), requests.join("\n")).unwrap();
        let mut python = self.command("/usr/bin/python3");
        python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/apt-judge.py"));
        let output =
            python.stdin(std::fs::File::open(self.path("requests")).unwrap()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

        let answers = String::from_utf8(output.stdout).unwrap();
        answers.lines().map(|line| line.split_whitespace().map(Into::into).collect()).collect()
    }

    fn of_apt_get(&self, request: &str) -> Set {
        let mut apt_get = self.command("apt-get");
        apt_get.args(["-qq", "install", "--print-uris", "--"]).args(request.split_whitespace());
        let printed = String::from_utf8(apt_get.output().unwrap().stdout).unwrap();
        let files =
            printed.lines().filter(|it| it.starts_with('\'')).filter_map(|it| it.split(' ').nth(1));
        files
            .map(|file| file.rsplit_once('_').unwrap().0.replace('_', "=").replace("%3a", ":"))
            .collect()
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("APT_CONFIG", self.path("config"));
        command
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }
}
