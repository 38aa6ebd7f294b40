//! Keystone's assignments have no ID and no body: each is a path, which is put, read or deleted.

use async_trait::async_trait;
use gatewright_api::Result;
use gatewright_api::http::RequestError;
use gatewright_api::store::{Change, Kind, Object, Query, Written};
use reqwest::{Method, StatusCode};
use serde_json::Value as Json;

use super::{Api, Driver};
use crate::client::Effect;
use crate::config::Service;
use crate::tenant::group_assignment::GROUP_ASSIGNMENT;
use crate::tenant::role_assignment::ROLE_ASSIGNMENT;

/// Each field of a grant, with its filter and its place in a list of `role_assignments`.
const GRANT_FIELDS: [(&str, &str, &str); 5] = [
    ("user_id", "user.id", "/user/id"),
    ("group_id", "group.id", "/group/id"),
    ("role_id", "role.id", "/role/id"),
    ("project_id", "scope.project.id", "/scope/project/id"),
    ("domain_id", "scope.domain.id", "/scope/domain/id"),
];

/// The kinds whose key is all their fields. That key serves as the ID.
pub(crate) enum Assignments {
    Memberships,
    Grants,
}

#[async_trait]
impl Driver for Assignments {
    fn kind(&self) -> &'static Kind {
        match self {
            Self::Memberships => &GROUP_ASSIGNMENT,
            Self::Grants => &ROLE_ASSIGNMENT,
        }
    }

    async fn find(&self, api: &Api, query: &Query) -> Result<Vec<Object>, RequestError> {
        let found = match (self.only_one(query), self) {
            (Some(one), _) => Vec::from_iter(self.exists(api, &one).await?.then_some(one)),
            (None, Self::Memberships) => memberships(api, query).await?,
            (None, Self::Grants) => grants(api, query).await?,
        };
        let found = found.into_iter().map(|it| self.with_id(it));
        Ok(found.filter(|it| query.admits(self.kind(), it)).collect())
    }

    async fn write(&self, api: &Api, change: &Change) -> Written {
        if let Some(before) = &change.before {
            let stays = self.exists(api, before);
            api.delete_at(self.kind(), &self.path(before), stays)
                .await?;
        }
        let Some(after) = &change.after else {
            return Ok(None);
        };
        let (cloud, path) = (&api.cloud, self.path(after));
        let put = cloud.send(
            Service::Identity,
            Method::PUT,
            &path,
            None,
            Effect::Repeatable,
        );
        put.await?;
        Ok(Some(self.with_id(after.clone())))
    }
}

impl Assignments {
    /// As in `projects/P/users/U/roles/R` and `groups/G/users/U`.
    fn path<'a>(&self, assignment: &'a Object) -> Vec<&'a str> {
        let is_on_system = !assignment.text("system").is_empty();
        let mut path = Vec::from_iter(is_on_system.then_some("system"));
        for (collection, field) in [
            ("projects", "project_id"),
            ("domains", "domain_id"),
            ("groups", "group_id"),
            ("users", "user_id"),
            ("roles", "role_id"),
        ] {
            if let Some(id) = assignment.get(field).as_str() {
                path.extend([collection, id]);
            }
        }
        path
    }

    async fn exists(&self, api: &Api, assignment: &Object) -> Result<bool, RequestError> {
        let path = self.path(assignment);
        match api.cloud.get(Service::Identity, &path, &[]).await {
            Err(fault) if fault.is(StatusCode::NOT_FOUND) => Ok(false),
            reply => reply.map(|_| true),
        }
    }

    /// The assignment that a query gives in whole, by its ID or by its key.
    fn only_one(&self, query: &Query) -> Option<Object> {
        let key = self.kind().key;
        let values: Vec<&str> = match query.value(self.kind().id) {
            Some(id) => id.split('/').collect(),
            None => key
                .iter()
                .map(|field| query.value(field))
                .collect::<Option<_>>()?,
        };
        let mut assignment = Object::default();
        for (field, value) in key.iter().zip(&values).filter(|(_, it)| !it.is_empty()) {
            assignment.set(field, *value);
        }
        (values.len() == key.len()).then_some(assignment)
    }

    fn with_id(&self, assignment: Object) -> Object {
        let id = self.kind().key_of(&assignment);
        assignment.with(self.kind().id, Some(id))
    }
}

async fn grants(api: &Api, query: &Query) -> Result<Vec<Object>, RequestError> {
    let filters = GRANT_FIELDS.iter().filter_map(|(field, filter, _)| {
        Some((*filter, query.value(field).filter(|id| !id.is_empty())?))
    });
    let (filters, collection) = (Vec::from_iter(filters), "role_assignments");
    let path = [collection];
    let listed = api
        .cloud
        .list(Service::Identity, &path, collection, &filters)
        .await?;
    let is_direct = |it: &&Json| it["scope"].get("OS-INHERIT:inherited_to").is_none();
    let read = |listed: &Json| {
        let mut grant = Object::default();
        for (field, _, place) in GRANT_FIELDS {
            grant = grant.with(field, listed.pointer(place).cloned());
        }
        grant.with("system", listed["scope"].get("system").map(|_| "all"))
    };
    Ok(listed.iter().filter(is_direct).map(read).collect())
}

async fn memberships(api: &Api, query: &Query) -> Result<Vec<Object>, RequestError> {
    let membership = |user: &str, group: &str| {
        Object::default()
            .with("user_id", Some(user))
            .with("group_id", Some(group))
    };
    let mut found = Vec::new();
    if let Some(users) = query.values("user_id") {
        for user in users {
            let groups = ids(api, &["users", user, "groups"]).await?;
            found.extend(groups.iter().map(|group| membership(user, group)));
        }
        return Ok(found);
    }
    let groups = match query.values("group_id") {
        Some(groups) => groups.to_vec(),
        None => ids(api, &["groups"]).await?,
    };
    for group in &groups {
        let users = ids(api, &["groups", group, "users"]).await?;
        found.extend(users.iter().map(|user| membership(user, group)));
    }
    Ok(found)
}

/// The IDs in a collection; none if the user or group that it lies below is gone.
async fn ids(api: &Api, path: &[&str]) -> Result<Vec<String>, RequestError> {
    let collection = path.last().copied().unwrap_or_default();
    let listed = match api
        .cloud
        .list(Service::Identity, path, collection, &[])
        .await
    {
        Err(fault) if fault.is(StatusCode::NOT_FOUND) => Vec::new(),
        listed => listed?,
    };
    let ids = listed.iter().filter_map(|it| it["id"].as_str());
    Ok(ids.map(str::to_owned).collect())
}
