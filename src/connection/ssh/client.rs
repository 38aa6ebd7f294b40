//! What all of a run's logins share, and one attempt to log in.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use gatewright_api::{Failure, Result};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::arguments::{self, Prepared};
use super::command;
use super::credentials::{AskpassServer, MemoryKeys};
use super::diagnosis::{Diagnosis, LoginErrorKind, diagnose};
use super::master::{Master, SessionSlot};
use super::scratch::{Entry, Scratch};
use crate::connection::channel::{Channel, Pipes, Purpose, Token};
use crate::connection::endpoint::{Key, Login};
use crate::connection::process::Supervisor;

/// By default sshd starts to turn clients away when 10 have yet to log in.
const LOGINS_AT_ONCE: usize = 8;

/// An SSH server's address and port.
type ServerAddress = (String, Option<u16>);

pub(in crate::connection) struct Client {
    supervisor: Arc<Supervisor>,
    scratch: Mutex<Option<Arc<Scratch>>>,
    keys: MemoryKeys,
    queues: Mutex<HashMap<ServerAddress, Arc<Semaphore>>>,
    /// For those that were turned away, perhaps by a jump host that only ssh_config names.
    retry_queue: Semaphore,
    /// Each login that is under way holds a clone.
    in_progress: Arc<()>,
}

impl Client {
    pub(in crate::connection) fn new(supervisor: Arc<Supervisor>) -> Self {
        Self {
            supervisor,
            scratch: Mutex::default(),
            keys: MemoryKeys::default(),
            queues: Mutex::default(),
            retry_queue: Semaphore::new(LOGINS_AT_ONCE),
            in_progress: Arc::default(),
        }
    }

    pub(in crate::connection) async fn close(&self) {
        let scratch = self.scratch.lock().take();
        if let Some(scratch) = scratch {
            scratch.remove().await;
        }
    }

    pub(super) fn scratch(&self) -> Result<Arc<Scratch>> {
        let mut scratch = self.scratch.lock();
        let made = match &*scratch {
            Some(made) => Arc::clone(made),
            None => Arc::new(Scratch::create()?),
        };
        Ok(Arc::clone(scratch.insert(made)))
    }

    /// Logs in, and tries again where nothing but a crowd or the network stood in the way.
    pub(super) async fn log_in(&self, login: &Login, purpose: &Purpose) -> Result<Channel> {
        let _in_progress = Arc::clone(&self.in_progress);
        let queue = self.queue_of(login);
        let (mut times_throttled, mut retries) = (0, 0);
        loop {
            let attempt = {
                let _retry_permit = match times_throttled {
                    0 => None,
                    _ => self.retry_queue.acquire().await.ok(),
                };
                let _permit = queue.acquire().await;
                self.attempt(login, purpose).await?
            };
            let Diagnosis { failure, kind } = match attempt {
                Ok(channel) => return Ok(channel),
                Err(diagnosis) => diagnosis,
            };
            let has_many_logins = Arc::strong_count(&self.in_progress) > LOGINS_AT_ONCE;
            let most_throttled = if has_many_logins { 8 } else { 2 };
            match kind {
                LoginErrorKind::Throttled if times_throttled < most_throttled => {
                    times_throttled += 1
                }
                LoginErrorKind::Throttled | LoginErrorKind::Transient
                    if retries < login.retries =>
                {
                    retries += 1
                }
                _ => return Err(failure),
            }
            tokio::time::sleep(pause(times_throttled + 2 * retries)).await;
        }
    }

    fn queue_of(&self, login: &Login) -> Arc<Semaphore> {
        let first = login.bastions.first().unwrap_or(&login.target);
        let mut queues = self.queues.lock();
        let queue = queues.entry((first.address.clone(), first.port));
        Arc::clone(queue.or_insert_with(|| Arc::new(Semaphore::new(LOGINS_AT_ONCE))))
    }

