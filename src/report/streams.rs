//! stdout and stderr: buffered, in order, and sharing a terminal with the progress line.

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::time::Duration;

use gatewright_data::Error;
use rustix::io::Errno;

use super::text::{Tone, inert};
use crate::config::Colour;

const BUFFER_SIZE: usize = 64 << 10;
const ERASE_LINE: &str = "\r\x1b[K";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stream {
    Out,
    Err,
}

pub(super) struct Streams {
    /// What waits to be written, and where to. Changing streams writes it, which keeps the order.
    waiting: String,
    waiting_for: Stream,
    colour_out: bool,
    colour_err: bool,
    shows_progress: bool,
    /// Why stdout was given up. The run goes on: stopping it would leave its work half done.
    fault: Option<io::Error>,
}

impl Streams {
    pub(super) fn new(colour: Colour) -> Self {
        let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let is_coloured = |stream: &dyn IsTerminal| match colour {
            Colour::Auto => !is_refused && is_smart(stream),
            Colour::Always => true,
            Colour::Never => false,
        };
        Self {
            waiting: String::new(),
            waiting_for: Stream::Out,
            colour_out: is_coloured(&io::stdout()),
            colour_err: is_coloured(&io::stderr()),
            shows_progress: false,
            fault: None,
        }
    }

    /// Writes whole lines.
    pub(super) fn lines(&mut self, stream: Stream, tone: Tone, text: &str) {
        for line in text.split('\n') {
            self.pieces(stream, [(tone, line)]);
        }
    }

    /// Writes one line in several colours. All text passes through here, and is made inert.
    pub(super) fn pieces<'a>(
        &mut self,
        stream: Stream,
        pieces: impl IntoIterator<Item = (Tone, &'a str)>,
    ) {
        if stream != self.waiting_for || self.waiting.len() > BUFFER_SIZE {
            self.flush();
            self.waiting_for = stream;
        }
        let is_coloured = match stream {
            Stream::Out => self.colour_out,
            Stream::Err => self.colour_err,
        };
        for (tone, text) in pieces {
            tone.paint(&inert(text), is_coloured, &mut self.waiting);
        }
        self.waiting.push('\n');
    }

    pub(super) fn flush(&mut self) {
        if self.waiting.is_empty() {
            return;
        }
        self.progress(None);
        let bytes = self.waiting.as_bytes();
        match self.waiting_for {
            Stream::Out if self.fault.is_some() => {}
            Stream::Out => self.fault = write_all(io::stdout(), bytes).err(),
            Stream::Err => drop(write_all(io::stderr(), bytes)),
        }
        self.waiting.clear();
    }

    /// Draws or erases the progress line. Wrapping is off meanwhile, so it stays one line.
    pub(super) fn progress(&mut self, line: Option<&str>) {
        let drawing = match line {
            Some(line) => format!("{ERASE_LINE}\x1b[?7l{}\x1b[?7h", inert(line)),
            None if self.shows_progress => ERASE_LINE.to_owned(),
            None => return,
        };
        self.shows_progress = line.is_some();
        let _ = write_all(io::stderr(), drawing.as_bytes());
    }

    /// Writes what is left, and tells whether anything was lost.
    pub(super) fn finish(&mut self) -> Result<(), Error> {
        self.flush();
        self.progress(None);
        judge(self.fault.as_ref())
    }
}

impl Drop for Streams {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}

/// Writes a command's answer to stdout as it is.
pub(crate) fn print_answer(answer: &[u8]) -> Result<(), Error> {
    judge(write_all(io::stdout(), answer).err().as_ref())
}

/// A reader that has gone, as `head` does, wanted no more.
fn judge(fault: Option<&io::Error>) -> Result<(), Error> {
    match fault.filter(|fault| fault.kind() != io::ErrorKind::BrokenPipe) {
        Some(fault) => Err(Error::new(format!("cannot write to stdout: {fault}"))
            .remedy("make room there, or send the output elsewhere")),
        None => Ok(()),
    }
}

/// Whether this is a terminal that understands escape sequences.
pub(super) fn is_smart(stream: &dyn IsTerminal) -> bool {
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
