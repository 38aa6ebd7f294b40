//! The parameters that give a role or a token its rights, and their form on the wire.

use std::collections::HashSet;

use gatewright_api::{Failure, Fields, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{Kind, Object};

/// The fields that carry rights.
pub(crate) const FIELDS: [&str; 5] = [
    "Policies",
    "Roles",
    "ServiceIdentities",
    "NodeIdentities",
    "TemplatedPolicies",
];

/// The fields that point at other objects.
pub(crate) const LINKS: [(&str, Kind); 2] = [("Policies", Kind::Policy), ("Roles", Kind::Role)];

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
    pub(crate) fn add_to(self, object: Object) -> Result<Object> {
        let services = self.service_identities.map(without_narrower);
        let service = |service: ServiceIdentity| {
            let datacenters = service.datacenters.filter(|listed| !listed.is_empty());
            Object::default()
                .with("ServiceName", Some(service.service_name))
                .with("Datacenters", datacenters)
        };
        let node = |node: NodeIdentity| json!({ "NodeName": node.node_name, "Datacenter": node.datacenter });
        let template = |policy: TemplatedPolicy| {
            let variables = policy.template_variables.filter(|given| !given.is_empty());
            Object::default()
                .with("TemplateName", Some(policy.template_name))
                .with("TemplateVariables", variables)
        };
        Ok(object
            .with("Policies", links("policies", self.policies)?)
            .with("ServiceIdentities", each(services, service))
            .with("NodeIdentities", each(self.node_identities, node))
            .with("TemplatedPolicies", each(self.templated_policies, template)))
    }
}

/// An identity that holds everywhere absorbs those of its service that name datacenters.
fn without_narrower(mut identities: Vec<ServiceIdentity>) -> Vec<ServiceIdentity> {
    let is_wide = |identity: &ServiceIdentity| identity.datacenters.iter().all(Vec::is_empty);
    let wide = identities.iter().filter(|identity| is_wide(identity));
    let wide: HashSet<_> = wide.map(|identity| identity.service_name.clone()).collect();
    identities.retain(|identity| is_wide(identity) || !wide.contains(&identity.service_name));
    identities
}

fn each<T, U: Into<Json>>(items: Option<Vec<T>>, convert: impl Fn(T) -> U) -> Option<Json> {
    items.map(|items| items.into_iter().map(convert).collect())
}

pub(crate) fn links(parameter: &str, links: Option<Vec<Link>>) -> Result<Option<Json>> {
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let link = |link: Link| match (given(link.name), given(link.id)) {
        (Some(name), None) => Ok(json!({ "Name": name })),
        (None, Some(id)) => Ok(json!({ "ID": id })),
        _ => Err(Failure::new(format!(
            "each entry of `{parameter}` needs either `name` or `id`, and not both"
        ))
        .parameter(parameter)),
    };
    links
        .map(|links| links.into_iter().map(link).collect())
        .transpose()
}
