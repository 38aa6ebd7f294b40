//! Refuses a change that takes the right to manage ACLs from the caller when no other token has it.
//! Only a bootstrap reset on the leader would mend that.

use gatewright_api::{Failure, Result};
use serde_json::Value as Json;

use super::locator::{by_id, by_name};
use crate::access::{Level, acl_level};
use crate::acl::{Kind, Object};
use crate::client::Request;
use crate::rehearsal::View;

/// The cluster with one object in the given state.
struct Assuming<'a> {
    view: &'a View,
    kind: Kind,
    id: &'a str,
    object: Option<&'a Object>,
}

pub(super) async fn refuse(
    kind: Kind,
    before: &Object,
    after: Option<&Object>,
    view: &View,
) -> Result<()> {
    if view.is_blind || !may_affect_caller(kind, before, after, view) {
        return Ok(());
    }
    let Some(caller) = view
        .reader
        .find(Kind::Token, &Request::to("acl/token/self"))
        .await?
    else {
        return Ok(());
    };
    let assuming = |object| Assuming {
        view,
        kind,
        id: before.text(kind.id_field()),
        object,
    };
    let (now, then) = (assuming(Some(before)), assuming(after));
    if then.manages_acls(&caller).await? || !now.manages_acls(&caller).await? {
        return Ok(());
    }
    let listed = view.reader.list_all(Kind::Token).await?;
    let mut tokens = view.planned().over(Kind::Token, "", listed);
    tokens.extend(view.planned().all(Kind::Token));
    let is_lasting = |token: &&Object| {
        token.text("ExpirationTime").is_empty()
            && !token.has("ExpirationTTL")
            && !token.is_from_login()
    };
    for token in tokens.iter().filter(is_lasting) {
        if then.manages_acls(token).await? {
            return Ok(());
        }
    }
    Err(Failure::new(
        "this would take the right to manage ACLs from the task's own token, and no other lasting token has it",
    )
    .remedy("make another token with the policy `global-management` first, and keep its secret"))
}

/// Decides with no request, so that most changes cost nothing more.
fn may_affect_caller(kind: Kind, before: &Object, after: Option<&Object>, view: &View) -> bool {
    let changes = |field| after.is_none_or(|after| after.list(field) != before.list(field));
    match kind {
        Kind::Token => {
            let caller = view.reader.token();
            caller.is_none_or(|caller| caller.expose() == before.text("SecretID"))
                && (changes("Policies") || changes("Roles"))
        }
        Kind::Role => changes("Policies"),
        Kind::Policy => after
            .into_iter()
            .chain([before])
            .any(|it| acl_level(it.text("Rules")).is_some()),
        Kind::AuthMethod | Kind::BindingRule => false,
    }
}

impl Assuming<'_> {
    async fn manages_acls(&self, token: &Object) -> Result<bool> {
        let Some(token) = self.replaced(Kind::Token, token.clone()) else {
            return Ok(false);
        };
        let mut links = token.list("Policies").to_vec();
        for role in self.targets(Kind::Role, token.list("Roles")).await? {
            links.extend_from_slice(role.list("Policies"));
        }
        let mut levels = Vec::new();
        for policy in self.targets(Kind::Policy, &links).await? {
            if self.holds_in_primary(&policy).await? {
                levels.extend(acl_level(policy.text("Rules")));
            }
        }
        Ok(levels.contains(&Level::Write) && !levels.contains(&Level::Deny))
    }

    async fn targets(&self, kind: Kind, links: &[Json]) -> Result<Vec<Object>> {
        let mut targets = Vec::new();
        for link in links {
            let target = match (link["ID"].as_str(), link["Name"].as_str()) {
                (Some(id), _) => by_id(kind, id, self.view).await?,
                (None, name) => by_name(kind, name.unwrap_or_default(), self.view).await?,
            };
            targets.extend(target.and_then(|target| self.replaced(kind, target)));
        }
        Ok(targets)
    }

    fn replaced(&self, kind: Kind, object: Object) -> Option<Object> {
        if kind == self.kind && object.text(kind.id_field()) == self.id {
            return self.object.cloned();
        }
        Some(object)
    }

    async fn holds_in_primary(&self, policy: &Object) -> Result<bool> {
        let (datacenters, reader) = (policy.list("Datacenters"), &self.view.reader);
        if datacenters.is_empty() {
            return Ok(true);
        }
        let primary = match reader.primary().await? {
            Some(primary) => Json::from(primary.name),
            // The agent's own comes first.
            None => reader
                .get(&Request::to("catalog/datacenters"))
                .await?
                .json::<Json>()?[0]
                .clone(),
        };
        Ok(datacenters.contains(&primary))
    }
}
