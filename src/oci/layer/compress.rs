//! Compressing a stream on every core, to the same bytes at any thread count.
//!
//! The stream is cut into fixed blocks, and each becomes a gzip member or zstd frame of its own.
//! Only a few blocks are in flight, so memory does not grow with the stream.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread;

use serde::{Deserialize, Serialize};

const BLOCK: usize = 1 << 20;
const GZIP_LEVEL: i32 = 1;
const ZSTD_LEVEL: i32 = 3;

/// One thread that reads and hashes cannot keep more than this many compressors busy.
const MAX_WORKERS: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    #[default]
    Gzip,
    Zstd,
}

/// The buffers go round with the block, which saves the kernel a page fault for every 4 KiB.
#[derive(Default)]
struct Block {
    plain: Vec<u8>,
    packed: Vec<u8>,
}

type Job = (Block, SyncSender<io::Result<Block>>);

pub struct BlockCompressor<W> {
    output: W,
    compression: Compression,
    filling: Block,
    in_flight: VecDeque<Receiver<io::Result<Block>>>,
    jobs: Sender<Job>,
    queue: Arc<Mutex<Receiver<Job>>>,
    workers: usize,
    max_workers: usize,
}

impl<W: Write> BlockCompressor<W> {
    pub fn new(output: W, compression: Compression, threads: usize) -> Self {
        let (jobs, queue) = mpsc::channel();
        Self {
            output,
            compression,
            filling: Block::default(),
            in_flight: VecDeque::new(),
            jobs,
            queue: Arc::new(Mutex::new(queue)),
            workers: 0,
            max_workers: threads.clamp(1, MAX_WORKERS),
        }
    }

    pub fn finish(mut self) -> io::Result<W> {
        if !self.filling.plain.is_empty() {
            self.submit()?;
        }
        while !self.in_flight.is_empty() {
            self.write_oldest()?;
        }
        Ok(self.output)
    }

    fn submit(&mut self) -> io::Result<()> {
        if self.workers < self.max_workers {
            let (queue, compression) = (self.queue.clone(), self.compression);
            thread::Builder::new().spawn(move || work(&queue, compression))?;
            self.workers += 1;
        }

        let (done, result) = mpsc::sync_channel(1);
        self.jobs.send((std::mem::take(&mut self.filling), done)).map_err(io::Error::other)?;
        self.in_flight.push_back(result);

        if self.in_flight.len() > 2 * self.max_workers + 4 {
            self.filling = self.write_oldest()?;
        }
        Ok(())
    }

    fn write_oldest(&mut self) -> io::Result<Block> {
        let Some(oldest) = self.in_flight.pop_front() else { return Ok(Block::default()) };
        let mut block = oldest.recv().map_err(io::Error::other)??;
        self.output.write_all(&block.packed)?;
        block.plain.clear();
        Ok(block)
    }
}

impl<W: Write> Write for BlockCompressor<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = bytes.len().min(BLOCK - self.filling.plain.len());
        self.filling.plain.extend_from_slice(&bytes[..count]);
        if self.filling.plain.len() == BLOCK {
            self.submit()?;
        }
        Ok(count)
    }

    /// A flush must not cut a block short: that would change the bytes.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn work(queue: &Mutex<Receiver<Job>>, compression: Compression) {
    let mut encoder = Encoder::new(compression);
    let next = || queue.lock().ok()?.recv().ok();
    while let Some((block, done)) = next() {
        let result = match &mut encoder {
            Ok(encoder) => encoder.compress(block),
            Err(fault) => Err(io::Error::other(fault.to_string())),
        };
        // The writer is gone only if it has failed already.
        let _ = done.send(result);
    }
}

enum Encoder {
    Gzip(libdeflater::Compressor),
    Zstd(zstd::bulk::Compressor<'static>),
}

impl Encoder {
    fn new(compression: Compression) -> io::Result<Self> {
        Ok(match compression {
            Compression::Gzip => {
                let level = libdeflater::CompressionLvl::new(GZIP_LEVEL).unwrap_or_default();
                Self::Gzip(libdeflater::Compressor::new(level))
            }
            Compression::Zstd => Self::Zstd(zstd::bulk::Compressor::new(ZSTD_LEVEL)?),
        })
    }

    fn compress(&mut self, Block { plain, mut packed }: Block) -> io::Result<Block> {
        match self {
            Self::Gzip(gzip) => {
                packed.resize(gzip.gzip_compress_bound(plain.len()), 0);
                let length = gzip.gzip_compress(&plain, &mut packed).map_err(io::Error::other)?;
                packed.truncate(length);
            }
            Self::Zstd(zstd) => {
                packed.clear();
                packed.reserve(zstd::zstd_safe::compress_bound(plain.len()));
                zstd.compress_to_buffer(&plain, &mut packed)?;
            }
        }
        Ok(Block { plain, packed })
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;
    use crate::oci::layer::decompress;

    #[test]
    fn the_thread_count_does_not_change_the_bytes() {
        let plain: Vec<u8> = (0..3_000_000_u32).flat_map(|n| (n / 7).to_le_bytes()).collect();
        for compression in [Compression::Gzip, Compression::Zstd] {
            let [one, five] = [1, 5].map(|threads| {
                let mut compressor = BlockCompressor::new(Vec::new(), compression, threads);
                compressor.write_all(&plain).unwrap();
                compressor.finish().unwrap()
            });
            assert!(one == five);

            let mut restored = Vec::new();
            decompress(&one[..]).unwrap().read_to_end(&mut restored).unwrap();
            assert!(restored == plain);
        }
    }
}
