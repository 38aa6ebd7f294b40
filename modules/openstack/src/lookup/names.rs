//! Names in place of IDs, for reports.

use std::collections::{BTreeSet, HashMap};

use gatewright_api::Result;
use gatewright_api::http::RequestError;
use gatewright_api::store::{Kind, Object, Query};
use gatewright_api::table::printable;
use parking_lot::MutexGuard;

use super::{Lookup, LookupError, names_only};
use crate::client::is_missing_or_forbidden;
use crate::config::Service;
use crate::model::{Label, Names, text};
use crate::store::{IN_PARALLEL, in_parallel, service_of};
use crate::tenant::domain::DOMAIN;
use crate::tenant::project::PROJECT;
use crate::tenant::user::USER;

pub(super) struct Name {
    own: String,
    /// The ID of a project's domain.
    domain: Option<String>,
    /// The ID of the project that owns it, if one does.
    project: Option<String>,
    /// Whether a project is shown as `DOMAIN/NAME`.
    is_qualified: bool,
}

impl Name {
    fn full(&self, all: &HashMap<String, Self>) -> String {
        let Some(domain) = self.domain.as_ref().filter(|_| self.is_qualified) else {
            return self.own.clone();
        };
        let domain = all.get(domain).map_or(domain, |domain| &domain.own);
        format!("{domain}/{}", self.own)
    }
}

/// The field that says which project or domain owns an object of this kind.
pub(crate) fn owner_field(kind: &Kind) -> Option<&'static str> {
    let fields = ["project_id", "domain_id"].into_iter();
    fields
        .filter(|_| kind.key.contains(&"name"))
        .find(|field| kind.key.contains(field))
}

