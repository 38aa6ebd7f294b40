//! The shells that are open on one machine under one login.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::join_all;
use gatewright_api::host::Environment;
use gatewright_api::{Failure, Result};
use parking_lot::Mutex;

use super::channel::{Channel, Purpose};
use super::endpoint::Escalation;
use super::escalate::{Attempt, EscalationError};
use super::local;
use super::process::Supervisor;
use super::shell::{Bootstrap, Shell};
use super::ssh::{Dialer, SessionSlot, Tunnel};

/// Whom a shell runs as; `None` is the login's own user.
pub(super) type User = Option<Arc<Escalation>>;

fn is_ordinary_user(user: &User) -> bool {
    user.as_ref().is_some_and(|to| to.user != "root")
}

pub(super) enum Transport {
    Local { folder: Option<PathBuf> },
    Ssh(Dialer),
}

pub(super) struct Machine {
    pub(super) transport: Transport,
    pub(super) supervisor: Arc<Supervisor>,
    /// With more processes than this in the run, a shell is not kept for later.
    capacity: usize,
    state: Mutex<State>,
    opening_tunnel: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    idle: Vec<(User, Shell)>,
    /// Counts resets, so that a shell that was busy during one is not used again.
    generation: u64,
    needs_terminal: HashSet<Arc<Escalation>>,
    environments: HashMap<User, Arc<Environment>>,
}

/// A shell that one step has to itself.
pub(super) struct Lease {
    pub(super) shell: Shell,
    user: User,
    generation: u64,
}

impl Machine {
    pub(super) fn new(transport: Transport, supervisor: Arc<Supervisor>, capacity: usize) -> Self {
        Self {
            transport,
            supervisor,
            capacity,
            state: Mutex::default(),
            opening_tunnel: tokio::sync::Mutex::default(),
        }
    }

    /// An idle shell, or else a new one: no step waits behind another.
    pub(super) async fn lease(&self, user: &User) -> Result<Lease> {
        self.close_other_users_shells(user).await;
        let generation = self.state.lock().generation;
        let shell = match self.take_idle(user) {
            Some(shell) => shell,
            None => Box::pin(self.start_shell(user)).await?,
        };
        Ok(Lease {
            shell,
            user: user.clone(),
            generation,
        })
    }

    async fn start_shell(&self, user: &User) -> Result<Shell> {
        let bootstrap = Bootstrap::new();
        let channel = self.open(user, Some(&bootstrap)).await?;
        Shell::start(channel, bootstrap).await
    }

    fn take_idle(&self, user: &User) -> Option<Shell> {
        let mut state = self.state.lock();
        loop {
            let at = state.idle.iter().rposition(|(owner, _)| owner == user)?;
            let (_, mut shell) = state.idle.remove(at);
            if shell.is_alive() {
                return Some(shell);
            }
        }
    }

    /// An ordinary user's idle shell would keep `userdel` from working, and would miss a change
    /// of that user's groups. It therefore lasts only until somebody else runs a step.
    async fn close_other_users_shells(&self, user: &User) {
        let is_in_the_way =
            |(owner, _): &mut (User, Shell)| owner != user && is_ordinary_user(owner);
        let closing: Vec<_> = (self.state.lock().idle)
            .extract_if(.., is_in_the_way)
            .collect();
        join_all(closing.into_iter().map(|(_, shell)| shell.exit_and_wait())).await;
    }

    pub(super) async fn release(&self, lease: Lease) {
        let has_room = self.supervisor.running() <= self.capacity;
        let unwanted = {
            let mut state = self.state.lock();
            if has_room && lease.generation == state.generation {
                return state.idle.push((lease.user, lease.shell));
            }
            lease.shell
        };
        unwanted.exit().await;
    }

    /// A new channel that runs as `user`. With a `bootstrap`, it is to be a lasting shell, and has
    /// been sent that line.
    pub(super) async fn open(&self, user: &User, bootstrap: Option<&Bootstrap>) -> Result<Channel> {
        let purpose = |needs_terminal, opening| Purpose {
            needs_terminal,
            is_lasting: bootstrap.is_some(),
            opening,
        };
        let next_line = bootstrap.map_or(&[][..], |bootstrap| &bootstrap.line);
        let Some(escalation) = user else {
            return self.dial(&purpose(false, next_line.to_vec())).await;
        };
        let is_known_to_need_terminal = escalation.always_needs_terminal()
            || self.state.lock().needs_terminal.contains(escalation);
        for needs_terminal in [false, true]
            .into_iter()
            .skip(is_known_to_need_terminal.into())
        {
            let attempt = Attempt::new(escalation, needs_terminal, next_line);
            let mut channel = self
                .dial(&purpose(needs_terminal, attempt.opening()))
                .await?;
            match attempt.finish(&mut channel).await {
                Ok(()) => return Ok(channel),
                Err(EscalationError::Failed(failure)) => return Err(failure),
                Err(EscalationError::WantsTerminal) => {
                    let mut state = self.state.lock();
                    state.needs_terminal.insert(Arc::clone(escalation));
                }
            }
        }
        Err(Failure::new("`become` wants a terminal, and refuses ours"))
    }

    async fn dial(&self, purpose: &Purpose) -> Result<Channel> {
        match &self.transport {
            Transport::Local { folder } => {
                local::open(folder.as_deref(), purpose, &self.supervisor).await
            }
            Transport::Ssh(dialer) => dialer.open(purpose).await,
        }
    }

    /// A way to an address as this machine sees it; `None` on the controller, which needs none.
    pub(super) async fn tunnel(&self, address: &str, port: u16) -> Result<Option<Tunnel>> {
        let Transport::Ssh(dialer) = &self.transport else {
            return Ok(None);
        };
        let _one_at_a_time = self.opening_tunnel.lock().await;
        if let Some(tunnel) = dialer.known_tunnel(address, port) {
            return Ok(Some(tunnel));
        }
        let slot = match self.lasting_slot() {
            Some(slot) => Some(slot),
            None => {
                // The shell keeps the login open, so it stays even where there is no room for it.
                let Lease { shell, user, .. } = self.lease(&None).await?;
                let slot = shell.slot();
                self.state.lock().idle.push((user, shell));
                slot
            }
        };
        let slot = slot.ok_or_else(|| Failure::new("this login carries no tunnels"))?;
        dialer.open_tunnel(&slot, address, port).await.map(Some)
    }

    /// The login of an idle shell that no other user's step will dismiss.
    fn lasting_slot(&self) -> Option<Arc<SessionSlot>> {
        let mut state = self.state.lock();
        let mut lasting = (state.idle.iter_mut()).filter(|(owner, _)| !is_ordinary_user(owner));
        lasting.find_map(|(_, shell)| shell.slot().filter(|_| shell.is_alive()))
    }

    pub(super) fn known_environment(&self, user: &User) -> Option<Arc<Environment>> {
        self.state.lock().environments.get(user).cloned()
    }

    pub(super) fn remember_environment(
        &self,
        user: &User,
        environment: Environment,
    ) -> Arc<Environment> {
        let environment = Arc::new(environment);
        let mut state = self.state.lock();
        (state.environments).insert(user.clone(), Arc::clone(&environment));
        environment
    }

    /// Ends the idle shells; a busy one ends with its step.
    pub(super) async fn reset(&self) {
        if let Transport::Ssh(dialer) = &self.transport {
            dialer.clear_masters();
        }
        let idle = {
            let mut state = self.state.lock();
            state.generation += 1;
            state.environments.clear();
            std::mem::take(&mut state.idle)
        };
        join_all(idle.into_iter().map(|(_, shell)| shell.exit())).await;
    }
}
