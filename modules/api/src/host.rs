//! The machine that a task runs on, as a module sees it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{Failure, Result, pipeline};

pub type Reader = Box<dyn AsyncRead + Send + Unpin>;
pub type Writer = Box<dyn AsyncWrite + Send + Unpin>;
pub type Environment = BTreeMap<String, String>;

/// A host, as the task's user (after `become`) and with the task's `environment`.
///
/// It connects at first use. Dropping one of these futures stops the command on the host.
#[async_trait::async_trait]
pub trait Host: Send + Sync {
    /// The same for tasks that share a machine, a login and a user: a key for what a run caches.
    fn identity(&self) -> &str;

    /// Whether this is the controller itself.
    fn is_local(&self) -> bool;

    /// Whether commands run through `become`.
    fn is_escalated(&self) -> bool;

    /// The same host without `become`, if it has it.
    fn as_login_user(&self) -> Option<Arc<dyn Host>> {
        None
    }

    /// For the functions of [`pipeline`], if this host stands for one of its items.
    fn pipeline_item(&self) -> Option<&pipeline::Item> {
        None
    }

    /// Runs one of our own shell steps, in one round trip. It must leave no child behind.
    async fn script(&self, script: Script) -> Result<Output>;

    /// [`Host::script`], which also brings [`Host::environment`] in its round trip.
    async fn script_and_environment(&self, script: Script) -> Result<Output> {
        self.script(script).await
    }

    /// Runs steps in order, in one round trip, and gives a response to each. Only the last may
    /// have more than a MiB of input.
    async fn exchange(&self, requests: Vec<Request>) -> Vec<Result<Response>> {
        exchange_in_series(self, requests).await
    }

    /// [`Host::script`], with standard output streamed to `sink` instead of being kept.
    async fn script_into(
        &self,
        script: Script,
        sink: &mut (dyn AsyncWrite + Send + Unpin),
    ) -> Result<Output>;

    /// [`Host::script`] for a step that runs somebody else's program, which may leave children
    /// that hold its output.
    async fn command(&self, script: Script) -> Result<Output>;

    /// Runs a program with no shell before it, where the host can. `None` if it has not started.
    async fn try_program(&self, _words: &[String], _input: &[u8]) -> Option<Result<Output>> {
        None
    }

    /// Starts a step on a channel of its own, with streams both ways.
    async fn spawn(&self, script: Script) -> Result<Process>;

    /// The environment that a command would see, the task's `environment` included.
    async fn environment(&self) -> Result<Arc<Environment>>;

    /// How to open a stream to an address as this host sees it.
    async fn route(&self, address: &str, port: u16) -> Result<Route>;

    /// Why a stream over [`Route::Socket`] just failed, where only the transport can tell.
    async fn route_fault(&self) -> Option<RouteError>;

    /// A file's content, or `None` if it does not exist. For small files: it is held in memory.
    async fn read_file(&self, path: &str) -> Result<Option<Vec<u8>>>;

    /// Ends the connection, so that the next use logs in again.
    async fn reset(&self);
}

/// A shell step: fixed POSIX text, and the data that it gets as `$1`, `$2` and standard input.
/// Data never becomes part of the text, and so is never parsed.
///
/// The host defines two shell functions for every step. `finally COMMAND` has the command run at the
/// step's end, however that comes. `private_folder` is a `mktemp -d` that no signal cuts short.
pub struct Script {
    pub text: &'static str,
    pub arguments: Vec<Vec<u8>>,
    pub input: Input,
    /// Whether the task sends no step after this one, so that a loop's next item may follow at once.
    pub is_last: bool,
}

/// One step of a [`Host::exchange`].
pub struct Request {
    pub script: Script,
    pub role: Role,
}

