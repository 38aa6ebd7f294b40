//! Projects by name and by ID. A member may ask Keystone only about its own.

use std::collections::HashMap;

use gatewright_api::{Failure, Result};
use reqwest::StatusCode;
use serde_json::Value as Json;

use super::cloud::{Cloud, lacking};
use crate::model::{looks_like_id, text};

/// What a run has learnt, by ID and by name.
#[derive(Default)]
pub(super) struct Known {
    by_id: HashMap<String, Sight>,
    ids_by_name: HashMap<String, String>,
}

/// What Keystone says of a project's ID.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Sight {
    Named(String),
    Forbidden,
    Missing,
}

impl Cloud {
    /// The ID of the project with this name or ID.
    pub(super) async fn project_id(&self, reference: &str) -> Result<Option<String>> {
        if reference == self.user.project || self.user.project_name.as_deref() == Some(reference) {
            return Ok(Some(self.user.project.clone()));
        }
        if looks_like_id(reference) && self.project(reference).await? != Sight::Missing {
            return Ok(Some(reference.to_owned()));
        }
        if let Some(id) = self.project_named(reference).await? {
            return Ok(Some(id));
        }
        // Projects that come from a directory service may have IDs of any form.
        let is_id = matches!(self.project(reference).await?, Sight::Named(_));
        Ok(is_id.then(|| reference.to_owned()))
    }

    pub(super) async fn project(&self, id: &str) -> Result<Sight> {
        if let Some(name) = self.user.project_name.as_ref()
            && id == self.user.project
        {
            return Ok(Sight::Named(name.clone()));
        }
        let mut known = self.login.projects.lock().await;
        if let Some(sight) = known.by_id.get(id) {
            return Ok(sight.clone());
        }
        let sight = match self.keystone(&["projects", id], &[]).await {
            Ok(reply) => match text(&reply["project"], "name") {
                Some(name) => Sight::Named(name.to_owned()),
                None => Sight::Missing,
            },
            Err(fault) if fault.is(StatusCode::FORBIDDEN) => Sight::Forbidden,
            Err(fault) if fault.is(StatusCode::NOT_FOUND) => Sight::Missing,
            Err(fault) => return Err(fault.into()),
        };
        // A later task may find that a missing project has been made.
        if sight != Sight::Missing {
            known.by_id.insert(id.to_owned(), sight.clone());
        }
        Ok(sight)
    }

    async fn project_named(&self, name: &str) -> Result<Option<String>> {
        let mut known = self.login.projects.lock().await;
        if let Some(id) = known.ids_by_name.get(name) {
            return Ok(Some(id.clone()));
        }
        let reply = match self.keystone(&["projects"], &[("name", name)]).await {
            Err(fault) if fault.is(StatusCode::FORBIDDEN) => {
                self.keystone(&["auth", "projects"], &[]).await?
            }
            reply => reply?,
        };
        let listed = reply["projects"].as_array();
        let listed = listed.ok_or_else(|| lacking("projects"))?.iter();
        // Keystone's names ignore case.
        let named = |project: &&Json| {
            text(project, "name").is_some_and(|found| found.to_lowercase() == name.to_lowercase())
        };
        let found: Vec<_> = listed.filter(named).collect();
        let ids: Vec<_> = found.iter().filter_map(|found| text(found, "id")).collect();
        match (
            ids.as_slice(),
            found.first().and_then(|one| text(one, "name")),
        ) {
            ([id], Some(spelt)) => {
                let id = (*id).to_owned();
                known.by_id.insert(id.clone(), Sight::Named(spelt.into()));
                known.ids_by_name.insert(name.to_owned(), id.clone());
                Ok(Some(id))
            }
            ([], _) => Ok(None),
            _ => {
                let message = format!("several domains have a project `{name}`");
                Err(Failure::new(format!("{message}: {}", ids.join(", ")))
                    .remedy("give the project's ID"))
            }
        }
    }
}
