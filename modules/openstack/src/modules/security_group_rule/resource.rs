//! Planning and describing one rule.

use gatewright_api::{Applied, Context, Diff, Failure, Outcome, Resource, Result};

use super::State;
use super::ledger::Ledger;
use crate::model::{StoredRule, WantedRule};
use crate::modules::tense;

pub(super) struct RuleTask<'a> {
    ledger: &'a Ledger,
    wanted: &'a WantedRule,
    is_check: bool,
}

pub(super) enum Step {
    Add,
    Remove(StoredRule),
}

/// The stored rules that mean what the task's does.
type Alike = Vec<StoredRule>;

impl<'a> RuleTask<'a> {
    pub(super) fn new(ledger: &'a Ledger, wanted: &'a WantedRule, context: &Context) -> Self {
        Self {
            ledger,
            wanted,
            is_check: context.is_check(),
        }
    }

    /// The names of the group and of the rule.
    fn words(&self) -> (String, String) {
        let names = self.ledger.directory.names();
        (
            names.group(&self.ledger.label),
            names.rule(&self.wanted.rule),
        )
    }

    /// Names the rules that go on admitting what an absent one would.
    fn still_open(&self) -> Option<String> {
        if self.ledger.state == State::Present {
            return None;
        }
        let mut others = self.ledger.group().rules.clone();
        others.retain(|rule| *rule != self.wanted.rule);
        let (group, rule) = self.words();
        let names = self.ledger.directory.names();
        let wider = self
            .wanted
            .rule
            .covered_by(others.iter().map(|it| &it.rule));
        let wider = std::collections::BTreeSet::from_iter(wider.iter().map(|it| names.rule(it)));
        let wider = Vec::from_iter(wider).join("; ");
        (!wider.is_empty()).then(|| format!("{group} still allows {rule}, through {wider}"))
    }

    fn during(&self, doing: &str, way: &str, failure: Failure) -> Failure {
        let (group, rule) = self.words();
        failure.during(format_args!("{doing} {rule} {way} {group}"))
    }
}

impl Resource for RuleTask<'_> {
    type State = Alike;
    type Step = Step;

    async fn observe(&self, _: &Context) -> Result<Alike> {
        let group = self.ledger.group();
        Ok(group.rules.matching(&self.wanted.rule).to_vec())
    }

    fn plan(&self, alike: &Alike) -> Result<Vec<Step>> {
        match self.ledger.state {
            State::Present if alike.is_empty() => {
                self.wanted.rule.check_new().map(|()| vec![Step::Add])
            }
            State::Present => Ok(Vec::new()),
            State::Absent => Ok(alike.iter().cloned().map(Step::Remove).collect()),
        }
    }

    async fn apply(&self, step: &Step, alike: Alike, _: &Context) -> Result<Applied<Alike>> {
        match step {
            Step::Add => {
                let made = self.ledger.add(self.wanted).await;
                made.map_err(|failure| self.during("adding", "to", failure))
            }
            Step::Remove(stored) => {
                let removed = self.ledger.remove(stored).await;
                removed.map_err(|failure| self.during("removing", "from", failure))?;
                Ok(Applied::Done(self.pretend(step, alike)))
            }
        }
    }

    fn pretend(&self, step: &Step, mut alike: Alike) -> Alike {
        match step {
            Step::Add => alike.push(StoredRule::planned(self.wanted, &self.ledger.group())),
            Step::Remove(stored) => alike.retain(|other| other.id != stored.id),
        }
        alike
    }

    fn remember(&self, before: &Alike, planned: &Alike, _: &Context) {
        let rules = &mut self.ledger.group().rules;
        before.iter().for_each(|stored| rules.remove(stored));
        planned
            .iter()
            .for_each(|stored| rules.insert(stored.clone()));
    }

    fn describe(&self, before: &Alike, steps: &[Step], after: &Alike) -> Outcome {
        let (group, rule) = self.words();
        let (verb, sign, changed) = match (self.ledger.state, steps.is_empty()) {
            (State::Present, true) => ("already has", ' ', &[][..]),
            (State::Absent, true) => ("does not have", ' ', &[][..]),
            (State::Present, false) => {
                (tense(self.is_check, "added", "would add"), '+', &after[..])
            }
            (State::Absent, false) => (
                tense(self.is_check, "removed", "would remove"),
                '-',
                &before[..],
            ),
        };
        let mut outcome = Outcome::ok().summary(format!("{group}: {verb} {rule}"));
        if !changed.is_empty() {
            let names = self.ledger.directory.names();
            let line = |stored| format!("{sign} {}", names.stored(stored));
            outcome = outcome.diff(Diff::Lines {
                subject: format!("security group {group}"),
                lines: changed.iter().map(line).collect(),
            });
        }
        outcome.warnings.extend(self.still_open());
        let described = |stored: &&StoredRule| stored.is_described_as(self.wanted);
        match (after.iter().find(described), after.first()) {
            (Some(stored), _) => outcome.with("rule", stored.result()),
            (None, Some(stored)) => outcome.with("rule", stored.result()).warn(format!(
                "{rule} in {group} keeps its description {:?}: Neutron cannot change one, \
                 and replacing the rule would interrupt traffic",
                stored.description
            )),
            (None, None) => outcome,
        }
    }
}
