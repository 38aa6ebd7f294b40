//! Security group rules are made in bulk, and read from their group: Neutron's own list of them
//! can leave some out for a member.

use async_trait::async_trait;
use gatewright_api::Result;
use gatewright_api::http::{Duplicate, RequestError, RequestErrorKind, write_once};
use gatewright_api::store::{Change, Kind, Object, OnFailure, Query, Written};
use reqwest::{Method, StatusCode};
use serde_json::{Value as Json, json};

use super::{Api, Driver, write_each};
use crate::client::{Effect, lacking};
use crate::config::Service;
use crate::model::kinds::{SECURITY_GROUP, SECURITY_GROUP_RULE as RULE};
use crate::model::{Group, Rule, Rules, StoredRule};

/// The most rules to send at once. Neutron's time for a bulk grows faster than its size, and the
/// gateway in front of it often waits only a minute.
pub(crate) const LARGEST_BULK: usize = 200;

pub(crate) struct SecurityGroupRules;

#[async_trait]
impl Driver for SecurityGroupRules {
    fn kind(&self) -> &'static Kind {
        &RULE
    }

    async fn find(&self, api: &Api, query: &Query) -> Result<Vec<Object>, RequestError> {
        let groups = query.values("security_group_id");
        let mut found = Vec::new();
        if let (Some(id), None) = (query.value("id"), groups) {
            found.extend(api.get_at(&RULE, &[RULE.path, id]).await?);
        } else if api.cloud.token.is_admin && groups.is_none() {
            return api.list(&RULE, query).await;
        }
        // A member is told of a rule that another project owns only through the rule's group.
        if groups.is_some() || found.is_empty() && !api.cloud.token.is_admin {
            let holders = groups.map_or(Query::all(), |ids| Query::all().with_any("id", ids));
            for group in api.list(&SECURITY_GROUP, &holders).await? {
                found.extend(Group::read(group)?.rules.iter().map(StoredRule::object));
            }
        }
        found.retain(|rule| query.admits(&RULE, rule));
        Ok(found)
    }

    async fn write_all(&self, api: &Api, changes: &[Change], stop: OnFailure) -> Vec<Written> {
        let mut results: Vec<Written> = Vec::with_capacity(changes.len());
        let stretches = Vec::from_iter(changes.chunk_by(can_share_a_bulk));
        for bulk in Vec::from_iter(stretches.iter().flat_map(|it| it.chunks(LARGEST_BULK))) {
            let fault = results.iter().find(|result| result.is_err());
            if let Some(fault) = fault.filter(|_| stop == OnFailure::Stop) {
                results.resize(changes.len(), fault.clone());
                break;
            }
            if bulk.iter().all(|change| change.after.is_none()) {
                results.extend(write_each(bulk, stop, |change| delete(api, change)).await);
                continue;
            }
            let written = create(api, bulk).await;
            let is_refused = |it: &Written| it.as_ref().is_err_and(is_refusal);
            for (change, result) in bulk.iter().zip(written) {
                // Alone, each meets the success or failure that it would have met in a plain loop.
                if stop == OnFailure::Continue && bulk.len() > 1 && is_refused(&result) {
                    results.extend(create(api, std::slice::from_ref(change)).await);
                } else {
                    results.push(result);
                }
            }
        }
        results
    }
}

pub(super) fn can_share_a_bulk(one: &Change, other: &Change) -> bool {
    let fields = ["security_group_id", "project_id"];
    one.operation() == other.operation() && fields.iter().all(|it| one.get(it) == other.get(it))
}

/// Whether nothing was made. After any other fault, sending a rule again could make a twin.
fn is_refusal(fault: &RequestError) -> bool {
    fault.kind != RequestErrorKind::Conflict && !fault.may_have_acted()
}

/// The rules of a group as they are now: none if it is gone.
async fn held(api: &Api, group: &str) -> Result<Rules, RequestError> {
    let query = Query::all().with("id", group);
    let group = api.list(&SECURITY_GROUP, &query).await?.pop();
    let group = group.map(Group::read).transpose()?;
    Ok(group.map(|group| group.rules).unwrap_or_default())
}

/// For each creation, the rule of that meaning which its group has now.
async fn existing(api: &Api, bulk: &[&Change]) -> Result<Vec<Option<Object>>, RequestError> {
    let group = bulk.first().map_or("", |it| it.text("security_group_id"));
    let rules = held(api, group).await?;
    let same_as = |change: &&Change| {
        let rule = Rule::read(&change.differences().into())?;
        Some(rules.matching(&rule).first()?.object())
    };
    Ok(bulk.iter().map(same_as).collect())
}

/// A rule that somebody else has just made is a conflict, and the others are sent again without it.
async fn create(api: &Api, bulk: &[Change]) -> Vec<Written> {
    let mut results: Vec<Option<Written>> = vec![None; bulk.len()];
    loop {
        let pending = bulk.iter().zip(&mut results);
        let (changes, mut slots): (Vec<_>, Vec<_>) = pending.filter(|(_, it)| it.is_none()).unzip();
        if changes.is_empty() {
            return results.into_iter().flatten().collect();
        }
        let find = || async { Ok(existing(api, &changes).await?.into_iter().collect()) };
        let sent = write_once(
            &api.context,
            Duplicate::Accepted,
            || post(api, &changes),
            find,
        );
        let fault = match sent.await {
            Ok(made) => {
                let pairs = slots.iter_mut().zip(made);
                pairs.for_each(|(slot, rule)| **slot = Some(Ok(Some(rule))));
                continue;
            }
            Err(fault) => fault,
        };
        // Not told by its type: at a full quota, a duplicate is refused for the quota.
        let mut rivals = Vec::new();
        if fault.is(StatusCode::CONFLICT) {
            rivals = existing(api, &changes).await.unwrap_or_default();
        }
        if rivals.iter().all(Option::is_none) {
            slots
                .iter_mut()
                .for_each(|slot| **slot = Some(Err(fault.clone())));
        }
        for (slot, _) in slots.iter_mut().zip(rivals).filter(|(_, it)| it.is_some()) {
            **slot = Some(Err(RequestError::new(
                RequestErrorKind::Conflict,
                fault.failure.clone(),
            )));
        }
    }
}

/// Makes all of the rules or none.
async fn post(api: &Api, bulk: &[&Change]) -> Result<Vec<Object>, RequestError> {
    const KEY: &str = "security_group_rules";
    if let [only] = bulk {
        return Ok(vec![
            api.post(&RULE, &[RULE.path], &only.differences()).await?,
        ]);
    }
    let fields = bulk.iter().map(|it| api.sendable(&RULE, it.differences()));
    let body = json!({ KEY: Vec::from_iter(fields) });
    let (path, effect) = ([RULE.path], Effect::Creates(bulk.len()));
    let reply = api
        .cloud
        .send(Service::Network, Method::POST, &path, Some(&body), effect);
    match reply.await?.get_mut(KEY).map(Json::take) {
        Some(Json::Array(made)) if made.len() == bulk.len() => {
            let unwrapped = |rule| api.unwrapped(&RULE, json!({ RULE.name: rule }));
            Ok(made.into_iter().map(unwrapped).collect::<Result<_>>()?)
        }
        _ => Err(lacking(KEY).into()),
    }
}

async fn delete(api: &Api, change: &Change) -> Written {
    let stays = async {
        let rules = held(api, change.text("security_group_id")).await?;
        Ok(rules.iter().any(|stored| stored.id == change.id()))
    };
    let path = [RULE.path, change.id()];
    api.delete_at(&RULE, &path, stays).await.map(|()| None)
}
