//! Runs a pipeline's items until all wait for the host, and hands them its responses.

use std::collections::{HashMap, VecDeque};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use futures_util::future::BoxFuture;

use super::draft::{Draft, Part};
use super::item::{Item, Observation, Phase, Query, SharedLocks, State, Turn};
use crate::host::{Output, Response};
use crate::{Host, Result};

const MOST_ITEMS: usize = 64;
/// No further item is advanced while those before it hold this much content.
const MOST_HELD_BYTES: usize = 4 << 20;

pub(super) struct Schedule<'a, T> {
    host: Arc<dyn Host>,
    locks: SharedLocks,
    /// In the loop's order, from the first that is unfinished.
    items: VecDeque<Started<'a, T>>,
    /// How many items an exchange may serve. It shrinks while work ahead is being wasted.
    window: usize,
    known: Known,
}

struct Started<'a, T> {
    item: Arc<Item>,
    progress: Progress<'a, T>,
}

enum Progress<'a, T> {
    Running(BoxFuture<'a, T>),
    Done(T),
}

/// What the latest exchange read after its last change.
#[derive(Default)]
struct Known {
    outputs: HashMap<Query, Result<Arc<Output>>>,
    /// Counts the changes so far.
    version: u64,
}

impl<'a, T> Schedule<'a, T> {
    pub(super) fn new(host: &Arc<dyn Host>) -> Self {
        Self {
            host: Arc::clone(host),
            locks: SharedLocks::default(),
            items: VecDeque::new(),
            window: MOST_ITEMS,
            known: Known::default(),
        }
    }

    /// Takes each item as far as it gets without the host. Gives how many the next exchange serves.
    pub(super) async fn advance(
        &mut self,
        start: &mut impl FnMut(Arc<dyn Host>) -> Option<BoxFuture<'a, T>>,
        finish: &mut impl FnMut(T),
    ) -> usize {
        let (mut active, mut held_bytes) = (0, 0);
        while active < self.window {
            if active == self.items.len() {
                self.start_next(start);
            }
            let Some(started) = self.items.get_mut(active) else {
                break;
            };
            started.advance(&self.known).await;
            if active == 0 && started.is_done() {
                if let Some(Progress::Done(result)) = self.items.pop_front().map(|it| it.progress) {
                    finish(result);
                }
                continue;
            }
            active += 1;
            held_bytes += started.item.state.lock().held_bytes();
            if held_bytes > MOST_HELD_BYTES {
                self.window = active;
            }
        }
        active
    }

    /// Items prepare strictly in order, so one that waits for a lock has no later one holding any.
    fn start_next(&mut self, start: &mut impl FnMut(Arc<dyn Host>) -> Option<BoxFuture<'a, T>>) {
        let is_preparing = |it: &Started<T>| !it.is_done() && it.item.phase() == Phase::Preparing;
        if self.items.back().is_some_and(is_preparing) {
            return;
        }
        let item = Arc::new(Item::new(Arc::clone(&self.host), Arc::clone(&self.locks)));
        if let Some(future) = start(Arc::<Item>::clone(&item)) {
            let progress = Progress::Running(future);
            self.items.push_back(Started { item, progress });
        }
    }

    /// One round trip for the first `active` items, or none if they need only to be let through.
    pub(super) async fn exchange(&mut self, active: usize) {
        let mut draft = Draft::new(self.known.version);
        let unfinished = self.items.iter().take(active).filter(|it| !it.is_done());
        let items: Vec<_> = unfinished.map(|it| Arc::clone(&it.item)).collect();
        for item in &items {
            if draft.add(item).is_break() {
                break;
            }
        }
        let (requests, parts) = draft.finish();
        let mut responses = Vec::new();
        if !requests.is_empty() {
            self.known.outputs.clear();
            responses = self.host.exchange(requests).await;
        }
        self.window = if self.known.take_in(parts, responses) {
            (self.window * 2).min(MOST_ITEMS)
        } else {
            (self.window / 2).max(2)
        };
    }
}

impl<T> Started<'_, T> {
    fn is_done(&self) -> bool {
        matches!(self.progress, Progress::Done(_))
    }

    async fn advance(&mut self, known: &Known) {
        while let Progress::Running(future) = &mut self.progress {
            let item = &self.item;
            let until_it_waits = poll_fn(|context| match future.as_mut().poll(context) {
                Poll::Pending if item.state.lock().is_waiting() => Poll::Ready(None),
                poll => poll.map(Some),
            });
            match until_it_waits.await {
                Some(result) => self.progress = Progress::Done(result),
                None if known.answer_reads(&mut item.state.lock()) => {}
                None => return,
            }
        }
    }
}

impl Known {
    /// Whether any of the item's reads could be answered.
    fn answer_reads(&self, state: &mut State) -> bool {
        let reads = std::mem::take(&mut state.reads);
        let asked = reads.len();
        for (query, reply) in reads {
            let Some(result) = self.outputs.get(&query) else {
                state.reads.push((query, reply));
                continue;
            };
            if let Ok(output) = result {
                state.observations.push(Observation {
                    query,
                    output: Arc::clone(output),
                    version: self.version,
                });
            }
            let _no_longer_awaited = reply.send(result.as_deref().cloned().map_err(Clone::clone));
        }
        state.reads.len() < asked
    }

    fn count_change(&mut self) {
        self.version += 1;
        self.outputs.clear();
    }

    /// Hands out the responses. Gives whether every item that was to take its turn did so.
    fn take_in(&mut self, parts: Vec<Part<'_>>, responses: Vec<Result<Response>>) -> bool {
        let mut responses = responses.into_iter();
        let mut next = || responses.next().unwrap_or(Ok(Response::Skipped));
        let mut is_on_course = true;
        for part in parts {
            match part {
                Part::Read(query) => {
                    if let Some(result) = output_of(next()) {
                        self.outputs.insert(query, result.map(Arc::new));
                    }
                }
                Part::Check(item, observation) => {
                    is_on_course &= self.take_check(&mut item.state.lock(), observation, next());
                }
                Part::Step(item) => match output_of(next()) {
                    Some(result) => {
                        self.count_change();
                        item.state.lock().end_turn(result);
                    }
                    None => is_on_course = false,
                },
                Part::Release(item) if is_on_course => {
                    let mut state = item.state.lock();
                    if matches!(state.turns.front(), Some((Turn::Exclusive, _))) {
                        self.count_change();
                    }
                    state.end_turn(Ok(Output::default()));
                }
                Part::Release(_) => {}
            }
        }
        is_on_course
    }

    /// Whether the observation still holds.
    fn take_check(
        &mut self,
        state: &mut State,
        checked: Observation,
        response: Result<Response>,
    ) -> bool {
        match response {
            Ok(Response::Unchanged) => {
                let observations = state.observations.iter_mut();
                for observation in observations.filter(|it| it.query == checked.query) {
                    observation.version = self.version;
                }
                self.outputs.insert(checked.query, Ok(checked.output));
                return true;
            }
            Ok(Response::Ran(output)) => {
                self.outputs.insert(checked.query, Ok(Arc::new(output)));
                state.mark_outdated();
            }
            Ok(Response::Skipped) => {}
            Err(failure) => state.end_turn(Err(failure)),
        }
        false
    }
}

/// `None` for a step that did not run.
fn output_of(response: Result<Response>) -> Option<Result<Output>> {
    response.map(Response::into_output).transpose()
}
