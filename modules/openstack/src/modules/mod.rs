//! The modules, and the little that they have in common.

mod diff;
mod security_group;
mod security_group_info;
mod security_group_rule;
mod security_group_rule_info;

use gatewright_api::store::Exclusion;
use gatewright_api::{About, Failure, Outcome, Result};

pub(crate) use security_group::SecurityGroup;
pub(crate) use security_group_info::SecurityGroupInfo;
pub(crate) use security_group_rule::SecurityGroupRule;
pub(crate) use security_group_rule_info::SecurityGroupRuleInfo;

use crate::config::Access;
use crate::lookup::{Holder, Lookup, LookupError};
use crate::model::{RuleRequest, WantedRule, open_to_the_world};

/// The base for `..OPENSTACK`.
pub(crate) const OPENSTACK: About = About {
    collection: "openstack.cloud",
    groups: &["openstack.cloud.openstack"],
    environment_prefix: Some("OS_"),
    ..About::BUILTIN
};

/// The hazards of a group's rules, each with the rule's place in the list.
fn hazards(requests: &[RuleRequest]) -> impl Iterator<Item = (usize, Failure)> {
    let rules = Vec::from_iter(requests.iter().map(|it| Some(&it.complete()?.rule)));
    let hazard = Failure::new("the rule lets the whole world in on every port")
        .remedy("give it a protocol and ports, or a narrower remote");
    let places = open_to_the_world(&rules).into_iter();
    places.map(move |place| (place, hazard.clone()))
}

/// A task's rule once its remote has been found.
struct Resolved {
    wanted: WantedRule,
    warning: Option<String>,
}

async fn resolve(
    requests: &[RuleRequest],
    holder: &Holder<'_>,
    lookup: &Lookup,
) -> Vec<Result<Resolved, LookupError>> {
    let references = requests.iter().filter_map(|it| it.reference.as_ref());
    let remotes = lookup.remotes(references.collect(), holder).await;
    let resolve = |request: &RuleRequest| {
        let found = request.reference.as_ref().and_then(|it| remotes.get(it));
        let (wanted, warning) = match (request.complete(), found.cloned().transpose()?) {
            (Some(wanted), _) => (wanted.clone(), None),
            (None, Some(found)) => (request.resolve(found.remote), found.warning),
            (None, None) => return Err(Failure::new("the remote was not looked up").into()),
        };
        let warning = warning.or_else(|| wanted.rule.protocol.warning());
        Ok(Resolved { wanted, warning })
    };
    requests.iter().map(resolve).collect()
}

/// Neutron refuses a rule that it has, so one who `only_adds_rules` may act on an old read.
fn exclusion(project: &str, name: &str, only_adds_rules: bool) -> Exclusion {
    Exclusion {
        name: format!("security group {project}/{name}"),
        server_checks: only_adds_rules,
    }
}

/// What is to be absent from a project that is gone is absent, so a teardown can run twice.
fn absent_with_project(missing: &Failure) -> Outcome {
    let words = format!("{missing}, so the security group is taken to be absent");
    Outcome::ok().summary(&words).warn(words)
}

/// Adds what there is to say about parameters that have no effect.
pub(crate) fn with_notices(outcome: Outcome, access: &Access) -> Outcome {
    match access.sdk_log_path {
        Some(_) => outcome.warn("`sdk_log_path` has no effect: there is no Python SDK to log"),
        None => outcome,
    }
}

/// `done`, or `would` in check mode.
fn tense<'a>(is_check: bool, done: &'a str, would: &'a str) -> &'a str {
    if is_check { would } else { done }
}
