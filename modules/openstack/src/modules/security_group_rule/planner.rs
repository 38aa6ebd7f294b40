//! Plans and describes one rule.

use std::collections::BTreeSet;

use gatewright_api::store::{Change, Plan, Planner, Presence};
use gatewright_api::{Failure, Outcome, Result};
use parking_lot::Mutex;

use super::Args;
use super::items::Groups;
use crate::lookup::Lookup;
use crate::model::{Group, Label, Names, StoredRule, WantedRule};
use crate::modules::diff::RuleLines;
use crate::modules::{Resolved, tense};

/// What the items of a loop have in common.
pub(super) struct Shared<'a> {
    /// Each item records its changes here, so that the next needs no read.
    pub(super) groups: Mutex<Groups>,
    pub(super) names: Names,
    pub(super) lookup: &'a Lookup,
    pub(super) is_check: bool,
}

pub(super) struct RulePlanner<'a> {
    args: &'a Args,
    group: Label,
    wanted: WantedRule,
    warning: Option<String>,
    shared: &'a Shared<'a>,
}

impl<'a> RulePlanner<'a> {
    pub(super) fn new(
        args: &'a Args,
        group_id: &str,
        rule: Resolved,
        shared: &'a Shared<'a>,
    ) -> Self {
        Self {
            args,
            group: shared.groups.lock()[group_id].label.clone(),
            wanted: rule.wanted,
            warning: rule.warning,
            shared,
        }
    }

    fn change_group(&self, change: impl FnOnce(&mut Group)) {
        if let Some(group) = self.shared.groups.lock().get_mut(&self.group.id) {
            change(group);
        }
    }

    fn group_name(&self) -> String {
        self.shared.names.group(&self.group)
    }

    /// The stored rules that the task is about.
    fn matching(&self) -> Vec<StoredRule> {
        let groups = self.shared.groups.lock();
        let mut alike = groups[&self.group.id]
            .rules
            .matching(&self.wanted.rule)
            .to_vec();
        if let Some(id) = &self.args.id {
            alike.retain(|stored| stored.id.eq_ignore_ascii_case(id));
        }
        alike
    }

    fn words(&self) -> String {
        self.shared.names.rule(&self.wanted.rule)
    }

    /// Names the rules that go on admitting what an absent one would.
    fn still_open(&self) -> Option<String> {
        let (groups, names) = (self.shared.groups.lock(), &self.shared.names);
        let (group, name) = (&groups[&self.group.id], self.group_name());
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
            let now = self.shared.lookup.rules_of(&self.group.id).await?;
            self.change_group(|group| group.rules = now);
        }
        Ok(self.matching())
    }

    fn managed_id(&self, _: &Self::State) -> Option<String> {
        Some(self.group.id.clone())
    }

    fn plan(&self, alike: &Self::State) -> Result<Plan> {
        match self.args.state {
            Presence::Absent => Ok(Plan::of(alike.iter().map(StoredRule::deletion))),
            Presence::Present if alike.is_empty() => {
                self.wanted.rule.check_new()?;
                Ok(Plan::of([self.wanted.creation(&self.group)]))
            }
            Presence::Present => Ok(Plan::default()),
        }
    }

    fn record(&self, alike: &mut Self::State, made: &Change) {
        self.change_group(|group| group.record(made));
        *alike = self.matching();
    }

    fn names(&self, _: &Self::State) -> Vec<String> {
        vec![format!("{} {:?}", self.group.id, self.wanted.rule)]
    }

    fn explain(&self, change: &Change, failure: Failure) -> Failure {
        let (rule, group) = (self.words(), self.group_name());
        match change.after {
            Some(_) => failure.during(format_args!("adding {rule} to {group}")),
            None => failure.during(format_args!("removing {rule} from {group}")),
        }
    }

    fn describe(&self, _: &Self::State, made: &[Change], after: &Self::State) -> Outcome {
        let Shared {
            names, is_check, ..
        } = self.shared;
        let (args, name) = (self.args, &self.group_name());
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
