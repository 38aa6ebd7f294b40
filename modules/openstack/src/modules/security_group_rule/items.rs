//! The items of a loop that have one caller. Their groups and remotes are read many to a request.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use futures_util::future::join;
use gatewright_api::store::{LoopItem, Presence, Query, Reconciler};
use gatewright_api::{Context, Failure, Lock, Outcome, Result};
use parking_lot::Mutex;

use super::Args;
use super::planner::{RulePlanner, Shared};
use crate::lookup::{Holder, Lookup, LookupError};
use crate::model::kinds::SECURITY_GROUP;
use crate::model::{Group, RuleRequest, Rules, printable};
use crate::modules::{Resolved, absent_with_project, exclusion, no_result, resolve};
use crate::store::in_parallel;

/// By ID.
pub(super) type Groups = HashMap<String, Group>;

/// An item whose group was found.
struct Placed<'a> {
    args: &'a Args,
    group: String,
    request: RuleRequest,
}

/// The ID of an item's group, or else the outcome for a rule that is to be absent and has no group.
type Place = Result<String, Outcome>;

pub(super) async fn converge(
    items: &[Args],
    reconciler: &Reconciler,
    lookup: &Lookup,
    context: &Context,
) -> Result<Vec<Result<Outcome>>> {
    let (mut groups, places) = find_groups(items, lookup).await?;
    let mut placed = Vec::new();
    for (args, place) in items.iter().zip(&places) {
        if let Ok(Ok(group)) = place {
            let (group, request) = (group.clone(), args.rule.check()?);
            placed.push(Placed {
                args,
                group,
                request,
            });
        }
    }
    let rules = find_remotes(&placed, &groups, lookup).await;
    let mut valid = Vec::new();
    for (item, rule) in placed.iter().zip(&rules) {
        valid.extend(rule.iter().map(|rule| (item, rule)));
    }
    let _locks = lock_groups(&valid, &mut groups, reconciler, lookup).await?;
    learn_names(&valid, &groups, lookup, context).await?;
    let shared = Shared {
        groups: Mutex::new(groups),
        names: lookup.rule_names(),
        lookup,
        is_check: context.is_check(),
    };
    let mut converged = converge_rules(&placed, rules, &shared, reconciler)
        .await
        .into_iter();
    let result = |place: Result<Place>| match place? {
        Ok(_) => converged.next().unwrap_or_else(no_result),
        Err(absent) => Ok(absent),
    };
    Ok(places.into_iter().map(result).collect())
}

async fn converge_rules(
    items: &[Placed<'_>],
    rules: Vec<Result<Resolved, LookupError>>,
    shared: &Shared<'_>,
    reconciler: &Reconciler,
) -> Vec<Result<Outcome>> {
    let (mut results, mut planners) = (Vec::new(), Vec::new());
    for (item, rule) in items.iter().zip(rules) {
        match rule {
            Ok(rule) => {
                let planner = RulePlanner::new(item.args, &item.group, rule, shared);
                planners.push(LoopItem::Planner(planner));
            }
            Err(LookupError::Missing(why)) if item.args.state == Presence::Absent => {
                results.extend(reconciler.converge_all(&planners).await);
                planners.clear();
                results.push(gone_with_remote(item, why, &shared.groups.lock()));
            }
            Err(unresolved) => planners.push(LoopItem::Decided(Err(unresolved.into()))),
        }
    }
    results.extend(reconciler.converge_all(&planners).await);
    results
}

/// The groups that the items are about, and each item's place among them.
async fn find_groups(items: &[Args], lookup: &Lookup) -> Result<(Groups, Vec<Result<Place>>)> {
    let names = BTreeSet::from_iter(items.iter().filter_map(|it| it.project.as_deref()));
    let projects = lookup.project_ids("project", names).await;
    let project_of = |item: &Args| {
        let id = item.project.as_deref().and_then(|name| projects.get(name));
        id.map(|id| id.as_deref().map_err(Clone::clone)).transpose()
    };
    let mut wanted = BTreeSet::new();
    for item in items {
        wanted.extend(item.security_group.as_deref().zip(project_of(item).ok()));
    }
    // The run keeps these IDs, so the search for the remotes will not have to wait for them.
    let remote_projects = items
        .iter()
        .filter_map(|it| it.rule.remote_project.as_deref());
    let remote_projects = lookup.project_ids("remote_project", remote_projects.collect());
    let (named, _) = join(lookup.groups_named(wanted), remote_projects).await;
    let named = named.map_err(|failure| failure.parameter("security_group"))?;

    let mut searches = Vec::new();
    for item in items {
        let project = project_of(item);
        let key = item.security_group.as_deref().zip(project.clone().ok());
        let group = key.and_then(|key| named.get(&key));
        searches.push(find_group(item, project, group, lookup));
    }
    let (mut groups, mut places) = (Groups::new(), Vec::new());
    for found in in_parallel(searches).await {
        places.push(match found {
            Ok(Ok(group)) => {
                let id = group.label.id.clone();
                groups
                    .entry(id.clone())
                    .or_insert_with(|| group.into_owned());
                Ok(Ok(id))
            }
            Ok(Err(absent)) => Ok(Err(absent)),
            Err(failure) => Err(failure),
        });
    }
    Ok((groups, places))
}

/// `named` is what the search for the item's `security_group` gave.
async fn find_group<'a>(
    args: &Args,
    project: Result<Option<&str>, LookupError>,
    named: Option<&'a Result<Option<Group>>>,
    lookup: &Lookup,
) -> Result<Result<Cow<'a, Group>, Outcome>> {
    let project = match project {
        Err(LookupError::Missing(why)) if args.state == Presence::Absent => {
            return Ok(Err(absent_with_project(&why)));
        }
        project => project?,
    };
    let blame = |failure: Failure| failure.parameter("security_group");
    let name = args.security_group.as_deref();
    let named = match named {
        Some(Ok(group)) => group.as_ref(),
        Some(Err(failure)) => return Err(blame(failure.clone())),
        None => None,
    };
    let Some(id) = &args.id else {
        let name = name.unwrap_or_default();
        if named.is_none() && args.state == Presence::Present {
            let project = args.project.as_deref();
            return Err(blame(lookup.not_found(&SECURITY_GROUP, name, project)));
        }
        let absent = || Outcome::ok().summary(format!("{} does not exist", printable(name)));
        return Ok(named.map(Cow::Borrowed).ok_or_else(absent));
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
    Ok(Ok(Cow::Owned(holder)))
}

