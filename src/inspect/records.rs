//! The records that a toolbox leaves in its layers.

use super::scan::LayerScan;
use super::{Installed, ScannedImage};
use crate::oci::layer::{MergedEntry, Position};
use crate::support::path::ImagePath;
use crate::support::progress;
use crate::support::record::{FileRecord, Record};

/// A layer has several once an image has been squashed.
pub type Records = Vec<(Position, Record)>;

/// A record that cannot be read is passed over, so that the rest of the image can be seen.
pub fn parse_all(layers: &[LayerScan]) -> Records {
    let mut records = Records::new();
    for (layer, scan) in layers.iter().enumerate() {
        for (&index, text) in &scan.findings.records {
            match Record::parse(text.as_bytes(), &scan.listing.entries[index].path) {
                Ok(record) => records.push((Position { layer, index }, record)),
                Err(fault) => progress::warn(fault.describe()),
            }
        }
    }
    records
}

impl ScannedImage {
    pub fn records_in(&self, layer: usize) -> impl Iterator<Item = &(Position, Record)> + Clone {
        self.records().iter().filter(move |(source, _)| source.layer == layer)
    }

    /// What a toolbox recorded about a file, and the package that it came from.
    pub fn recorded(
        &self,
        path: &ImagePath,
        entry: &MergedEntry,
    ) -> Option<(&FileRecord, Option<Installed>)> {
        let records = self.records_in(entry.layer).map(|(_, record)| record);
        records.clone().next()?;

        let (record, file) =
            [path.clone()].into_iter().chain(path.ancestors()).find_map(|covering| {
                records.clone().find_map(|record| Some((record, record.files.get(&covering)?)))
            })?;
        Some((file, file.package.and_then(|index| record.packages.get(index)).map(Installed::from)))
    }
}
