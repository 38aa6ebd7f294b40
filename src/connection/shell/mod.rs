//! One POSIX shell that runs many steps. `serve.sh` is its other end.

mod exchange;
mod reply;
mod request;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use gatewright_api::host::{Environment, Script};
use gatewright_api::{Failure, Result};
use tokio::time::timeout;

pub(super) use self::reply::Sink;
use self::request::Line;
pub(super) use self::request::{Frame, check, setup};
use super::channel::{Channel, Token, last_lines};
use super::ssh::SessionSlot;

const SERVE: &str = include_str!("serve.sh");
/// A step that ends the descendants of the process `$1`.
pub(super) const STOP: &str = include_str!("stop.sh");

/// The functions that every step may call.
pub(super) const FINALLY: &str = include_str!("finally.sh");

const GREETING_LIMIT: Duration = Duration::from_secs(60);
const EXIT_LIMIT: Duration = Duration::from_secs(2);

/// Dropping a shell closes its input, at which the host stops the step that is running.
pub(super) struct Shell {
    channel: Channel,
    key: Token,
    /// The number of the variable that holds each text which this shell has been sent.
    known_texts: HashMap<&'static str, usize>,
    /// What `gw_setup` holds.
    setup: Option<String>,
    requests: u64,
    has_builtin_printf: bool,
}

/// The line that turns a fresh channel into a shell.
pub(super) struct Bootstrap {
    key: Token,
    pub(super) line: Vec<u8>,
}

impl Bootstrap {
    pub(super) fn new() -> Self {
        let key = Token::new();
        let mut line = Line::opening();
        line.assign("gw_key", key.as_str())
            .assign("gw_stop", STOP)
            .code("eval ")
            .word([FINALLY, SERVE].concat());
        let line = line.finish();
        Self { key, line }
    }
}

impl Shell {
    /// `channel` has been sent the line of `bootstrap`.
    pub(super) async fn start(mut channel: Channel, bootstrap: Bootstrap) -> Result<Self> {
        let greeting = greet(&mut channel, b"", &bootstrap.key).await?;
        Ok(Self {
            channel,
            key: bootstrap.key,
            known_texts: HashMap::new(),
            setup: None,
            requests: 0,
            has_builtin_printf: greeting == "0",
        })
    }

    pub(super) fn slot(&self) -> Option<Arc<SessionSlot>> {
        self.channel.slot.clone()
    }

    /// Whether the shell is still there. Drops whatever it said while idle.
    pub(super) fn is_alive(&mut self) -> bool {
        let channel = &mut self.channel;
        // The limit is for a stray child that never stops writing.
        for _ in 0..64 {
            match channel.read_more().now_or_never() {
                Some(true) => {}
                Some(false) => return false,
                None => break,
            }
        }
        channel.pipes.output.discard();
        channel.pipes.errors.discard();
        !channel.process.has_ended()
    }

    /// Ends an idle shell without the search for a step to stop.
    pub(super) async fn exit(mut self) {
        self.send_exit().await;
    }

    /// Leaves, and waits until the shell's processes are gone.
    pub(super) async fn exit_and_wait(mut self) {
        self.send_exit().await;
        let ending = async {
            // The watcher ends when it cannot pass this on. The end of input would not get through
            // a terminal.
            self.channel.send(b"\n").await;
            while self.channel.read_more().await {}
        };
        let _lingering = timeout(EXIT_LIMIT, ending).await;
    }

    async fn send_exit(&mut self) {
        let line = format!("{} gw_exit\n", self.key.as_str());
        let exit = async {
            self.channel.send(line.as_bytes()).await;
            self.channel.expect(&self.key).await
        };
        let _silent = timeout(EXIT_LIMIT, exit).await;
        if self.channel.is_remote {
            self.channel.process.allow_grace(false);
        }
    }
}

/// Gives a whole channel to one step, and says which process is that step's parent.
pub(super) async fn hand_over(
    channel: &mut Channel,
    script: Script,
    environment: &Environment,
) -> Result<String> {
    let key = Token::new();
    let mut line = Line::opening();
    line.assign("gw_key", key.as_str())
        .code(if channel.is_terminal {
            "exec 2>/dev/null; set --"
        } else {
            "set --"
        })
        .arguments(&script.arguments)
        .code(r#"; echo "$gw_key:" >&2; echo "$gw_key:$$"; (eval "#)
        .word(setup(environment, Frame::Direct))
        .code("; eval ")
        .word([FINALLY, script.text].concat())
        .code("); exit");
    greet(channel, &line.finish(), &key).await
}

async fn greet(channel: &mut Channel, line: &[u8], key: &Token) -> Result<String> {
    let exchange = async {
        channel.send(line).await;
        channel.expect_on_both(key).await
    };
    let cause = match timeout(GREETING_LIMIT, exchange).await {
        Ok(Some(greeting)) => return Ok(greeting),
        Ok(None) => "ended at its start".to_owned(),
        Err(_) => format!("did not answer within {} s", GREETING_LIMIT.as_secs()),
    };
    let said = last_lines(channel.remaining_output().await.lines());
    let failure = Failure::unreachable(format!("the host's shell {cause}: {said}"));
    Err(failure.remedy("a host needs a POSIX /bin/sh with head, cat and sed"))
}
