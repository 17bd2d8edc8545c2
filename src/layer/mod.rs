//! Layers: a [`Tree`](crate::tree::Tree) to a tar to a compressed blob, and back.

mod compress;
mod decompress;
mod listing;
mod merged;
mod pack;
mod tar_writer;
mod write;

pub use compress::Compression;
pub use decompress::{Codec, decompress};
pub use listing::{Kind, Listed, Listing, read_entries};
pub use merged::Merged;
pub use pack::Pack;
pub use write::{LayerWriter, WrittenLayer};

/// In a directory, hides everything that lower layers put there.
pub const OPAQUE_WHITEOUT: &[u8] = b".wh..wh..opq";
