use gatewright_api::store::{Field, Kind, Object, Query, Reader};
use gatewright_api::{About, Failure, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::address_group::ADDRESS_GROUP;
use super::info::Filters;
use super::network::NETWORK;
use super::project::PROJECT;
use super::{Declared, Listed, Place, Search, at_most_one_of};
use crate::lookup::{Lookup, LookupError};
use crate::model::kinds::SECURITY_GROUP;
use crate::modules::OPENSTACK;

pub(crate) const EVERYONE: &str = "*";
pub(crate) const SHARED: &str = "access_as_shared";

#[rustfmt::skip]
pub(crate) static RBAC_POLICY: Kind = Kind {
    name: "rbac_policy",
    service: "network",
    path: "rbac-policies",
    key: &["object_type", "object_id", "action", "target_tenant"],
    fields: &[
        Field::new("object_type").fixed(),
        Field::new("object_id").belongs_to_one_of(&[&NETWORK, &SECURITY_GROUP, &ADDRESS_GROUP]),
        Field::new("action").fixed(),
        Field::new("target_tenant").parameter("target_project_id").refers_to(&PROJECT),
        Field::new("project_id").refers_to(&PROJECT).at_creation(),
    ],
    ..Kind::NAMED
};

/// Lets a project use another project's network or group, or stops it. Each policy is for one
/// project, and leaves the others' alone.
#[derive(Deserialize, Serialize, JsonSchema)]
pub(super) struct RbacPolicy {
    /// The ID of a policy that exists. Without it, the type, object, action and target find it.
    #[schemars(extend("x-aliases" = ["policy_id"]))]
    id: Option<String>,
    /// The kind of the object, such as `network`, `security_group` or `address_group`.
    object_type: Option<String>,
    /// The ID of the object.
    object_id: Option<String>,
    /// What the target may do with it.
    action: Option<Action>,
    /// The ID or name of the project that may use it.
    target_project_id: Option<String>,
    /// Whether every project may use it, in place of `target_project_id`.
    #[serde(default)]
    target_all_project: bool,
    /// The ID or name of the project that owns a new policy. Left out, it is the token's.
    project_id: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    AccessAsShared,
    AccessAsExternal,
}

impl RbacPolicy {
    async fn target(&self, lookup: &Lookup) -> Result<Option<String>, LookupError> {
        Ok(match self.target_project_id.as_deref() {
            Some(EVERYONE) => Some(EVERYONE.to_owned()),
            Some(name) => Some(lookup.project_id("target_project_id", name, None).await?),
            None => self.target_all_project.then(|| EVERYONE.to_owned()),
        })
    }
}

impl Declared for RbacPolicy {
    const KIND: &Kind = &RBAC_POLICY;
    const ABOUT: About = About {
        name: "neutron_rbac_policy",
        summary: "Share a network or a group with a project",
        examples: "\
- openstack.cloud.neutron_rbac_policy:
    cloud: admin
    object_type: network
    object_id: '{{ made.id }}'
    action: access_as_shared
    target_project_id: shop",
        command_examples: "gatewright openstack neutron-rbac-policy --id $POLICY --state absent",
        returns: &[
            ("rbac_policy", "The policy, unless absent."),
            ("policy", "The same."),
        ],
        ..OPENSTACK
    };

    fn check(&self) -> Result<()> {
        at_most_one_of(self, ["target_project_id", "target_all_project"])?;
        let is_given = |text: &Option<String>| text.as_ref().is_some_and(|it| !it.is_empty());
        let has_object = is_given(&self.object_type) && is_given(&self.object_id);
        let has_target = self.target_all_project || is_given(&self.target_project_id);
        if is_given(&self.id)
            || self.id.is_none() && has_object && has_target && self.action.is_some()
        {
            return Ok(());
        }
        let remedy = "give `id`, or `object_type`, `object_id`, `action` and `target_project_id`";
        Err(Failure::new("the task does not say which policy it is about").remedy(remedy))
    }

    async fn place(&self, lookup: &Lookup) -> Result<Place, LookupError> {
        if let Some(id) = &self.id {
            return Ok(Place::default().with("id", id.as_str()));
        }
        let target = match self.target(lookup).await {
            // A deleted project leaves its policies behind, under its ID.
            Err(LookupError::Missing(why)) => {
                let gone = self.target_project_id.clone().unwrap_or_default();
                let left = Query::all().with("target_tenant", &gone);
                if lookup.reader.find(&RBAC_POLICY, &left).await?.is_empty() {
                    return Err(LookupError::Missing(why));
                }
                Some(gone)
            }
            target => target?,
        };
        Ok(Place::default()
            .with("object_type", self.object_type.clone())
            .with("object_id", self.object_id.clone())
            .with("action", json!(self.action))
            .with("target_tenant", target))
    }

    async fn complete(
        &self,
        wanted: &mut Object,
        _: Option<&Object>,
        lookup: &Lookup,
    ) -> Result<()> {
        if let Some(target) = self.target(lookup).await? {
            wanted.set("target_tenant", target);
        }
        if let Some(owner) = &self.project_id {
            wanted.set(
                "project_id",
                lookup.project_id("project_id", owner, None).await?,
            );
        }
        Ok(())
    }
}

/// Lists the RBAC policies that you can see and that match every parameter given.
#[derive(Deserialize, JsonSchema)]
pub(super) struct PolicyFilters {
    /// The ID of a policy.
    policy_id: Option<String>,
    /// The kind of the object, such as `network`.
    object_type: Option<String>,
    /// The ID of the object.
    object_id: Option<String>,
    /// What the target may do with it.
    action: Option<Action>,
    /// The name or ID of the project that owns the policy.
    #[schemars(extend("x-aliases" = ["project_id"]))]
    project: Option<String>,
    /// The ID of the project that may use the object, or `*`.
    target_project_id: Option<String>,
}

impl Filters for PolicyFilters {
    async fn search(&self, lookup: &Lookup) -> Result<Search, LookupError> {
        Ok(Search::default()
            .with("id", self.policy_id.clone())
            .with("object_type", self.object_type.clone())
            .with("object_id", self.object_id.clone())
            .with("action", json!(self.action).as_str().map(str::to_owned))
            .with("project_id", lookup.given_project(&self.project).await?)
            .with("target_tenant", self.target_project_id.clone()))
    }
}

impl Listed for RbacPolicy {
    const KIND: &Kind = &RBAC_POLICY;
    const ABOUT: About = About {
        name: "neutron_rbac_policies_info",
        summary: "List what is shared with which project",
        examples: "- openstack.cloud.neutron_rbac_policies_info: {cloud: admin, object_type: network}",
        command_examples: "gatewright openstack neutron-rbac-policies-info --cloud admin",
        returns: &[
            ("rbac_policies", "The policies that match."),
            ("policies", "The same."),
        ],
        ..OPENSTACK
    };
    type Filters = PolicyFilters;
}

/// The project that a policy shares its object with. `None` if it grants something else.
pub(crate) fn share_target(policy: &serde_json::Value) -> Option<&str> {
    let target = policy["target_tenant"].as_str();
    target.filter(|_| policy["action"] == SHARED)
}

/// Whether `project` may use an object that another project owns. A subnet goes with its network.
pub(crate) async fn is_shared_with(
    kind: &Kind,
    object: &Object,
    project: &str,
    reader: &Reader,
) -> Result<bool> {
    let network;
    let mut shared = object;
    if kind.name == "subnet" {
        network = reader
            .get(&NETWORK, object.text("network_id"))
            .await?
            .unwrap_or_default();
        shared = &network;
    }
    let is_network = ["subnet", "network"].contains(&kind.name);
    let is_for_all = shared.get("shared") == true || shared.get("router:external") == true;
    if is_network && (is_for_all || shared.text("project_id") == project) {
        return Ok(true);
    }
    let policies = Query::all().with("object_id", shared.text("id"));
    let policies = policies.with_any("target_tenant", [project, EVERYONE]);
    Ok(!reader.find(&RBAC_POLICY, &policies).await?.is_empty())
}
