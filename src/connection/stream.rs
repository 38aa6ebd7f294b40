//! One output stream of a channel, read up to markers.

use std::io;

use gatewright_api::host::Reader;
use memchr::memmem;
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};

const FIRST_READ: usize = 2048;
const LARGEST_READ: usize = 64 * 1024;
/// The most that may follow a marker on its line.
const TRAILER_LIMIT: usize = 64;
/// How much is kept of what a host says outside a reply.
const STRAY_OUTPUT_LIMIT: usize = 16 * 1024;

pub(super) struct Stream {
    reader: Reader,
    pending: Vec<u8>,
    has_ended: bool,
}

#[derive(Debug)]
pub(super) enum StreamError {
    /// The stream ended before its marker.
    Ended,
    /// What follows the marker is not what our shell writes.
    Garbled,
    Sink(io::Error),
}

impl Stream {
    pub(super) fn new(reader: Reader) -> Self {
        Self {
            reader,
            pending: Vec::new(),
            has_ended: false,
        }
    }

    pub(super) fn empty() -> Self {
        Self::new(Box::new(tokio::io::empty()))
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Reads once. Nothing is lost if the future is dropped.
    async fn fill(&mut self, room: usize) -> usize {
        self.pending.reserve(room);
        // A terminal whose other end is closed gives an error where a pipe would end.
        let count = self.reader.read_buf(&mut self.pending).await.unwrap_or(0);
        self.has_ended = count == 0;
        count
    }

    /// Reads once, keeping only the latest of what has not been taken.
    pub(super) async fn read_more(&mut self) {
        let excess = self.pending.len().saturating_sub(STRAY_OUTPUT_LIMIT);
        self.pending.drain(..excess);
        self.fill(FIRST_READ).await;
    }

    /// What has been read and not taken.
    pub(super) fn buffered(&self) -> &[u8] {
        &self.pending
    }

    pub(super) fn discard(&mut self) {
        self.pending = Vec::new();
    }

    /// If the line of `marker` has been heard: drops all up to its end, and gives the rest of it.
    pub(super) fn take_line(&mut self, marker: &str) -> Option<String> {
        let start = memmem::find(&self.pending, marker.as_bytes())? + marker.len();
        let rest = self.pending.get(start..)?;
        let length = memchr::memchr(b'\n', rest)?;
        let trailer = String::from_utf8_lossy(rest.get(..length)?).trim().into();
        self.pending.drain(..=start + length);
        Some(trailer)
    }

    /// Passes everything before `marker` to `sink`, and gives the rest of the marker's line.
    pub(super) async fn copy_until(
        &mut self,
        marker: &str,
        sink: &mut (dyn AsyncWrite + Send + Unpin),
    ) -> Result<String, StreamError> {
        let finder = memmem::Finder::new(marker);
        let mut room = FIRST_READ;
        loop {
            let found = finder.find(&self.pending);
            // The last bytes may be the start of a marker whose rest is still on its way.
            let certain = found.unwrap_or(self.pending.len().saturating_sub(marker.len()));
            let content = self.pending.get(..certain).unwrap_or_default();
            sink.write_all(content).await.map_err(StreamError::Sink)?;
            self.pending.drain(..certain);
            if found.is_some() {
                return self.read_trailer(marker).await;
            }
            match self.fill(room).await {
                0 => return Err(StreamError::Ended),
                count if count >= room => room = LARGEST_READ,
                _ => {}
            }
        }
    }

    async fn read_trailer(&mut self, marker: &str) -> Result<String, StreamError> {
        loop {
            match self.take_line(marker) {
                Some(trailer) if trailer.len() <= TRAILER_LIMIT => return Ok(trailer),
                Some(_) => return Err(StreamError::Garbled),
                None if self.pending.len() > marker.len() + TRAILER_LIMIT => {
                    return Err(StreamError::Garbled);
                }
                None if self.fill(FIRST_READ).await == 0 => return Err(StreamError::Ended),
                None => {}
            }
        }
    }

    pub(super) fn into_reader(self) -> Reader {
        Box::new(io::Cursor::new(self.pending).chain(self.reader))
    }
}
