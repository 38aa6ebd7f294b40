//! Projects by name and by ID. A member may ask Keystone only about its own.

use std::collections::HashMap;
use std::sync::Arc;

use gatewright_api::{Failure, Result};
use reqwest::StatusCode;
use serde_json::Value as Json;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::{Cloud, SIDE_BY_SIDE, is_missing_or_forbidden, lacking, waves};
use crate::config::Service;
use crate::model::{looks_like_id, text};

/// What a run has learnt, by ID and by name.
#[derive(Default)]
pub(super) struct Known {
    by_id: Answers<Sight>,
    ids_by_name: Answers<String>,
}

/// Whoever asks a question holds its place, so that others wait for that answer alone.
struct Answers<T>(Mutex<HashMap<String, Arc<Mutex<Option<T>>>>>);

impl<T> Default for Answers<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Answers<T> {
    async fn place(&self, question: &str) -> OwnedMutexGuard<Option<T>> {
        let place = Arc::clone(self.0.lock().await.entry(question.to_owned()).or_default());
        place.lock_owned().await
    }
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
        if [self.token.project_id(), self.token.project_name()].contains(&Some(reference)) {
            return Ok(self.token.project_id().map(str::to_owned));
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
        if let Some(name) = self.token.project_name()
            && Some(id) == self.token.project_id()
        {
            return Ok(Sight::Named(name.to_owned()));
        }
        let mut known = self.login.projects.by_id.place(id).await;
        if let Some(sight) = &*known {
            return Ok(sight.clone());
        }
        let sight = match self.get(Service::Identity, &["projects", id], &[]).await {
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
            *known = Some(sight.clone());
        }
        Ok(sight)
    }

    pub(super) async fn projects(&self, ids: &[String]) -> Result<Vec<Sight>> {
        let mut unknown = 0;
        for id in ids {
            unknown += usize::from(self.login.projects.by_id.place(id).await.is_none());
        }
        if unknown > SIDE_BY_SIDE && self.token.is_admin {
            self.learn_all_projects().await?;
        }
        let mut sights = Vec::new();
        let work = waves(ids.iter().map(|id| self.project(id)));
        for wave in work {
            for sight in wave.await {
                sights.push(sight?);
            }
        }
        Ok(sights)
    }

    /// Only saves requests: what the list lacks is then asked for by itself.
    async fn learn_all_projects(&self) -> Result<()> {
        let reply = match self.get(Service::Identity, &["projects"], &[]).await {
            Err(fault) if is_missing_or_forbidden(&fault) => return Ok(()),
            reply => reply?,
        };
        let listed = reply["projects"].as_array().map_or(&[][..], Vec::as_slice);
        for project in listed {
            self.note_project(project).await;
        }
        Ok(())
    }

    async fn note_project(&self, project: &Json) {
        if let (Some(id), Some(name)) = (text(project, "id"), text(project, "name")) {
            *self.login.projects.by_id.place(id).await = Some(Sight::Named(name.to_owned()));
        }
    }

    async fn project_named(&self, name: &str) -> Result<Option<String>> {
        let mut known = self.login.projects.ids_by_name.place(name).await;
        if let Some(id) = &*known {
            return Ok(Some(id.clone()));
        }
        let reply = match self
            .get(Service::Identity, &["projects"], &[("name", name)])
            .await
        {
            Err(fault) if fault.is(StatusCode::FORBIDDEN) => {
                self.get(Service::Identity, &["auth", "projects"], &[])
                    .await?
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
        match found[..] {
            [] => Ok(None),
            [project] => {
                self.note_project(project).await;
                *known = text(project, "id").map(str::to_owned);
                Ok(known.clone())
            }
            _ => {
                let ids = Vec::from_iter(found.iter().filter_map(|found| text(found, "id")));
                let message = format!("several domains have a project `{name}`");
                Err(Failure::new(format!("{message}: {}", ids.join(", ")))
                    .remedy("give the project's ID"))
            }
        }
    }
}
