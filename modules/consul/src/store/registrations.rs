//! The services and checks that are registered with one agent.

use std::collections::BTreeMap;

use gatewright_api::http::{Repeat, RequestError};
use gatewright_api::store::{Change, Kind, Object, Query, Written};
use reqwest::Method;
use serde_json::Value as Json;

use super::Cluster;
use super::client::Request;
use crate::kinds::{CHECK, SERVICE};

/// The fields of a service that the agent reports and does not take.
const REPORTED: [&str; 5] = [
    "ContentHash",
    "Datacenter",
    "PeerName",
    "CreateIndex",
    "ModifyIndex",
];

impl Cluster {
    pub(super) async fn find_registered(
        &self,
        kind: &Kind,
        query: &Query,
    ) -> Result<Vec<Object>, RequestError> {
        // The list hides what the caller may not read, where a single service is refused.
        if let Some(id) = query.value(kind.id).filter(|_| *kind == SERVICE) {
            let reply = self.client.get(&Request::below(kind.path, id)?).await?;
            if reply.status == 404 {
                return Ok(Vec::new());
            }
            return Ok(vec![reply.json()?]);
        }
        let reply = self
            .client
            .get(&Request::to(&format!("{}s", kind.path)))
            .await?;
        Ok(reply
            .json::<BTreeMap<String, Object>>()?
            .into_values()
            .collect())
    }

    pub(super) async fn write_registration(&self, change: &Change) -> Written {
        let (kind, id) = (change.kind, change.id());
        let Some(after) = &change.after else {
            let request = Request::below(&format!("{}/deregister", kind.path), id)?;
            let sent = self.client.send(Method::PUT, &request, Repeat::Safe).await;
            // After a lost answer, the second try finds it gone and fails.
            return match sent.and_then(|reply| reply.success()) {
                Err(fault) if self.registered(kind, id).await?.is_some() => Err(fault),
                _ => Ok(None),
            };
        };
        let body = if *kind == CHECK {
            check_body(after, change.before.as_ref())
        } else {
            service_body(after, change.before.as_ref())
        };
        let request = Request::to(&format!("{}/register", kind.path)).json(&body.into());
        self.client
            .send(Method::PUT, &request, Repeat::Safe)
            .await?
            .success()?;
        // What the agent does not report is taken to be as it was sent.
        let mut written = after.clone();
        written
            .0
            .extend(self.registered(kind, id).await?.unwrap_or_default().0);
        Ok(Some(written))
    }

    async fn registered(&self, kind: &Kind, id: &str) -> Result<Option<Object>, RequestError> {
        let found = self
            .find_registered(kind, &Query::all().with(kind.id, id))
            .await?;
        Ok(found.into_iter().find(|object| kind.id_of(object) == id))
    }
}

fn service_body(service: &Object, before: Option<&Object>) -> Object {
    let mut body = service.clone();
    body.0
        .retain(|field, _| !REPORTED.contains(&field.as_str()));
    let name = body.0.shift_remove("Service");
    // The agent fills these in from the address and the port, but only where they are missing.
    if let (Some(Json::Object(tagged)), Some(old)) = (body.0.get_mut("TaggedAddresses"), before) {
        tagged
            .retain(|_, it| (&it["Address"], &it["Port"]) != (old.get("Address"), old.get("Port")));
    }
    body.with("Name", name)
}

fn check_body(check: &Object, before: Option<&Object>) -> Object {
    let mut body = check.clone();
    body.0
        .retain(|field, value| CHECK.field(field).is_some() && *value != "");
    if body.has("TTL") && before.is_some() {
        // Newer agents report the interval of the check that this one replaces.
        body.0.shift_remove("Interval");
    }
    let id = body.0.shift_remove("CheckID");
    body.with("ID", id)
}
