//! Finds unsupported and risky parts of a playbook without running it.
//!
//! It walks the hosts through the plays as a run would. Templates are rendered where the files
//! alone decide them. Whatever depends on facts, results or lookups is treated as unknown.

mod candidates;
mod finding;
mod hosts;
mod includes;
mod lost_token;
mod module_check;
mod parameters;
mod plugins;
mod route;
mod run_once;
mod task;
mod templates;
mod view;
mod visit;
mod walk;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use gatewright_data::Map;

pub(crate) use self::finding::{Finding, Level, Verdict};
use self::finding::{FindingKind, Findings, Reach};
use self::view::{Unknowns, View};
use crate::playbook::RoleUse;
use crate::runner::Workspace;

struct Linter<'w> {
    workspace: &'w Workspace,
    findings: Findings,
    unknowns: Unknowns,
    inspected: templates::Inspected,
    /// The current play's variable layers, keyed by pointer.
    definitions: indexmap::IndexMap<*const Map, Arc<Map>>,
    /// False where the order of the play's hosts is random, or it runs in batches.
    first_host_is_known: bool,
    /// The stack of includes that led to the current task.
    inside: Vec<String>,
    /// The files already checked in this play as candidates for a templated name.
    checked_candidates: HashSet<String>,
    includes_read: usize,
    unstored_tokens: Vec<lost_token::UnstoredToken>,
}

/// Every finding, in the order of the report.
pub(crate) fn check(workspace: &Workspace, playbooks: &[PathBuf]) -> Vec<Finding> {
    workspace.templar.go_offline();
    let mut linter = Linter {
        workspace,
        findings: Findings::default(),
        unknowns: Unknowns::default(),
        inspected: templates::Inspected::new(),
        definitions: indexmap::IndexMap::new(),
        first_host_is_known: true,
        inside: Vec::new(),
        checked_candidates: HashSet::new(),
        includes_read: 0,
        unstored_tokens: Vec::new(),
    };
    let loader = &workspace.loader;
    for path in playbooks {
        let (playbook, errors) = loader.collecting_errors(|| loader.playbook(path));
        for error in errors {
            linter
                .findings
                .add(FindingKind::Playbook, error, &Reach::SURE);
        }
        for play in playbook.iter().flat_map(|playbook| &playbook.plays) {
            linter.play(play);
        }
    }
    linter.report_unstored_tokens();
    for home in loader.plugin_roots() {
        for error in plugins::unsupported(&home, &workspace.loader.plugins.content) {
            linter
                .findings
                .add(FindingKind::PluginFolder, error, &Reach::SURE);
        }
    }
    linter.findings.into_sorted()
}

/// Whether `text` has the name of a variable in it.
fn has_word(text: &str, name: &str) -> bool {
    let mut words = text.split(|character: char| !character.is_alphanumeric() && character != '_');
    words.any(|word| word == name)
}

impl Linter<'_> {
    /// Records that the run sets a variable, unless `-e` overrides it.
    fn mark_unknown(&self, name: &str) {
        self.workspace.store.note_learned([name]);
        if !self.workspace.store.is_extra(name) {
            self.unknowns.add(name);
        }
    }

    fn define<'a>(&mut self, layers: impl IntoIterator<Item = &'a Arc<Map>>) {
        let by_address = |layer: &Arc<Map>| (Arc::as_ptr(layer), Arc::clone(layer));
        self.definitions.extend(layers.into_iter().map(by_address));
    }

    fn define_roles(&mut self, roles: &[Arc<RoleUse>]) {
        for role in roles {
            self.define(
                role.defaults
                    .iter()
                    .chain(&role.vars)
                    .chain(&role.parameters),
            );
        }
    }

    /// Runs after the tasks, whose checks know more exactly when each variable is used.
    fn check_unread_definitions(&mut self, view: &View) {
        for layer in std::mem::take(&mut self.definitions).values() {
            self.check_definitions(layer, view);
        }
    }
}
