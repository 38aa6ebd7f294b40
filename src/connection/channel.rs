//! A shell that was just started on a host, here or over SSH, and waits for one line to run.

use std::sync::Arc;
use std::time::Duration;

use gatewright_api::host::Writer;
use gatewright_api::{Failure, Result};
use tokio::io::AsyncWriteExt;
use tokio::process::Child;

use super::process::Supervised;
use super::ssh::SessionSlot;
use super::stream::Stream;

/// How long the last words of a channel that has ended are waited for.
const DRAIN_LIMIT: Duration = Duration::from_millis(500);

pub(super) struct Channel {
    pub(super) pipes: Pipes,
    pub(super) process: Arc<Supervised>,
    /// On a terminal, standard error arrives on standard output.
    pub(super) is_terminal: bool,
    pub(super) is_remote: bool,
    /// Keeps the login that carries this channel.
    pub(super) slot: Option<Arc<SessionSlot>>,
}

pub(super) struct Pipes {
    pub(super) input: Writer,
    pub(super) output: Stream,
    pub(super) errors: Stream,
}

/// What a channel is wanted for.
pub(super) struct Purpose {
    pub(super) needs_terminal: bool,
    /// Whether it will serve many steps, and so may carry other channels.
    pub(super) is_lasting: bool,
    /// The first lines of input. They must be safe to send again if the login is repeated.
    pub(super) opening: Vec<u8>,
}

impl Purpose {
    /// The [`Token::starter`] of the channel's first shell.
    pub(super) fn starter(&self, token: &Token) -> String {
        if self.opening.iter().filter(|byte| **byte == b'\n').count() <= 1 {
            return token.starter(self.needs_terminal);
        }
        // `head` would take the second line too. In a multibyte locale, bash's `read` loses bytes.
        let read = "LC_ALL=C TMOUT=0 IFS= read -r gw_line";
        format!(r#"{}; {read}; eval "$gw_line""#, token.echo())
    }
}

/// Random text by which a shell's own lines are told from everything else.
#[derive(Debug, Clone)]
pub(super) struct Token(String);

impl Token {
    pub(super) fn new() -> Self {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        Self(format!("g{:016x}", high ^ low))
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    /// What a shell prints. No command line holds it, so neither `ps` nor an error repeats it.
    pub(super) fn marker(&self) -> String {
        format!("{}:", self.0)
    }

    /// A command that prints the marker.
    pub(super) fn echo(&self) -> String {
        format!("echo {}\":\"", self.0)
    }

    /// A program for `sh -c` that prints the marker and runs the next line of its input.
    ///
    /// It has no `$`, which `sudo -i` would expand, and nothing that csh reads inside quotes.
    pub(super) fn starter(&self, is_terminal: bool) -> String {
        let prepare = if is_terminal {
            "stty raw -echo -iexten || exit; "
        } else {
            ""
        };
        format!("{prepare}{}; eval \"`head -n 1`\"", self.echo())
    }
}

impl Pipes {
    pub(super) fn of(child: &mut Child) -> Result<Self> {
        match (child.stdin.take(), child.stdout.take(), child.stderr.take()) {
            (Some(input), Some(output), Some(errors)) => Ok(Self {
                input: Box::new(input),
                output: Stream::new(Box::new(output)),
                errors: Stream::new(Box::new(errors)),
            }),
            _ => Err(Failure::new("a shell was started without its pipes")),
        }
    }
}

impl Channel {
    /// A channel that has ended shows it when it is next read, so a failed write is no news.
    pub(super) async fn send(&mut self, line: &[u8]) {
        let _ended = self.pipes.input.write_all(line).await;
    }

    /// Waits for the starter's marker, and sends the opening lines as early as is safe: along with
    /// the login, except to a terminal, which must be raw first.
    pub(super) async fn begin(&mut self, token: &Token, opening: &[u8]) -> Option<()> {
        if self.is_terminal {
            self.expect(token).await?;
            self.send(opening).await;
        } else {
            self.send(opening).await;
            self.expect(token).await?;
        }
        Some(())
    }

    /// Waits for more on either stream. `false` once standard output has ended.
    pub(super) async fn read_more(&mut self) -> bool {
        let Pipes { output, errors, .. } = &mut self.pipes;
        let errors_are_open = !errors.has_ended();
        tokio::select! {
            () = output.read_more() => {}
            () = errors.read_more(), if errors_are_open => {}
        }
        !output.has_ended()
    }

    /// Skips standard output to the line of `token`, and gives the rest of that line.
    pub(super) async fn expect(&mut self, token: &Token) -> Option<String> {
        let marker = token.marker();
        loop {
            if let Some(trailer) = self.pipes.output.take_line(&marker) {
                return Some(trailer);
            }
            if !self.read_more().await {
                return None;
            }
        }
    }

    /// [`Channel::expect`] on both streams, so that nothing said before is left in either.
    pub(super) async fn expect_on_both(&mut self, token: &Token) -> Option<String> {
        let trailer = self.expect(token).await?;
        // Standard output may end before the other stream's marker has been read.
        let errors = &mut self.pipes.errors;
        while !self.is_terminal && errors.take_line(&token.marker()).is_none() {
            if errors.has_ended() {
                return None;
            }
            errors.read_more().await;
        }
        Some(trailer)
    }

    /// What the other end said and nobody took, once it has ended or been given up.
    pub(super) async fn remaining_output(&mut self) -> String {
        let Pipes { output, errors, .. } = &mut self.pipes;
        let drain = async {
            while !errors.has_ended() {
                errors.read_more().await;
            }
        };
        let _held_open = tokio::time::timeout(DRAIN_LIMIT, drain).await;
        let said = String::from_utf8_lossy(&[output.buffered(), b"\n", errors.buffered()].concat())
            .replace(|letter: char| letter.is_control() && letter != '\n', " ");
        let lines = said.lines().map(str::trim).filter(|line| !line.is_empty());
        lines.collect::<Vec<_>>().join("\n")
    }

    pub(super) async fn exit_code_soon(&mut self) -> Option<i32> {
        tokio::time::timeout(DRAIN_LIMIT, self.process.exit_code())
            .await
            .ok()
    }
}

/// The last few of a host's lines, as one line for a message.
pub(super) fn last_lines<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    const LINES: usize = 5;
    const LETTERS: usize = 300;
    let mut lines: Vec<&str> = lines.into_iter().collect();
    lines.dedup();
    let kept = lines.iter().skip(lines.len().saturating_sub(LINES));
    let short = |line: &&str| line.trim_end_matches('.').chars().take(LETTERS).collect();
    kept.map(short).collect::<Vec<String>>().join("; ")
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::connection::process::Supervisor;

    #[tokio::test]
    async fn a_late_marker_on_standard_error_is_heard_after_standard_output_has_ended() {
        let token = Token::new();
        let line = format!("{}\n", token.marker());
        let (errors, mut late) = tokio::io::duplex(64);
        let child = tokio::process::Command::new("true").spawn().unwrap();
        let mut channel = Channel {
            pipes: Pipes {
                input: Box::new(tokio::io::sink()),
                output: Stream::new(Box::new(std::io::Cursor::new(line.clone()))),
                errors: Stream::new(Box::new(errors)),
            },
            process: Arc::new(Supervisor::default().adopt(child, ())),
            is_terminal: false,
            is_remote: true,
            slot: None,
        };
        let mut both = Box::pin(channel.expect_on_both(&token));
        assert!((&mut both).now_or_never().is_none());
        late.write_all(line.as_bytes()).await.unwrap();
        assert!(both.await.is_some());
    }
}
