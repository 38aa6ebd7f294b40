//! A quota is no collection: every project has one, under its own ID.

use async_trait::async_trait;
use gatewright_api::Result;
use gatewright_api::http::RequestError;
use gatewright_api::store::{Change, Kind, Object, Query, Reader, Written};
use serde_json::{Value as Json, json};

use super::{Api, Driver, service_of};
use crate::client::lacking;
use crate::config::Service;

/// The ID under which the default limits are read.
pub(crate) const DEFAULTS: &str = "defaults";

/// The field of a change that asks for the project's own limits to be dropped.
pub(crate) const RESET: &str = "_reset";

pub(crate) struct Quotas(pub(crate) &'static Kind);

impl Quotas {
    /// The key of the limits in a body, and the last part of the path of the defaults.
    fn words(&self) -> (&'static str, &'static str) {
        match service_of(self.0) {
            Service::Network => ("quota", "default"),
            _ => ("quota_set", "defaults"),
        }
    }

    fn limits(&self, id: &str, mut reply: Json) -> Result<Object> {
        let (key, _) = self.words();
        let limits = reply.get_mut(key).map(Json::take).filter(Json::is_object);
        Ok(Object::from(limits.ok_or_else(|| lacking(key))?).with("id", Some(id)))
    }
}

#[async_trait]
impl Driver for Quotas {
    fn kind(&self) -> &'static Kind {
        self.0
    }

    async fn find(&self, api: &Api, query: &Query) -> Result<Vec<Object>, RequestError> {
        let mut found = Vec::new();
        for id in query.values("id").unwrap_or_default() {
            let mut path = vec![self.0.path, id];
            if id == DEFAULTS {
                path = vec![
                    self.0.path,
                    api.cloud.token.require_any_project()?,
                    self.words().1,
                ];
            }
            let reply = api.cloud.get(service_of(self.0), &path, &[]).await?;
            found.push(self.limits(id, reply)?);
        }
        Ok(found)
    }

    async fn write(&self, api: &Api, change: &Change) -> Written {
        let path = [self.0.path, change.id()];
        if change.get(RESET) == true {
            let has_own_limits = async {
                let query = Query::all().with_any("id", [change.id(), DEFAULTS]);
                let mut both = self.find(api, &query).await?;
                both.iter_mut().for_each(|limits| limits.set("id", ""));
                Ok(both.first() != both.last())
            };
            api.delete_at(self.0, &path, has_own_limits).await?;
            return Ok(change.after.clone().map(without_reset));
        }
        let mut limits = change.differences();
        limits.0.shift_remove("id");
        let reply = api.update(change, &path, json!({ self.words().0: limits }));
        Ok(Some(self.limits(change.id(), reply.await?)?))
    }

    async fn predict(&self, _: &Api, change: &mut Change, _: &Reader) -> Result<Vec<Change>> {
        change.after = change.after.take().map(without_reset);
        Ok(Vec::new())
    }
}

fn without_reset(mut limits: Object) -> Object {
    limits.0.shift_remove(RESET);
    limits
}
