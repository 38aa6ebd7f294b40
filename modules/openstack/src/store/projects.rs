//! What is particular to projects: a member can list only its own, Neutron gives each a group, and
//! other services keep what a deleted one had.

use async_trait::async_trait;
use gatewright_api::Result;
use gatewright_api::http::RequestError;
use gatewright_api::store::{Change, Kind, Leftovers, Object, Query, Reader, Store};
use gatewright_api::table::printable;
use reqwest::StatusCode;

use super::quotas::DEFAULTS;
use super::security_groups::{default_group, is_untouched_default};
use super::{Api, Driver, service_of};
use crate::client::is_missing_or_forbidden;
use crate::config::Service;
use crate::model::kinds::SECURITY_GROUP;
use crate::tenant::address_group::ADDRESS_GROUP;
use crate::tenant::network::NETWORK;
use crate::tenant::port::PORT;
use crate::tenant::project::PROJECT;
use crate::tenant::quota::{COMPUTE_QUOTA, NETWORK_QUOTA, VOLUME_QUOTA};
use crate::tenant::rbac_policy::RBAC_POLICY;
use crate::tenant::router::ROUTER;
use crate::tenant::subnet::SUBNET;

pub(crate) struct Projects;

#[async_trait]
impl Driver for Projects {
    fn kind(&self) -> &'static Kind {
        &PROJECT
    }

    async fn find(&self, api: &Api, query: &Query) -> Result<Vec<Object>, RequestError> {
        match api.list(&PROJECT, query).await {
            Err(fault) if fault.is(StatusCode::FORBIDDEN) && query.value("id").is_none() => {
                api.list_at(&PROJECT, &["auth", "projects"], query).await
            }
            found => found,
        }
    }

    async fn predict(&self, api: &Api, change: &mut Change, _: &Reader) -> Result<Vec<Change>> {
        let reaches_neutron =
            api.cloud.token.project_id().is_some() && api.cloud.server(Service::Network).is_some();
        if change.before.is_none() && reaches_neutron {
            return default_group(api, change.id()).await;
        }
        Ok(Vec::new())
    }
}

/// What stays under a project's ID when Keystone deletes the project.
pub(super) async fn leftovers(api: &Api, project: &str, reader: &Reader) -> Result<Leftovers> {
    let mut left = Leftovers::default();
    if api.cloud.server(Service::Network).is_none() {
        return Ok(left);
    }
    if !api.caller().sees_all {
        let unknown = "whatever it has in Neutron, which only a project's admin login can list";
        left.stranded.push(unknown.to_owned());
        return Ok(left);
    }
    for (kind, field) in [
        (&NETWORK, "project_id"),
        (&SUBNET, "project_id"),
        (&ROUTER, "project_id"),
        (&PORT, "project_id"),
        (&ADDRESS_GROUP, "project_id"),
        (&RBAC_POLICY, "target_tenant"),
    ] {
        let found = match reader.find(kind, &Query::all().with(field, project)).await {
            // The cloud lacks this extension.
            Err(fault) if fault.is(StatusCode::NOT_FOUND) => continue,
            found => found?,
        };
        left.stranded
            .extend(found.iter().map(|it| in_words(kind, it)));
    }
    for group in groups_of(project, reader).await? {
        if is_untouched_default(api, &group, reader).await? {
            left.untouched.push(Change::delete(&SECURITY_GROUP, group));
        } else {
            left.stranded.push(in_words(&SECURITY_GROUP, &group));
        }
    }
    for kind in [&NETWORK_QUOTA, &COMPUTE_QUOTA, &VOLUME_QUOTA] {
        if api.cloud.server(service_of(kind)).is_some()
            && has_own_limits(kind, project, reader).await?
        {
            left.stranded.push(format!("its {}", kind.noun()));
        }
    }
    Ok(left)
}

/// Lists every project's groups: Neutron makes a default group for a project that it is asked about.
async fn groups_of(project: &str, reader: &Reader) -> Result<Vec<Object>, RequestError> {
    let owners = Query::all()
        .option("fields", "id")
        .option("fields", "project_id")
        .option("fields", "tenant_id");
    let all = reader.find(&SECURITY_GROUP, &owners).await?;
    let own = all.iter().filter(|it| it.text("project_id") == project);
    let by_id = Query::all().with_any("id", own.map(|it| it.text("id")));
    reader.find(&SECURITY_GROUP, &by_id).await
}

async fn has_own_limits(kind: &'static Kind, project: &str, reader: &Reader) -> Result<bool> {
    let (own, defaults) = match reader.get(kind, project).await {
        Err(fault) if is_missing_or_forbidden(&fault) => return Ok(false),
        own => (own?, reader.get(kind, DEFAULTS).await?),
    };
    let limits = |quota: Option<Object>| quota.map(|it| it.with("id", Some("")));
    Ok(limits(own) != limits(defaults))
}

fn in_words(kind: &Kind, object: &Object) -> String {
    let name = Some(object.text("name")).filter(|name| !name.is_empty());
    format!(
        "{} {}",
        kind.noun(),
        printable(name.unwrap_or(kind.id_of(object)))
    )
}
