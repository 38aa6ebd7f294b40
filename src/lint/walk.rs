//! Takes the hosts through a play's tasks, in the order that a run would.

use std::sync::Arc;

use gatewright_data::Value;

use super::finding::Odds;
use super::includes::Requests;
use super::view::Doubt;
use super::visit::{Guest, Visit};
use super::{Linter, run_once};
use crate::config::Gathering;
use crate::playbook::{Action, Control, Handlers, Play, Step, Task};

impl Linter<'_> {
    pub(super) fn play(&mut self, play: &Arc<Play>) {
        self.guessed.clear();
        for prompt in &play.prompts {
            self.becomes_unknown(&prompt.name, Doubt::Shared);
        }
        let guests = self.guests(play);
        let Some(first) = guests.first() else {
            return;
        };
        for entry in play.vars_files.iter().filter(|entry| entry.fixed.is_none()) {
            for name in entry
                .names
                .iter()
                .filter(|name| first.view.render(name).is_err())
            {
                self.load_possible_variables(name, &first.view);
            }
        }
        let by_default = self.workspace.settings.gathering != Gathering::Explicit;
        let gathers = play
            .keyword("gather_facts")
            .map(|value| first.view.render(value));
        if gathers.map_or(by_default, |value| {
            value.is_ok_and(|it| it.to_switch() == Some(true))
        }) {
            self.task(&play.gathering, &guests);
        }
        for steps in &play.sections {
            self.steps(steps, &guests);
        }
        self.handlers(&play.handlers, &guests);
        self.define(&play.vars);
        let fixed = play.vars_files.iter().flat_map(|entry| &entry.fixed);
        self.define(fixed.map(|(_, content)| content));
        self.define_roles(&play.roles);
        self.check_unread_definitions(&first.view);
    }

    pub(super) fn steps(&mut self, steps: &[Step], guests: &[Guest]) {
        Step::walk(steps, false, &mut |task, rescuing| {
            if !self.workspace.tags.selects(&task.keywords.tags) {
                self.task(task, &behind(guests, Odds::Never, "its tags are selected"));
            } else if rescuing {
                self.task(
                    task,
                    &behind(guests, Odds::Maybe, "a task of its block fails"),
                );
            } else {
                self.task(task, guests);
            }
        });
    }

    pub(super) fn handlers(&mut self, handlers: &[Handlers], guests: &[Guest]) {
        for task in handlers.iter().flatten() {
            self.task(
                task,
                &behind(guests, Odds::Maybe, "the handler is notified"),
            );
        }
    }

    fn task(&mut self, task: &Arc<Task>, guests: &[Guest]) {
        let by_host: Vec<_> = guests.iter().map(|guest| guest.visits(task)).collect();
        let arrived = by_host.iter().filter_map(|visits| {
            let likeliest = visits.iter().rev().max_by_key(|visit| visit.own_odds());
            likeliest.filter(|visit| visit.guest.reach.odds > Odds::Never)
        });
        self.check_run_once(&arrived.collect::<Vec<_>>());

        let mut visits: Vec<&Visit<'_>> = by_host.iter().flatten().collect();
        // A task that no host runs is checked all the same, once.
        visits.retain(|visit| visit.reach.odds > Odds::Never);
        if visits.is_empty() {
            visits.extend(by_host.iter().take(1).flatten());
        }
        let mut requests = Requests::default();
        for visit in &visits {
            let call = visit.call(&self.workspace.loader);
            self.check_action(visit, &call);
            self.check_keywords(visit);
            let variables = self.check_arguments(visit, &call);
            self.check_cloud(visit, &call, &variables);
            if matches!(call.action, Action::Module(_) | Action::Library(_)) {
                self.check_route(visit);
            }
            self.request(visit, &call, &mut requests);
        }
        self.define(&task.keywords.vars);
        visits.iter().for_each(|visit| self.note_effects(visit));
        self.follow(task, requests);
    }

    /// Takes the variables that a task sets out of what is known.
    fn note_effects(&mut self, visit: &Visit<'_>) {
        let task = visit.task;
        let is_shared = run_once::runs_once(visit) == Ok(true);
        let doubt = if is_shared {
            Doubt::Shared
        } else {
            Doubt::PerHost
        };
        let written = task.arguments.written();
        let mut names: Vec<_> = task.register.iter().filter_map(Value::as_str).collect();
        match task.action.control() {
            Some(Control::SetFact) => {
                // Roles set a variable to itself, to show it in `hostvars`.
                let changes = |name: &&str| {
                    let now = visit.view.guess(|scope| scope.variable(name));
                    let then = written.get(name).map(|value| visit.view.render(value));
                    now.is_err() || now != then.transpose()
                };
                names.extend(written.names().filter(changes));
            }
            Some(Control::AddHost | Control::GroupBy) => names.extend(["groups", "group_names"]),
            _ => {}
        }
        for name in names {
            self.becomes_unknown(name, doubt);
        }
    }
}

fn behind(guests: &[Guest], odds: Odds, condition: &str) -> Vec<Guest> {
    guests
        .iter()
        .map(|guest| guest.then(odds, condition))
        .collect()
}
