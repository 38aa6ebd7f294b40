//! The handle that changes things. Nothing is made twice: a lost answer is settled by reading.

use std::collections::BTreeSet;
use std::sync::Arc;

use gatewright_api::http::{self, Duplicate, Fault};
use gatewright_api::{Applied, Failure, Result};
use reqwest::{Method, StatusCode};
use serde_json::{Value as Json, json};

use super::{Cloud, Effect, Query, Reader, lacking};
use crate::config::Service;
use crate::model::{Details, Group, Label, Share, StoredRule, WantedRule};

pub(crate) struct Writer {
    cloud: Arc<Cloud>,
    reader: Reader,
}

impl Writer {
    /// The most rules to send at once. Neutron's time for a bulk grows faster than its size, and
    /// the gateway in front of it often waits only a minute.
    pub(crate) const LARGEST_BULK: usize = 200;

    pub(super) fn new(cloud: Arc<Cloud>, reader: Reader) -> Self {
        Self { cloud, reader }
    }

    /// The caller holds the lock on the name, and has seen no group that has it.
    pub(crate) async fn create_group(
        &self,
        name: &str,
        project: &str,
        details: &Details,
    ) -> Result<Group> {
        let mut fields = json!(details);
        fields["name"] = name.into();
        fields["project_id"] = project.into();
        let body = json!({ "security_group": self.sendable(fields) });
        let names = [name.to_owned()];
        let query = Query::names(&names).within(Some(project));
        let read = |reply: Json| Group::read(inner(reply, "security_group")?, project);
        let find = || async { Ok(self.reader.groups(query).await?.pop()) };
        Ok(self.create("security-groups", &body, 1, read, find).await?)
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

    pub(crate) async fn share(&self, group: &Group, target: &str) -> Result<Share> {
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
        Ok(self.create("rbac-policies", &body, 1, read, find).await?)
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
