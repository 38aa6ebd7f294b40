//! A security group's tags have a request of their own, and Neutron gives a new group some rules.

use std::collections::BTreeSet;

use async_trait::async_trait;
use gatewright_api::store::{Change, Kind, Object, Query, Reader, Written};
use gatewright_api::{Outcome, Result};
use serde_json::{Value as Json, json};

use super::{Api, Driver};
use crate::client::is_missing_or_forbidden;
use crate::config::Service;
use crate::model::kinds::{SECURITY_GROUP, SECURITY_GROUP_RULE};
use crate::model::{Group, Label, StoredRule};
use crate::tenant::rbac_policy::RBAC_POLICY;

pub(crate) struct SecurityGroups;

#[async_trait]
impl Driver for SecurityGroups {
    fn kind(&self) -> &'static Kind {
        &SECURITY_GROUP
    }

    async fn write(&self, api: &Api, change: &Change) -> Written {
        let mut rest = change.clone();
        let [old, new] = [&mut rest.before, &mut rest.after].map(|side| {
            let tags = side.as_mut().and_then(|it| it.0.shift_remove("tags"));
            tags.unwrap_or(json!([]))
        });
        let has_more = rest.before != rest.after;
        let mut written = change.after.clone();
        if has_more {
            written = api.send(&rest).await?;
        }
        let Some(mut group) = written.take_if(|_| old != new) else {
            return Ok(written);
        };
        let existing = Change::update(&SECURITY_GROUP, group.clone(), group.clone());
        let path = [SECURITY_GROUP.path, existing.id(), "tags"];
        let tagged = api.update(&existing, &path, json!({ "tags": new })).await;
        tagged.map_err(|fault| fault.map(|it| it.after(Outcome::changed_if(has_more))))?;
        group.set("tags", new);
        Ok(Some(group))
    }

    async fn predict(&self, api: &Api, change: &mut Change, _: &Reader) -> Result<Vec<Change>> {
        match (&change.before, &change.after) {
            (None, Some(new)) => first_rules(api, new).await,
            (Some(deleted), None) => {
                let delete = |policy: &Json| Change::delete(&RBAC_POLICY, policy.clone().into());
                Ok(deleted.list("rbac_policies").iter().map(delete).collect())
            }
            _ => Ok(Vec::new()),
        }
    }
}

/// The group that Neutron would give to a new project, and its rules.
pub(super) async fn default_group(api: &Api, project: &str) -> Result<Vec<Change>> {
    let mut group = Object::from(json!({
        "name": "default",
        "description": "Default security group",
        "project_id": project,
        "tenant_id": project,
    }));
    let id = Change::create(&SECURITY_GROUP, group.clone()).planned_id(0);
    group.set("id", id);
    let mut changes = first_rules(api, &group).await?;
    changes.insert(0, Change::create(&SECURITY_GROUP, group));
    Ok(changes)
}

/// Whether this is a project's default group, as Neutron made it.
pub(super) async fn is_untouched_default(
    api: &Api,
    group: &Object,
    reader: &Reader,
) -> Result<bool> {
    if group.text("name") != "default" || !group.list("tags").is_empty() {
        return Ok(false);
    }
    let shares = Query::all().with("object_id", group.text("id"));
    let key = |rule: &Json| SECURITY_GROUP_RULE.key_of(&rule.clone().into());
    let rules = BTreeSet::from_iter(group.list("security_group_rules").iter().map(key));
    let first = BTreeSet::from_iter(first_rules(api, group).await?.iter().map(Change::key));
    Ok(rules == first && reader.find(&RBAC_POLICY, &shares).await?.is_empty())
}

/// The rules that Neutron would put in a new group.
async fn first_rules(api: &Api, new: &Object) -> Result<Vec<Change>> {
    let (path, collection) = (
        "default-security-group-rules",
        "default_security_group_rules",
    );
    let templates = match api
        .cloud
        .list(Service::Network, &[path], collection, &[])
        .await
    {
        Err(fault) if is_missing_or_forbidden(&fault) => built_in_templates(),
        listed => listed?,
    };
    let label = Label::of(new);
    let flag = match label.name.as_str() {
        "default" => "used_in_default_sg",
        _ => "used_in_non_default_sg",
    };
    let mut changes = Vec::new();
    for template in templates.into_iter().filter(|it| it[flag] != false) {
        let mut wanted = StoredRule::read(template, "")?.as_wanted();
        wanted.description = None;
        changes.push(wanted.for_group(&label).creation(&label));
    }
    Ok(changes)
}

/// What Neutron did before it had templates.
fn built_in_templates() -> Vec<Json> {
    let of_family = |family| {
        let egress = json!({ "id": family, "direction": "egress", "ethertype": family });
        let from_members = json!({
            "id": family, "direction": "ingress", "ethertype": family,
            "remote_group_id": Group::PARENT, "used_in_non_default_sg": false,
        });
        [egress, from_members]
    };
    ["IPv4", "IPv6"].into_iter().flat_map(of_family).collect()
}