    /// The outer error is the controller's; the inner one is the host's or the network's.
    async fn attempt(
        &self,
        login: &Login,
        purpose: &Purpose,
    ) -> Result<Result<Channel, Diagnosis>> {
        let scratch = self.scratch()?;
        let mut askpass = AskpassServer::default();
        let logs: Vec<_> = login
            .hops()
            .map(|_| Arc::new(scratch.entry("log")))
            .collect();
        let prepared = self.prepare(login, &logs, &mut askpass)?;
        // A terminal's session ends only with its ssh, so no other channel may depend on that.
        let socket = (purpose.is_lasting && !purpose.needs_terminal).then(|| scratch.entry("ctl"));
        let token = Token::new();
        let words = arguments::log_in(
            login,
            &prepared,
            socket.as_ref().map(Entry::text).as_deref(),
            purpose.needs_terminal,
            &purpose.starter(&token),
        );
        let mut channel = self.start(&words, purpose, None, !login.bastions.is_empty())?;

        let greeting = timeout(login.time_limit(), channel.begin(&token, &purpose.opening)).await;
        if let Ok(Some(())) = greeting {
            if let Some((socket, log)) = socket.zip(logs.last()) {
                let process = Arc::clone(&channel.process);
                channel.slot = Some(Arc::new(Master::first_slot(
                    socket,
                    Arc::clone(log),
                    process,
                )));
            }
            channel.process.allow_grace(!purpose.needs_terminal);
            return Ok(Ok(channel));
        }
        let said = channel.remaining_output().await;
        let code = channel.exit_code_soon().await;
        let logs: Vec<_> = logs.iter().map(|log| log.read_from(0)).collect();
        Ok(Err(diagnose(login, &logs, &said, code)))
    }

    fn prepare(
        &self,
        login: &Login,
        logs: &[Arc<Entry>],
        askpass: &mut AskpassServer,
    ) -> Result<Vec<Prepared>> {
        let scratch = self.scratch()?;
        let mut prepared = Vec::new();
        for (hop, log) in login.hops().zip(logs) {
            prepared.push(Prepared {
                launcher: askpass.open_for(hop, &scratch)?,
                key_file: match &hop.key {
                    None => None,
                    Some(Key::File(path)) => Some(self.keys.readable_form_of(path)),
                    Some(Key::Text(text)) => Some(self.keys.path_of(text)?),
                },
                log: log.text(),
            });
        }
        Ok(prepared)
    }

    /// A further channel of a master; `None` if it has no room or has gone.
    pub(super) async fn join(
        &self,
        login: &Login,
        slot: SessionSlot,
        purpose: &Purpose,
    ) -> Result<Option<Channel>> {
        let token = Token::new();
        let slot = Arc::new(slot);
        let words = arguments::join(
            login,
            &slot.0.socket.text(),
            purpose.needs_terminal,
            &purpose.starter(&token),
        );
        let mut channel = self.start(&words, purpose, Some(Arc::clone(&slot)), false)?;
        if let Ok(Some(())) =
            timeout(login.time_limit(), channel.begin(&token, &purpose.opening)).await
        {
            channel.process.allow_grace(!purpose.needs_terminal);
            return Ok(Some(channel));
        }
        slot.0.close_slots();
        Ok(None)
    }

    fn start(
        &self,
        words: &[String],
        purpose: &Purpose,
        slot: Option<Arc<SessionSlot>>,
        has_bastion: bool,
    ) -> Result<Channel> {
        let scratch = self.scratch()?;
        let mut ssh = command(words);
        // ssh runs a ProxyCommand with this, and a service account's may be nologin.
        let shell = std::env::var("SHELL").unwrap_or_default();
        if has_bastion || shell.ends_with("nologin") || shell.ends_with("false") {
            ssh.env("SHELL", "/bin/sh");
        }
        let mut child = ssh.spawn().map_err(|error| {
            let program = words.first().map_or("ssh", String::as_str);
            let failure = Failure::unreachable(format!("cannot start {program}: {error}"));
            match error.kind() {
                std::io::ErrorKind::NotFound => failure.remedy("install the OpenSSH client"),
                _ => failure,
            }
        })?;
        let pipes = Pipes::of(&mut child)?;
        // Others end by themselves, once the end of their input has stopped their step.
        let mark = (purpose.needs_terminal || !purpose.is_lasting)
            .then(|| scratch.kill_on_cleanup(&child));
        let process = self.supervisor.adopt(child, (mark, slot.clone()));
        // Until it has greeted, it runs nothing that would have to be stopped.
        process.allow_grace(false);
        Ok(Channel {
            pipes,
            process: Arc::new(process),
            is_terminal: purpose.needs_terminal,
            is_remote: true,
            slot,
        })
    }
}

/// Doubles from 0.1 s up to 3.2 s, and is spread so that a crowd does not return as one.
fn pause(round: u32) -> Duration {
    let longest = 100_u64 << round.min(5);
    let spread = getrandom::u64().unwrap_or_default() % (longest / 2);
    Duration::from_millis(longest - spread)
}
