//! Refuses a change that takes the right to manage ACLs from the caller when no other token has it.
//! Only a bootstrap reset on the leader would mend that.

use gatewright_api::store::{Change, Kind, Object, Query, Reader};
use gatewright_api::{Failure, Result};
use serde_json::Value as Json;

use super::check_run::linked;
use super::client::{Client, Request};
use crate::access::{Level, acl_level};
use crate::acl::is_from_login;
use crate::kinds::{AUTH_METHOD, POLICY, ROLE, TOKEN};

/// The cluster before a change, or after it.
struct State<'a> {
    client: &'a Client,
    reader: &'a Reader,
    change: &'a Change,
    /// The changed object in this state.
    object: Option<&'a Object>,
}

pub(super) async fn refuse(change: &Change, client: &Client, reader: &Reader) -> Result<()> {
    if !may_affect_caller(change, client) {
        return Ok(());
    }
    let Some(caller) = client.find(&TOKEN, &Request::to("acl/token/self")).await? else {
        return Ok(());
    };
    let [before, after] = [&change.before, &change.after].map(|object| State {
        client,
        reader,
        change,
        object: object.as_ref(),
    });
    if after.manages_acls(&caller).await? || !before.manages_acls(&caller).await? {
        return Ok(());
    }
    for token in reader.find(&TOKEN, &Query::all()).await? {
        let expires = !token.text("ExpirationTime").is_empty() || token.has("ExpirationTTL");
        if !expires && !is_from_login(&token) && after.manages_acls(&token).await? {
            return Ok(());
        }
    }
    Err(Failure::new(
        "this would take the right to manage ACLs from the task's own token, \
         and no other lasting token has it",
    )
    .remedy("make another token with the policy `global-management` first, and keep its secret"))
}

/// Whether the caller's right to manage ACLs may be another after this change.
pub(super) async fn may_change_callers_rights(change: &Change, client: &Client) -> bool {
    // The tokens of its logins go with an auth method.
    if *change.kind == AUTH_METHOD {
        return change.after.is_none();
    }
    let may_affect = may_affect_caller(change, client);
    if !may_affect || *change.kind != ROLE {
        return may_affect;
    }
    match client.find(&TOKEN, &Request::to("acl/token/self")).await {
        Ok(Some(caller)) => caller
            .list("Roles")
            .iter()
            .any(|it| it["ID"] == change.id()),
        _ => true,
    }
}

/// Decides with no request, so that most changes cost nothing more.
fn may_affect_caller(change: &Change, client: &Client) -> bool {
    let (Some(before), after) = (&change.before, &change.after) else {
        return false;
    };
    let changes = |field| {
        after
            .as_ref()
            .is_none_or(|after| after.list(field) != before.list(field))
    };
    if *change.kind == TOKEN {
        let is_caller = client
            .token()
            .is_none_or(|it| it.expose() == before.text("SecretID"));
        is_caller && (changes("Policies") || changes("Roles"))
    } else if *change.kind == POLICY {
        after
            .iter()
            .chain([before])
            .any(|it| acl_level(it.text("Rules")).is_some())
    } else {
        *change.kind == ROLE && changes("Policies")
    }
}

impl State<'_> {
    async fn manages_acls(&self, token: &Object) -> Result<bool> {
        let token = self.replaced(&TOKEN, token.clone()).unwrap_or_default();
        let mut links = token.list("Policies").to_vec();
        for role in self.targets(&ROLE, token.list("Roles")).await? {
            links.extend_from_slice(role.list("Policies"));
        }
        let mut levels = Vec::new();
        for policy in self.targets(&POLICY, &links).await? {
            let datacenters = policy.list("Datacenters");
            if datacenters.is_empty() || datacenters.contains(&self.primary().await?) {
                levels.extend(acl_level(policy.text("Rules")));
            }
        }
        Ok(levels.contains(&Level::Write) && !levels.contains(&Level::Deny))
    }

    async fn targets(&self, kind: &'static Kind, links: &[Json]) -> Result<Vec<Object>> {
        let mut targets = Vec::new();
        for link in links {
            let target = linked(kind, link, self.reader).await?;
            targets.extend(target.and_then(|target| self.replaced(kind, target)));
        }
        Ok(targets)
    }

    fn replaced(&self, kind: &Kind, object: Object) -> Option<Object> {
        if kind == self.change.kind && kind.id_of(&object) == self.change.id() {
            return self.object.cloned();
        }
        Some(object)
    }

    async fn primary(&self) -> Result<Json> {
        if let Some(primary) = self.client.primary().await? {
            return Ok(primary.name.into());
        }
        // The agent's own comes first.
        let datacenters = self.client.get(&Request::to("catalog/datacenters")).await?;
        Ok(datacenters.json::<Json>()?[0].clone())
    }
}
