//! The records that a toolbox leaves in its layers.

use super::{Installed, ScannedImage};
use crate::oci::layer::{MergedEntry, Position};
use crate::support::path::ImagePath;
use crate::support::record::{FileRecord, Record};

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
