//! The parameters that give a role or a token its rights, and their form on the wire.

use std::collections::{BTreeMap, BTreeSet};

use gatewright_api::store::{Kind, Object};
use gatewright_api::{Failure, Fields, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::same;

/// The fields that carry rights.
pub(crate) const FIELDS: [&str; 5] = [
    "Policies",
    "Roles",
    "ServiceIdentities",
    "NodeIdentities",
    "TemplatedPolicies",
];

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Link {
    /// Its name.
    name: Option<String>,
    /// Its ID, in place of the name.
    id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct ServiceIdentity {
    /// The service.
    #[schemars(extend("x-aliases" = ["name"]))]
    service_name: String,
    /// Where the identity holds. Default: everywhere.
    #[schemars(extend("x-refuses-blank" = true))]
    datacenters: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
struct NodeIdentity {
    /// The node.
    #[schemars(extend("x-aliases" = ["name"]))]
    node_name: String,
    /// The node's datacenter.
    datacenter: String,
}

#[derive(Deserialize, JsonSchema)]
struct TemplatedPolicy {
    /// The template, such as `builtin/service`.
    template_name: String,
    /// The template's variables, such as `name`.
    template_variables: Option<Fields>,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Grants {
    /// The linked policies. Left out, they stay; `[]` removes them all.
    policies: Option<Vec<Link>>,
    /// The services that it may act as. Left out, they stay; `[]` removes them all.
    service_identities: Option<Vec<ServiceIdentity>>,
    /// The nodes that it may act as (Consul 1.8.1). Left out, they stay; `[]` removes them all.
    node_identities: Option<Vec<NodeIdentity>>,
    /// Policies made from templates (Consul 1.17). Left out, they stay; `[]` removes them all.
    templated_policies: Option<Vec<TemplatedPolicy>>,
}

impl Grants {
    pub(crate) fn add_to(&self, object: Object) -> Result<Object> {
        let node =
            |it: &NodeIdentity| json!({ "NodeName": it.node_name, "Datacenter": it.datacenter });
        let template = |policy: &TemplatedPolicy| {
            let variables = policy.template_variables.clone();
            Object::from(json!({ "TemplateName": policy.template_name }))
                .with("TemplateVariables", variables.filter(|it| !it.is_empty()))
        };
        Ok(object
            .with("Policies", links("policies", self.policies.as_deref())?)
            .with(
                "ServiceIdentities",
                self.service_identities.as_deref().map(merged),
            )
            .with(
                "NodeIdentities",
                each(self.node_identities.as_deref(), node),
            )
            .with(
                "TemplatedPolicies",
                each(self.templated_policies.as_deref(), template),
            ))
    }
}

/// One identity for each service, as the server keeps them. One that holds everywhere absorbs
/// those that name datacenters.
fn merged(identities: &[ServiceIdentity]) -> Json {
    let mut services: BTreeMap<&str, Option<BTreeSet<&str>>> = BTreeMap::new();
    for identity in identities {
        let known = services
            .entry(&identity.service_name)
            .or_insert(Some(BTreeSet::new()));
        match (known, identity.datacenters.as_deref()) {
            (Some(known), Some(more @ [_, ..])) => known.extend(more.iter().map(String::as_str)),
            (known, _) => *known = None,
        }
    }
    let entries = services.into_iter().map(|(name, datacenters)| {
        Object::from(json!({ "ServiceName": name }))
            .with("Datacenters", datacenters.map(Json::from_iter))
    });
    entries.collect()
}

fn each<T, U: Into<Json>>(items: Option<&[T]>, convert: impl Fn(&T) -> U) -> Option<Json> {
    items.map(|items| items.iter().map(convert).collect())
}

pub(crate) fn links(parameter: &str, links: Option<&[Link]>) -> Result<Option<Json>> {
    let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
    let link = |link: &Link| match (given(&link.name), given(&link.id)) {
        (Some(name), None) => Ok(json!({ "Name": name })),
        (None, Some(id)) => Ok(json!({ "ID": id })),
        _ => Err(Failure::new(format!(
            "each entry of `{parameter}` needs either `name` or `id`, and not both"
        ))
        .parameter(parameter)),
    };
    links
        .map(|links| links.iter().map(link).collect())
        .transpose()
}

/// Whether a task's fields say anything of rights, if only that there are none.
pub(crate) fn gives_rights(fields: &Object) -> bool {
    FIELDS.iter().any(|field| fields.has(field))
}

pub(crate) fn has_rights(object: &Object) -> bool {
    FIELDS.iter().any(|field| !object.list(field).is_empty())
}

/// The noun and name of each link of a planned object that lacks its target's ID or name.
pub(crate) fn dangling(kind: &Kind, object: &Object) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for (field, target) in kind
        .fields
        .iter()
        .filter_map(|it| Some((it.name, it.target()?)))
    {
        let links = object.list(field).iter();
        let dangling = links.filter(|link| link["ID"].is_null() || link["Name"].is_null());
        found.extend(dangling.map(|link| (target.noun(), same::entry(link))));
    }
    found
}
