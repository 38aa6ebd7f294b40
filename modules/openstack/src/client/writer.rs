//! The handle that changes things. Nothing is made twice: a lost answer is settled by reading.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use gatewright_api::http::{self, Backoff, Duplicate, Fault};
use gatewright_api::{Applied, Failure, Outcome, Result, Run, SignalHold};
use reqwest::{Method, StatusCode};
use serde_json::{Value as Json, json};

use super::reader::TWIN_ROUNDS;
use super::{Cloud, Effect, Reader, lacking};
use crate::config::Service;
use crate::model::{Details, Group, Label, Share, StoredRule, WantedRule};

pub(crate) struct Writer {
    cloud: Arc<Cloud>,
    reader: Reader,
    run: Arc<Run>,
}

impl Writer {
    /// The most rules to send at once. Neutron's time for a bulk grows faster than its size, and
    /// the gateway in front of it often waits only a minute.
    pub(crate) const LARGEST_BULK: usize = 200;

    pub(super) fn new(cloud: Arc<Cloud>, reader: Reader, run: Arc<Run>) -> Self {
        Self { cloud, reader, run }
    }

    pub(crate) async fn hold_signals(&self) -> SignalHold {
        self.run.hold_signals().await
    }

    /// The caller has seen no group of that name. It is overtaken if another has made one too.
    pub(crate) async fn create_group(
        &self,
        name: &str,
        project: &str,
        details: &Details,
    ) -> Result<Applied<Group>> {
        let mut fields = json!(details);
        fields["name"] = name.into();
        fields["project_id"] = project.into();
        let body = json!({ "security_group": self.sendable(fields) });
        let read = |reply: Json| Group::read(inner(reply, "security_group")?, project);
        let find = || async { Ok(self.namesakes(name, project).await?.pop()) };
        let _hold = self.hold_signals().await;
        let made = self.create("security-groups", &body, 1, read, find).await?;
        // Twins would block every later run, so this outlasts a short outage.
        let mut backoff = Backoff::default();
        for _ in 0..TWIN_ROUNDS {
            if let Ok(Some(settled)) = self.keep_or_withdraw(&made, false).await {
                return Ok(settled);
            }
            backoff.pause().await;
        }
        let settled = self.keep_or_withdraw(&made, true).await;
        let settled = settled.map_err(|failure| failure.after(Outcome::changed()))?;
        Ok(settled.unwrap_or(Applied::Done(made)))
    }

    /// Of groups that several controllers made at once, the first stays and each of the others is
    /// deleted by its maker. `None` while ours is the first and the others have yet to go. If they
    /// never do, their makers have died or never saw ours, and we `give_way` unless ours is in use.
    async fn keep_or_withdraw(
        &self,
        made: &Group,
        give_way: bool,
    ) -> Result<Option<Applied<Group>>> {
        let all = self.namesakes(&made.name, &made.project).await?;
        let is_idle = |ours: &Group| ours.revision() == made.revision();
        match all.as_slice() {
            [only] if only.id == made.id => Ok(Some(Applied::Done(only.clone()))),
            [first, ..] if first.id == made.id && !(give_way && is_idle(first)) => Ok(None),
            // A lagging replica may not show it yet.
            [] => Ok(Some(Applied::Done(made.clone()))),
            _ => {
                self.delete_group(&made.label()).await?;
                Ok(Some(Applied::Overtaken))
            }
        }
    }

    /// In an order on which all controllers agree: one that is in use, then the oldest.
    async fn namesakes(&self, name: &str, project: &str) -> Result<Vec<Group>> {
        let filter = [("project_id", project), ("name", name)];
        let listed = self.reader.pages("security_groups", &filter).await?;
        let mut found = Vec::new();
        for raw in listed {
            // Times are in whole seconds, but the rules that a group is born with are numbered.
            let rules = raw["security_group_rules"].as_array().into_iter().flatten();
            let serial = rules
                .filter_map(|rule| rule["standard_attr_id"].as_i64())
                .min();
            let born = (raw["created_at"].to_string(), serial);
            let group = Group::read(raw, project)?;
            if group.name == name && group.project == project {
                found.push((Reverse(group.revision()), born, group));
            }
        }
        found.sort_by_key(|(revision, born, group)| (*revision, born.clone(), group.id.clone()));
        Ok(found.into_iter().map(|(.., group)| group).collect())
    }

    pub(crate) async fn update_group(&self, group: &Label, details: &Details) -> Result<Group> {
        let body = json!({ "security_group": self.sendable(json!(details)) });
        let reply = self.put(&["security-groups", &group.id], &body).await?;
        Group::read(inner(reply, "security_group")?, &group.project)
    }

    pub(crate) async fn set_tags(&self, group: &Label, tags: &BTreeSet<String>) -> Result<()> {
        let body = json!({ "tags": tags });
        let path = ["security-groups", &group.id, "tags"];
        self.put(&path, &body).await.map(drop)
    }

    pub(crate) async fn delete_group(&self, group: &Label) -> Result<()> {
        let stays = async { Ok(self.reader.again(group).await?.is_some()) };
        self.delete(&["security-groups", &group.id], stays).await
    }

