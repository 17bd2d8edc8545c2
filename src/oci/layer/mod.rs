//! Layers: a [`Tree`](crate::support::tree::Tree) to a tar to a compressed blob, and back.

mod compress;
mod decompress;
mod extract;
mod limits;
mod listing;
mod merged;
mod pack;
mod read_ahead;
mod tar_writer;
mod write;

pub use compress::Compression;
pub use decompress::{Codec, decompress};
pub use extract::{Extracted, Extraction};
pub use limits::Allowance;
pub use listing::{Kind, Listed, Listing, Whiteout, read_entries, read_entries_of_blob};
pub use merged::{Merged, MergedEntry, Position};
pub use pack::Pack;
pub use read_ahead::ReadAhead;
pub use tar_writer::TarWriter;
pub use write::{LayerWriter, WrittenLayer};

/// In a directory, hides everything that lower layers put there.
pub const OPAQUE_WHITEOUT: &[u8] = b".wh..wh..opq";
