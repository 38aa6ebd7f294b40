//! Items of a loop that differ only in their rules: one read of their group serves them all.

use gatewright_api::store::{Presence, Reconciler};
use gatewright_api::{Context, Failure, Lock, Outcome, Result};
use parking_lot::Mutex;

use super::Args;
use super::planner::{RulePlanner, Shared};
use crate::lookup::{Holder, Lookup, LookupError};
use crate::model::kinds::SECURITY_GROUP;
use crate::model::{Group, RuleRequest, printable};
use crate::modules::{Resolved, absent_with_project, exclusion, resolve};
use crate::store::connect;
use crate::store::rules::LARGEST_BULK;

/// One result for each item, or the failure that they all share.
pub(super) async fn converge(items: &[Args], context: &Context) -> Result<Vec<Result<Outcome>>> {
    let Some(first) = items.first() else {
        return Ok(Vec::new());
    };
    first.refuse_bare_command(context)?;
    let (reconciler, lookup) = connect(&first.access, context).await?;
    let group = match find_group(first, &lookup).await? {
        Ok(group) => group,
        Err(absent) => return Ok(vec![Ok(absent); items.len()]),
    };
    let requests = items.iter().map(|item| item.rule.check());
    let requests = requests.collect::<Result<Vec<_>>>()?;
    let rules = match first.id.as_ref().and_then(|id| group.rules.with_id(id)) {
        Some(stored) => vec![Ok(Resolved {
            wanted: stored.as_wanted(),
            warning: None,
        })],
        None => resolve(&requests, &Holder::of(Some(&group), ""), &lookup).await,
    };
    let gone = requests.iter().zip(&rules).map(|(request, found)| {
        let missing = found
            .as_ref()
            .err()
            .filter(|_| first.state == Presence::Absent)?;
        gone_with_remote(request, missing, &group)
    });
    let gone = Vec::from_iter(gone);
    let valid = Vec::from_iter(rules.iter().flatten());
    let (group, _lock) = prepare(first, group, &valid, &reconciler, &lookup, context).await?;
    let shared = Shared {
        args: first,
        name: lookup.rule_names().group(&group.label),
        names: lookup.rule_names(),
        group: Mutex::new(group),
        lookup: &lookup,
        is_check: context.is_check(),
    };
    let planners = rules
        .into_iter()
        .map(|rule| Ok(RulePlanner::new(&shared, rule?)));
    let planners = Vec::from_iter(planners);
    let results = reconciler.converge_all(&planners, LARGEST_BULK).await;
    let results = results.into_iter().zip(gone);
    Ok(results
        .map(|(result, gone)| gone.map_or(result, Ok))
        .collect())
}

/// The group, or else the outcome for rules that are to be absent, which they then are.
async fn find_group(args: &Args, lookup: &Lookup) -> Result<Result<Group, Outcome>> {
    let project = match lookup.given_project(&args.project).await {
        Err(LookupError::Missing(why)) if args.state == Presence::Absent => {
            return Ok(Err(absent_with_project(&why)));
        }
        project => project?,
    };
    let blame = |failure: Failure| failure.parameter("security_group");
    let name = args.security_group.as_deref();
    let mut named = None;
    if let Some(name) = name {
        named = lookup
            .group(name, project.as_deref())
            .await
            .map_err(blame)?;
    }
    let Some(id) = &args.id else {
        let name = name.unwrap_or_default();
        if named.is_none() && args.state == Presence::Present {
            return Err(blame(lookup.not_found(
                &SECURITY_GROUP,
                name,
                args.project.as_deref(),
            )));
        }
        let absent = || Outcome::ok().summary(format!("{} does not exist", printable(name)));
        return Ok(named.ok_or_else(absent));
    };
    let holder = lookup.group_of_rule(id).await?;
    let Some(holder) = holder.filter(|group| group.rules.with_id(id).is_some()) else {
        return Ok(Err(
            Outcome::ok().summary(format!("no rule that you can see has the ID {id}"))
        ));
    };
    let is_meant = match name {
        Some(_) => named.is_some_and(|group| group.label == holder.label),
        None => project.is_none_or(|id| id == holder.label.project),
    };
    if !is_meant {
        let place = lookup.rule_names().group(&holder.label);
        let failure = Failure::new(format!("rule {id} is in another group: {place}"));
        return Err(failure
            .remedy("check the ID, the group and the project")
            .parameter("id"));
    }
    Ok(Ok(holder))
}

/// A teardown that has deleted a rule's remote may run again. But while the group has a rule that
/// the task may have meant, a misspelt name must not pass for "already removed".
fn gone_with_remote(request: &RuleRequest, why: &LookupError, group: &Group) -> Option<Outcome> {
    let LookupError::Missing(missing) = why else {
        return None;
    };
    let may_exist = group.rules.iter().any(|it| request.could_be(&it.rule));
    (!may_exist).then(|| Outcome::ok().summary(format!("no such rule exists: {missing}")))
}

/// Takes the group's lock if there is work, and learns the names that the reports will need.
async fn prepare(
    args: &Args,
    mut group: Group,
    rules: &[&Resolved],
    reconciler: &Reconciler,
    lookup: &Lookup,
    context: &Context,
) -> Result<(Group, Option<Lock>)> {
    let (adds, mut lock) = (args.state == Presence::Present, None);
    let is_work = |rule: &Resolved, group: &Group| group.rules.allow(&rule.wanted.rule) != adds;
    if rules.iter().any(|rule| is_work(rule, &group)) {
        let exclusion = exclusion(&group.label.project, &group.label.name, adds);
        let is_stale;
        (lock, is_stale) = reconciler.exclude(&exclusion).await?;
        if is_stale {
            group.rules = lookup.rules_of(&group.label.id).await?;
        }
    }
    // A command has one item, and prints its summary.
    let is_alone = rules.len() == 1;
    let is_reported = |rule: &&&Resolved| {
        let mut alike = group.rules.matching(&rule.wanted.rule).iter();
        let may_warn = alike.any(|stored| !stored.is_described_as(&rule.wanted));
        may_warn || is_work(rule, &group) && (context.diff || is_alone || !adds)
    };
    let reported = Vec::from_iter(rules.iter().filter(is_reported).map(|it| &it.wanted.rule));
    if is_alone || !reported.is_empty() {
        lookup.learn_remotes(reported).await?;
    }
    Ok((group, lock))
}
