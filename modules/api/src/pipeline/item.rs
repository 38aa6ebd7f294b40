//! The host as one item of a pipeline sees it: its steps wait here until they are scheduled.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use tokio::sync::{OwnedMutexGuard, oneshot};

use crate::host::{
    Environment, Input, Output, Process, Request, Response, Role, Route, RouteError, Script,
};
use crate::{Failure, Host, Result};

type Guard = OwnedMutexGuard<()>;
/// The locks that the items of one pipeline hold.
pub(super) type SharedLocks = Arc<Mutex<Vec<Weak<Guard>>>>;
type Reply = oneshot::Sender<Result<Output>>;

pub struct Item {
    host: Arc<dyn Host>,
    locks: SharedLocks,
    pub(super) state: Mutex<State>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Phase {
    #[default]
    Preparing,
    Observing,
    Changing,
    /// A check has failed. Every step is refused until the item observes again.
    Outdated,
}

#[derive(Default)]
pub(super) struct State {
    phase: Phase,
    pub(super) reads: Vec<(Query, Reply)>,
    pub(super) turns: VecDeque<(Turn, Reply)>,
    /// What the item's plan rests on, until it has acted on it.
    pub(super) observations: Vec<Observation>,
}

/// A step that only reads.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Query {
    text: &'static str,
    arguments: Vec<Vec<u8>>,
}

#[derive(Clone)]
pub(super) struct Observation {
    pub(super) query: Query,
    pub(super) output: Arc<Output>,
    /// How many changes the pipeline had made when this was last known to hold.
    pub(super) version: u64,
}

/// What an item does in the loop's order.
pub(super) enum Turn {
    Step(Request),
    /// It ends with no change.
    Finish,
    /// It uses the host in a way that cannot be queued.
    Exclusive,
}

impl Query {
    pub(super) fn request(&self, role: Role) -> Request {
        let script = Script::new(self.text).args(&self.arguments);
        Request { script, role }
    }
}

impl State {
    pub(super) fn is_waiting(&self) -> bool {
        !self.reads.is_empty() || !self.turns.is_empty()
    }

    /// The bytes that the item keeps in memory while it waits.
    pub(super) fn held_bytes(&self) -> usize {
        let read = self.observations.iter().map(|it| it.output.stdout.len());
        let unsent = self.turns.iter().map(|(turn, _)| match turn {
            Turn::Step(request) => request.script.size_in_memory(),
            Turn::Finish | Turn::Exclusive => 0,
        });
        read.chain(unsent).sum()
    }

    pub(super) fn end_turn(&mut self, result: Result<Output>) {
        self.observations.clear();
        if let Some((_, reply)) = self.turns.pop_front() {
            let _no_longer_awaited = reply.send(result);
        }
    }

    pub(super) fn mark_outdated(&mut self) {
        self.phase = Phase::Outdated;
        self.observations.clear();
        self.turns.clear();
    }
}

/// Never reported: [`super::observe_ahead`] starts again instead.
fn outdated() -> Failure {
    Failure::new("an earlier item changed what this one had read")
}

impl Item {
    pub(super) fn new(host: Arc<dyn Host>, locks: SharedLocks) -> Self {
        Self {
            host,
            locks,
            state: Mutex::default(),
        }
    }

    pub(super) fn phase(&self) -> Phase {
        self.state.lock().phase
    }

    pub(super) fn enter(&self, phase: Phase) {
        self.state.lock().phase = phase;
    }

    async fn enqueue(&self, add: impl FnOnce(&mut State, Reply)) -> Result<Output> {
        if self.phase() == Phase::Outdated {
            return Err(outdated());
        }
        let (reply, answer) = oneshot::channel();
        add(&mut self.state.lock(), reply);
        answer.await.unwrap_or_else(|_| Err(outdated()))
    }

