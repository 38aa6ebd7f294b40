//! Sends a shell its steps all at once, and reads their replies in order.

use gatewright_api::host::{Environment, Input, Output, Request, Response, Role, Writer};
use gatewright_api::{Failure, Result};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::request::Line;
use super::{Frame, Shell, Sink, reply, setup};
use crate::connection::buffer::output_failure;
use crate::connection::channel::Pipes;
use crate::connection::ssh::SessionSlot;
use crate::connection::stream::StreamError;

const UPLOAD_CHUNK: usize = 128 * 1024;
/// Up to this length, the shell compares an output sooner than it starts `sha256sum`.
const LONGEST_LITERAL_CHECK: usize = 1024;

/// Why a shell cannot go on.
enum ShellError {
    Reply(StreamError),
    Upload(Failure),
}

impl Shell {
    /// Adds a response for each request. `sink` takes the first one's standard output. After an
    /// error the shell is out of step and must be dropped.
    pub(in crate::connection) async fn exchange(
        &mut self,
        requests: Vec<(Request, &Environment)>,
        mut sink: Option<Sink<'_>>,
        responses: &mut Vec<Response>,
    ) -> Result<()> {
        let (mut outgoing, mut awaited) = (Vec::new(), Vec::new());
        let count = requests.len();
        for (index, (mut request, environment)) in requests.into_iter().enumerate() {
            self.requests += 1;
            let mark = format!("{}x{}", self.key.as_str(), self.requests);
            let line = self.line_for(&mut request, environment, &mark, (index, count));
            outgoing.push((line, request.script.input));
            awaited.push((mark, request.role));
        }

        let (key, is_terminal) = (self.key.as_str(), self.channel.is_terminal);
        let Pipes {
            input,
            output,
            errors,
        } = &mut self.channel.pipes;
        let receiving = async {
            let mut skips_changes = false;
            for (mark, role) in awaited {
                let errors = (!is_terminal).then_some(&mut *errors);
                let reply = reply::read(output, errors, &mark, Frame::from(&role), sink.take());
                let reply = reply.await.map_err(ShellError::Reply)?;
                responses.push(match role {
                    Role::Check(_) if reply.stdout == key.as_bytes() => Response::Unchanged,
                    Role::Check(_) => {
                        skips_changes = true;
                        Response::Ran(reply)
                    }
                    Role::Change | Role::Command if skips_changes => Response::Skipped,
                    Role::Read | Role::Change | Role::Command => Response::Ran(reply),
                });
            }
            Ok(())
        };
        let exchanged = tokio::try_join!(send_all(input, outgoing), receiving);
        output.discard();
        errors.discard();
        exchanged.map(drop).map_err(|cause| self.explain(cause))
    }

    /// The line of request number `index` of `count`.
    fn line_for(
        &mut self,
        Request { script, role }: &mut Request,
        environment: &Environment,
        mark: &str,
        (index, count): (usize, usize),
    ) -> Vec<u8> {
        let frame = Frame::from(&*role);
        let mut line = Line::default();
        line.code(self.key.as_str()).code(" ");
        if index == 0 {
            line.code("gw_skip=; ");
        }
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
        let (inline, is_followed) = (self.has_builtin_printf, index + 1 < count);
        let feed = line.input(&mut script.input, frame, inline, is_followed);
        let respond = if self.channel.is_terminal {
            "gw_request_on_terminal"
        } else {
            "gw_request"
        };
        if let Role::Check(expected) = role {
            add_check(&mut line, expected);
        }
        let text = format!("$gw_text{number}");
        line.code(&match role {
            Role::Read | Role::Check(_) => format!(r#"{respond} {feed} "{text}""#),
            Role::Change => format!(r#"{respond} {feed} "$gw_skip{text}""#),
            Role::Command => format!(r#"{respond} gw_relayed {feed} "$gw_skip{text}""#),
        });
        line.arguments(&script.arguments);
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
}

/// Adds `gw_check` and its first two arguments.
fn add_check(line: &mut Line, expected: &Output) {
    let mut result = [
        &expected.stdout[..],
        format!(":{}", expected.code).as_bytes(),
    ]
    .concat();
    if result.len() <= LONGEST_LITERAL_CHECK {
        // A command substitution drops NUL bytes, and the newline at the end.
        result.retain(|byte| *byte != 0);
        line.code("gw_check gw_result ").word(result);
    } else {
        result.push(b'\n');
        let sum = hex::encode(Sha256::digest(result));
        line.code("gw_check gw_result_sum ").word(sum + "  -");
    }
    line.code(" ");
}

/// Joins the requests into one write: with several, ssh may wait for the first to be acknowledged.
async fn send_all(to: &mut Writer, requests: Vec<(Vec<u8>, Input)>) -> Result<(), ShellError> {
    let mut joined = Vec::new();
    let mut requests = requests.into_iter().peekable();
    while let Some((line, input)) = requests.next() {
        joined.extend(line);
        let is_followed = requests.peek().is_some();
        match input {
            Input::None if is_followed => continue,
            Input::Bytes(bytes) if is_followed => joined.extend(bytes),
            input => send(to, std::mem::take(&mut joined), input).await?,
        }
        // Should the host fail to read the input, the next request still starts a line.
        joined.push(b'\n');
    }
    Ok(())
}

async fn send(to: &mut Writer, line: Vec<u8>, input: Input) -> Result<(), ShellError> {
    let ended = |_| ShellError::Reply(StreamError::Ended);
    to.write_all(&line).await.map_err(ended)?;
    match input {
        Input::None => Ok(()),
        Input::Bytes(bytes) => to.write_all(&bytes).await.map_err(ended),
        Input::Stream { size, reader } => {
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
