//! The `run_once` tasks for which Ansible takes another host than we do, or may.

use gatewright_data::{Error, Value};

use super::Linter;
use super::finding::{Kind, Odds};
use super::view::{Doubt, Guess};
use super::visit::Visit;
use crate::config::RunOnce;
use crate::playbook::Keyword;
use crate::template::Syntax;

impl Linter<'_> {
    /// `hosts` has each host's likeliest visit, in the play's order.
    pub(super) fn check_run_once(&mut self, hosts: &[&Visit<'_>]) {
        let [first, others @ ..] = hosts else {
            return;
        };
        let is_possible = |visit: &&&Visit<'_>| visit.own_odds() > Odds::Never;
        let Some(taker) = hosts.iter().find(is_possible) else {
            return;
        };
        let is_alone = others.is_empty() && !first.view.is_anyone;
        if is_alone || first.switch(Keyword::RunOnce) == Ok(false) {
            return;
        }
        let title = first.task.title();
        let message = if first.own_odds() == Odds::Never {
            let ours = match self.workspace.settings.run_once {
                Some(RunOnce::FirstHost) => "so does gatewright under `first-host`, passing over",
                _ => "gatewright goes on to",
            };
            format!(
                "Ansible skips the run_once task `{title}` for every host, because {} on {}; {ours} {}",
                refusal(first),
                first.guest.name,
                taker.guest.name
            )
        } else if first.own_odds() == Odds::Sure && self.first_host_is_known {
            return;
        } else if let Some(doubt) = self.difference(hosts) {
            format!(
                "Ansible may skip the run_once task `{title}` where gatewright takes a later \
                 host, because {doubt} may differ between hosts"
            )
        } else {
            return;
        };
        let error = Error::new(message).remedy(
            "check that other tasks do not wrongly leave out the first host too; \
             `--run-once first-host` keeps Ansible's rule",
        );
        self.findings
            .add(Kind::RunOnce, error.at(&first.task.origin), &taker.reach);
    }

    /// One of the task's conditions, or its loop, on which the hosts may disagree.
    fn difference(&mut self, hosts: &[&Visit<'_>]) -> Option<String> {
        let first = hosts.first()?;
        // The innermost is the likeliest to tell hosts apart.
        for (index, condition) in first.task.keywords.when.iter().enumerate().rev() {
            let verdicts = hosts
                .iter()
                .filter_map(|visit| visit.verdicts.get(index).copied());
            let verdict = first.verdicts.get(index)?;
            // An unknown variable ends an evaluation before it has read the others.
            let is_open = verdict.is_err() || first.view.is_anyone;
            if differ(verdicts) || is_open && self.reads_own_variable(condition, hosts) {
                return Some(format!("`{}`", condition.to_string().trim()));
            }
        }
        differ(hosts.iter().map(|visit| visit.has_item)).then(|| "the loop".to_owned())
    }

    fn reads_own_variable(&mut self, condition: &Value, hosts: &[&Visit<'_>]) -> bool {
        let inspected = self.inspect(condition.as_str().unwrap_or("true"), Syntax::Expression);
        let Ok(uses) = &*inspected else {
            return true;
        };
        uses.variables.iter().any(|used| {
            let name = Value::authored(used.name.as_str());
            let value = |visit: &&Visit<'_>| match visit.view.guess(|scope| scope.evaluate(&name)) {
                // An inventory could set it.
                Ok(_) if visit.view.is_anyone => Err(Doubt::PerHost),
                value => value,
            };
            !self.workspace.store.is_extra(&used.name) && differ(hosts.iter().map(value))
        })
    }
}

fn differ<T: PartialEq>(mut guesses: impl Iterator<Item = Guess<T>>) -> bool {
    let first = guesses.next();
    matches!(first, Some(Err(Doubt::PerHost))) || guesses.any(|other| Some(other) != first)
}

/// Why a host is sure to skip the task.
fn refusal(visit: &Visit<'_>) -> String {
    let mut conditions = visit.task.keywords.when.iter().zip(&visit.verdicts);
    match conditions.find(|(_, holds)| **holds == Ok(false)) {
        Some((condition, _)) => format!("`{}` is false", condition.to_string().trim()),
        None => "the loop is empty".to_owned(),
    }
}
