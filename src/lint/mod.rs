//! Finds, without running anything, what a playbook needs and we lack, and what in it is risky.
//!
//! The hosts are taken through the plays as in a run. A template is rendered as far as the files
//! decide it, and what depends on facts, results or lookups is left open.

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
use self::finding::{Findings, Kind, Reach};
use self::view::{Unknowns, View};
use crate::playbook::RoleUse;
use crate::runner::Workspace;

struct Linter<'w> {
    workspace: &'w Workspace,
    findings: Findings,
    unknowns: Unknowns,
    inspected: templates::Inspected,
    /// The layers of variables that the present play has, by address.
    definitions: indexmap::IndexMap<*const Map, Arc<Map>>,
    /// False where the order of the play's hosts is random, or it runs in batches.
    first_host_is_known: bool,
    /// The includes that led to the present task.
    inside: Vec<String>,
    /// The files that the present play has read in case a template names them.
    guessed: HashSet<String>,
    includes_read: usize,
    loose_tokens: Vec<lost_token::LooseToken>,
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
        guessed: HashSet::new(),
        includes_read: 0,
        loose_tokens: Vec::new(),
    };
    let loader = &workspace.loader;
    for path in playbooks {
        let (playbook, faults) = loader.collecting_faults(|| loader.playbook(path));
        for fault in faults {
            linter.findings.add(Kind::Playbook, fault, &Reach::SURE);
        }
        for play in playbook.iter().flat_map(|playbook| &playbook.plays) {
            linter.play(play);
        }
    }
    linter.report_loose_tokens();
    for home in loader.plugin_homes() {
        for error in plugins::unsupported(&home, &workspace.templar.plugins.content) {
            linter.findings.add(Kind::PluginFolder, error, &Reach::SURE);
        }
    }
    linter.findings.into_sorted()
}

/// Whether `text` has the name of a variable in it.
fn has_word(text: &str, name: &str) -> bool {
    let mut words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    words.any(|word| word == name)
}

impl Linter<'_> {
    /// Notes that the run sets a variable, unless `-e` outranks that.
    fn becomes_unknown(&self, name: &str) {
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

    /// Comes after the tasks, which know better when the variables that they read are used.
    fn check_unread_definitions(&mut self, view: &View) {
        for layer in std::mem::take(&mut self.definitions).values() {
            self.check_definitions(layer, view);
        }
    }
}
