//! Takes a snapshot of a live cloud: one list for each kind of object.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use gatewright_api::http::RequestError;
use gatewright_api::snapshot::{Collections, Layout, Snapshot, reading};
use gatewright_api::store::{Kind, Object, Query};
use gatewright_api::{Context, Result};
use reqwest::StatusCode;
use serde_json::{Value as Json, json};

use crate::config::{Access, Service};
use crate::lookup::Lookup;
use crate::model::kinds::SECURITY_GROUP;
use crate::model::{owner, text};
use crate::store::{self, Api, Driver};
use crate::tenant::address_group::ADDRESS_GROUP;
use crate::tenant::network::NETWORK;
use crate::tenant::port::PORT;
use crate::tenant::project::PROJECT;
use crate::tenant::rbac_policy::RBAC_POLICY;
use crate::tenant::router::ROUTER;
use crate::tenant::subnet::SUBNET;

pub(super) const SYSTEM: &str = "openstack";

/// What a snapshot may lack, other than a whole collection.
pub(super) const PROJECT_NAMES: &str = "other projects' names";
pub(super) const OTHERS_PORTS: &str = "other projects' ports";

static FLOATING_IP: Kind = read_only("floating_ip", "floatingips");
static FIREWALL_GROUP: Kind = read_only("firewall_group", "firewall_groups");
static AGENT: Kind = read_only("agent", "agents");

/// Every Neutron has these. Ports come first, so that what they refer to is in the later lists.
static CORE: [&Kind; 4] = [&PORT, &NETWORK, &SUBNET, &SECURITY_GROUP];
static EXTENSIONS: [&Kind; 5] = [
    &ADDRESS_GROUP,
    &RBAC_POLICY,
    &ROUTER,
    &FLOATING_IP,
    &FIREWALL_GROUP,
];

pub(super) const LAYOUT: Layout = Layout {
    kinds: store::KINDS,
    collection,
};

/// The name under which a snapshot has the objects of one of Neutron's kinds.
fn collection(kind: &Kind) -> String {
    kind.path.replace('-', "_")
}

const fn read_only(name: &'static str, path: &'static str) -> Kind {
    Kind {
        name,
        service: "network",
        path,
        ..Kind::NAMED
    }
}

pub(crate) struct FirewallGroups;

#[async_trait]
impl Driver for FirewallGroups {
    fn kind(&self) -> &'static Kind {
        &FIREWALL_GROUP
    }

    async fn find(&self, api: &Api, query: &Query) -> Result<Vec<Object>, RequestError> {
        api.list_at(self.kind(), &["fwaas", self.kind().path], query)
            .await
    }
}

pub(super) async fn snapshot(access: &Access, context: &Context) -> Result<Snapshot> {
    let (_, lookup) = store::connect(access, context).await?;
    snapshot_through(&lookup, context).await
}

pub(super) async fn snapshot_through(lookup: &Lookup, context: &Context) -> Result<Snapshot> {
    let (mut collections, mut unreadable) = (Collections::new(), BTreeMap::new());
    for kind in CORE.into_iter().chain(EXTENSIONS) {
        let name = collection(kind);
        let _progress = reading(&name, context);
        let is_extension = EXTENSIONS.contains(&kind);
        let objects = match lookup.reader.find(kind, &Query::all()).await {
            Err(fault) if is_extension && fault.is(StatusCode::NOT_FOUND) => Vec::new(),
            Err(fault) if is_extension && fault.is(StatusCode::FORBIDDEN) => {
                unreadable.insert(name.clone(), fault.failure.to_string());
                Vec::new()
            }
            found => found?,
        };
        add(&mut collections, name, objects);
    }
    let _progress = reading("projects", context);
    let projects = projects(lookup, &collections, &mut unreadable).await?;
    collections.insert("projects".to_owned(), projects);
    collections.insert("agents".to_owned(), agents(lookup).await?);
    let is_admin = lookup.token().is_admin;
    let caller = json!({ "project_id": lookup.home()?, "is_admin": is_admin });
    collections.insert("caller".to_owned(), vec![caller]);
    if !is_admin {
        unreadable.insert(
            OTHERS_PORTS.to_owned(),
            "only an admin sees them".to_owned(),
        );
    }
    for objects in collections.values_mut() {
        objects.sort_by(|one, other| text(one, "id").cmp(&text(other, "id")));
    }
    let server = lookup.server(Service::Network).unwrap_or_default();
    Ok(Snapshot::new(SYSTEM, server, &collections, unreadable))
}

/// Rules become objects of their own, so that `diff` names each.
fn add(collections: &mut Collections, name: String, mut objects: Vec<Object>) {
    let rules = collections.entry("security_group_rules".to_owned());
    let rules = rules.or_default();
    for Object(fields) in &mut objects {
        if let Some(Json::Array(own)) = fields.shift_remove("security_group_rules") {
            rules.extend(own);
        }
        // Drivers keep what they like here, which may be a credential.
        fields.shift_remove("binding:profile");
    }
    collections.insert(name, objects.into_iter().map(Json::from).collect());
}

/// They only help to tell the back end, so it is no gap if they cannot be read.
async fn agents(lookup: &Lookup) -> Result<Vec<Json>> {
    if !lookup.token().is_admin {
        return Ok(Vec::new());
    }
    let agents = match lookup.reader.find(&AGENT, &Query::all()).await {
        Err(fault) if crate::client::is_missing_or_forbidden(&fault) => Vec::new(),
        found => found?,
    };
    let kinds: BTreeSet<_> = agents.iter().map(|it| it.text("agent_type")).collect();
    Ok(kinds.iter().map(|it| json!({ "agent_type": it })).collect())
}

/// The owners of the objects. One that is left out no longer exists, unless a gap is recorded.
async fn projects(
    lookup: &Lookup,
    collections: &Collections,
    unreadable: &mut BTreeMap<String, String>,
) -> Result<Vec<Json>> {
    let owners = collections.values().flatten().filter_map(owner);
    let ids: BTreeSet<_> = owners.map(str::to_owned).collect();
    lookup.learn(&PROJECT, Vec::from_iter(ids.clone())).await?;
    let mut projects = Vec::new();
    for id in ids {
        if let Some(name) = lookup.name(&id) {
            projects.push(json!({ "id": id, "name": name }));
        } else if !unreadable.contains_key(PROJECT_NAMES)
            && lookup.reader.get(&PROJECT, &id).await.is_err()
        {
            unreadable.insert(PROJECT_NAMES.to_owned(), "Keystone refuses them".to_owned());
        }
    }
    Ok(projects)
}
