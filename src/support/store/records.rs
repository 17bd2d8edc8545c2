//! Small facts about blobs, filed under a bucket and a key.
//!
//! A bucket's name ends in the version of its contents. A record starts with the digest of its
//! body; one that does not match is as good as absent.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::blobs::SEALS;
use super::{Store, mark_used};
use crate::support::digest::Digest;
use crate::support::error::Result;
use crate::support::staging::StagedFile;

impl Store {
    pub fn record<T: DeserializeOwned>(&self, bucket: &str, key: &Digest) -> Option<T> {
        serde_json::from_slice(&self.record_bytes(bucket, key)?).ok()
    }

    pub fn put_record(&self, bucket: &str, key: &Digest, value: &impl Serialize) -> Result<()> {
        let body = serde_json::to_vec(value).expect("records are plain data");
        self.put_record_bytes(bucket, key, &body)
    }

    /// What [`put_dated`](Self::put_dated) filed less than `life` ago.
    pub fn recent<T: DeserializeOwned>(
        &self,
        bucket: &str,
        key: &Digest,
        life: Duration,
    ) -> Option<T> {
        let (filed, value): (SystemTime, T) = self.record(bucket, key)?;
        filed.elapsed().is_ok_and(|age| age < life).then_some(value)
    }

    pub fn put_dated(&self, bucket: &str, key: &Digest, value: &impl Serialize) -> Result<()> {
        self.put_record(bucket, key, &(SystemTime::now(), value))
    }

    pub fn record_bytes(&self, bucket: &str, key: &Digest) -> Option<Vec<u8>> {
        let found = self.read_record(bucket, key);
        match found {
            // A seal is part of a hit on its blob, which is logged itself.
            _ if bucket == SEALS => {}
            Some(_) => tracing::debug!("cache hit: {bucket} {}", key.short()),
            None => tracing::trace!("cache miss: {bucket} {}", key.short()),
        }
        found
    }

    fn read_record(&self, bucket: &str, key: &Digest) -> Option<Vec<u8>> {
        let mut file = std::fs::File::open(self.hold_record(bucket, key).ok()?).ok()?;
        let mut checksum = [0; 65];
        let mut body = Vec::new();
        file.read_exact(&mut checksum).and_then(|()| file.read_to_end(&mut body)).ok()?;

        mark_used(&file);
        (&checksum[..64] == Digest::of(&body).hex().as_bytes()).then_some(body)
    }

    pub fn put_record_bytes(&self, bucket: &str, key: &Digest, body: &[u8]) -> Result<()> {
        self.directory(&format!("records/{bucket}"))?;
        let mut staged = StagedFile::within(&self.root.join("tmp"))?;
        staged.write_all(format!("{}\n", Digest::of(body).hex()).as_bytes())?;
        staged.write_all(body)?;
        staged.publish(&self.hold_record(bucket, key)?).map(drop)
    }

    /// A build may read what it has just written, so records are leased as blobs are.
    fn hold_record(&self, bucket: &str, key: &Digest) -> Result<PathBuf> {
        let name = format!("records/{bucket}/{}", key.hex());
        self.lease.hold(&name).map(|()| self.root.join(name))
    }
}
