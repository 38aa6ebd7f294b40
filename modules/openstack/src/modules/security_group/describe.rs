//! The changes to a group as a diff, warnings and one line.

use std::collections::{BTreeMap, BTreeSet};

use gatewright_api::Outcome;
use gatewright_api::store::{Change, Object, Operation};

use crate::model::kinds::{SECURITY_GROUP, SECURITY_GROUP_RULE};
use crate::model::{Names, Remote, printable};
use crate::modules::diff::RuleLines;
use crate::modules::tense;
use crate::tenant::rbac_policy::RBAC_POLICY;

/// The group called `name` was made or changed.
pub(super) fn changed(name: &str, made: &[Change], names: &Names, is_check: bool) -> Outcome {
    let is_creation =
        |it: &Change| *it.kind == SECURITY_GROUP && it.operation() == Operation::Create;
    let (mut lines, mut verb) = (Vec::new(), tense(is_check, "updated", "would update"));
    if made.iter().any(is_creation) {
        lines.push(format!("+ group {name}"));
        verb = tense(is_check, "created", "would create");
    }
    let (mut old, mut new) = (BTreeSet::new(), BTreeSet::new());
    for change in made {
        let lines = |object: &Object| {
            if *change.kind == RBAC_POLICY {
                let target = names.project(object.text("target_tenant"));
                return vec![format!("shared with {target}")];
            }
            settings(object)
        };
        if *change.kind != SECURITY_GROUP_RULE {
            old.extend(change.before.iter().flat_map(lines));
            new.extend(change.after.iter().flat_map(lines));
        }
    }
    lines.extend(old.difference(&new).map(|line| format!("- {line}")));
    lines.extend(new.difference(&old).map(|line| format!("+ {line}")));
    let rules = RuleLines::of(made, names);
    let summary = match (rules.added.len(), rules.removed.len()) {
        (0, 0) => format!("{verb} {name}"),
        (added, removed) => format!("{verb} {name} (rules: +{added} -{removed})"),
    };
    Outcome::changed()
        .diff(rules.diff(name, lines))
        .summary(summary)
}

/// One line for each of a group's own fields that is not the default.
fn settings(group: &Object) -> Vec<String> {
    let tags = group.list("tags").iter().filter_map(|tag| tag.as_str());
    let mut lines = Vec::from_iter(tags.map(|tag| format!("tag {}", printable(tag))));
    if !group.text("description").is_empty() {
        lines.push(format!("description {:?}", group.text("description")));
    }
    if group.get("stateful") == false {
        lines.push("stateless".to_owned());
    }
    lines
}

/// The group called `name` was deleted, and with it other groups' rules that pointed to it.
pub(super) fn deleted(name: &str, deletion: &Change, names: &Names, is_check: bool) -> Outcome {
    let rules = RuleLines::of(std::slice::from_ref(deletion), names);
    let verb = tense(is_check, "deleted", "would delete");
    let mut outcome = Outcome::changed()
        .diff(rules.diff(name, vec![format!("- group {name}")]))
        .summary(format!("{verb} {name}"));
    let mut lost = BTreeMap::<_, Vec<_>>::new();
    for rule in deletion
        .get("remote_rules")
        .as_array()
        .into_iter()
        .flatten()
    {
        let rule = Change::delete(&SECURITY_GROUP_RULE, rule.clone().into());
        let holder = Remote::Group(rule.text("security_group_id").to_owned());
        lost.entry(names.remote(&holder)).or_default().push(rule);
    }
    for (other, rules) in lost {
        let rules = RuleLines::of(&rules, names);
        let listed = rules.removed.join("; ");
        outcome = outcome.diff(rules.diff(&other, Vec::new())).warn(format!(
            "deleting {name} also deletes rules of {other}: {listed}"
        ));
    }
    outcome
}

/// A member cannot see the rules of the projects that its deleted group was shared with.
pub(super) fn unseen_losses(name: &str, deletion: &Change, names: &Names) -> Option<String> {
    let policies = deletion
        .before
        .iter()
        .flat_map(|it| it.list("rbac_policies"));
    let targets = policies.filter_map(|policy| policy["target_tenant"].as_str());
    let projects = Vec::from_iter(BTreeSet::from_iter(targets.map(|id| names.project(id))));
    (!projects.is_empty()).then(|| {
        format!(
            "{name} is shared with {}: rules there that point to it go too, \
             and only an admin can list them",
            projects.join(", ")
        )
    })
}