    /// Makes all of `wanted` or none. It is overtaken if somebody else has just made one of them.
    pub(crate) async fn create_rules(
        &self,
        group: &Label,
        owner: &str,
        wanted: &[WantedRule],
    ) -> Result<Applied<Vec<StoredRule>>, Fault> {
        let fields = |wanted: &WantedRule| self.sendable(wanted.fields(&group.id, owner));
        let body = match wanted {
            [] => return Ok(Applied::Done(Vec::new())),
            [one] => json!({ "security_group_rule": fields(one) }),
            _ => json!({ "security_group_rules": Vec::from_iter(wanted.iter().map(fields)) }),
        };
        let read = |mut reply: Json| {
            let made = match reply.get_mut("security_group_rules").map(Json::take) {
                Some(Json::Array(made)) if made.len() == wanted.len() => made,
                _ => vec![inner(reply, "security_group_rule")?],
            };
            let made = made.into_iter();
            made.map(|raw| StoredRule::read(raw, owner)).collect()
        };
        let existing = || async {
            let rules = self.reader.refresh(group).await?.rules;
            let first = |wanted: &WantedRule| rules.matching(&wanted.rule).first().cloned();
            Ok::<Vec<_>, Failure>(wanted.iter().filter_map(first).collect())
        };
        let find = || async { Ok(Some(existing().await?).filter(|all| all.len() == wanted.len())) };
        let made = self.create("security-group-rules", &body, wanted.len(), read, find);
        match made.await {
            // Not told by its type: at a full quota, a duplicate is refused for the quota.
            Err(fault) if fault.is(StatusCode::CONFLICT) => match existing().await?.is_empty() {
                true => Err(fault),
                false => Ok(Applied::Overtaken),
            },
            made => made.map(Applied::Done),
        }
    }

    pub(crate) async fn delete_rule(&self, group: &Label, stored: &StoredRule) -> Result<()> {
        let stays = async {
            let group = self.reader.again(group).await?;
            Ok(group.is_some_and(|group| group.rules.contains(stored)))
        };
        let path = ["security-group-rules", &stored.id];
        self.delete(&path, stays).await
    }

    pub(crate) async fn share(&self, group: &Group, target: &str) -> Result<Applied<Share>> {
        let policy = json!({
            "object_type": "security_group",
            "object_id": group.id,
            "project_id": group.project,
            "action": Share::ACTION,
            "target_tenant": target,
        });
        let body = json!({ "rbac_policy": self.sendable(policy) });
        let read = |reply: Json| Share::read(&reply["rbac_policy"]).ok_or(lacking("rbac_policy"));
        let find = || async {
            let shares = self.reader.stored_shares(&group.id).await?;
            Ok(shares.into_iter().find(|share| share.target == target))
        };
        match self.create("rbac-policies", &body, 1, read, find).await {
            Err(fault) if fault.is(StatusCode::CONFLICT) && find().await?.is_some() => {
                Ok(Applied::Overtaken)
            }
            made => Ok(Applied::Done(made?)),
        }
    }

    pub(crate) async fn unshare(&self, group: &Label, share: &Share) -> Result<()> {
        let stays = async { Ok(self.reader.stored_shares(&group.id).await?.contains(share)) };
        self.delete(&["rbac-policies", &share.id], stays).await
    }

    /// Posts `body`. If the answer is lost, `find` looks for what it made. It is sent again only
    /// when the server is known to be done with it, as Neutron would accept a twin in flight.
    async fn create<T, Found>(
        &self,
        collection: &str,
        body: &Json,
        count: usize,
        read: impl Fn(Json) -> Result<T>,
        find: impl Fn() -> Found,
    ) -> Result<T, Fault>
    where
        Found: Future<Output = Result<Option<T>>>,
    {
        let (path, effect) = ([collection], Effect::Creates(count));
        let post = || async {
            let reply = self
                .cloud
                .send(Service::Network, Method::POST, &path, Some(body), effect);
            Ok(read(reply.await?)?)
        };
        let find = || async { Ok(find().await?) };
        let context = &self.cloud.exchange.context;
        http::write_once(context, Duplicate::Accepted, post, find).await
    }

    async fn put(&self, path: &[&str], body: &Json) -> Result<Json> {
        let cloud = &self.cloud;
        let reply = cloud.send(
            Service::Network,
            Method::PUT,
            path,
            Some(body),
            Effect::Repeatable,
        );
        Ok(reply.await?)
    }

    /// Neutron says 404 both for what is gone and for what is not ours, so `stays` looks.
    async fn delete(&self, path: &[&str], stays: impl Future<Output = Result<bool>>) -> Result<()> {
        let cloud = &self.cloud;
        let reply = cloud.send(
            Service::Network,
            Method::DELETE,
            path,
            None,
            Effect::Repeatable,
        );
        let Err(fault) = reply.await else {
            return Ok(());
        };
        match stays.await {
            Ok(false) => Ok(()),
            Ok(true) if fault.is(StatusCode::NOT_FOUND) => Err(Failure::new(
                "Neutron answered 404 Not Found and kept it: another project owns it",
            )
            .remedy("remove it with an admin's credentials")),
            _ => Err(fault.into()),
        }
    }

    /// Leaves out nulls, which Neutron refuses, and the owner where it goes without saying.
    fn sendable(&self, mut fields: Json) -> Json {
        let is_implied =
            |name: &str, value: &Json| name == "project_id" && value == self.reader.home();
        if let Some(fields) = fields.as_object_mut() {
            fields.retain(|name, value| !value.is_null() && !is_implied(name, value));
        }
        fields
    }
}

fn inner(mut reply: Json, field: &str) -> Result<Json> {
    let inner = reply.get_mut(field).map(Json::take);
    inner.filter(Json::is_object).ok_or_else(|| lacking(field))
}
