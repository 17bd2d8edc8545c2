//! The engine's async streams as blocking ones.

use std::io::{self, Read, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::thread;

use bollard::container::LogOutput;
use bytes::{Buf, Bytes};
use futures_util::{Stream as AsyncStream, StreamExt};
use tokio::io::{AsyncWrite, AsyncWriteExt};

use crate::oci::engine::Engine;
use crate::sandbox::backend::{self, Event, Running, Stream};
use crate::support::error::{Error, Result};

type Chunks<T> = Pin<Box<dyn AsyncStream<Item = Result<T, bollard::errors::Error>> + Send>>;
type Stdin = Pin<Box<dyn AsyncWrite + Send>>;

/// Relays an attached process's output, and then asks `status` how it ended.
pub fn relay(
    engine: &Arc<Engine>,
    input: Stdin,
    mut output: Chunks<LogOutput>,
    status: impl FnOnce(&Engine) -> Result<i32> + Send + 'static,
) -> Running {
    let (sender, events) = backend::event_channel();
    let stdin = Box::new(Input { engine: engine.clone(), input });
    let engine = engine.clone();

    thread::spawn(move || {
        let mut first_complaint = None;
        while let Some(Ok(chunk)) = engine.block_on(output.next()) {
            let is_stderr = matches!(chunk, LogOutput::StdErr { .. });
            let stream = if is_stderr { Stream::Stderr } else { Stream::Stdout };
            let bytes = chunk.into_bytes();
            if is_stderr {
                first_complaint.get_or_insert(bytes.clone());
            }
            let _ = sender.send(Event::Output(stream, bytes.to_vec()));
        }

        let exit = status(&engine).and_then(|status| {
            match backend::exec_failure(status, &first_complaint.unwrap_or_default()) {
                Some(cause) => Err(backend::start_failure(&cause)),
                None => Ok(status),
            }
        });
        sender.send(Event::Exit(exit))
    });
    Running { stdin: Some(stdin), events }
}

struct Input {
    engine: Arc<Engine>,
    input: Stdin,
}

impl Write for Input {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.engine.block_on(self.input.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.engine.block_on(self.input.flush())
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        let _ = self.engine.block_on(self.input.shutdown());
    }
}

pub struct Download<'a> {
    engine: &'a Engine,
    chunks: Chunks<Bytes>,
    current: Bytes,
}

impl<'a> Download<'a> {
    pub fn new(engine: &'a Engine, chunks: Chunks<Bytes>) -> Self {
        Self { engine, chunks, current: Bytes::new() }
    }
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.is_empty() {
            match self.engine.block_on(self.chunks.next()) {
                Some(chunk) => self.current = chunk.map_err(Error::from)?,
                None => return Ok(0),
            }
        }
        (&mut self.current).reader().read(buffer)
    }
}
