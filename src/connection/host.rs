//! The [`Host`] that modules get: a machine, a user and a task's environment.

use std::io::ErrorKind;
use std::sync::{Arc, OnceLock};

use gatewright_api::host::{
    Environment, Input, Output, Process, Request, Response, Role, Route, RouteError, Script,
};
use gatewright_api::{Failure, Host, Result};
use parking_lot::Mutex;
use tokio::io::AsyncWrite;

use super::buffer::output_failure;
use super::channel::{Channel, Pipes};
use super::child;
use super::endpoint::Endpoint;
use super::machine::{Machine, Transport};
use super::shell::{self, Sink};
use super::ssh::Tunnel;

/// The code by which `read_file.sh` says that there is no such file.
const ABSENT: i32 = 3;
const LIST_ENVIRONMENT: &str = "env -0 2>/dev/null || env";

pub(super) struct TaskHost {
    machine: Arc<Machine>,
    endpoint: Endpoint,
    environment: Environment,
    identity: OnceLock<String>,
    last_tunnel: Mutex<Option<Tunnel>>,
}

impl TaskHost {
    pub(super) fn new(machine: Arc<Machine>, endpoint: Endpoint, environment: Environment) -> Self {
        Self {
            machine,
            endpoint,
            environment,
            identity: OnceLock::new(),
            last_tunnel: Mutex::default(),
        }
    }

    fn bare(&self) -> Self {
        let (machine, endpoint) = (Arc::clone(&self.machine), self.endpoint.clone());
        Self::new(machine, endpoint, Environment::new())
    }

    async fn run(&self, script: Script, role: Role, sink: Option<Sink<'_>>) -> Result<Output> {
        shell::check(&script.arguments, &self.environment)?;
        let requests = vec![(Request { script, role }, &self.environment)];
        output_of(self.send(requests, sink).await?.pop())
    }

    /// The outer failure means that nothing was sent.
    async fn send(
        &self,
        requests: Vec<(Request, &Environment)>,
        sink: Option<Sink<'_>>,
    ) -> Result<Vec<Result<Response>>> {
        let mut lease = self.machine.lease(&self.endpoint.escalation).await?;
        let (count, mut answered) = (requests.len(), Vec::new());
        let exchanged = lease.shell.exchange(requests, sink, &mut answered).await;
        let mut responses: Vec<_> = answered.into_iter().map(Ok).collect();
        match exchanged {
            Ok(()) => self.machine.release(lease).await,
            Err(failure) => responses.resize(count, Err(failure)),
        }
        Ok(responses)
    }

    /// Sends the requests that come before the first one that no shell can be given.
    async fn send_leading(&self, requests: Vec<Request>) -> Result<Vec<Result<Response>>> {
        let mut valid = Vec::new();
        for request in requests {
            match shell::check(&request.script.arguments, &self.environment) {
                Ok(()) => valid.push((request, &self.environment)),
                Err(failure) if valid.is_empty() => return Err(failure),
                Err(_) => break,
            }
        }
        self.send(valid, None).await
    }

    /// Whether this process can answer for the host without a shell.
    fn is_this_process(&self) -> bool {
        self.is_local() && !self.is_escalated()
    }

    async fn login_environment(&self) -> Result<Arc<Environment>> {
        let user = &self.endpoint.escalation;
        if let Some(known) = self.machine.known_environment(user) {
            return Ok(known);
        }
        let environment = if self.is_this_process() {
            let text = |word: std::ffi::OsString| word.to_string_lossy().into_owned();
            let variables = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
            variables.collect()
        } else {
            parse_environment(self.bare().script(Script::new(LIST_ENVIRONMENT)).await?)?
        };
        Ok(self.machine.remember_environment(user, environment))
    }
}

fn output_of(response: Option<Result<Response>>) -> Result<Output> {
    let output = response.transpose()?.and_then(Response::into_output);
    output.ok_or_else(|| Failure::new("the host did not run the step"))
}

fn parse_environment(listing: Output) -> Result<Environment> {
    let listing = listing.or_fail("reading the environment")?.stdout_text();
    let separator = if listing.contains('\0') { '\0' } else { '\n' };
    let entries = listing.split(separator);
    Ok(entries
        .filter_map(|entry| entry.split_once('='))
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect())
}

#[async_trait::async_trait]
impl Host for TaskHost {
    fn identity(&self) -> &str {
        use std::hash::{BuildHasher, RandomState};
        static HASHER: OnceLock<RandomState> = OnceLock::new();
        self.identity.get_or_init(|| {
            // Two logins with the same route may still differ in their ssh arguments.
            let hasher = HASHER.get_or_init(RandomState::new);
            let login = hasher.hash_one(&self.endpoint.login);
            format!("{} #{login:x}", self.endpoint.route())
        })
    }

    fn is_local(&self) -> bool {
        self.endpoint.is_local()
    }

    fn is_escalated(&self) -> bool {
        self.endpoint.escalation.is_some()
    }

    fn as_login_user(&self) -> Option<Arc<dyn Host>> {
        self.endpoint.escalation.as_ref()?;
        let endpoint = Endpoint {
            escalation: None,
            ..self.endpoint.clone()
        };
        let machine = Arc::clone(&self.machine);
        Some(Arc::new(Self::new(
            machine,
            endpoint,
            self.environment.clone(),
        )))
    }

    async fn script(&self, script: Script) -> Result<Output> {
        self.run(script, Role::Change, None).await
    }

