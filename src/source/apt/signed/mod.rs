//! From a mirror to indexes that can be trusted. A key vouches for a `Release` file, that for each
//! index, and an index for each package.

mod index;
mod keyring;
mod pocket;
mod release;
mod signature;
mod table;

pub use index::{Index, Stanza};
pub use keyring::Keyring;
pub use pocket::Pocket;
pub use release::Dates;

use crate::support::error::{Result, error};
use crate::support::platform::Arch;
use crate::support::{progress, text, workers};
use release::Release;

/// A verified index, and what its suite says of it.
pub struct List {
    pub index: Index,
    /// Each name that `NAME/SUITE` may call its suite by.
    pub suites: Vec<String>,
    pub priority: u32,
    /// The name of its `[[apt.repository]]`, unless it is the distribution's.
    pub repository: Option<String>,
}

/// What is wanted of a suite, and what it has to pass.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub components: &'a [String],
    pub arch: Arch,
    pub keyring: &'a Keyring,
    /// The suite that has the keyring's package. It has to have packages, as its updates need not.
    pub home: Pocket<'a>,
    pub dates: Dates<'a>,
}

/// `None` if the mirror has no such suite.
pub fn read(pocket: Pocket, terms: Terms) -> Result<Option<Vec<List>>> {
    tracing::debug!("reading {pocket}");
    let Some(signed) = pocket.signed_release()? else { return Ok(None) };
    let verified = terms.keyring.verify(&signed, terms.home).and_then(|()| {
        let release = Release::parse(signed.text())?;
        release.check_dates(terms.dates, jiff::Timestamp::now()).map(|()| release)
    });
    let release = verified.map_err(|fault| pocket.refuse(fault))?;

    let mut suites = release.names();
    let is_asked = |name: &String| pocket.suite.split('/').any(|part| part == name);
    if !pocket.is_flat() && !suites.is_empty() && !suites.iter().any(is_asked) {
        progress::warn(format_args!("{pocket} calls itself {}", text::list(&suites)));
    }
    suites.push(pocket.suite.to_owned());

    let list = |index| {
        let (suites, priority) = (suites.clone(), release.priority());
        List { index, suites, priority, repository: None }
    };
    Ok(Some(indexes(pocket, &release, terms)?.into_iter().map(list).collect()))
}

fn indexes(pocket: Pocket, release: &Release, terms: Terms) -> Result<Vec<Index>> {
    let Terms { components, arch, home, .. } = terms;
    let components = if pocket.is_flat() { &[String::new()] } else { components };
    let read = |component: &String| pocket.indexes(release, component, arch);
    let found = workers::try_map(components, components.len(), read)?;

    let lacking = components.iter().zip(&found).filter(|(_, indexes)| indexes.is_empty());
    let lacking: Vec<&String> = lacking.map(|(component, _)| component).collect();
    if pocket.suite == home.suite && !lacking.is_empty() {
        let said = format!("{pocket} has no index of `{}` for {arch}", text::list(&lacking));
        if lacking.len() == components.len() {
            return Err(error!(Source, "{said}").help("check `components`, and the platform"));
        }
        progress::warn(said);
    }
    Ok(found.into_iter().flatten().collect())
}
