//! What is particular to projects: a member can list only its own, and Neutron gives each a group.

use async_trait::async_trait;
use gatewright_api::Result;
use gatewright_api::http::RequestError;
use gatewright_api::store::{Change, Kind, Object, Query, Reader};
use reqwest::StatusCode;

use super::security_groups::default_group;
use super::{Api, Driver};
use crate::config::Service;
use crate::tenant::project::PROJECT;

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
