//! Chooses the steps of a pipeline's next exchange.

use std::collections::HashSet;
use std::ops::ControlFlow;

use super::item::{Item, Observation, Query, State, Turn};
use crate::host::{Input, Request, Role, Script};

/// What may be queued behind somebody else's program. More would fill the host's pipe, so that its
/// shell would not notice an interrupted run, and would let the program go on.
const BYTES_BEHIND_COMMAND: usize = 32 << 10;

/// What to do with a response. [`Part::Release`] has none.
pub(super) enum Part<'a> {
    Read(Query),
    Check(&'a Item, Observation),
    Step(&'a Item),
    Release(&'a Item),
}

pub(super) struct Draft<'a> {
    version: u64,
    requests: Vec<Request>,
    parts: Vec<Part<'a>>,
    reads: HashSet<Query>,
    /// The observations of the items whose changes are included.
    changed: HashSet<Query>,
    has_change: bool,
    /// Whether every item so far will be finished by this exchange.
    is_next_in_turn: bool,
    room: usize,
}

impl<'a> Draft<'a> {
    pub(super) fn new(version: u64) -> Self {
        Self {
            version,
            requests: Vec::new(),
            parts: Vec::new(),
            reads: HashSet::new(),
            changed: HashSet::new(),
            has_change: false,
            is_next_in_turn: true,
            room: usize::MAX,
        }
    }

    pub(super) fn finish(self) -> (Vec<Request>, Vec<Part<'a>>) {
        (self.requests, self.parts)
    }

    /// Adds what an item waits for, as far as it can go now. Items come in the loop's order.
    pub(super) fn add(&mut self, item: &'a Item) -> ControlFlow<()> {
        let mut state = item.state.lock();
        if state.reads.is_empty() && self.is_next_in_turn {
            return self.add_turn(item, &mut state);
        }
        self.is_next_in_turn = false;
        for (query, _) in &state.reads {
            if self.reads.insert(query.clone()) {
                self.push(query.request(Role::Read), Part::Read(query.clone()))?;
            }
        }
        ControlFlow::Continue(())
    }

    fn add_turn(&mut self, item: &'a Item, state: &mut State) -> ControlFlow<()> {
        let is_first = self.parts.is_empty();
        for observation in &state.observations {
            if self.has_change || observation.version != self.version {
                let role = Role::Check(observation.output.clone());
                let part = Part::Check(item, observation.clone());
                self.push(observation.query.request(role), part)?;
            }
        }
        let queries = state.observations.iter().map(|it| it.query.clone());
        // The check is all but sure to fail, and serves only to bring the new state.
        if queries.clone().any(|query| self.changed.contains(&query)) {
            return ControlFlow::Break(());
        }
        match state.turns.front_mut() {
            Some((Turn::Finish, _)) => self.parts.push(Part::Release(item)),
            Some((Turn::Exclusive, _)) if is_first => {
                self.parts.push(Part::Release(item));
                return ControlFlow::Break(());
            }
            Some((Turn::Step(request), _)) => {
                self.add_step(item, request)?;
                self.changed.extend(queries);
            }
            Some((Turn::Exclusive, _)) | None => return ControlFlow::Break(()),
        }
        ControlFlow::Continue(())
    }

    /// The item keeps its own copy of the step, in case the host skips it.
    fn add_step(&mut self, item: &'a Item, request: &mut Request) -> ControlFlow<()> {
        let original = &mut request.script;
        let input = match &original.input {
            Input::None => Input::None,
            Input::Bytes(bytes) => Input::Bytes(bytes.clone()),
            // A stream can be read only once, so it goes alone, where nothing can skip it.
            Input::Stream { .. } if self.requests.is_empty() => std::mem::take(&mut original.input),
            Input::Stream { .. } => return ControlFlow::Break(()),
        };
        let is_stream = matches!(input, Input::Stream { .. });
        let mut script = Script::new(original.text).args(&original.arguments);
        script.input = input;
        let role = request.role.clone();
        self.push(Request { script, role }, Part::Step(item))?;
        self.has_change = true;
        self.is_next_in_turn = original.is_last;
        if is_stream {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }

    fn push(&mut self, request: Request, part: Part<'a>) -> ControlFlow<()> {
        let Some(room) = self.room.checked_sub(request.script.size_in_memory()) else {
            return ControlFlow::Break(());
        };
        self.room = match request.role {
            Role::Command => room.min(BYTES_BEHIND_COMMAND),
            _ => room,
        };
        self.requests.push(request);
        self.parts.push(part);
        ControlFlow::Continue(())
    }
}
