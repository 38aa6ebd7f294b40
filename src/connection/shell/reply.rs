//! Reads the reply to one request. The host is not trusted to keep to the protocol.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use gatewright_api::host::Output;
use memchr::memmem;
use tokio::io::AsyncWrite;

use super::request::Frame;
use crate::connection::stream::{Fault, Stream};

/// The most that is kept of each of a step's streams.
const OUTPUT_LIMIT: usize = 256 << 20;
/// The code of a program whose relay was killed before it could report.
const KILLED: i32 = 128 + 9;

pub(in crate::connection) type Sink<'a> = &'a mut (dyn AsyncWrite + Send + Unpin);

/// Reads a reply. `errors` is `None` on a terminal; without a `sink`, standard output is kept.
pub(super) async fn read(
    output: &mut Stream,
    errors: Option<&mut Stream>,
    mark: &str,
    frame: Frame,
    sink: Option<Sink<'_>>,
) -> Result<Output, Fault> {
    let marker = format!("{mark}:");
    let (mut stdout, mut stderr) = (Kept::default(), Kept::default());
    let sink: Sink<'_> = match sink {
        Some(sink) => sink,
        None => &mut stdout,
    };
    let code = match errors {
        Some(errors) => {
            let both = tokio::try_join!(
                output.copy_until(&marker, sink),
                errors.copy_until(&marker, &mut stderr)
            );
            both?.0
        }
        None => {
            let code = output.copy_until(&marker, sink).await?;
            output.copy_until(&marker, &mut stderr).await?;
            stderr.0.retain(|byte| !byte.is_ascii_whitespace());
            stderr.0 = hex::decode(&stderr.0).map_err(|_| Fault::Garbled)?;
            cut_at(&mut stderr.0, &marker);
            code
        }
    };
    let (mut stdout, mut stderr) = (stdout.0, stderr.0);
    let code = match frame {
        Frame::Direct => parse_code(&code)?,
        Frame::Relayed => {
            let relay_marker = format!("{mark}=");
            let cut_line = |text: &mut Vec<u8>| {
                let trailer = cut_at(text, &relay_marker)?;
                text.pop_if(|last| *last == b'\n');
                Some(trailer)
            };
            cut_line(&mut stderr);
            cut_line(&mut stdout).map_or(Ok(KILLED), |code| parse_code(&code))?
        }
    };
    Ok(Output {
        code,
        stdout,
        stderr,
    })
}

fn parse_code(text: &str) -> Result<i32, Fault> {
    let code = text.trim().parse::<u16>().map_err(|_| Fault::Garbled)?;
    Ok(code.into())
}

/// Removes the last `marker` and what follows it, and gives the rest of its line.
fn cut_at(text: &mut Vec<u8>, marker: &str) -> Option<String> {
    let start = memmem::rfind(text, marker.as_bytes())?;
    let rest = String::from_utf8_lossy(text.get(start + marker.len()..)?);
    let trailer = rest.lines().next().unwrap_or_default().to_owned();
    text.truncate(start);
    Some(trailer)
}

#[derive(Default)]
struct Kept(Vec<u8>);

impl AsyncWrite for Kept {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if self.0.len() + bytes.len() > OUTPUT_LIMIT || self.0.try_reserve(bytes.len()).is_err() {
            let limit = OUTPUT_LIMIT >> 20;
            let message = format!("it is over the limit of {limit} MiB, or of free memory");
            return Poll::Ready(Err(io::Error::other(message)));
        }
        self.0.extend_from_slice(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