    async fn script_and_environment(&self, script: Script) -> Result<Output> {
        let user = &self.endpoint.escalation;
        if self.is_this_process() || self.machine.known_environment(user).is_some() {
            return self.script(script).await;
        }
        shell::check(&script.arguments, &self.environment)?;
        let read = |script| Request {
            script,
            role: Role::Read,
        };
        let bare = Environment::new();
        let requests = vec![
            (read(Script::new(LIST_ENVIRONMENT)), &bare),
            (read(script), &self.environment),
        ];
        let mut responses = self.send(requests, None).await?.into_iter();
        let environment = parse_environment(output_of(responses.next())?)?;
        self.machine.remember_environment(user, environment);
        output_of(responses.next())
    }

    async fn exchange(&self, requests: Vec<Request>) -> Vec<Result<Response>> {
        let count = requests.len();
        let sent = self.send_leading(requests).await;
        let mut responses = sent.unwrap_or_else(|failure| vec![Err(failure)]);
        responses.resize(count, Ok(Response::Skipped));
        responses
    }

    async fn script_into(
        &self,
        script: Script,
        sink: &mut (dyn AsyncWrite + Send + Unpin),
    ) -> Result<Output> {
        use tokio::io::AsyncWriteExt;
        let output = self.run(script, Role::Change, Some(sink)).await?;
        sink.flush().await.map_err(|error| output_failure(&error))?;
        Ok(output)
    }

    async fn command(&self, script: Script) -> Result<Output> {
        if let Transport::Local { folder } = &self.machine.transport
            && self.is_this_process()
            && shell::check(&script.arguments, &self.environment).is_ok()
            && let Some(step) = child::LocalCommand::new(&script, &self.environment)
        {
            let started = step.start(folder.as_deref())?;
            return started.finish(&self.machine.supervisor).await;
        }
        self.run(script, Role::Command, None).await
    }

    async fn try_program(&self, words: &[String], input: &[u8]) -> Option<Result<Output>> {
        let Transport::Local { folder } = &self.machine.transport else {
            return None;
        };
        // The shell checks a task's `environment`.
        if self.is_escalated() || !self.environment.is_empty() {
            return None;
        }
        let step = child::LocalCommand::program(words, input)?;
        let started = step.start(folder.as_deref()).ok()?;
        Some(started.finish(&self.machine.supervisor).await)
    }

    async fn spawn(&self, script: Script) -> Result<Process> {
        shell::check(&script.arguments, &self.environment)?;
        if !matches!(script.input, Input::None) {
            return Err(Failure::new("a spawned step takes its input as a stream"));
        }
        let mut channel = self.machine.open(&self.endpoint.escalation, None).await?;
        let parent = shell::hand_over(&mut channel, script, &self.environment).await?;
        let Channel {
            pipes,
            process,
            is_remote,
            slot,
            ..
        } = channel;
        let Pipes {
            input,
            output,
            errors,
        } = pipes;
        let mut guard = StopGuard(Some((self.bare(), parent)));
        let exit = async move {
            let _login = slot;
            let code = process.exit_code().await;
            guard.disarm();
            match code {
                255 if is_remote => Err(Failure::connection_lost(
                    "the connection was lost, or the command ended with ssh's own code 255",
                )),
                _ => Ok(code),
            }
        };
        Ok(Process {
            stdin: input,
            stdout: output.into_reader(),
            stderr: errors.into_reader(),
            exit: Box::pin(exit),
        })
    }

    async fn environment(&self) -> Result<Arc<Environment>> {
        let mut environment = self.login_environment().await?;
        if !self.environment.is_empty() {
            Arc::make_mut(&mut environment).extend(self.environment.clone());
        }
        Ok(environment)
    }

    async fn route(&self, address: &str, port: u16) -> Result<Route> {
        let address = address.trim_start_matches('[').trim_end_matches(']');
        let Some(tunnel) = self.machine.tunnel(address, port).await? else {
            return Ok(Route::Direct);
        };
        let route = Route::Socket(tunnel.local_socket.clone());
        *self.last_tunnel.lock() = Some(tunnel);
        Ok(route)
    }

    async fn route_fault(&self) -> Option<RouteError> {
        self.last_tunnel.lock().as_mut()?.new_fault()
    }

    async fn read_file(&self, path: &str) -> Result<Option<Vec<u8>>> {
        if let Transport::Local { folder } = &self.machine.transport
            && self.is_this_process()
            && !path.starts_with('~')
        {
            // Most files that are looked for do not exist, which takes no shell to find out.
            let whole = folder.clone().unwrap_or_default().join(path);
            if std::fs::metadata(whole).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
                return Ok(None);
            }
        }
        let script = Script::new(include_str!("read_file.sh")).arg(path);
        match self.script(script).await? {
            output if output.code == ABSENT => Ok(None),
            output => Ok(Some(output.or_fail(format_args!("reading {path}"))?.stdout)),
        }
    }

    async fn reset(&self) {
        self.machine.reset().await;
    }
}

/// Stops a spawned step that is given up. Its input is the caller's, so its end tells nothing.
struct StopGuard(Option<(TaskHost, String)>);

impl StopGuard {
    fn disarm(&mut self) {
        self.0 = None;
    }
}

impl Drop for StopGuard {
    fn drop(&mut self) {
        if let Some((host, parent)) = self.0.take() {
            Arc::clone(&host.machine.supervisor).spawn_cleanup(async move {
                let _unreachable = host.script(Script::new(shell::STOP).arg(parent)).await;
            });
        }
    }
}