#[derive(Debug, Clone)]
pub enum Role {
    Read,
    /// Repeats a read. Unless it has this exit code and standard output again, the exchange's
    /// remaining changes and commands are skipped.
    Check(Arc<Output>),
    Change,
    /// A change that runs somebody else's program, as [`Host::command`] does.
    Command,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Response {
    Ran(Output),
    /// A check found what it expected.
    Unchanged,
    /// It follows a check that failed, or a step that could not be sent.
    Skipped,
}

impl Response {
    pub fn into_output(self) -> Option<Output> {
        match self {
            Self::Ran(output) => Some(output),
            Self::Unchanged | Self::Skipped => None,
        }
    }
}

/// [`Host::exchange`] with a round trip for each step.
pub(crate) async fn exchange_in_series(
    host: &(impl Host + ?Sized),
    requests: Vec<Request>,
) -> Vec<Result<Response>> {
    let mut responses = Vec::new();
    let mut skips_changes = false;
    for Request { script, role } in requests {
        responses.push(match role {
            Role::Change | Role::Command if skips_changes => Ok(Response::Skipped),
            Role::Read | Role::Change => host.script(script).await.map(Response::Ran),
            Role::Command => host.command(script).await.map(Response::Ran),
            Role::Check(expected) => match host.script(script).await {
                Ok(output)
                    if (output.code, &output.stdout) == (expected.code, &expected.stdout) =>
                {
                    Ok(Response::Unchanged)
                }
                different => {
                    skips_changes = true;
                    different.map(Response::Ran)
                }
            },
        });
    }
    responses
}

#[derive(Default)]
pub enum Input {
    #[default]
    None,
    Bytes(Vec<u8>),
    /// Exactly `size` bytes, never held in memory at once.
    Stream {
        size: u64,
        reader: Reader,
    },
}

impl Script {
    pub fn new(text: &'static str) -> Self {
        Self {
            text,
            arguments: Vec::new(),
            input: Input::None,
            is_last: false,
        }
    }

    /// A step that runs one program.
    pub fn program(words: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Self::new(r#"exec "$@""#).args(words)
    }

    pub fn arg(mut self, argument: impl AsRef<[u8]>) -> Self {
        self.arguments.push(argument.as_ref().to_vec());
        self
    }

    pub fn args(self, arguments: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        arguments.into_iter().fold(self, Self::arg)
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Input::Bytes(bytes.into());
        self
    }

    pub fn stream(mut self, size: u64, reader: Reader) -> Self {
        self.input = Input::Stream { size, reader };
        self
    }

    /// Sets [`Script::is_last`].
    pub fn last(mut self) -> Self {
        self.is_last = true;
        self
    }

    /// The bytes of the arguments, and of input that is not a stream.
    pub(crate) fn size_in_memory(&self) -> usize {
        let arguments: usize = self.arguments.iter().map(Vec::len).sum();
        match &self.input {
            Input::Bytes(bytes) => arguments + bytes.len(),
            Input::None | Input::Stream { .. } => arguments,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Output {
    /// The exit code as a shell gives it: 128 + n after signal n.
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.code == 0
    }

    pub fn stdout_text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    pub fn stderr_text(&self) -> String {
        String::from_utf8_lossy(&self.stderr).into_owned()
    }

    /// Turns an exit code other than 0 into a failure that says what was being done, and why not.
    pub fn or_fail(self, doing: impl std::fmt::Display) -> Result<Self> {
        if self.succeeded() {
            return Ok(self);
        }
        let cause = match self.stderr_text().trim() {
            "" => format!("exit code {}", self.code),
            said => said.to_owned(),
        };
        Err(Failure::new(cause).during(doing))
    }
}

pub struct Process {
    pub stdin: Writer,
    pub stdout: Reader,
    pub stderr: Reader,
    /// Gives the exit code. Dropping it stops the process.
    pub exit: BoxFuture<'static, Result<i32>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Route {
    /// The host is the controller: dial the address.
    Direct,
    /// Connect to this Unix socket, which the host's connection forwards to the address.
    Socket(PathBuf),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RouteError {
    /// The host's sshd forbids forwarding.
    Prohibited,
    /// The host could not connect, for this reason. Nothing was sent.
    Refused(String),
}
