//! Plans and describes one rule.

use std::collections::BTreeSet;

use gatewright_api::store::{Change, Plan, Planner, Presence};
use gatewright_api::{Failure, Outcome, Result};
use parking_lot::{Mutex, MutexGuard};

use super::Args;
use crate::lookup::Lookup;
use crate::model::{Group, Names, StoredRule, WantedRule};
use crate::modules::diff::RuleLines;
use crate::modules::{Resolved, tense};

/// What the items of a loop have in common.
pub(super) struct Shared<'a> {
    /// Those of the first item.
    pub(super) args: &'a Args,
    /// Each item records its changes here, so that the next needs no read.
    pub(super) group: Mutex<Group>,
    /// The group's name in reports.
    pub(super) name: String,
    pub(super) names: Names,
    pub(super) lookup: &'a Lookup,
    pub(super) is_check: bool,
}

pub(super) struct RulePlanner<'a> {
    shared: &'a Shared<'a>,
    wanted: WantedRule,
    warning: Option<String>,
}

impl<'a> RulePlanner<'a> {
    pub(super) fn new(shared: &'a Shared<'a>, Resolved { wanted, warning }: Resolved) -> Self {
        Self {
            shared,
            wanted,
            warning,
        }
    }

    fn group(&self) -> MutexGuard<'_, Group> {
        self.shared.group.lock()
    }

    /// The stored rules that the task is about.
    fn matching(&self) -> Vec<StoredRule> {
        let mut alike = self.group().rules.matching(&self.wanted.rule).to_vec();
        if let Some(id) = &self.shared.args.id {
            alike.retain(|stored| stored.id.eq_ignore_ascii_case(id));
        }
        alike
    }

    fn words(&self) -> String {
        self.shared.names.rule(&self.wanted.rule)
    }

    /// Names the rules that go on admitting what an absent one would.
    fn still_open(&self) -> Option<String> {
        let (group, Shared { name, names, .. }) = (self.group(), self.shared);
        let wider = self
            .wanted
            .rule
            .covered_by(group.rules.iter().map(|it| &it.rule));
        let wider = BTreeSet::from_iter(wider.into_iter().map(|rule| names.rule(rule)));
        let wider = Vec::from_iter(wider).join("; ");
        (!wider.is_empty())
            .then(|| format!("{name} still allows {}, through {wider}", self.words()))
    }
}

impl Planner for RulePlanner<'_> {
    type State = Vec<StoredRule>;

    async fn observe(&self) -> Result<Self::State> {
        Ok(self.matching())
    }

    /// Somebody else made the rule first. An earlier item's read may have brought it in already.
    async fn observe_again(&self) -> Result<Self::State> {
        if self.matching().is_empty() {
            let id = self.group().label.id.clone();
            let now = self.shared.lookup.rules_of(&id).await?;
            self.group().rules = now;
        }
        Ok(self.matching())
    }

    fn managed_id(&self, _: &Self::State) -> Option<String> {
        Some(self.group().label.id.clone())
    }

    fn plan(&self, alike: &Self::State) -> Result<Plan> {
        match self.shared.args.state {
            Presence::Absent => Ok(Plan::of(alike.iter().map(StoredRule::deletion))),
            Presence::Present if alike.is_empty() => {
                self.wanted.rule.check_new()?;
                Ok(Plan::of([self.wanted.creation(&self.group().label)]))
            }
            Presence::Present => Ok(Plan::default()),
        }
    }

    fn record(&self, alike: &mut Self::State, made: &Change) {
        self.group().record(made);
        *alike = self.matching();
    }

    fn names(&self, _: &Self::State) -> Vec<String> {
        vec![format!("{:?}", self.wanted.rule)]
    }

    fn explain(&self, change: &Change, failure: Failure) -> Failure {
        let (rule, group) = (self.words(), &self.shared.name);
        match change.after {
            Some(_) => failure.during(format_args!("adding {rule} to {group}")),
            None => failure.during(format_args!("removing {rule} from {group}")),
        }
    }

    fn describe(&self, _: &Self::State, made: &[Change], after: &Self::State) -> Outcome {
        let Shared {
            args,
            name,
            names,
            is_check,
            ..
        } = self.shared;
        let verb = match (args.state, made.is_empty()) {
            (Presence::Present, true) => "already has",
            (Presence::Absent, true) => "does not have",
            (Presence::Present, false) => tense(*is_check, "added", "would add"),
            (Presence::Absent, false) => tense(*is_check, "removed", "would remove"),
        };
        let rule = self.words();
        let mut outcome = Outcome::ok().summary(format!("{name}: {verb} {rule}"));
        outcome.warnings.extend(self.warning.clone());
        if !made.is_empty() {
            outcome = outcome.diff(RuleLines::of(made, names).diff(name, Vec::new()));
        }
        if args.state == Presence::Absent {
            outcome.warnings.extend(self.still_open());
        }
        let described = after.iter().find(|it| it.is_described_as(&self.wanted));
        match (described, after.first()) {
            (Some(stored), _) => outcome.with("rule", stored.result()),
            (None, Some(stored)) => outcome.with("rule", stored.result()).warn(format!(
                "{rule} in {name} keeps its description {:?}: Neutron cannot change one, \
                 and replacing the rule would interrupt traffic",
                stored.description
            )),
            (None, None) => outcome,
        }
    }
}
