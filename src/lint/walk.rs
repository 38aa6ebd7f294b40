//! Walks the hosts through a play's tasks, in run order.

use std::sync::Arc;

use gatewright_data::Value;

use super::Linter;
use super::finding::Reachability;
use super::includes::Requests;
use super::view::View;
use super::visit::{LintHost, Visit};
use crate::config::Gathering;
use crate::playbook::{Action, Block, Control, Handlers, Play, Step, Task};

impl Linter<'_> {
    pub(super) fn play(&mut self, play: &Arc<Play>) {
        self.checked_candidates.clear();
        for prompt in &play.prompts {
            self.mark_unknown(&prompt.name);
        }
        let lint_hosts = self.lint_hosts(play);
        let Some(first) = lint_hosts.first() else {
            return;
        };
        let by_host = play.vars_files.iter().filter(|entry| entry.fixed.is_none());
        let names = by_host.flat_map(|entry| &entry.names);
        for name in names.filter(|name| first.view.render(name).is_err()) {
            self.load_possible_variables(name, &first.view);
        }
        if self.gathers_facts(play, &first.view) {
            self.task(&play.gathering, &lint_hosts);
        }
        for steps in &play.sections {
            self.steps(steps, &lint_hosts);
        }
        self.handlers(&play.handlers, &lint_hosts);
        self.define(&play.vars);
        let fixed = play.vars_files.iter().flat_map(|entry| &entry.fixed);
        self.define(fixed.map(|(_, content)| content));
        self.define_roles(&play.roles);
        self.check_unread_definitions(&first.view);
    }

    fn gathers_facts(&self, play: &Play, view: &View) -> bool {
        match play.keyword("gather_facts").map(|value| view.render(value)) {
            None => self.workspace.settings.gathering != Gathering::Explicit,
            Some(value) => value.is_ok_and(|value| value.to_switch() == Some(true)),
        }
    }

    pub(super) fn steps(&mut self, steps: &[Step], lint_hosts: &[LintHost]) {
        for step in steps {
            match step {
                Step::Task(task) if self.workspace.tags.selects(&task.keywords.tags) => {
                    self.task(task, lint_hosts);
                }
                Step::Task(task) => {
                    self.task(
                        task,
                        &with_condition(lint_hosts, Reachability::Never, "its tags are selected"),
                    );
                }
                Step::Role(_, steps) => self.steps(steps, lint_hosts),
                Step::Block(block) => self.block(block, lint_hosts),
            }
        }
    }

    fn block(&mut self, block: &Block, lint_hosts: &[LintHost]) {
        if recovers(&block.rescue) {
            let rescued = |lint_host: &LintHost| lint_host.with(lint_host.reach.rescued(true));
            self.steps(&block.body, &Vec::from_iter(lint_hosts.iter().map(rescued)));
        } else {
            self.steps(&block.body, lint_hosts);
        }
        let failed = with_condition(lint_hosts, Reachability::Maybe, "a task of its block fails");
        self.steps(&block.rescue, &failed);
        self.steps(&block.always, lint_hosts);
    }

    pub(super) fn handlers(&mut self, handlers: &[Handlers], lint_hosts: &[LintHost]) {
        for task in handlers.iter().flatten() {
            self.task(
                task,
                &with_condition(lint_hosts, Reachability::Maybe, "the handler is notified"),
            );
        }
    }

    fn task(&mut self, task: &Arc<Task>, lint_hosts: &[LintHost]) {
        let by_host: Vec<_> = lint_hosts
            .iter()
            .map(|lint_host| lint_host.visits(task))
            .collect();
        let arrived = by_host.iter().filter_map(|visits| {
            let likeliest = visits
                .iter()
                .rev()
                .max_by_key(|visit| visit.own_reachability());
            likeliest.filter(|visit| visit.lint_host.reach.reachability > Reachability::Never)
        });
        self.check_run_once(&arrived.collect::<Vec<_>>());

        let mut visits: Vec<&Visit<'_>> = by_host.iter().flatten().collect();
        // A task that no host runs is checked all the same, once.
        visits.retain(|visit| visit.reach.reachability > Reachability::Never);
        if visits.is_empty() {
            visits.extend(by_host.iter().take(1).flatten());
        }
        let mut requests = Requests::default();
        for visit in &visits {
            let call = visit.call(&self.workspace.loader);
            self.check_action(visit, &call);
            self.check_keywords(visit);
            let variables = self.check_arguments(visit, &call);
            self.check_tokens(visit, &call, &variables);
            if matches!(
                call.action,
                Action::Module(_) | Action::Library(_) | Action::Python(_)
            ) {
                self.check_route(visit);
            }
            self.request(visit, &call, &mut requests);
        }
        self.define(&task.keywords.vars);
        visits.iter().for_each(|visit| self.note_effects(visit));
        self.follow(task, requests);
    }

    /// Marks the variables that a task sets as unknown.
    fn note_effects(&mut self, visit: &Visit<'_>) {
        let task = visit.task;
        let written = task.arguments.written();
        let mut names: Vec<_> = task.register.iter().filter_map(Value::as_str).collect();
        match task.action.control() {
            Some(Control::SetFact) => {
                let learned = written.names().filter(|name| !task.sets_to_itself(name));
                self.workspace.store.note_learned(learned);
                let changes = |name: &&str| {
                    let now = visit.view.evaluate(|scope| scope.variable(name));
                    let then = written.get(name).map(|value| visit.view.render(value));
                    !task.sets_to_itself(name) && (now.is_err() || now != then.transpose())
                };
                names.extend(written.names().filter(changes));
            }
            Some(Control::GroupBy) => names.extend(["groups", "group_names"]),
            Some(Control::AddHost) => {
                self.unknowns.add("groups");
                self.unknowns.add("group_names");
            }
            _ => {}
        }
        for name in names {
            self.mark_unknown(name);
        }
    }
}

fn with_condition(
    lint_hosts: &[LintHost],
    reachability: Reachability,
    condition: &str,
) -> Vec<LintHost> {
    let further =
        |lint_host: &LintHost| lint_host.with(lint_host.reach.then(reachability, condition));
    lint_hosts.iter().map(further).collect()
}

/// Whether a `rescue` lets the host continue. Many only clean up and then call `fail`.
fn recovers(rescue: &[Step]) -> bool {
    let mut fails = false;
    Step::walk(rescue, false, &mut |task, _| {
        fails |= task.action.control() == Some(Control::Fail);
    });
    !rescue.is_empty() && !fails
}
