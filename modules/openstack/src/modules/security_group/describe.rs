//! What happened to a group, as return values, a diff, warnings and one line.

use std::collections::BTreeSet;

use gatewright_api::{Diff, Outcome};

use crate::model::{Group, Names, Rules, printable};
use crate::modules::tense;

pub(super) struct Account<'a> {
    pub(super) names: &'a Names,
    pub(super) is_check: bool,
    /// Whether the user can see every project's groups.
    pub(super) sees_all: bool,
}

impl Account<'_> {
    pub(super) fn absent(&self, project: &str, name: &str) -> Outcome {
        let project = self.names.project(project);
        Outcome::ok().summary(format!("{project}/{} does not exist", printable(name)))
    }

    pub(super) fn unchanged(&self, group: &Group) -> Outcome {
        let name = self.names.group(&group.label());
        Outcome::ok()
            .with("security_group", group.result())
            .summary(format!("{name} is as asked"))
    }

    pub(super) fn changed(&self, before: Option<&Group>, after: &Group) -> Outcome {
        let name = self.names.group(&after.label());
        let none = Rules::default();
        let old_rules = before.map_or(&none, |group| &group.rules);
        let old = before.map(|group| self.settings(group)).unwrap_or_default();
        let new = self.settings(after);
        let added = self.rules_only_in(&after.rules, old_rules);
        let removed = self.rules_only_in(old_rules, &after.rules);
        let verb = match before {
            None => tense(self.is_check, "created", "would create"),
            Some(_) => tense(self.is_check, "updated", "would update"),
        };
        let summary = match (added.len(), removed.len()) {
            (0, 0) => format!("{verb} {name}"),
            (added, removed) => format!("{verb} {name} (rules: +{added} -{removed})"),
        };
        let mut lines = signed('+', before.is_none().then(|| format!("group {name}")));
        lines.extend(signed('-', old.difference(&new)));
        lines.extend(signed('+', new.difference(&old)));
        lines.extend(signed('+', added));
        lines.extend(signed('-', removed));
        Outcome::changed()
            .with("security_group", after.result())
            .diff(diff(&name, lines))
            .summary(summary)
    }

    pub(super) fn deleted(&self, group: &Group, dependents: &[Group]) -> Outcome {
        let name = self.names.group(&group.label());
        let mut lines = signed('-', [format!("group {name}")]);
        lines.extend(signed(
            '-',
            self.rules_only_in(&group.rules, &Rules::default()),
        ));
        let verb = tense(self.is_check, "deleted", "would delete");
        let mut outcome = Outcome::changed()
            .diff(diff(&name, lines))
            .summary(format!("{verb} {name}"));
        let mut dependents = Vec::from_iter(dependents);
        dependents.sort_by_cached_key(|other| self.names.group(&other.label()));
        for other in dependents {
            let other_name = self.names.group(&other.label());
            let mut lost = other.rules.clone();
            lost.retain(|rule| rule.remote_group() == Some(&group.id));
            let lost = self.rules_only_in(&lost, &Rules::default());
            let warning = format!(
                "deleting {name} also deletes rules of {other_name}: {}",
                lost.join("; ")
            );
            outcome = outcome
                .diff(diff(&other_name, signed('-', lost)))
                .warn(warning);
        }
        let targets = group.shared_with();
        if !self.sees_all && !targets.is_empty() {
            let projects = Vec::from_iter(targets.iter().map(|id| self.names.project(id)));
            outcome = outcome.warn(format!(
                "{name} is shared with {}: rules there that point to it go too, \
                 and only an admin can list them",
                projects.join(", ")
            ));
        }
        outcome
    }

    /// All but the rules, one line for each thing that is not the default.
    fn settings(&self, group: &Group) -> BTreeSet<String> {
        let mut lines = BTreeSet::new();
        if !group.description.is_empty() {
            lines.insert(format!("description {:?}", group.description));
        }
        if !group.stateful {
            lines.insert("stateless".to_owned());
        }
        lines.extend(
            group
                .tags
                .iter()
                .map(|tag| format!("tag {}", printable(tag))),
        );
        let targets = group.shared_with().into_iter();
        lines.extend(targets.map(|id| format!("shared with {}", self.names.project(id))));
        lines
    }

    fn rules_only_in(&self, these: &Rules, others: &Rules) -> Vec<String> {
        let only = these.iter().filter(|stored| !others.contains(stored));
        let only = self.names.sorted(only).into_iter();
        only.map(|stored| self.names.stored(stored)).collect()
    }
}

fn signed(sign: char, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let lines = lines.into_iter();
    lines
        .map(|line| format!("{sign} {}", line.as_ref()))
        .collect()
}

fn diff(group: &str, lines: Vec<String>) -> Diff {
    Diff::Lines {
        subject: format!("security group {group}"),
        lines,
    }
}
