//! Decompressing a stream. Its first bytes decide the codec, since names and media types lie.

use std::io::{self, BufReader, Cursor, Read};

use crate::support::error::{Error, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Plain,
    Gzip,
    Zstd,
    Xz,
}

impl Codec {
    pub const MAGIC_LENGTH: u64 = 6;

    pub fn sniff(head: &[u8]) -> Self {
        match head {
            [0x1f, 0x8b, 0x08, ..] => Self::Gzip,
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            _ => Self::Plain,
        }
    }
}

/// Reads every gzip member, zstd frame or xz stream in `reader`; plain bytes pass through.
pub fn decompress<'a>(mut reader: impl Read + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
    let mut head = Vec::new();
    reader.by_ref().take(Codec::MAGIC_LENGTH).read_to_end(&mut head)?;
    let codec = Codec::sniff(&head);

    let whole = BufReader::with_capacity(256 << 10, Cursor::new(head).chain(reader));
    Ok(match codec {
        Codec::Plain => Box::new(whole),
        Codec::Gzip => Box::new(Decoded(flate2::bufread::MultiGzDecoder::new(whole))),
        Codec::Zstd => Box::new(Decoded(zstd::Decoder::with_buffer(whole)?)),
        Codec::Xz => Box::new(Decoded(liblzma::bufread::XzDecoder::new_multi_decoder(whole))),
    })
}

/// Tells a decoder's complaints from the faults of what it reads.
struct Decoded<R>(R);

impl<R: Read> Read for Decoded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use io::ErrorKind::{InvalidData, InvalidInput, Other, UnexpectedEof};

        self.0.read(buffer).map_err(|fault| match fault.kind() {
            _ if fault.get_ref().is_some_and(|inner| inner.is::<Error>()) => fault,
            InvalidData | InvalidInput | Other | UnexpectedEof => {
                error!(Image, "it cannot be decompressed").caused_by(fault).into()
            }
            _ => fault,
        })
    }
}
