//! Reading a stream on a thread of its own, so that hashing, inflating and parsing overlap.

use std::io::{self, BufRead, Read};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread::{self, Scope};

const CHUNK: usize = 512 << 10;
const CHUNKS_AHEAD: usize = 8;

/// A buffer, and how much of it is filled.
type Chunk = (Vec<u8>, usize);

pub struct ReadAhead {
    filled: Receiver<io::Result<Chunk>>,
    empty: Sender<Vec<u8>>,
    current: Chunk,
    position: usize,
}

impl ReadAhead {
    /// The thread ends with the stream, or soon after the result is dropped.
    pub fn spawn<'scope>(
        scope: &'scope Scope<'scope, '_>,
        reader: impl Read + Send + 'scope,
    ) -> io::Result<Self> {
        let (sender, filled) = mpsc::sync_channel(CHUNKS_AHEAD);
        let (empty, returned) = mpsc::channel();
        thread::Builder::new().spawn_scoped(scope, move || pump(reader, &sender, &returned))?;
        Ok(Self { filled, empty, current: (vec![0; CHUNK], 0), position: 0 })
    }
}

fn pump(mut reader: impl Read, filled: &SyncSender<io::Result<Chunk>>, empty: &Receiver<Vec<u8>>) {
    loop {
        let mut buffer = empty.try_recv().unwrap_or_else(|_| vec![0; CHUNK]);
        let count = fill(&mut reader, &mut buffer);
        let is_last = !matches!(count, Ok(CHUNK));
        if filled.send(count.map(|count| (buffer, count))).is_err() || is_last {
            return;
        }
    }
}

fn fill(reader: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match reader.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(fault) if fault.kind() == io::ErrorKind::Interrupted => {}
            Err(fault) => return Err(fault),
        }
    }
    Ok(filled)
}

impl BufRead for ReadAhead {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.position == self.current.1
            && let Ok(next) = self.filled.recv()
        {
            let (used, _) = std::mem::replace(&mut self.current, next?);
            self.position = 0;
            // Nobody takes it back once the stream has ended.
            let _ = self.empty.send(used);
        }
        Ok(&self.current.0[self.position..self.current.1])
    }

    fn consume(&mut self, amount: usize) {
        self.position += amount;
    }
}

impl Read for ReadAhead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