/// Each item's rule, with the ID of its remote.
async fn find_remotes(
    items: &[Placed<'_>],
    groups: &Groups,
    lookup: &Lookup,
) -> Vec<Result<Resolved, LookupError>> {
    let mut holders = HashMap::new();
    for (id, group) in groups {
        holders.insert(id, Holder::of(Some(group), ""));
    }
    let requests = Vec::from_iter(items.iter().map(|it| (&it.request, &holders[&it.group])));
    let mut rules = resolve(&requests, lookup).await;
    for (item, rule) in items.iter().zip(&mut rules) {
        let with_id = |id: &String| groups[&item.group].rules.with_id(id);
        if let Some(stored) = item.args.id.as_ref().and_then(with_id) {
            *rule = Ok(Resolved {
                wanted: stored.as_wanted(),
                warning: None,
            });
        }
    }
    rules
}

/// A teardown that has deleted a rule's remote may run again. But while the group has a rule that
/// the task may have meant, a misspelt name must not pass for "already removed".
fn gone_with_remote(item: &Placed<'_>, missing: Failure, groups: &Groups) -> Result<Outcome> {
    let mut rules = groups[&item.group].rules.iter();
    if rules.any(|stored| item.request.could_be(&stored.rule)) {
        return Err(missing);
    }
    Ok(Outcome::ok().summary(format!("no such rule exists: {missing}")))
}

fn is_work(item: &Placed<'_>, rule: &Resolved, groups: &Groups) -> bool {
    groups[&item.group].rules.allow(&rule.wanted.rule) != (item.args.state == Presence::Present)
}

/// Locks the groups that have work, and reads their rules again if those may have changed.
async fn lock_groups(
    items: &[(&Placed<'_>, &Resolved)],
    groups: &mut Groups,
    reconciler: &Reconciler,
    lookup: &Lookup,
) -> Result<Vec<Lock>> {
    let (mut ids, mut exclusions) = (BTreeSet::new(), Vec::new());
    for (item, rule) in items {
        if is_work(item, rule, groups) {
            let (label, adds) = (
                &groups[&item.group].label,
                item.args.state == Presence::Present,
            );
            exclusions.push(exclusion(&label.project, &label.name, adds));
            ids.insert(item.group.as_str());
        }
    }
    let (locks, is_stale) = reconciler.exclude(exclusions).await?;
    if is_stale {
        let now = lookup
            .groups(Query::all().with_any("id", ids.clone()))
            .await?;
        let now = now.into_iter().map(|group| (group.label.id, group.rules));
        let mut now = HashMap::<String, Rules>::from_iter(now);
        for (id, group) in groups
            .iter_mut()
            .filter(|(id, _)| ids.contains(id.as_str()))
        {
            group.rules = now.remove(id).unwrap_or_default();
        }
    }
    Ok(locks)
}

/// Learns the names that the reports will need.
async fn learn_names(
    items: &[(&Placed<'_>, &Resolved)],
    groups: &Groups,
    lookup: &Lookup,
    context: &Context,
) -> Result<()> {
    // A command has one item, and prints its summary.
    let is_alone = items.len() == 1;
    let mut reported = Vec::new();
    for (item, rule) in items {
        let mut alike = groups[&item.group].rules.matching(&rule.wanted.rule).iter();
        let may_warn = alike.any(|stored| !stored.is_described_as(&rule.wanted));
        let is_shown = context.diff || is_alone || item.args.state == Presence::Absent;
        if may_warn || is_shown && is_work(item, rule, groups) {
            reported.push(&rule.wanted.rule);
        }
    }
    if is_alone || !reported.is_empty() {
        lookup.learn_remotes(reported).await?;
    }
    Ok(())
}
