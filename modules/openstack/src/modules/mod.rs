//! The modules, and the little that they have in common.

mod diff;
mod security_group;
mod security_group_info;
mod security_group_rule;
mod security_group_rule_info;

use gatewright_api::store::{Exclusion, Reconciler};
use gatewright_api::{About, Context, Failure, Outcome, Result};

pub(crate) use security_group::SecurityGroup;
pub(crate) use security_group_info::SecurityGroupInfo;
pub(crate) use security_group_rule::SecurityGroupRule;
pub(crate) use security_group_rule_info::SecurityGroupRuleInfo;

use crate::config::Access;
use crate::lookup::{Holder, Lookup, LookupError};
use crate::model::{RuleRequest, WantedRule, open_to_the_world};
use crate::store::connect;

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
    requests: &[(&RuleRequest, &Holder<'_>)],
    lookup: &Lookup,
) -> Vec<Result<Resolved, LookupError>> {
    let mut references = Vec::new();
    for &(request, holder) in requests {
        references.extend(request.reference.as_ref().map(|it| (it, holder)));
    }
    let mut remotes = lookup.remotes(&references).await.into_iter();
    let resolve = |&(request, _): &(&RuleRequest, &Holder<'_>)| {
        let found = request.reference.as_ref().and_then(|_| remotes.next());
        let (wanted, warning) = match (request.complete(), found.transpose()?) {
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

/// A module that takes the items of a loop together, as long as they have one caller.
pub(crate) trait Batched: Sync + Sized {
    fn access(&self) -> &Access;

    /// One result for each item, or the failure that they all share.
    fn converge(
        items: &[Self],
        reconciler: &Reconciler,
        lookup: &Lookup,
        context: &Context,
    ) -> impl Future<Output = Result<Vec<Result<Outcome>>>> + Send;
}

pub(crate) async fn run_batch<Args: Batched>(
    items: &[Args],
    context: &Context,
) -> Vec<Result<Outcome>> {
    let mut results = Vec::with_capacity(items.len());
    for alike in Vec::from_iter(items.chunk_by(|a, b| a.access() == b.access())) {
        let access = alike[0].access();
        let converged = match connect(access, context).await {
            Ok((reconciler, lookup)) => Args::converge(alike, &reconciler, &lookup, context).await,
            Err(failure) => Err(failure),
        };
        for result in converged.unwrap_or_else(|failure| vec![Err(failure); alike.len()]) {
            results.push(result.map(|outcome| with_notices(outcome, access)));
        }
    }
    results
}

pub(crate) async fn run_alone(args: impl Batched, context: &Context) -> Result<Outcome> {
    run_batch(&[args], context)
        .await
        .pop()
        .unwrap_or_else(no_result)
}

fn no_result() -> Result<Outcome> {
    Err(Failure::new("the item got no result"))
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
