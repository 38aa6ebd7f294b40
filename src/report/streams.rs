//! stdout and stderr: buffered, in order, and sharing a terminal with the progress line.

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::time::Duration;

use gatewright_data::Error;
use rustix::io::Errno;
use serde::Serialize;

use super::dump::JsonStyle;
use super::text::{Tone, escape_controls};
use crate::config::Colour;

const BUFFER_SIZE: usize = 64 << 10;
const ERASE_LINE: &str = "\r\x1b[K";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stream {
    Out,
    Err,
}

pub(super) struct Streams {
    /// Buffered text and its stream. Switching streams flushes it, which keeps the order.
    buffer: String,
    buffered_stream: Stream,
    colour_out: bool,
    colour_err: bool,
    shows_progress: bool,
    /// The error that ended writes to stdout. The run continues, so its work is not left half done.
    error: Option<io::Error>,
}

impl Streams {
    pub(super) fn new(colour: Colour) -> Self {
        let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let is_coloured = |stream: &dyn IsTerminal| match colour {
            Colour::Auto => !is_refused && supports_escapes(stream),
            Colour::Always => true,
            Colour::Never => false,
        };
        Self {
            buffer: String::new(),
            buffered_stream: Stream::Out,
            colour_out: is_coloured(&io::stdout()),
            colour_err: is_coloured(&io::stderr()),
            shows_progress: false,
            error: None,
        }
    }

    /// Writes whole lines.
    pub(super) fn lines(&mut self, stream: Stream, tone: Tone, text: &str) {
        for line in text.split('\n') {
            self.pieces(stream, [(tone, line)]);
        }
    }

    /// Writes `start` and then JSON to stdout, without holding all of it in memory.
    pub(super) fn json(
        &mut self,
        tone: Tone,
        start: &str,
        json: &impl Serialize,
        style: JsonStyle,
    ) {
        let mut out = JsonWriter {
            streams: self,
            tone,
            line: start.to_owned(),
        };
        style.write(json, &mut out);
        let last_line = out.line;
        self.pieces(Stream::Out, [(tone, &*last_line)]);
    }

    /// Writes one line in several colours.
    pub(super) fn pieces<'a>(
        &mut self,
        stream: Stream,
        pieces: impl IntoIterator<Item = (Tone, &'a str)>,
    ) {
        self.part_of_line(stream, pieces);
        self.buffer.push('\n');
    }

    /// All output passes here, and control characters are escaped.
    fn part_of_line<'a>(
        &mut self,
        stream: Stream,
        pieces: impl IntoIterator<Item = (Tone, &'a str)>,
    ) {
        if stream != self.buffered_stream || self.buffer.len() > BUFFER_SIZE {
            self.flush();
            self.buffered_stream = stream;
        }
        let is_coloured = match stream {
            Stream::Out => self.colour_out,
            Stream::Err => self.colour_err,
        };
        for (tone, text) in pieces {
            tone.paint(&escape_controls(text), is_coloured, &mut self.buffer);
        }
    }

    pub(super) fn flush(&mut self) {
        if self.buffer.is_empty() {
            return;
        }
        self.progress(None);
        let bytes = self.buffer.as_bytes();
        match self.buffered_stream {
            Stream::Out if self.error.is_some() => {}
            Stream::Out => self.error = write_all(io::stdout(), bytes).err(),
            Stream::Err => drop(write_all(io::stderr(), bytes)),
        }
        self.buffer.clear();
    }

    /// Draws or erases the progress line. Wrapping is off meanwhile, so it stays one line.
    pub(super) fn progress(&mut self, line: Option<&str>) {
        let drawing = match line {
            Some(line) => format!("{ERASE_LINE}\x1b[?7l{}\x1b[?7h", escape_controls(line)),
            None if self.shows_progress => ERASE_LINE.to_owned(),
            None => return,
        };
        self.shows_progress = line.is_some();
        let _ = write_all(io::stderr(), drawing.as_bytes());
    }

    /// Flushes, and fails if any output was lost.
    pub(super) fn finish(&mut self) -> Result<(), Error> {
        self.flush();
        self.progress(None);
        check_write(self.error.as_ref())
    }
}

struct JsonWriter<'a> {
    streams: &'a mut Streams,
    tone: Tone,
    /// The part of the last line that has not been passed on.
    line: String,
}

impl io::Write for JsonWriter<'_> {
    /// serde_json writes whole characters.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for part in String::from_utf8_lossy(bytes).split_inclusive('\n') {
            self.line.push_str(part);
            if let Some(line) = self.line.strip_suffix('\n') {
                self.streams.pieces(Stream::Out, [(self.tone, line)]);
            } else if self.line.len() > BUFFER_SIZE {
                self.streams
                    .part_of_line(Stream::Out, [(self.tone, &*self.line)]);
            } else {
                continue;
            }
            self.line.clear();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Streams {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}

/// Writes a command's answer to stdout as it is.
pub(crate) fn print_answer(answer: &[u8]) -> Result<(), Error> {
    check_write(write_all(io::stdout(), answer).err().as_ref())
}

/// A broken pipe is not an error: the reader, such as `head`, has all it wants.
fn check_write(error: Option<&io::Error>) -> Result<(), Error> {
    match error.filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        Some(error) => Err(Error::new(format!("cannot write to stdout: {error}"))
            .remedy("make room there, or send the output elsewhere")),
        None => Ok(()),
    }
}

/// Whether this is a terminal that understands escape sequences.
pub(super) fn supports_escapes(stream: &dyn IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_some_and(|name| name != "dumb")
}

pub(super) fn columns(stream: impl AsFd) -> Option<usize> {
    let size = rustix::termios::tcgetwinsize(stream).ok()?;
    (size.ws_col > 0).then_some(size.ws_col.into())
}

fn write_all(stream: impl AsFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(&stream, bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => bytes = bytes.get(count..).unwrap_or_default(),
            // Some CI runners hand their jobs a pipe that does not block.
            Err(Errno::AGAIN | Errno::INTR) => std::thread::sleep(Duration::from_millis(1)),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
