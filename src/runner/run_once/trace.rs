//! Tracks which `run_once` results one host's task reads, and whether that must stop the play.

use std::collections::HashMap;
use std::sync::Arc;

use gatewright_data::{Error, Map};
use parking_lot::Mutex;

use super::results::{Inputs, Source};
use crate::inventory::HostId;
use crate::runner::Runner;
use crate::vars::Observer;

/// The lookups that run a program, send a request or write a file.
const LOOKUPS_WITH_EFFECTS: [&str; 4] = ["lines", "password", "pipe", "url"];

pub(crate) struct Trace {
    runner: Arc<Runner>,
    host: HostId,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    is_dry_run: bool,
    /// Read since the last step began.
    recent: Inputs,
    of_loop: Inputs,
    of_arguments: Inputs,
    /// For `set_fact`, by variable.
    of_facts: HashMap<String, Inputs>,
    /// Set when the task used a withheld variable.
    withheld_error: Option<Error>,
    /// Set when the task read a field of a skipped result. It stops the play only if the task
    /// fails.
    missing_field: Option<Error>,
}

impl Trace {
    pub(crate) fn new(runner: &Arc<Runner>, host: HostId) -> Arc<Self> {
        Arc::new(Self {
            runner: Arc::clone(runner),
            host,
            state: Mutex::default(),
        })
    }

    /// From now on, lookups that have effects are not run.
    pub(crate) fn begin_dry_run(&self) {
        self.state.lock().is_dry_run = true;
    }

    /// Forgets what conditions and keywords have read, since no value is derived from that.
    pub(crate) fn begin_step(&self) {
        self.state.lock().recent = Inputs::default();
    }

    pub(crate) fn end_loop_source(&self) {
        let mut state = self.state.lock();
        state.of_loop = std::mem::take(&mut state.recent);
    }

    /// `facts` are what `set_fact` has just rendered.
    pub(crate) fn end_facts(&self, facts: &Map) {
        let mut state = self.state.lock();
        let inputs = std::mem::take(&mut state.recent).or(state.of_loop.clone());
        for name in facts.names() {
            state.of_facts.insert(name.to_owned(), inputs.clone());
        }
    }

    /// Fails if a module's arguments, or a file that it renders, have read a withheld variable.
    pub(crate) fn end_module_input(&self) -> Result<(), Error> {
        let mut state = self.state.lock();
        let inputs = std::mem::take(&mut state.recent).or(state.of_loop.clone());
        state.of_arguments = inputs.clone().or(state.of_arguments.clone());
        let Some(withheld) = inputs.withheld else {
            return Ok(());
        };
        let error = withheld.error(self.host, &self.runner.workspace.store.inventory());
        state.withheld_error = Some(error.clone());
        Err(error)
    }

    /// Marks all that the task registers as the result of `source`.
    pub(super) fn produce(&self, source: Arc<Source>) {
        self.state.lock().of_arguments.result = Some(source);
    }

    /// Why the play must stop for every host, if it must.
    pub(crate) fn stop(&self, has_failed: bool) -> Option<Error> {
        let state = self.state.lock();
        let missing_field = state.missing_field.clone().filter(|_| has_failed);
        state.withheld_error.clone().or(missing_field)
    }

    /// Records what the variables that the task sets for `owner` were derived from.
    pub(crate) fn assign(&self, owner: HostId, values: &Map) {
        let state = self.state.lock();
        let mut results = self.runner.run_once_results();
        for (name, value) in values {
            let name = name.to_string();
            let own = state.of_facts.get(&name).cloned().unwrap_or_default();
            results.assign(owner, &name, value, own.or(state.of_arguments.clone()));
        }
    }
}

impl Observer for Trace {
    fn on_read(&self, name: &str, settable_on: Option<HostId>) {
        let Some(host) = settable_on else {
            return;
        };
        let mut inputs = self.runner.run_once_results().inputs_of(host, name);
        if host != self.host {
            inputs.withheld = None;
        }
        let mut state = self.state.lock();
        state.recent = std::mem::take(&mut state.recent).or(inputs);
    }

    fn on_missing_key(&self, mapping: &Arc<Map>) {
        let inventory = self.runner.workspace.store.inventory();
        let name = inventory.name(self.host);
        let error = self.runner.run_once_results().missing_field(name, mapping);
        let mut state = self.state.lock();
        state.missing_field = state.missing_field.take().or(error);
    }

    fn needs_hostvars_reads(&self) -> bool {
        true
    }

    fn allows_lookup(&self, name: &str) -> bool {
        !(self.state.lock().is_dry_run && LOOKUPS_WITH_EFFECTS.contains(&name))
    }
}
