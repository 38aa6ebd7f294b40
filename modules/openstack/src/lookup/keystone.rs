//! References to domains, projects, users, groups and roles. A member may read few of them.

use gatewright_api::Result;
use gatewright_api::http::RequestError;
use gatewright_api::store::{Kind, Object, Query};
use reqwest::StatusCode;

use super::{Lookup, LookupError, require_text};
use crate::model::{looks_like_id, text};
use crate::store::REMEMBER;
use crate::tenant::domain::DOMAIN;
use crate::tenant::project::PROJECT;
use crate::tenant::role::ROLE;

impl Lookup {
    /// The domain of a Keystone object whose task names none.
    pub(crate) fn default_domain(&self) -> &str {
        text(&self.token().details["domain"], "id").unwrap_or("default")
    }

    /// The ID of the domain with this name or ID.
    pub(crate) async fn domain_id(
        &self,
        parameter: &str,
        name: &str,
    ) -> Result<String, LookupError> {
        let token = &self.token().details;
        for own in [
            &token["domain"],
            &token["project"]["domain"],
            &token["user"]["domain"],
        ] {
            if let Some(id) = text(own, "id")
                && (id == name || text(own, "name").is_some_and(|own| is_same_name(own, name)))
            {
                return Ok(id.to_owned());
            }
        }
        let domain = self.in_keystone(&DOMAIN, parameter, name, None).await?;
        Ok(domain.text("id").to_owned())
    }

    /// [`Lookup::domain_id`] for a parameter that may be left out.
    pub(crate) async fn given_domain(
        &self,
        parameter: &str,
        name: &Option<String>,
    ) -> Result<Option<String>, LookupError> {
        match name {
            Some(name) => self.domain_id(parameter, name).await.map(Some),
            None => Ok(None),
        }
    }

    /// The ID of the project with this ID, name or `DOMAIN/NAME`. A name is sought in the domain
    /// with the ID `domain`, else everywhere.
    pub(crate) async fn project_id(
        &self,
        parameter: &str,
        name: &str,
        domain: Option<&str>,
    ) -> Result<String, LookupError> {
        let own = &self.token().details["project"];
        let is_own_name = own["name"] == name && domain.is_none_or(|id| own["domain"]["id"] == id);
        if let Some(id) = text(own, "id").filter(|id| *id == name || is_own_name) {
            return Ok(id.to_owned());
        }
        let found = match self.in_keystone(&PROJECT, parameter, name, domain).await {
            Err(LookupError::Missing(failure)) => match self.qualified(parameter, name).await? {
                Some(project) => project,
                None if self.token().is_admin => return Err(LookupError::Missing(failure)),
                None => {
                    let remedy =
                        "a member can give only its own projects by name; give another's ID";
                    return Err(LookupError::Missing(failure.remedy(remedy)));
                }
            },
            found => found?,
        };
        Ok(found.text("id").to_owned())
    }

    /// [`Lookup::project_id`] for the parameter `project`, which may be left out.
    pub(crate) async fn given_project(
        &self,
        name: &Option<String>,
    ) -> Result<Option<String>, LookupError> {
        match name {
            Some(name) => self.project_id("project", name, None).await.map(Some),
            None => Ok(None),
        }
    }

    async fn qualified(&self, parameter: &str, name: &str) -> Result<Option<Object>> {
        let parts = name.split_once('/');
        let Some((domain, name)) = parts.filter(|(a, b)| !a.is_empty() && !b.is_empty()) else {
            return Ok(None);
        };
        let find = async {
            let domain = self.domain_id(parameter, domain).await?;
            self.in_keystone(&PROJECT, parameter, name, Some(&domain))
                .await
        };
        match find.await {
            Ok(project) => {
                self.qualify(project.text("id"));
                Ok(Some(project))
            }
            Err(LookupError::Missing(_)) => Ok(None),
            // A member may not look domains up.
            Err(LookupError::Failed(_)) if !self.token().is_admin => Ok(None),
            Err(LookupError::Failed(failure)) => Err(failure),
        }
    }

    /// The object with this ID, or else the one of this name: in the domain with the ID `domain`,
    /// else among all that the caller sees.
    pub(crate) async fn in_keystone(
        &self,
        kind: &'static Kind,
        parameter: &str,
        name: &str,
        domain: Option<&str>,
    ) -> Result<Object, LookupError> {
        require_text(parameter, name)?;
        let mut found = Vec::new();
        if looks_like_id(name) {
            found = match self.search(kind, Query::all().with("id", name)).await {
                // A member may use another project's ID, though it may not read that project.
                Err(fault) if fault.is(StatusCode::FORBIDDEN) => {
                    vec![Object::default().with("id", Some(name))]
                }
                found => found?,
            };
        }
        if found.is_empty() {
            let by_name = Query::all().with("name", name);
            found = self
                .search(kind, by_name.with_some("domain_id", domain))
                .await?;
        }
        // What comes from a directory service may have an ID of any form.
        if found.is_empty() && !looks_like_id(name) {
            found = match self.search(kind, Query::all().with("id", name)).await {
                Err(fault) if fault.is(StatusCode::FORBIDDEN) => Vec::new(),
                found => found?,
            };
        }
        self.exactly_one(kind, parameter, name, found).await
    }

    /// Projects, domains and roles are looked up once in a run.
    pub(super) async fn search(
        &self,
        kind: &'static Kind,
        mut query: Query,
    ) -> Result<Vec<Object>, RequestError> {
        if [&PROJECT, &DOMAIN, &ROLE].contains(&kind) {
            query = query.option(REMEMBER, "");
        }
        self.reader.find(kind, &query).await
    }
}

/// Keystone's names ignore case.
fn is_same_name(first: &str, second: &str) -> bool {
    first.to_lowercase() == second.to_lowercase()
}
