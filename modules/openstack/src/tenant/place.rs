//! Which object a task is about. A name alone never reaches into another project or domain.

use gatewright_api::store::{Field, Kind, Object, Query};
use gatewright_api::{Failure, Result};
use serde_json::Value as Json;

use super::network::NETWORK;
use crate::lookup::{Lookup, LookupError, owner_field};
use crate::model::looks_like_id;
use crate::store::AFTER_RACES;

#[derive(Debug, Clone, Default)]
pub(crate) struct Place {
    /// The fields that it is found by, and that a new one gets. `name` may hold an ID.
    pub(super) fields: Object,
    /// If the task names no project or domain: those in which the name counts.
    usual_owners: Vec<String>,
}

impl Place {
    pub(crate) fn named(name: &str) -> Self {
        Self::default().with("name", name)
    }

    pub(crate) fn with(mut self, field: &str, value: impl Into<Json>) -> Self {
        self.fields.set(field, value);
        self
    }

    /// From a task's parameters: its `name` in the domain or project that the kind's key has. If
    /// the task names none, that is the default domain or the token's project.
    pub(super) async fn by_key(
        kind: &Kind,
        parameters: Json,
        lookup: &Lookup,
    ) -> Result<Self, LookupError> {
        let key_field = |name| kind.field(name).filter(|_| kind.key.contains(&name));
        let given = |field: &Field| parameters[field.parameter].as_str().map(str::to_owned);
        let mut place = Self::named(parameters["name"].as_str().unwrap_or_default());
        if let Some(field) = key_field("domain_id") {
            let domain = lookup.given_domain(field.parameter, &given(field)).await?;
            return Ok(place.owned(field.name, domain, &[lookup.default_domain()]));
        }
        let Some(field) = key_field("project_id") else {
            return Ok(place);
        };
        let project = lookup.given_project(&given(field)).await?;
        let (mut usual, network) = (vec![lookup.home()?], key_field("network_id"));
        let Some((network, name)) = network.zip(network.and_then(given)) else {
            return Ok(place.owned(field.name, project, &usual));
        };
        let scope = lookup.scope(project.as_deref())?;
        let found = lookup
            .in_neutron(&NETWORK, network.parameter, &name, scope)
            .await?;
        place = place.with(network.name, found.text("id"));
        // The name counts in the network's project too. A new subnet goes there, a new port does not.
        usual.push(found.text("project_id"));
        if network.names_owner() {
            usual.reverse();
        }
        Ok(place.owned(field.name, project, &usual))
    }

    /// In the owner with the ID `given`, else in one of `usual`. A new object goes in the first.
    fn owned(mut self, field: &str, given: Option<String>, usual: &[&str]) -> Self {
        if given.is_none() {
            self.usual_owners = usual.iter().map(|&id| id.to_owned()).collect();
        }
        let owner = given.or_else(|| self.usual_owners.first().cloned());
        self.with(field, owner)
    }

    pub(super) fn new_fields(&self, kind: &Kind) -> Result<Object> {
        // An ID that finds nothing is that of a deleted object. Without hyphens it is more likely
        // a project's ID, which people do use as a name.
        let name = self.fields.text("name");
        let id = Some(name).filter(|name| looks_like_id(name) && name.contains('-'));
        if let Some(id) = id.or(self.fields.get("id").as_str()) {
            let failure = Failure::new(format!("no {} has the ID {id}", kind.noun()));
            return Err(failure.remedy("correct the ID, or make a new one without it"));
        }
        let mut fields = self.fields.clone();
        fields.0.retain(|_, value| !value.is_null());
        Ok(fields)
    }

    /// The object if it exists, and a warning if only a namesake elsewhere does.
    pub(super) async fn find(
        &self,
        kind: &'static Kind,
        lookup: &Lookup,
    ) -> Result<(Option<Object>, Vec<String>)> {
        let name = self.fields.text("name");
        if looks_like_id(name) || name == "default" && kind.name == "domain" {
            let found = lookup.reader.get(kind, &name.to_ascii_lowercase()).await?;
            if found.is_some() {
                lookup.learn_owners(found.as_slice()).await?;
                return Ok((found, Vec::new()));
            }
        }
        let owner = owner_field(kind).filter(|_| !self.usual_owners.is_empty());
        let mut query = Query::all().option(AFTER_RACES, "");
        for (field, value) in &self.fields.0 {
            if Some(field.as_str()) != owner {
                query = query.with(field, value.as_str().unwrap_or_default());
            }
        }
        let is_here = |object: &Object| {
            owner.is_none_or(|field| self.usual_owners.iter().any(|id| id == object.text(field)))
        };
        let found = lookup.reader.find(kind, &query).await?;
        let (here, mut elsewhere): (Vec<_>, Vec<_>) = found.into_iter().partition(is_here);
        let existing = lookup.at_most_one(kind, name, here).await?;
        elsewhere.truncate(usize::from(existing.is_none()));
        lookup.learn_owners(&elsewhere).await?;
        let warning = |namesake: &Object| {
            let (noun, label) = (kind.noun(), lookup.label(namesake));
            let owner = owner.unwrap_or_default().trim_end_matches("_id");
            format!("{noun} {label} is left alone: to manage it, name its {owner}")
        };
        Ok((existing, elsewhere.iter().map(warning).collect()))
    }
}