impl Lookup {
    fn names(&self) -> MutexGuard<'_, HashMap<String, Name>> {
        self.names.lock()
    }

    pub(super) fn note_own_names(&self) {
        let token = &self.token().details;
        let mut project = Object::from(token["project"].clone());
        project.set("domain_id", text(&token["project"]["domain"], "id"));
        self.note(&PROJECT, &[project]);
        self.note(&USER, &[token["user"].clone().into()]);
        let domains = [
            &token["domain"],
            &token["project"]["domain"],
            &token["user"]["domain"],
        ];
        self.note(&DOMAIN, &domains.map(|domain| domain.clone().into()));
    }

    /// Takes note of the names of objects that were read.
    pub(crate) fn note(&self, kind: &'static Kind, objects: &[Object]) {
        self.reader.note(kind, objects);
        let mut names = self.names();
        for object in objects.iter().filter(|it| !it.text("name").is_empty()) {
            let name = || Name {
                own: object.text("name").to_owned(),
                domain: (*kind == PROJECT).then(|| object.text("domain_id").to_owned()),
                project: object.get("project_id").as_str().map(str::to_owned),
                is_qualified: false,
            };
            names.entry(kind.id_of(object).into()).or_insert_with(name);
        }
    }

    /// Has a project shown as `DOMAIN/NAME`.
    pub(super) fn qualify(&self, project: &str) {
        if let Some(name) = self.names().get_mut(project) {
            name.is_qualified = true;
        }
    }

    /// The name of the object with this ID, if the task has met it.
    pub(crate) fn name(&self, id: &str) -> Option<String> {
        let names = self.names();
        Some(printable(&names.get(id)?.full(&names)))
    }

    /// The names met so far, for putting rules into words.
    pub(crate) fn rule_names(&self) -> Names {
        let (names, mut known) = (self.names(), Names::default());
        for (id, name) in names.iter() {
            if name.domain.is_some() {
                known.projects.insert(id.clone(), name.full(&names));
            } else if let Some(project) = name.project.clone() {
                let (id, name) = (id.clone(), name.own.clone());
                known.labels.insert(id.clone(), Label { id, name, project });
            }
        }
        known
    }

    /// What a task can call the project with this ID: its name, `DOMAIN/NAME`, or else its ID.
    /// `None` if it no longer exists.
    pub(crate) async fn project_reference(&self, id: &str) -> Result<Option<String>> {
        self.learn(&PROJECT, vec![id.to_owned()]).await?;
        let known = self
            .names()
            .get(id)
            .map(|it| (it.own.clone(), it.domain.clone()));
        let Some((name, domain)) = known else {
            return match self.project_id("project", id, None).await {
                Err(LookupError::Missing(_)) => Ok(None),
                found => Ok(Some(found?)),
            };
        };
        let finds_it = async |name: &str| {
            let found = self.project_id("project", name, None).await;
            found.is_ok_and(|found| found == id)
        };
        if finds_it(&name).await {
            return Ok(Some(name));
        }
        self.learn(&DOMAIN, Vec::from_iter(domain.clone())).await?;
        let qualified = format!("{}/{name}", self.name_or_id(&domain.unwrap_or_default()));
        Ok(Some(if finds_it(&qualified).await {
            qualified
        } else {
            id.to_owned()
        }))
    }

    pub(crate) fn name_or_id(&self, id: &str) -> String {
        self.name(id).unwrap_or_else(|| printable(id))
    }

    /// `OWNER/NAME`, where the owner is a project or a domain.
    pub(crate) fn label(&self, object: &Object) -> String {
        let first_of = |fields: [&str; 2]| {
            let mut texts = fields.into_iter().map(|field| object.text(field));
            texts.find(|text| !text.is_empty())
        };
        let name = printable(first_of(["name", "id"]).unwrap_or_default());
        match first_of(["project_id", "domain_id"]) {
            Some(owner) => format!("{}/{name}", self.name_or_id(owner)),
            None => name,
        }
    }

    /// Learns the names of the projects and domains that own these objects.
    pub(crate) async fn learn_owners(&self, objects: &[Object]) -> Result<()> {
        let ids = |field| Vec::from_iter(objects.iter().map(|it| it.text(field).to_owned()));
        self.learn(&PROJECT, ids("project_id")).await?;
        self.learn(&DOMAIN, ids("domain_id")).await
    }

    /// Learns the names of all that an object refers to.
    pub(crate) async fn learn_references(&self, kind: &Kind, object: &Object) -> Result<()> {
        for field in kind.fields {
            let Some(target) = field.target() else {
                continue;
            };
            let listed = object.list(field.name).iter().filter_map(|id| id.as_str());
            let ids = listed.chain([object.text(field.name)]).map(str::to_owned);
            self.learn(target, ids.collect()).await?;
        }
        Ok(())
    }

    /// Learns the names of the objects with these IDs. What the caller may not read keeps its ID.
    pub(crate) async fn learn(&self, kind: &'static Kind, ids: Vec<String>) -> Result<()> {
        self.read_names(kind, ids).await?;
        if *kind == PROJECT {
            let domains = self.qualify_namesakes();
            self.read_names(&DOMAIN, domains).await?;
        }
        Ok(())
    }

    async fn read_names(&self, kind: &'static Kind, ids: Vec<String>) -> Result<()> {
        let unknown = |ids: Vec<String>| {
            let names = self.names();
            let is_unknown = |id: &String| !["", "*"].contains(&&**id) && !names.contains_key(id);
            Vec::from_iter(BTreeSet::from_iter(ids.into_iter().filter(is_unknown)))
        };
        let ids = unknown(ids);
        if service_of(kind) != Service::Identity {
            let found = self
                .reader
                .find(kind, &names_only(kind).with_any("id", ids))
                .await;
            return self.note_readable(kind, found);
        }
        // Only saves requests: what the list lacks is then asked for by itself.
        if ids.len() > IN_PARALLEL && self.token().is_admin {
            let mut all = self.search(kind, Query::all()).await;
            if let Ok(all) = &mut all {
                all.retain(|it| ids.binary_search(&it.text("id").to_owned()).is_ok());
            }
            self.note_readable(kind, all)?;
        }
        let reads = unknown(ids).into_iter();
        let reads = reads.map(|id| self.search(kind, Query::all().with("id", id)));
        for found in in_parallel(Vec::from_iter(reads)).await {
            self.note_readable(kind, found)?;
        }
        Ok(())
    }

    fn note_readable(
        &self,
        kind: &'static Kind,
        found: Result<Vec<Object>, RequestError>,
    ) -> Result<()> {
        match found {
            Ok(objects) => self.note(kind, &objects),
            Err(fault) if is_missing_or_forbidden(&fault) => {}
            Err(fault) => return Err(fault.into()),
        }
        Ok(())
    }

    /// Marks the projects whose name alone is ambiguous, and gives the IDs of their domains.
    fn qualify_namesakes(&self) -> Vec<String> {
        let mut names = self.names();
        let mut counts = HashMap::<String, usize>::new();
        for project in names.values().filter(|name| name.domain.is_some()) {
            *counts.entry(project.own.to_lowercase()).or_default() += 1;
        }
        let projects = names.values_mut().filter(|name| name.domain.is_some());
        let namesakes = projects.filter(|name| counts.get(&name.own.to_lowercase()) > Some(&1));
        let qualify = |name: &mut Name| {
            name.is_qualified = true;
            name.domain.clone()
        };
        namesakes.filter_map(qualify).collect()
    }
}
