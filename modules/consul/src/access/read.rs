//! Takes a snapshot of a live cluster. It needs `acl = "read"`, and no token's secret.

use std::collections::{BTreeMap, HashSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use gatewright_api::snapshot::{Collections, Snapshot};
use gatewright_api::{Context, MASK, Result, Secret};
use serde_json::{Value as Json, json};

use super::SYSTEM;
use crate::acl::{Kind, Object};
use crate::client::{Access, Reader, Request};
use crate::rehearsal::View;

pub(super) const COLLECTIONS: [(Kind, &str); 5] = [
    (Kind::Token, "tokens"),
    (Kind::Policy, "policies"),
    (Kind::Role, "roles"),
    (Kind::AuthMethod, "auth_methods"),
    (Kind::BindingRule, "binding_rules"),
];
pub(super) const NOT_BOOTSTRAPPED: &str = "the ACL system has not been bootstrapped";
const REQUESTS_AT_ONCE: usize = 8;

pub(super) async fn snapshot(access: &Access, context: &Context) -> Result<Snapshot> {
    let view = View::open(access, context).await?;
    let reader = view.reader.clone();
    let (mut collections, mut unreadable) = (Collections::new(), BTreeMap::new());
    for (kind, name) in COLLECTIONS {
        let _shown = context.waiting(format!("reading Consul's {}", name.replace('_', " ")));
        let objects = match objects(kind, &view).await {
            Ok(objects) => objects,
            Err(failure) if !is_unclaimed(&reader).await => return Err(failure),
            Err(_) => {
                unreadable.insert(name.to_owned(), NOT_BOOTSTRAPPED.to_owned());
                Vec::new()
            }
        };
        collections.insert(name.into(), objects.into_iter().map(Json::from).collect());
    }
    let templates = templates(&collections, &reader).await?;
    let nodes = nodes(&reader).await?;
    if nodes.is_empty() {
        unreadable.insert("nodes".into(), "the token may read no node".into());
    }
    collections.insert("templated_policies".into(), templates);
    collections.insert("nodes".into(), nodes);
    collections.insert("agent".into(), vec![agent(&reader).await?]);
    remove_secrets(&mut collections, reader.token());
    Ok(Snapshot::new(
        SYSTEM,
        reader.origin(),
        &collections,
        unreadable,
    ))
}

async fn objects(kind: Kind, view: &View) -> Result<Vec<Object>> {
    let reader = &view.reader;
    let listed = reader.list_all(kind).await?;
    // The lists leave out a policy's rules, a legacy token's, and an auth method's configuration.
    let complete = |listed: Object| async move {
        if !matches!(kind, Kind::Policy | Kind::AuthMethod) && listed.get("Legacy") != true {
            return Ok(Some(listed));
        }
        let request = Request::below(kind.path(), listed.text(kind.id_field()))?;
        reader.find(kind, &request).await
    };
    let reads = stream::iter(listed)
        .map(complete)
        .buffered(REQUESTS_AT_ONCE);
    let found: Vec<_> = reads.try_collect().await?;
    let planned = view.planned();
    let mut objects = planned.all(kind);
    objects.extend(planned.over(kind, "", found.into_iter().flatten().collect()));
    objects.sort_by(|a, b| a.text(kind.id_field()).cmp(b.text(kind.id_field())));
    objects.dedup_by(|a, b| a.text(kind.id_field()) == b.text(kind.id_field()));
    Ok(objects)
}

/// Whether the anonymous token is the only one that was ever written. Trying the bootstrap would
/// tell too, but would use it up.
async fn is_unclaimed(reader: &Reader) -> bool {
    let anonymous = reader.acting_as(Secret::new("anonymous"));
    let Ok(reply) = anonymous.get_once(&Request::to("acl/token/self")).await else {
        return false;
    };
    let token = reply.json::<Object>();
    token.is_ok_and(|token| reply.index == Some(token.number("CreateIndex")))
}

/// The rules of each template in use. They differ between versions, so the server is asked.
async fn templates(collections: &Collections, reader: &Reader) -> Result<Vec<Json>> {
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
        let policy = reader.preview(&request).await?.json::<Object>().ok();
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
async fn nodes(reader: &Reader) -> Result<Vec<Json>> {
    const ALIVE: u64 = 1;
    let members = reader.list(&Request::to("agent/members")).await?;
    let catalog = reader.list(&Request::to("catalog/nodes")).await?;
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

async fn agent(reader: &Reader) -> Result<Json> {
    let reply = reader.get(&Request::to("agent/self")).await?;
    if reply.status == 403 {
        // The list is sorted by distance, so the agent's own comes first.
        let datacenters = reader.get(&Request::to("catalog/datacenters")).await?;
        let caller = reader.get(&Request::to("acl/token/self")).await?;
        return Ok(json!({
            "Datacenter": datacenters.json::<Json>()?[0],
            "RefusedToken": caller.json::<Json>().unwrap_or_default()["AccessorID"],
        }));
    }
    let agent: Json = reply.json()?;
    let settings = &agent["DebugConfig"];
    let settings = settings.get("ACLResolverSettings").unwrap_or(settings);
    Ok(json!({
        "Datacenter": agent["Config"]["Datacenter"],
        "Version": agent["Config"]["Version"],
        "DefaultPolicy": settings["ACLDefaultPolicy"],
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
            let is_secret = key == "SecretID" || crate::acl::is_secret_key(key);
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
