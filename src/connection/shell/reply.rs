//! Reads the reply to one request. The host is not trusted to keep to the protocol.

use gatewright_api::host::Output;
use memchr::memmem;
use tokio::io::AsyncWrite;

use super::request::Frame;
use crate::connection::buffer::OutputBuffer;
use crate::connection::stream::{Stream, StreamError};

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
) -> Result<Output, StreamError> {
    let marker = format!("{mark}:");
    let (mut stdout, mut stderr) = (OutputBuffer::default(), OutputBuffer::default());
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
            stderr.0 = hex::decode(&stderr.0).map_err(|_| StreamError::Garbled)?;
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

fn parse_code(text: &str) -> Result<i32, StreamError> {
    let code = text
        .trim()
        .parse::<u16>()
        .map_err(|_| StreamError::Garbled)?;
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

#[cfg(test)]
mod tests {
    use std::io;

    use futures_util::FutureExt;
    use gatewright_api::host::Reader;
    use proptest::prelude::*;
    use tokio::io::AsyncReadExt;

    use super::*;
    use crate::connection::shell::tests::seeded;

    const MARK: &str = "gfeedx1";

    /// A stream that delivers `bytes` in pieces of `size`.
    fn in_pieces(bytes: &[u8], size: usize) -> Stream {
        let start: Reader = Box::new(tokio::io::empty());
        Stream::new(bytes.chunks(size).fold(start, |before, piece| {
            Box::new(before.chain(io::Cursor::new(piece.to_vec())))
        }))
    }

    fn parse(
        output: &[u8],
        errors: Option<&[u8]>,
        frame: Frame,
        size: usize,
    ) -> Result<Output, StreamError> {
        let mut output = in_pieces(output, size);
        let mut errors = errors.map(|errors| in_pieces(errors, size));
        let reply = read(&mut output, errors.as_mut(), MARK, frame, None);
        reply.now_or_never().expect("it waits though all has ended")
    }

    /// Bytes among which are the given pieces of the protocol.
    fn near_misses(pieces: &'static [&'static str]) -> impl Strategy<Value = Vec<u8>> {
        let piece = prop_oneof![
            prop::sample::select(pieces).prop_map(|piece| piece.as_bytes().to_vec()),
            prop::collection::vec(any::<u8>(), 0..12),
        ];
        prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
    }

    fn content() -> impl Strategy<Value = Vec<u8>> {
        near_misses(&[
            "gfeedx",
            "gfeedx1[=]",
            "gfeedx2:0\n",
            "gfeedx11:",
            "\n",
            "\r\n",
            "0",
        ])
    }

    fn frames() -> impl Strategy<Value = Frame> {
        prop::sample::select(vec![Frame::Direct, Frame::Relayed])
    }

    /// The two streams as `serve.sh` writes them.
    fn written(reply: &Output, frame: Frame, is_terminal: bool) -> (Vec<u8>, Option<Vec<u8>>) {
        let code = reply.code;
        let (output_end, errors_end) = match frame {
            Frame::Direct => (format!("{MARK}:{code}\n"), format!("{MARK}:\n")),
            Frame::Relayed => (
                format!("\n{MARK}={code}\n{MARK}:0\n"),
                format!("\n{MARK}=\n{MARK}:\n"),
            ),
        };
        let mut output = [&reply.stdout, output_end.as_bytes()].concat();
        let errors = [&reply.stderr, errors_end.as_bytes()].concat();
        if !is_terminal {
            return (output, Some(errors));
        }
        output.extend(
            errors
                .iter()
                .flat_map(|byte| format!(" {byte:02x}").into_bytes()),
        );
        output.extend(format!("\n{MARK}:\n").bytes());
        (output, None)
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn a_reply_is_read_whole_in_any_pieces_and_never_when_cut_short(
            (stdout, stderr, code) in (content(), content(), 0..256),
            (frame, is_terminal, size) in (frames(), any::<bool>(), 1..40_usize),
            cut in any::<prop::sample::Index>(),
        ) {
            let reply = Output { code, stdout, stderr };
            let (output, errors) = written(&reply, frame, is_terminal);
            prop_assert_eq!(parse(&output, errors.as_deref(), frame, size).unwrap(), reply);

            let short = &output[..cut.index(output.len())];
            let outcome = parse(short, errors.as_deref(), frame, size);
            prop_assert!(matches!(outcome, Err(StreamError::Ended)));
        }

        #[test]
        fn nonsense_is_an_error_or_a_reply_made_of_what_was_sent(
            output in near_misses(&["gfeedx1:", "gfeedx1=", "\n", "0\n", "-1", "99999999999", " 6"]),
            errors in prop::option::of(near_misses(&["gfeedx1:", "gfeedx1=", "\n"])),
            (frame, size) in (frames(), 1..40_usize),
        ) {
            if let Ok(reply) = parse(&output, errors.as_deref(), frame, size) {
                prop_assert!(output.starts_with(&reply.stdout) && reply.code >= 0);
                prop_assert!(errors.is_none_or(|errors| errors.starts_with(&reply.stderr)));
            }
        }
    }

    #[test]
    fn a_marker_line_without_end_is_given_up() {
        let start = io::Cursor::new(format!("{MARK}:"));
        let mut endless = Stream::new(Box::new(start.chain(tokio::io::repeat(b'1'))));
        let outcome = read(&mut endless, None, MARK, Frame::Direct, None).now_or_never();
        assert!(matches!(outcome, Some(Err(StreamError::Garbled))));
    }
}
