//! Sharing an object shows it to a project for which Neutron does not list it yet.

use async_trait::async_trait;
use gatewright_api::Result;
use gatewright_api::store::{Change, Kind, Reader};

use super::{Api, Driver};
use crate::model::kinds::SECURITY_GROUP;
use crate::tenant::address_group::ADDRESS_GROUP;
use crate::tenant::network::NETWORK;
use crate::tenant::rbac_policy::RBAC_POLICY;

pub(crate) struct RbacPolicies;

#[async_trait]
impl Driver for RbacPolicies {
    fn kind(&self) -> &'static Kind {
        &RBAC_POLICY
    }

    /// An update that changes nothing puts the object among the planned, where the target finds it.
    async fn predict(&self, _: &Api, change: &mut Change, planned: &Reader) -> Result<Vec<Change>> {
        let mut kinds = [&SECURITY_GROUP, &ADDRESS_GROUP, &NETWORK].into_iter();
        let kind = kinds.find(|kind| kind.name == change.text("object_type"));
        let Some(kind) = kind.filter(|_| change.after.is_some()) else {
            return Ok(Vec::new());
        };
        let shared = planned.get(kind, change.text("object_id")).await?;
        Ok(Vec::from_iter(
            shared.map(|it| Change::update(kind, it.clone(), it)),
        ))
    }
}
