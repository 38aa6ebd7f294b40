//! Reading a plain collection.

use std::collections::HashSet;

use gatewright_api::Result;
use gatewright_api::http::RequestError;
use gatewright_api::store::{Kind, Object, Query};
use reqwest::StatusCode;
use serde_json::Value as Json;

use super::{AFTER_RACES, Api, REMEMBER, service_of};
use crate::client::lacking;
use crate::config::Service;

/// Keeps a URL well under the 8 KiB that servers allow.
const LONGEST_FILTER: usize = 4000;

type Parameters<'a> = Vec<(&'a str, &'a str)>;

impl Api {
    /// The query is applied to the reply too: Keystone ignores a filter that it does not know, some
    /// servers ignore case, and some add shared objects to a project's.
    pub(crate) async fn list(
        &self,
        kind: &Kind,
        query: &Query,
    ) -> Result<Vec<Object>, RequestError> {
        self.list_at(kind, &[kind.path], query).await
    }

    /// [`Api::list`] for a collection that lies below another object.
    pub(crate) async fn list_at(
        &self,
        kind: &Kind,
        path: &[&str],
        query: &Query,
    ) -> Result<Vec<Object>, RequestError> {
        let service = service_of(kind);
        let mut listed = Vec::new();
        match query.value(kind.id) {
            // Keystone has no filter for an ID.
            Some(id) if service == Service::Identity => {
                listed.extend(self.get_at(kind, &[path, &[id]].concat()).await?);
            }
            _ => {
                let collection = path.last().unwrap_or(&kind.path).replace('-', "_");
                for parameters in requests(service, query) {
                    let items = self.cloud.list(service, path, &collection, &parameters);
                    listed.extend(items.await?.into_iter().map(Object::from));
                }
            }
        }
        let mut ids = HashSet::new();
        listed.retain_mut(|object| {
            self.fill_owner(kind, object, query.value("project_id"));
            query.admits(kind, object) && ids.insert(kind.id_of(object).to_owned())
        });
        if ids.contains("") {
            return Err(lacking(kind.id).into());
        }
        Ok(listed)
    }

    /// The object at `path`, or `None` if the service says that there is none.
    pub(crate) async fn get_at(
        &self,
        kind: &Kind,
        path: &[&str],
    ) -> Result<Option<Object>, RequestError> {
        match self.cloud.get(service_of(kind), path, &[]).await {
            Err(fault) if fault.is(StatusCode::NOT_FOUND) => Ok(None),
            reply => Ok(Some(self.unwrapped(kind, reply?)?)),
        }
    }

    /// The object in a reply such as `{"network": {...}}`.
    pub(crate) fn unwrapped(&self, kind: &Kind, mut reply: Json) -> Result<Object> {
        let inner = reply.get_mut(kind.name).map(Json::take);
        let inner = inner.filter(Json::is_object);
        let mut object = Object::from(inner.ok_or_else(|| lacking(kind.name))?);
        self.fill_owner(kind, &mut object, None);
        Ok(object)
    }

    /// Some back ends give only the older of Neutron's two fields for the owner, or neither.
    pub(super) fn fill_owner(&self, kind: &Kind, object: &mut Object, asked: Option<&str>) {
        if service_of(kind) != Service::Network || kind.field("project_id").is_none() {
            return;
        }
        let given = ["project_id", "tenant_id"].map(|field| object.text(field));
        let given = given.into_iter().find(|owner| !owner.is_empty());
        // Neutron's own ports, such as a router's gateway, have an empty owner.
        let stated = given.or(object.has("project_id").then_some(""));
        let owner = stated.or(asked).or(self.cloud.token.project_id());
        let owner = owner.unwrap_or_default().to_owned();
        object.set("project_id", owner.as_str());
        object.set("tenant_id", owner);
    }
}

/// The parameters of each request that a query takes. A filter that the service cannot apply is
/// left out: one for an empty value, and in Keystone one with several values.
fn requests(service: Service, query: &Query) -> Vec<Parameters<'_>> {
    let options = query.options.iter();
    let options = options.filter(|(name, _)| ![REMEMBER, AFTER_RACES].contains(&name.as_str()));
    let mut requests = vec![Vec::from_iter(
        options.map(|(name, value)| (&**name, &**value)),
    )];
    for (field, values) in &query.filters {
        let is_repeated = service == Service::Identity && values.len() > 1;
        if is_repeated || values.iter().any(String::is_empty) {
            continue;
        }
        let parts = short_parts(field, values);
        let mut longer = Vec::new();
        for earlier in &requests {
            longer.extend(parts.iter().map(|part| [&earlier[..], part].concat()));
        }
        requests = longer;
    }
    requests
}

/// A filter's values, in parts that each fit in a URL.
fn short_parts<'a>(field: &'a str, values: &'a [String]) -> Vec<Parameters<'a>> {
    let (mut parts, mut room) = (Vec::<Parameters<'a>>::new(), 0_usize);
    for value in values {
        let encoded = form_urlencoded::byte_serialize(value.as_bytes());
        let length = field.len() + encoded.map(str::len).sum::<usize>() + "&=".len();
        if length > room {
            parts.push(Vec::new());
            room = LONGEST_FILTER;
        }
        room = room.saturating_sub(length);
        if let Some(part) = parts.last_mut() {
            part.push((field, value));
        }
    }
    parts
}

#[cfg(test)]
mod tests {
    use gatewright_api::store::Query;
    use reqwest::Url;

    use super::{Service, requests};

    #[test]
    fn many_long_names_are_all_asked_for_in_urls_that_a_server_takes() {
        let names = Vec::from_iter((0..300).map(|count| format!("{count} {}", "é".repeat(count))));
        let query = Query::all().with("project_id", "alpha");
        let query = query.with_any("name", &names);
        let mut asked = Vec::new();
        for parameters in requests(Service::Network, &query) {
            let url = Url::parse_with_params("http://127.0.0.1/", &parameters).unwrap();
            assert!(url.as_str().len() < 4200);
            assert_eq!(parameters[0], ("project_id", "alpha"));
            asked.extend(parameters[1..].iter().map(|(_, name)| *name));
        }
        assert_eq!(asked, names);
    }
}
