//! The fields of a snapshot's objects that decide access. Consul sends null for an empty list.

use serde::Deserialize;
use serde_json::Value as Json;

#[derive(Deserialize)]
pub(super) struct Records {
    pub(super) agent: Vec<Agent>,
    pub(super) policies: Vec<Policy>,
    pub(super) roles: Vec<Role>,
    pub(super) tokens: Vec<Token>,
    /// The rules that the server made of each template in use.
    pub(super) templated_policies: Vec<Template>,
}

/// What only the audit needs.
#[derive(Deserialize)]
pub(super) struct Surroundings {
    pub(super) agent: Vec<Agent>,
    pub(super) binding_rules: Vec<BindingRule>,
    pub(super) nodes: Vec<Node>,
}

/// Our summary of the agent that was asked.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Agent {
    pub(super) datacenter: String,
    pub(super) default_policy: Option<String>,
    /// The caller's accessor, if the agent would not show it its settings.
    pub(super) refused_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Policy {
    #[serde(rename = "ID")]
    pub(super) id: String,
    pub(super) name: String,
    #[serde(default)]
    pub(super) rules: String,
    pub(super) datacenters: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Role {
    #[serde(rename = "ID")]
    pub(super) id: String,
    pub(super) name: String,
    #[serde(flatten)]
    pub(super) grants: Grants,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Token {
    #[serde(rename = "AccessorID")]
    pub(super) accessor_id: String,
    pub(super) description: Option<String>,
    #[serde(default)]
    pub(super) local: bool,
    #[serde(default)]
    pub(super) create_index: u64,
    pub(super) expiration_time: Option<String>,
    pub(super) roles: Option<Vec<Link>>,
    /// Only a legacy token has them.
    pub(super) rules: Option<String>,
    #[serde(flatten)]
    pub(super) grants: Grants,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Grants {
    pub(super) policies: Option<Vec<Link>>,
    pub(super) service_identities: Option<Vec<ServiceIdentity>>,
    pub(super) node_identities: Option<Vec<NodeIdentity>>,
    pub(super) templated_policies: Option<Vec<Template>>,
}

#[derive(Deserialize)]
pub(super) struct Link {
    #[serde(rename = "ID", default)]
    pub(super) id: String,
    /// Counts only in a planned link that has no ID yet.
    #[serde(rename = "Name", default)]
    pub(super) name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct ServiceIdentity {
    pub(super) service_name: String,
    pub(super) datacenters: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct NodeIdentity {
    pub(super) node_name: String,
    pub(super) datacenter: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Template {
    pub(super) template_name: String,
    #[serde(default)]
    pub(super) template_variables: Json,
    pub(super) datacenters: Option<Vec<String>>,
    /// Only in [`Records::templated_policies`].
    pub(super) rules: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct BindingRule {
    pub(super) bind_type: String,
    pub(super) bind_name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Node {
    pub(super) node: String,
    pub(super) tagged_addresses: Option<Json>,
}

impl Template {
    /// The template and its variables' values: `builtin/service web`.
    pub(super) fn label(&self) -> String {
        let variables = self.template_variables.as_object().into_iter().flatten();
        let values = variables.filter_map(|(_, value)| value.as_str());
        let words: Vec<_> = [&*self.template_name].into_iter().chain(values).collect();
        words.join(" ").trim_end().to_owned()
    }
}
