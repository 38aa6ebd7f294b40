//! Takes a snapshot of a live cluster. It needs `acl = "read"`, and no token's secret.

use std::collections::{BTreeMap, HashSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use gatewright_api::snapshot::{Collections, Layout, Snapshot, reading};
use gatewright_api::store::{Kind, Object, Query, Reader};
use gatewright_api::{Context, MASK, Result, Secret};
use serde_json::{Value as Json, json};

use super::SYSTEM;
use super::policy_text::every_right;
use crate::acl::{ANONYMOUS, GLOBAL_MANAGEMENT};
use crate::client::{Access, Client, Request};
use crate::kinds::{AUTH_METHOD, BINDING_RULE, BOOTSTRAP, INTENTION, POLICY, ROLE, TOKEN};
use crate::modules::agent_info::default_policy;
use crate::store::Connection;

pub(super) static COLLECTIONS: [(&Kind, &str); 6] = [
    (&TOKEN, "tokens"),
    (&POLICY, "policies"),
    (&ROLE, "roles"),
    (&AUTH_METHOD, "auth_methods"),
    (&BINDING_RULE, "binding_rules"),
    (&INTENTION, "intentions"),
];
pub(super) const NOT_BOOTSTRAPPED: &str = "the ACL system has not been bootstrapped";
const REQUESTS_AT_ONCE: usize = 8;

pub(super) const LAYOUT: Layout = Layout {
    kinds: &crate::kinds::ALL,
    collection: |kind| {
        let found = COLLECTIONS.iter().find(|(known, _)| *known == kind);
        found
            .map(|(_, name)| (*name).to_owned())
            .unwrap_or_default()
    },
};

pub(super) async fn snapshot(access: &Access, context: &Context) -> Result<Snapshot> {
    let connection = Connection::open(access, context).await?;
    let (reading, client) = (&connection.reading, &connection.client);
    if reading.is_unreadable {
        // An agent would remember the planned token as unknown, and refuse it once it is made.
        return take(&reading.reader, &client.acting_as(None), true).await;
    }
    snapshot_through(&reading.reader, client).await
}

pub(super) async fn snapshot_through(reader: &Reader, client: &Client) -> Result<Snapshot> {
    take(reader, client, false).await
}

async fn take(reader: &Reader, client: &Client, plans_bootstrap: bool) -> Result<Snapshot> {
    let context = client.context();
    let (mut collections, mut unreadable) = (Collections::new(), BTreeMap::new());
    for (kind, name) in COLLECTIONS {
        let _shown = reading(name, context);
        let mut objects = match objects(kind, reader).await {
            Ok(objects) => objects,
            Err(failure) if !is_unclaimed(client).await => return Err(failure),
            Err(_) => {
                unreadable.insert(name.to_owned(), NOT_BOOTSTRAPPED.to_owned());
                Vec::new()
            }
        };
        if plans_bootstrap {
            add_bootstrap(kind, &mut objects);
        }
        collections.insert(name.into(), objects.into_iter().map(Json::from).collect());
    }
    let templates = templates(&collections, client).await?;
    let nodes = nodes(client).await?;
    if nodes.is_empty() {
        unreadable.insert("nodes".into(), "the token may read no node".into());
    }
    collections.insert("templated_policies".into(), templates);
    collections.insert("nodes".into(), nodes);
    remove_secrets(&mut collections, client.token());
    // Its `RefusedToken` is an accessor, which would be taken for a secret.
    collections.insert("agent".into(), vec![agent(client).await?]);
    Ok(Snapshot::new(
        SYSTEM,
        client.identity().await?,
        &collections,
        unreadable,
    ))
}

async fn objects(kind: &'static Kind, reader: &Reader) -> Result<Vec<Object>> {
    let mut objects = reader.find(kind, &Query::all()).await?;
    objects.sort_by(|a, b| kind.id_of(a).cmp(kind.id_of(b)));
    Ok(objects)
}

/// Adds what a bootstrap that is only planned would leave.
fn add_bootstrap(kind: &Kind, objects: &mut Vec<Object>) {
    if *kind == TOKEN {
        let token = Object::from((BOOTSTRAP.defaults)());
        objects.push(token.with(TOKEN.id, Some(uuid::Uuid::nil().to_string())));
    }
    for policy in objects
        .iter_mut()
        .filter(|it| it.text("ID") == GLOBAL_MANAGEMENT)
    {
        policy.set("Rules", every_right());
    }
}

/// Whether no token was written since the anonymous one was made. Trying the bootstrap would tell
/// more, but would use it up.
async fn is_unclaimed(client: &Client) -> bool {
    let anonymous = client.acting_as(Secret::new("anonymous"));
    let Ok(reply) = anonymous.get_once(&Request::to("acl/token/self")).await else {
        return false;
    };
    let Ok(token) = reply.json::<Object>() else {
        return false;
    };
    // A new leader now and then writes it twice in a row, which leaves no room for another token.
    let modified = token.number("ModifyIndex");
    reply.index == Some(modified) && modified.saturating_sub(token.number("CreateIndex")) <= 1
}

/// The rules of each template in use. They differ between versions, so the server is asked.
async fn templates(collections: &Collections, client: &Client) -> Result<Vec<Json>> {
    let holders = collections.values().flatten();
    let links = holders.filter_map(|holder| holder["TemplatedPolicies"].as_array());
    let mut distinct = BTreeMap::new();
    for link in links.flatten() {
        let (name, variables) = (&link["TemplateName"], &link["TemplateVariables"]);
        let template = json!({ "TemplateName": name, "TemplateVariables": variables });
        distinct.insert(template.to_string(), template);
    }
    let preview = |mut template: Json| async move {
        let name = template["TemplateName"].as_str().unwrap_or_default();
        let variables = template["TemplateVariables"].as_object().cloned();
        let request = Request::below("acl/templated-policy/preview", name)?;
        let request = request.json(&variables.unwrap_or_default().into());
        // Without its rules, the answers for its holders are unknown.
        let policy = client.preview(&request).await?.json::<Object>().ok();
        Result::<_>::Ok(policy.map(|policy| {
            template["Rules"] = policy.text("Rules").into();
            template
        }))
    };
    let previews = stream::iter(distinct.into_values()).map(preview);
    let previews: Vec<_> = previews.buffered(REQUESTS_AT_ONCE).try_collect().await?;
    Ok(previews.into_iter().flatten().collect())
}

/// The catalog's entry for each live agent. The list is filtered by the token, never refused.
async fn nodes(client: &Client) -> Result<Vec<Json>> {
    const ALIVE: u64 = 1;
    let members = client.list(&Request::to("agent/members")).await?;
    let catalog = client.list(&Request::to("catalog/nodes")).await?;
    let catalog: BTreeMap<_, _> = catalog.iter().map(|it| (it.text("Node"), it)).collect();
    let alive = members.iter().filter(|it| it.number("Status") == ALIVE);
    let mut names: Vec<_> = alive.map(|member| member.text("Name")).collect();
    names.sort_unstable();
    let entry = |name| {
        let addresses = catalog.get(name).map(|node| node.get("TaggedAddresses"));
        json!({ "Node": name, "TaggedAddresses": addresses })
    };
    Ok(names.into_iter().map(entry).collect())
}

async fn agent(client: &Client) -> Result<Json> {
    let reply = client.get(&Request::to("agent/self")).await?;
    if reply.status == 403 {
        // The list is sorted by distance, so the agent's own comes first.
        let datacenters = client.get(&Request::to("catalog/datacenters")).await?;
        let caller = match client.token() {
            Some(secret) => client
                .token_with(secret)
                .await?
                .map(|it| it.get(TOKEN.id).clone()),
            None => Some(ANONYMOUS.into()),
        };
        return Ok(json!({
            "Datacenter": datacenters.json::<Json>()?[0],
            "RefusedToken": caller,
        }));
    }
    let agent: Json = reply.json()?;
    Ok(json!({
        "Datacenter": agent["Config"]["Datacenter"],
        "Version": agent["Config"]["Version"],
        "DefaultPolicy": default_policy(&agent),
    }))
}

/// Also where somebody has pasted a token's secret into a description, as reports quote those.
fn remove_secrets(collections: &mut Collections, caller: Option<&Secret>) {
    let mut secrets = HashSet::from_iter(caller.map(|secret| secret.expose().to_owned()));
    for object in collections.values_mut().flatten() {
        remove_secret_fields(object, &mut secrets);
    }
    for object in collections.values_mut().flatten() {
        if let Some(Json::String(text)) = object.get_mut("Description") {
            let length = uuid::fmt::Hyphenated::LENGTH;
            let parts = (0..text.len()).filter_map(|start| text.get(start..start + length));
            let pasted: Vec<_> = parts.filter_map(|part| secrets.get(part)).collect();
            for secret in pasted {
                *text = text.replace(secret, MASK);
            }
        }
    }
}

fn remove_secret_fields(value: &mut Json, secrets: &mut HashSet<String>) {
    if let Json::Object(fields) = value {
        fields.retain(|key, field| {
            let is_secret = key == "SecretID" || gatewright_api::is_secret_key(key);
            match field {
                Json::String(secret) if is_secret => {
                    secrets.insert(std::mem::take(secret));
                }
                _ => remove_secret_fields(field, secrets),
            }
            !is_secret
        });
    }
}
