//! Reading a `.deb`: its files go into the cache as a pack, and its control data as a record.

use std::collections::BTreeMap;
use std::io::Read;

use serde::{Deserialize, Serialize};

use super::ar;
use crate::oci::layer::{Pack, decompress, read_entries_of_blob};
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::store::{Store, StoredBlob};

const CONTROLS: &str = "debs-4";

pub struct Unpacked {
    pub digest: Digest,
    pub control: Control,
    pub pack: Pack,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Control {
    /// Each on one line.
    fields: BTreeMap<String, String>,
    /// Read, and never run.
    pub postinst: String,
    pub triggers: String,
}

impl Unpacked {
    pub fn cached(store: &Store, digest: &Digest) -> Option<Self> {
        Some(Self {
            digest: *digest,
            control: store.record(CONTROLS, digest)?,
            pack: Pack::cached(store, digest)?,
        })
    }

    pub fn new(store: &Store, deb: &StoredBlob) -> Result<Self> {
        let open = |name| Result::<_>::Ok(decompress(ar::member(&deb.path, name)?)?);
        let control = Control::read(open("control.tar")?, deb.size, store)?;
        store.put_record(CONTROLS, &deb.digest, &control)?;

        let pack = match Pack::cached(store, &deb.digest) {
            Some(pack) => pack,
            None => Pack::from_tar(store, &deb.digest, open("data.tar")?, deb.size)?,
        };
        Ok(Self { digest: deb.digest, control, pack })
    }
}

impl Control {
    fn read(tar: impl Read, deb_size: u64, store: &Store) -> Result<Self> {
        let (mut bytes, mut postinst, mut triggers) = (Vec::new(), Vec::new(), Vec::new());
        read_entries_of_blob(tar, deb_size, store.limits, |listed, contents| {
            match listed.path.name() {
                b"control" => contents.read_to_end(&mut bytes)?,
                b"postinst" => contents.read_to_end(&mut postinst)?,
                b"triggers" => contents.read_to_end(&mut triggers)?,
                _ => 0,
            };
            Ok(())
        })?;

        let triggers = String::from_utf8_lossy(&triggers).into_owned();
        Ok(Self { triggers, ..Self::parse(&bytes, &postinst) })
    }

    /// Old packages have Latin-1 in names and comments, which is nowhere that we read.
    fn parse(control: &[u8], postinst: &[u8]) -> Self {
        let unfolded = String::from_utf8_lossy(control).replace("\n ", " ").replace("\n\t", " ");
        let fields = unfolded.lines().filter_map(|line| line.split_once(':'));
        let kept = fields.filter(|(name, _)| *name != "Description");
        Self {
            fields: kept.map(|(name, value)| (name.into(), value.trim().into())).collect(),
            postinst: String::from_utf8_lossy(postinst).into_owned(),
            triggers: String::new(),
        }
    }

    /// Empty for a field that is not there.
    pub fn field(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", String::as_str)
    }

    /// The package names in a field such as `Depends`, alternatives included.
    pub fn names(&self, field: &str) -> Vec<String> {
        let names = self
            .field(field)
            .split([',', '|'])
            .filter_map(|it| it.trim().split([' ', '\t', ':', '(']).next());
        names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
    }

    /// The source package's name and version, which are the binary's unless the field says otherwise.
    pub fn source(&self) -> (&str, &str) {
        let (name, version) =
            self.field("Source").split_once(" (").unwrap_or((self.field("Source"), ""));
        let or_own = |text, own| if str::is_empty(text) { self.field(own) } else { text };
        (or_own(name, "Package"), or_own(version.trim_end_matches(')'), "Version"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::apt::postinst;

    #[test]
    fn a_folded_field_is_read_whole() {
        let text =
            "Depends: a (>= 1),\n b:any |\n\tc\nDescription: d\n Provides: no\nProvides:\n e\n";
        let control = Control::parse(text.as_bytes(), b"");
        assert_eq!(control.names("Depends"), ["a", "b", "c"]);
        assert_eq!(control.names("Provides"), ["e"]);
    }

    #[test]
    fn a_latin1_byte_costs_a_script_none_of_its_alternatives() {
        let script = b"# By Ren\xe9.\nupdate-alternatives --install /bin/a a /bin/b 1\n";
        let control = Control::parse(b"", script);
        assert_eq!(postinst::read(&control.postinst, "all").alternatives[0].name, "a");
    }
}
