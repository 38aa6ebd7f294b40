//! One POSIX shell that runs many steps. `serve.sh` is its other end.

mod reply;
mod request;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use gatewright_api::host::{Environment, Input, Output, Script, Writer};
use gatewright_api::{Failure, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::timeout;

pub(super) use self::reply::Sink;
use self::request::Line;
pub(super) use self::request::{Frame, check, setup};
use super::buffer::output_failure;
use super::channel::{Channel, Pipes, Token, digest};
use super::ssh::SessionSlot;
use super::stream::StreamError;

const SERVE: &str = include_str!("serve.sh");
/// A step that ends the descendants of the process `$1`.
pub(super) const STOP: &str = include_str!("stop.sh");

const GREETING_LIMIT: Duration = Duration::from_secs(60);
const FAREWELL_LIMIT: Duration = Duration::from_secs(2);
const UPLOAD_CHUNK: usize = 128 * 1024;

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

/// Why a shell cannot go on.
enum ShellError {
    Reply(StreamError),
    Upload(Failure),
}

impl Shell {
    pub(super) async fn start(mut channel: Channel) -> Result<Self> {
        let key = Token::new();
        let mut line = Line::opening();
        line.assign("gw_key", key.as_str())
            .assign("gw_stop", STOP)
            .code("eval ")
            .word(SERVE);
        let greeting = greet(&mut channel, line, &key).await?;
        Ok(Self {
            channel,
            key,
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
            match channel.listen().now_or_never() {
                Some(true) => {}
                Some(false) => return false,
                None => break,
            }
        }
        channel.pipes.output.forget();
        channel.pipes.errors.forget();
        !channel.process.has_ended()
    }

    /// Runs a step. After an error the shell is out of step and must be dropped.
    pub(super) async fn run(
        &mut self,
        mut script: Script,
        environment: &Environment,
        frame: Frame,
        sink: Option<Sink<'_>>,
    ) -> Result<Output> {
        self.requests += 1;
        let mark = format!("{}x{}", self.key.as_str(), self.requests);
        let line = self.request(&mut script, environment, frame, &mark);

        let Pipes {
            input,
            output,
            errors,
        } = &mut self.channel.pipes;
        let separate_errors = (!self.channel.is_terminal).then_some(&mut *errors);
        let reply = reply::read(output, separate_errors, &mark, frame, sink);
        let exchange = tokio::try_join!(
            send(input, line, script.input),
            reply.map(|reply| reply.map_err(ShellError::Reply))
        );
        output.forget();
        errors.forget();
        match exchange {
            Ok(((), output)) => Ok(output),
            Err(cause) => Err(self.explain(cause)),
        }
    }

    fn request(
        &mut self,
        script: &mut Script,
        environment: &Environment,
        frame: Frame,
        mark: &str,
    ) -> Vec<u8> {
        let mut line = Line::default();
        line.code(self.key.as_str()).code(" ");
        let unused = self.known_texts.len();
        let number = *self.known_texts.entry(script.text).or_insert(unused);
        if number == unused {
            line.assign(&format!("gw_text{number}"), script.text);
        }
        let setup = setup(environment, frame);
        if self.setup.as_ref() != Some(&setup) {
            line.assign("gw_setup", &setup);
            self.setup = Some(setup);
        }
        line.assign("gw_mark", mark);
        let feed = line.input(&mut script.input, frame, self.has_builtin_printf);
        line.code(if self.channel.is_terminal {
            "gw_request_on_terminal "
        } else {
            "gw_request "
        });
        if frame == Frame::Relayed {
            line.code("gw_relayed ");
        }
        line.code(&format!("{feed} \"$gw_text{number}\""))
            .arguments(&script.arguments);
        line.finish()
    }

    fn explain(&self, cause: ShellError) -> Failure {
        const NOT_REPEATED: &str = "the command may have run, so it was not sent again";
        match cause {
            ShellError::Upload(failure) => failure,
            ShellError::Reply(StreamError::Sink(error)) => output_failure(&error),
            ShellError::Reply(StreamError::Garbled) => {
                Failure::connection_lost(format!("the host's reply is garbled; {NOT_REPEATED}"))
            }
            ShellError::Reply(StreamError::Ended) if self.channel.is_remote => {
                let reason = self
                    .channel
                    .slot
                    .as_deref()
                    .and_then(SessionSlot::last_logged);
                let reason = reason.map_or_else(String::new, |reason| format!(" ({reason})"));
                Failure::connection_lost(format!("the connection was lost{reason}; {NOT_REPEATED}"))
                    .remedy("a command that cuts its own connection belongs under `async`")
            }
            ShellError::Reply(StreamError::Ended) => {
                Failure::new(format!("the local shell was killed; {NOT_REPEATED}"))
            }
        }
    }

    /// Ends an idle shell without the search for a step to stop.
    pub(super) async fn leave(mut self) {
        self.send_exit().await;
    }

    /// Leaves, and waits until the shell's processes are gone.
    pub(super) async fn vacate(mut self) {
        self.send_exit().await;
        let ending = async {
            // The watcher ends when it cannot pass this on. The end of input would not get through
            // a terminal.
            self.channel.send(b"\n").await;
            while self.channel.listen().await {}
        };
        let _lingering = timeout(FAREWELL_LIMIT, ending).await;
    }

    async fn send_exit(&mut self) {
        let line = format!("{} gw_leave\n", self.key.as_str());
        let farewell = async {
            self.channel.send(line.as_bytes()).await;
            self.channel.expect(&self.key).await
        };
        let _silent = timeout(FAREWELL_LIMIT, farewell).await;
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
        .word(script.text)
        .code("); exit");
    greet(channel, line, &key).await
}

async fn greet(channel: &mut Channel, line: Line, key: &Token) -> Result<String> {
    let exchange = async {
        channel.send(&line.finish()).await;
        channel.expect_on_both(key).await
    };
    let cause = match timeout(GREETING_LIMIT, exchange).await {
        Ok(Some(greeting)) => return Ok(greeting),
        Ok(None) => "ended at its start".to_owned(),
        Err(_) => format!("did not answer within {} s", GREETING_LIMIT.as_secs()),
    };
    let said = digest(channel.last_words().await.lines());
    let failure = Failure::unreachable(format!("the host's shell {cause}: {said}"));
    Err(failure.remedy("a host needs a POSIX /bin/sh with head, cat and sed"))
}

async fn send(to: &mut Writer, line: Vec<u8>, input: Input) -> Result<(), ShellError> {
    let ended = |_| ShellError::Reply(StreamError::Ended);
    to.write_all(&line).await.map_err(ended)?;
    match input {
        Input::None => Ok(()),
        Input::Bytes(bytes) => to.write_all(&bytes).await.map_err(ended),
        Input::Stream { size, reader } => {
            use tokio::io::AsyncBufReadExt;
            let unreadable = |cause: String| {
                ShellError::Upload(Failure::new(format!(
                    "cannot read what is to be sent: {cause}"
                )))
            };
            let mut source = BufReader::with_capacity(UPLOAD_CHUNK, reader).take(size);
            while source.limit() > 0 {
                let chunk = source.fill_buf().await;
                let chunk = chunk.map_err(|error| unreadable(error.to_string()))?;
                let length = chunk.len();
                if length == 0 {
                    return Err(unreadable(format!(
                        "it is shorter than {size} bytes by now"
                    )));
                }
                to.write_all(chunk).await.map_err(ended)?;
                source.consume(length);
            }
            Ok(())
        }
    }
}
