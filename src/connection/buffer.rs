//! A step's output, held in memory up to a limit.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use gatewright_api::Failure;
use tokio::io::AsyncWrite;

/// The most that is kept of each of a step's streams.
const LIMIT: usize = 256 << 20;

#[derive(Default)]
pub(super) struct OutputBuffer(pub(super) Vec<u8>);

impl OutputBuffer {
    pub(super) fn add(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.0.len() + bytes.len() > LIMIT || self.0.try_reserve(bytes.len()).is_err() {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        self.0.extend_from_slice(bytes);
        Ok(())
    }
}

/// The failure of a step whose output could not be written, here or to a file.
pub(super) fn output_failure(error: &io::Error) -> Failure {
    if error.kind() != io::ErrorKind::OutOfMemory {
        return Failure::new(format!("cannot keep the command's output: {error}"));
    }
    let limit = LIMIT >> 20;
    Failure::new(format!(
        "the command was stopped: its output is over the limit of {limit} MiB, or of free memory"
    ))
    .remedy("send its output to a file on the host, and `fetch` that")
}

impl AsyncWrite for OutputBuffer {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Poll::Ready(self.add(bytes).map(|()| bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
