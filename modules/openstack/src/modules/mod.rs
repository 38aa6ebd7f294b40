//! The modules, and the little that they have in common.

mod security_group;
mod security_group_info;
mod security_group_rule;
mod security_group_rule_info;
mod table;
mod turn;

use gatewright_api::{About, Failure, Outcome, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use security_group::SecurityGroup;
pub(crate) use security_group_info::SecurityGroupInfo;
pub(crate) use security_group_rule::SecurityGroupRule;
pub(crate) use security_group_rule_info::SecurityGroupRuleInfo;

use crate::config::Access;
use crate::model::{RuleRequest, open_to_the_world};

/// The base for `..OPENSTACK`.
pub(crate) const OPENSTACK: About = About {
    collection: "openstack.cloud",
    groups: &["openstack.cloud.openstack"],
    environment_prefix: Some("OS_"),
    ..About::BUILTIN
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum State {
    #[default]
    Present,
    Absent,
}

/// Refuses an empty name, which would match every group that has none.
fn require_name(parameter: &str, name: &str) -> Result<()> {
    if name.trim().is_empty() {
        let failure = Failure::new(format!("`{parameter}` is empty"));
        return Err(failure
            .remedy("give the group's name or ID")
            .parameter(parameter));
    }
    Ok(())
}

/// The hazards of a group's rules, each with the rule's place in the list.
fn hazards(requests: &[RuleRequest]) -> impl Iterator<Item = (usize, Failure)> {
    let rules = Vec::from_iter(requests.iter().map(RuleRequest::complete));
    let hazard = Failure::new("the rule lets the whole world in on every port")
        .remedy("give it a protocol and ports, or a narrower remote");
    let places = open_to_the_world(&rules).into_iter();
    places.map(move |place| (place, hazard.clone()))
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