    async fn take_turn(&self, turn: Turn) -> Result<Output> {
        self.enqueue(|state, reply| state.turns.push_back((turn, reply)))
            .await
    }

    pub(super) async fn wait_for_turn(&self) -> Result<()> {
        self.take_turn(Turn::Exclusive).await?;
        Ok(())
    }

    /// A result that no change has followed, a failure too, holds only if its observations do.
    pub(super) async fn confirm_observations(&self) -> Result<()> {
        let has_observations = !self.state.lock().observations.is_empty();
        if has_observations {
            self.take_turn(Turn::Finish).await?;
        }
        Ok(())
    }

    pub(super) async fn lock(&self, mutex: Arc<tokio::sync::Mutex<()>>) -> Result<Arc<Guard>> {
        if let Some(guard) = self.shared_guard(&mutex) {
            return Ok(guard);
        }
        let guard = match Arc::clone(&mutex).try_lock_owned() {
            Ok(guard) => guard,
            // To wait while earlier items hold locks could deadlock with another host's loop.
            Err(_) => {
                self.wait_for_turn().await?;
                mutex.lock_owned().await
            }
        };
        let guard = Arc::new(guard);
        self.locks.lock().push(Arc::downgrade(&guard));
        Ok(guard)
    }

    fn shared_guard(&self, mutex: &Arc<tokio::sync::Mutex<()>>) -> Option<Arc<Guard>> {
        let mut locks = self.locks.lock();
        locks.retain(|guard| guard.strong_count() > 0);
        let mut held = locks.iter().filter_map(Weak::upgrade);
        held.find(|guard| Arc::ptr_eq(Guard::mutex(guard), mutex))
    }
}

#[async_trait::async_trait]
impl Host for Item {
    fn identity(&self) -> &str {
        self.host.identity()
    }

    fn is_local(&self) -> bool {
        self.host.is_local()
    }

    fn is_escalated(&self) -> bool {
        self.host.is_escalated()
    }

    fn as_login_user(&self) -> Option<Arc<dyn Host>> {
        self.host.as_login_user()
    }

    fn pipeline_item(&self) -> Option<&Item> {
        Some(self)
    }

    async fn script(&self, script: Script) -> Result<Output> {
        if self.phase() == Phase::Observing && matches!(script.input, Input::None) {
            let query = Query {
                text: script.text,
                arguments: script.arguments,
            };
            return self
                .enqueue(|state, reply| state.reads.push((query, reply)))
                .await;
        }
        let role = Role::Change;
        self.take_turn(Turn::Step(Request { script, role })).await
    }

    async fn command(&self, script: Script) -> Result<Output> {
        let role = Role::Command;
        self.take_turn(Turn::Step(Request { script, role })).await
    }

    async fn exchange(&self, requests: Vec<Request>) -> Vec<Result<Response>> {
        match self.wait_for_turn().await {
            Ok(()) => self.host.exchange(requests).await,
            Err(failure) => vec![Err(failure); requests.len()],
        }
    }

    async fn script_into(
        &self,
        script: Script,
        sink: &mut (dyn AsyncWrite + Send + Unpin),
    ) -> Result<Output> {
        self.wait_for_turn().await?;
        self.host.script_into(script, sink).await
    }

    async fn spawn(&self, script: Script) -> Result<Process> {
        self.wait_for_turn().await?;
        self.host.spawn(script).await
    }

    async fn environment(&self) -> Result<Arc<Environment>> {
        self.host.environment().await
    }

    async fn route(&self, address: &str, port: u16) -> Result<Route> {
        self.wait_for_turn().await?;
        self.host.route(address, port).await
    }

    async fn route_fault(&self) -> Option<RouteError> {
        self.host.route_fault().await
    }

    async fn read_file(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.wait_for_turn().await?;
        self.host.read_file(path).await
    }

    async fn reset(&self) {
        if self.wait_for_turn().await.is_ok() {
            self.host.reset().await;
        }
    }
}
