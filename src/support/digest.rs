//! SHA-256 digests, and the readers and writers that compute and check them.

use std::fmt::{self, Debug, Display};
use std::hash::Hash;
use std::io::{self, Read, Write};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::support::error::{Error, Result, error};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// The digest of a value's JSON, for use as a cache key.
    pub fn of_json(value: &impl Serialize) -> Self {
        Self::of(serde_json::to_vec(value).expect("cache keys are plain data"))
    }

    /// A key for one of many things that share this key's inputs.
    pub fn with(&self, more: &impl Serialize) -> Self {
        Self::of_json(&(self, more))
    }

    /// The digest of what a value hashes. Another compiler may give another, so it suits only a
    /// key whose loss costs a rebuild.
    pub fn of_hash(value: &impl Hash) -> Self {
        let mut hasher = HashingWriter::new(io::sink());
        value.hash(&mut hasher);
        hasher.finish().1
    }

    pub fn of_reader(mut reader: impl Read) -> io::Result<Self> {
        let mut writer = HashingWriter::new(io::sink());
        copy(&mut reader, &mut writer)?;
        Ok(writer.finish().1)
    }

    pub fn from_hex(hex: &str) -> Result<Self> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(hex, &mut bytes)
            .map_err(|_| error!(Image, "{hex:?} is not a SHA-256 digest of 64 hex digits"))?;
        Ok(Self(bytes))
    }

    pub fn hex(&self) -> String {
        hex::encode(self.0)
    }

    /// The first twelve hex digits, as people quote them.
    pub fn short(&self) -> String {
        hex::encode(&self.0[..6])
    }
}

impl Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "sha256:{}", self.hex())
    }
}

impl Debug for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        Display::fmt(self, formatter)
    }
}

impl FromStr for Digest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.strip_prefix("sha256:") {
            Some(hex) => Self::from_hex(hex),
            None => Err(error!(Image, "{text:?} is not a digest of the form sha256:HEX")),
        }
    }
}

impl TryFrom<String> for Digest {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

/// `io::copy` with a buffer large enough that system calls do not show in a profile.
pub fn copy(reader: &mut (impl Read + ?Sized), writer: &mut impl Write) -> io::Result<u64> {
    io::copy(&mut io::BufReader::with_capacity(256 << 10, reader), writer)
}

pub struct HashingWriter<W> {
    inner: W,
    hasher: Sha256,
    written: u64,
}

impl<W> HashingWriter<W> {
    pub fn new(inner: W) -> Self {
        Self { inner, hasher: Sha256::new(), written: 0 }
    }

    pub fn written(&self) -> u64 {
        self.written
    }

    pub fn finish(self) -> (W, Digest) {
        (self.inner, Digest(self.hasher.finalize().into()))
    }
}

impl<W: Write> Write for HashingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.inner.write(bytes)?;
        self.hasher.update(&bytes[..count]);
        self.written += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl std::hash::Hasher for HashingWriter<io::Sink> {
    fn write(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
    }

    fn finish(&self) -> u64 {
        self.written
    }
}

/// Reads a blob of known digest and size. The read that would deliver the last byte of a wrong
/// blob fails instead, so no consumer ever holds the whole of one.
pub struct VerifyingReader<R> {
    inner: R,
    hasher: Sha256,
    expected: Digest,
    size: u64,
    read: u64,
}

impl<R> VerifyingReader<R> {
    pub fn new(inner: R, expected: Digest, size: u64) -> Self {
        Self { inner, hasher: Sha256::new(), expected, size, read: 0 }
    }

    fn mismatch(&self, fault: impl Display) -> io::Error {
        error!(DigestMismatch, "blob {} is corrupt: {fault}", self.expected)
            .detail("blob", self.expected)
            .help("fetch or build the image again")
            .into()
    }
}

impl<R: Read> Read for VerifyingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        self.read += count as u64;

        let (read, size) = (self.read, self.size);
        if read > size {
            return Err(self.mismatch(format_args!("it is longer than its stated {size} bytes")));
        }
        if read < size && count == 0 && !buffer.is_empty() {
            return Err(self.mismatch(format_args!("it ends after {read} of {size} bytes")));
        }
        if read == size {
            let actual = Digest(self.hasher.clone().finalize().into());
            if actual != self.expected {
                return Err(self.mismatch(format_args!("its bytes have the digest {actual}")));
            }
        }
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verify(bytes: &[u8]) -> Result<Vec<u8>> {
        let mut all = Vec::new();
        VerifyingReader::new(bytes, Digest::of("abc"), 3).read_to_end(&mut all)?;
        Ok(all)
    }

    #[test]
    fn only_the_exact_bytes_pass_verification() {
        assert_eq!(verify(b"abc").unwrap(), b"abc");
        for (bytes, fault) in [("abd", "have the digest"), ("ab", "ends after"), ("abcd", "longer")]
        {
            let error = verify(bytes.as_bytes()).unwrap_err();
            assert!(error.to_string().contains(fault), "{error}");
        }
    }
}
