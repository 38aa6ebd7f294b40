//! What is particular to projects: a member can list only its own, and Neutron gives each a group.

use async_trait::async_trait;
use gatewright_api::Result;
use gatewright_api::http::Fault;
use gatewright_api::store::{Kind, Object, Query};
use reqwest::StatusCode;

use super::{Api, Driver};
use crate::tenant::project::PROJECT;

pub(crate) struct Projects;

#[async_trait]
impl Driver for Projects {
    fn kind(&self) -> &'static Kind {
        &PROJECT
    }

    async fn find(&self, api: &Api, query: &Query) -> Result<Vec<Object>, Fault> {
        match api.list(&PROJECT, query).await {
            Err(fault) if fault.is(StatusCode::FORBIDDEN) && query.value("id").is_none() => {
                api.list_at(&PROJECT, &["auth", "projects"], query).await
            }
            found => found,
        }
    }
}
