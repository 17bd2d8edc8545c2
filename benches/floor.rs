//! Prints the seconds that it takes only to compress and hash a tar that is in memory, on all cores:
//! the least that packing it could cost.

use std::time::Instant;

use libdeflater::{CompressionLvl, Compressor};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

const BLOCK: usize = 1 << 20;

fn main() -> std::io::Result<()> {
    let tar = fs_err::read(std::env::args_os().nth(1).unwrap_or_default())?;
    let mut times = [(); 5].map(|()| {
        let started = Instant::now();
        std::hint::black_box(rayon::join(|| Sha256::digest(&tar), || compress_and_hash(&tar)));
        started.elapsed()
    });

    times.sort();
    println!("{}", times[2].as_secs_f64());
    Ok(())
}

/// Each block is hashed apart, which is the same work as hashing them in order, with no waiting.
fn compress_and_hash(tar: &[u8]) -> u8 {
    let level = CompressionLvl::new(1).expect("1 is a level");
    let tools = || (Compressor::new(level), vec![0; 2 * BLOCK]);
    let hashed = tar.par_chunks(BLOCK).map_init(tools, |(gzip, packed), block| {
        let length = gzip.gzip_compress(block, packed).expect("twice a block is enough");
        Sha256::digest(&packed[..length])[0]
    });
    hashed.reduce(|| 0, |one, other| one ^ other)
}
