//! A suite's `Release` file: how long it holds, and the digests of its indexes.

use deb822_fast::Paragraph;
use jiff::{SignedDuration, Timestamp};

use crate::source::apt::host::Config;
use crate::support::digest::Digest;
use crate::support::error::{Result, error};

/// The priority of an ordinary suite, as apt counts.
const USUAL_PRIORITY: u32 = 500;

/// The quickest to unpack first: xz saves a quarter of the bytes, and takes four times as long.
const EXTENSIONS: [&str; 4] = [".zst", ".gz", ".xz", ""];

pub struct Release(Paragraph);

/// A file that a [`Release`] vouches for.
pub struct Listed {
    pub path: String,
    pub size: u64,
    pub digest: Digest,
}

/// How a [`Release`]'s dates are judged.
#[derive(Clone, Copy)]
pub struct Dates<'a> {
    pub config: &'a Config,
    pub allow_expired: bool,
}

impl Release {
    pub fn parse(text: &[u8]) -> Result<Self> {
        let text = String::from_utf8_lossy(text).replace("\r\n", "\n");
        let fields = text.trim().parse().map_err(|_| error!(Source, "it is not a Release file"))?;
        let release = Self(fields);
        match release.field("SHA256") {
            Some(_) => Ok(release),
            None => Err(error!(Source, "it gives no SHA-256 of its indexes")),
        }
    }

    /// As `stable` and `trixie`.
    pub fn names(&self) -> Vec<String> {
        ["Suite", "Codename"].iter().filter_map(|it| self.field(it)).map(str::to_owned).collect()
    }

    /// Backports and experimental give way to any other suite that has the package.
    pub fn priority(&self) -> u32 {
        match (self.says("NotAutomatic"), self.says("ButAutomaticUpgrades")) {
            (false, _) => USUAL_PRIORITY,
            (true, true) => 100,
            (true, false) => 1,
        }
    }

    pub fn is_by_hash(&self) -> bool {
        self.says("Acquire-By-Hash")
    }

    /// Whether the packages for all architectures are only in an index of their own.
    pub fn keeps_all_apart(&self) -> bool {
        let has_all = |arches: &str| arches.split_whitespace().any(|it| it == "all");
        self.field("Architectures").is_none_or(has_all)
            && self.field("No-Support-for-Architecture-all").is_none()
    }

    /// One file under each compression that it has, the best first.
    pub fn variants(&self, path: &str) -> Vec<Listed> {
        let lines = self.field("SHA256").unwrap_or_default().lines();
        let lines: Vec<&str> = lines.filter(|line| line.contains(path)).collect();
        let listed = |path: String| {
            lines.iter().find_map(|line| match Vec::from_iter(line.split_whitespace())[..] {
                [hex, size, name] if name.trim_start_matches("./") == path => Some(Listed {
                    path: path.clone(),
                    size: size.parse().ok()?,
                    digest: Digest::from_hex(&hex.to_lowercase()).ok()?,
                }),
                _ => None,
            })
        };
        EXTENSIONS.iter().filter_map(|extension| listed(format!("{path}{extension}"))).collect()
    }

    /// An old `Release` is how a mirror would hide a fix.
    pub fn check_dates(&self, dates: Dates, now: Timestamp) -> Result<()> {
        let Dates { config, allow_expired } = dates;
        if config.flag("Acquire::Check-Date") == Some(false) {
            return Ok(());
        }
        let seconds = |key| config.number(key).filter(|it| *it > 0).map(SignedDuration::from_secs);
        let made = self.field("Date").and_then(parse_date);

        let slack = seconds("Acquire::Max-FutureTime").unwrap_or(SignedDuration::from_secs(10));
        if let Some(made) = made.filter(|made| made.duration_since(now) > slack) {
            return Err(
                error!(Source, "it is not valid until {made}").help("check this host's clock")
            );
        }
        if allow_expired || config.flag("Acquire::Check-Valid-Until") == Some(false) {
            return Ok(());
        }

        let unreadable = |text| error!(Source, "its Valid-Until is no date: {text}");
        let stated =
            self.field("Valid-Until").map(|it| parse_date(it).ok_or_else(|| unreadable(it)));
        let after = |key| made?.checked_add(seconds(key)?).ok();
        let least = after("Acquire::Min-ValidTime");
        let stated = stated.transpose()?.map(|end| least.map_or(end, |least| end.max(least)));
        match stated.into_iter().chain(after("Acquire::Max-ValidTime")).min() {
            Some(end) if end < now => Err(error!(Source, "it expired at {end}").help(
                "check this host's clock, or use a mirror that is up to date; for an archive of \
                 the past, set `allow_expired = true` under [apt]",
            )),
            _ => Ok(()),
        }
    }

    fn field(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(it, _)| it.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    fn says(&self, name: &str) -> bool {
        self.field(name).is_some_and(|value| value.eq_ignore_ascii_case("yes"))
    }
}

/// RFC 2822, but that archives write `UTC` and hours of one digit.
fn parse_date(text: &str) -> Option<Timestamp> {
    let words: Vec<&str> = text.rsplit(',').next()?.split_whitespace().collect();
    let (zone, time) = words.split_last()?;
    let zone = if ["UTC", "GMT", "Z"].contains(zone) { "+0000" } else { zone };
    Timestamp::strptime("%d %b %Y %H:%M:%S %z", format!("{} {zone}", time.join(" "))).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_are_judged_as_the_hosts_apt_would() {
        let text = "Date: Thu, 1 Jan 2026  9:00:00 UTC\nValid-Until: Thu, 08 Jan 2026 09:00:00 +0000\nSHA256:\n a 1 b";
        let release = Release::parse(text.as_bytes()).unwrap();
        for (now, setting, refusal) in [
            ("01-05", "", ""),
            ("01-01", "", "not valid until"),
            ("01-09", "", "expired at 2026-01-08T09"),
            ("01-09", "Acquire::Check-Valid-Until false;", ""),
            ("01-01", "Acquire::Check-Date no;", ""),
            ("01-05", "Acquire::Max-ValidTime 86400;", "expired at 2026-01-02T09"),
            ("01-09", "Acquire::Min-ValidTime 864000;", ""),
        ] {
            let dates = Dates { config: &Config::parse(setting), allow_expired: false };
            let checked = release.check_dates(dates, format!("2026-{now}T00:00Z").parse().unwrap());
            let said = checked.err().map(|it| it.to_string()).unwrap_or_default();
            assert!(
                said.contains(refusal) && said.is_empty() == refusal.is_empty(),
                "{now} {said}"
            );
        }
    }
}
