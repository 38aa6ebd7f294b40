//! References to networks, subnets and what else Neutron has, where names are not unique.

use std::collections::BTreeSet;

use gatewright_api::Result;
use gatewright_api::store::{Kind, Object, Query};
use serde_json::Value as Json;

use super::{Lookup, LookupError, require_text};
use crate::model::looks_like_id;
use crate::store::AFTER_RACES;
use crate::tenant::rbac_policy::is_shared_with;

/// Where a name is sought: first in a project, by its ID, and then further.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Scope<'a> {
    /// Then among what is shared with it or external.
    ThenShared(&'a str),
    /// Then among all that the caller sees.
    ThenAll(&'a str),
}

impl Lookup {
    /// The scope for a task's references: its `project`, by ID, or else the token's.
    pub(crate) fn scope<'a>(&'a self, project: Option<&'a str>) -> Result<Scope<'a>> {
        Ok(match project {
            Some(project) => Scope::ThenShared(project),
            None => Scope::ThenAll(self.home()?),
        })
    }

    /// The object with this ID, or else the one of this name in `scope`.
    pub(crate) async fn in_neutron(
        &self,
        kind: &'static Kind,
        parameter: &str,
        name: &str,
        scope: Scope<'_>,
    ) -> Result<Object, LookupError> {
        let names = [name.to_owned()];
        let found = self.all_in_neutron(kind, parameter, &names, scope, Query::all());
        Ok(found.await?.pop().unwrap_or_default())
    }

    /// The ID for a name, or the IDs for a list of names, sorted and each once.
    pub(crate) async fn ids_in_neutron(
        &self,
        kind: &'static Kind,
        parameter: &str,
        given: &Json,
        scope: Scope<'_>,
    ) -> Result<Json, LookupError> {
        if let Some(name) = given.as_str() {
            let found = self.in_neutron(kind, parameter, name, scope).await?;
            return Ok(found.text("id").into());
        }
        let names = given.as_array().into_iter().flatten();
        let names = Vec::from_iter(names.filter_map(Json::as_str).map(str::to_owned));
        let found = self.all_in_neutron(kind, parameter, &names, scope, Query::all());
        let found = found.await?;
        Ok(Json::from_iter(BTreeSet::from_iter(
            found.iter().map(|it| it.text("id")),
        )))
    }

    /// [`Lookup::in_neutron`] for each of `names`, among the objects that `among` admits.
    pub(crate) async fn all_in_neutron(
        &self,
        kind: &'static Kind,
        parameter: &str,
        names: &[String],
        scope: Scope<'_>,
        among: Query,
    ) -> Result<Vec<Object>, LookupError> {
        let (Scope::ThenShared(project) | Scope::ThenAll(project)) = scope;
        for name in names {
            require_text(parameter, name)?;
        }
        let ids = names.iter().filter(|name| looks_like_id(name));
        let by_id = Query::all().with_any("id", ids.map(|id| id.to_ascii_lowercase()));
        let by_id = self.reader.find(kind, &by_id).await?;
        let with_id = |name: &str| {
            by_id
                .iter()
                .find(|it| it.text("id").eq_ignore_ascii_case(name))
        };
        let others = names.iter().filter(|name| with_id(name).is_none());
        let by_name = among.with_any("name", others).option(AFTER_RACES, "");
        let by_name = self.reader.find(kind, &by_name).await?;

        let mut objects = Vec::new();
        for name in names {
            let named = || by_name.iter().filter(|it| it.text("name") == name);
            let mut found = Vec::from_iter(with_id(name).cloned());
            if found.is_empty() {
                found.extend(
                    named()
                        .filter(|it| it.text("project_id") == project)
                        .cloned(),
                );
            }
            if found.is_empty() {
                for object in named().collect::<Vec<_>>() {
                    if self.is_within(kind, object, scope).await? {
                        found.push(object.clone());
                    }
                }
            }
            objects.push(self.exactly_one(kind, parameter, name, found).await?);
        }
        Ok(objects)
    }

    async fn is_within(&self, kind: &Kind, object: &Object, scope: Scope<'_>) -> Result<bool> {
        match scope {
            // A member sees only what is shared with it.
            Scope::ThenShared(project) if self.token().is_admin => {
                is_shared_with(kind, object, project, &self.reader).await
            }
            Scope::ThenShared(_) | Scope::ThenAll(_) => Ok(true),
        }
    }
}
