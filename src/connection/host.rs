//! The [`Host`] that modules get: a machine, a user and a task's environment.

use std::io::ErrorKind;
use std::sync::{Arc, OnceLock};

use gatewright_api::host::{Environment, Input, Output, Process, Route, RouteError, Script};
use gatewright_api::{Failure, Host, Result};
use parking_lot::Mutex;
use tokio::io::AsyncWrite;

use super::buffer::output_failure;
use super::channel::{Channel, Pipes};
use super::child;
use super::endpoint::Endpoint;
use super::machine::{Machine, Transport};
use super::shell::{self, Frame, Sink};
use super::ssh::Tunnel;

/// The code by which `read_file.sh` says that there is no such file.
const ABSENT: i32 = 3;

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

    async fn run(&self, script: Script, frame: Frame, sink: Option<Sink<'_>>) -> Result<Output> {
        shell::check(&script.arguments, &self.environment)?;
        let mut lease = self.machine.lease(&self.endpoint.escalation).await?;
        let output = (lease.shell).run(script, &self.environment, frame, sink);
        let output = output.await?;
        self.machine.release(lease).await;
        Ok(output)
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
        let environment = Arc::new(if self.is_this_process() {
            let text = |word: std::ffi::OsString| word.to_string_lossy().into_owned();
            let variables = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
            variables.collect()
        } else {
            let listing = Script::new("env -0 2>/dev/null || env");
            let listing = self.bare().script(listing).await?;
            parse_environment(&listing.or_fail("reading the environment")?.stdout_text())
        });
        self.machine.remember_environment(user, &environment);
        Ok(environment)
    }
}

fn parse_environment(listing: &str) -> Environment {
    let separator = if listing.contains('\0') { '\0' } else { '\n' };
    let entries = listing.split(separator);
    entries
        .filter_map(|entry| entry.split_once('='))
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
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
        self.run(script, Frame::Direct, None).await
    }

    async fn script_into(
        &self,
        script: Script,
        sink: &mut (dyn AsyncWrite + Send + Unpin),
    ) -> Result<Output> {
        use tokio::io::AsyncWriteExt;
        let output = self.run(script, Frame::Direct, Some(sink)).await?;
        sink.flush().await.map_err(|error| output_failure(&error))?;
        Ok(output)
    }

    async fn command(&self, script: Script) -> Result<Output> {
        if let Transport::Local { folder } = &self.machine.transport
            && self.is_this_process()
            && shell::check(&script.arguments, &self.environment).is_ok()
            && let Some(step) = child::Step::new(&script, &self.environment)
        {
            return step.run(folder.as_deref(), &self.machine.supervisor).await;
        }
        self.run(script, Frame::Relayed, None).await
    }

    async fn spawn(&self, script: Script) -> Result<Process> {
        shell::check(&script.arguments, &self.environment)?;
        if !matches!(script.input, Input::None) {
            return Err(Failure::new("a spawned step takes its input as a stream"));
        }
        let mut channel = self.machine.open(&self.endpoint.escalation, false).await?;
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
        let mut stopper = Stopper(Some((self.bare(), parent)));
        let exit = async move {
            let _login = slot;
            let code = process.exit_code().await;
            stopper.disarm();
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
        let route = Route::Socket(tunnel.entrance.clone());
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
struct Stopper(Option<(TaskHost, String)>);

impl Stopper {
    fn disarm(&mut self) {
        self.0 = None;
    }
}

impl Drop for Stopper {
    fn drop(&mut self) {
        if let Some((host, parent)) = self.0.take() {
            Arc::clone(&host.machine.supervisor).spawn_cleanup(async move {
                let _unreachable = host.script(Script::new(shell::STOP).arg(parent)).await;
            });
        }
    }
}
