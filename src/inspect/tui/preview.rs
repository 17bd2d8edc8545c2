//! The start of the selected file, read in the background so that keys never wait for a layer.

use std::io::Read;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use crate::inspect::ScannedImage;
use crate::oci::layer::{MergedEntry, Position};
use crate::support::error::Result;
use crate::support::text;

const MAX_TEXT: u64 = 256 << 10;
const MAX_BINARY: usize = 4 << 10;
const BYTES_IN_A_ROW: usize = 8;

pub struct Preview {
    requests: Sender<MergedEntry>,
    replies: Receiver<(Option<Position>, Vec<String>)>,
    wanted: Option<Position>,
    /// `None` while the file is being read.
    pub lines: Option<Vec<String>>,
    pub scroll: usize,
}

impl Preview {
    pub fn new(scanned: Arc<ScannedImage>) -> Result<Self> {
        let (requests, queue) = mpsc::channel::<MergedEntry>();
        let (sender, replies) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            while let Ok(first) = queue.recv() {
                let entry = queue.try_iter().last().unwrap_or(first);
                let lines = read(&scanned, &entry)
                    .unwrap_or_else(|fault| vec![text::printable(&fault.to_string()).into()]);
                // The browser may have closed since it asked.
                let _ = sender.send((entry.source, lines));
            }
        })?;
        Ok(Self { requests, replies, wanted: None, lines: Some(Vec::new()), scroll: 0 })
    }

    pub fn is_pending(&self) -> bool {
        self.lines.is_none()
    }

    /// Turns to `file`, and takes in whatever has been read since the last call.
    pub fn follow(&mut self, file: Option<&MergedEntry>) {
        let source = file.and_then(|file| file.source);
        if source != self.wanted {
            let is_asked = file.is_some_and(|file| self.requests.send(file.clone()).is_ok());
            (self.wanted, self.scroll, self.lines) = (source, 0, (!is_asked).then(Vec::new));
        }
        if let Some((_, lines)) = self.replies.try_iter().filter(|(it, _)| *it == source).last() {
            self.lines = Some(lines);
        }
    }

    pub fn scroll_by(&mut self, lines: isize) {
        let last = self.lines.as_ref().map_or(0, Vec::len).saturating_sub(1);
        self.scroll = self.scroll.saturating_add_signed(lines).min(last);
    }
}

fn read(scanned: &ScannedImage, entry: &MergedEntry) -> Result<Vec<String>> {
    let mut bytes = Vec::new();
    scanned.read(entry, |file| Ok(file.take(MAX_TEXT).read_to_end(&mut bytes)?))?;

    let mut lines: Vec<String> = if bytes.contains(&0) {
        bytes.truncate(MAX_BINARY);
        bytes.chunks(BYTES_IN_A_ROW).enumerate().map(hex_row).collect()
    } else {
        let text = String::from_utf8_lossy(&bytes).replace('\t', "    ");
        text.lines().map(|line| text::printable(line).into()).collect()
    };
    if let rest @ 1.. = entry.size - bytes.len() as u64 {
        lines.push(format!("… and {} more", text::size(rest)));
    }
    Ok(lines)
}

fn hex_row((number, bytes): (usize, &[u8])) -> String {
    let digits: String = bytes.iter().map(|byte| format!("{byte:02x} ")).collect();
    let letter = |&byte: &u8| if byte.is_ascii_graphic() { char::from(byte) } else { '.' };
    let letters: String = bytes.iter().map(letter).collect();
    format!(
        "{:04x}  {digits:<width$} {letters}",
        number * BYTES_IN_A_ROW,
        width = 3 * BYTES_IN_A_ROW
    )
}
