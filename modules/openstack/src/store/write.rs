//! Changing a plain collection. Nothing is made twice: a lost answer is settled by reading.

use gatewright_api::http::{Duplicate, RequestError, RequestErrorKind, write_once};
use gatewright_api::store::{Change, Kind, Object, Operation, Query, Store, Written};
use gatewright_api::{Failure, Result};
use reqwest::{Method, StatusCode};
use serde_json::{Value as Json, json};

use super::{Api, service_of};
use crate::client::Effect;
use crate::config::Service;

impl Api {
    pub(crate) async fn send(&self, change: &Change) -> Written {
        self.send_at(change, &[change.kind.path]).await
    }

    /// [`Api::send`] for a collection that lies below another object.
    pub(crate) async fn send_at(&self, change: &Change, collection: &[&str]) -> Written {
        let (kind, fields) = (change.kind, change.differences());
        let path = [collection, &[change.id()]].concat();
        match change.operation() {
            Operation::Create if has_twins(kind, &fields) => {
                // A twin that is left behind would block every later run.
                let _hold = self.context.run.hold_signals().await;
                let made = self.create(kind, collection, &fields).await?;
                self.keep_unless_twin(kind, made).await.map(Some)
            }
            Operation::Create => self.create(kind, collection, &fields).await.map(Some),
            Operation::Update => {
                let reply = self.update(change, &path, json!({ kind.name: fields }));
                Ok(Some(self.unwrapped(kind, reply.await?)?))
            }
            Operation::Delete => self.delete(change, &path).await.map(|()| None),
        }
    }

    pub(super) async fn create(
        &self,
        kind: &'static Kind,
        at: &[&str],
        new: &Object,
    ) -> Result<Object, RequestError> {
        let service = service_of(kind);
        let post = || self.post(kind, at, new);
        let find = || async {
            let mut found = self.namesakes(kind, new).await?;
            if has_twins(kind, new) {
                self.withdraw_all_but_first_and_last(kind, &found).await?;
            }
            Ok(found.pop())
        };
        let duplicate = match service {
            Service::Identity => Duplicate::Refused,
            _ => Duplicate::Accepted,
        };
        let fault = match write_once(&self.context, duplicate, post, find).await {
            Err(fault) => fault,
            made => return made,
        };
        // A rival's subnet is refused as an overlap, and at a full quota anything is for the quota.
        let may_be_race = fault.is(StatusCode::CONFLICT) || fault.is(StatusCode::BAD_REQUEST);
        if may_be_race && matches!(self.namesakes(kind, new).await.as_deref(), Ok([_, ..])) {
            return Err(RequestError::new(RequestErrorKind::Conflict, fault.failure));
        }
        Err(fault)
    }

    /// Sends a creation once.
    pub(crate) async fn post(
        &self,
        kind: &Kind,
        at: &[&str],
        new: &Object,
    ) -> Result<Object, RequestError> {
        let body = json!({ kind.name: self.sendable(kind, new.clone()) });
        let (service, effect) = (service_of(kind), Effect::Creates(1));
        let reply = self
            .cloud
            .send(service, Method::POST, at, Some(&body), effect);
        Ok(self.unwrapped(kind, reply.await?)?)
    }

    /// Sends an update that is the same however often it is made, and gives the reply.
    pub(crate) async fn update(
        &self,
        change: &Change,
        path: &[&str],
        body: Json,
    ) -> Result<Json, RequestError> {
        let service = service_of(change.kind);
        let method = match service {
            Service::Identity => Method::PATCH,
            _ => Method::PUT,
        };
        let reply = self
            .cloud
            .send(service, method, path, Some(&body), Effect::Repeatable);
        match reply.await {
            Err(fault) if fault.is(StatusCode::NOT_FOUND) && !self.exists(change).await? => {
                Err(RequestError::new(RequestErrorKind::Conflict, fault.failure))
            }
            reply => reply,
        }
    }

    async fn delete(&self, change: &Change, path: &[&str]) -> Result<(), RequestError> {
        self.delete_at(change.kind, path, self.exists(change)).await
    }

    /// Neutron says 404 both for what is gone and for what is not ours, so `stays` looks.
    pub(crate) async fn delete_at(
        &self,
        kind: &Kind,
        path: &[&str],
        stays: impl Future<Output = Result<bool, RequestError>>,
    ) -> Result<(), RequestError> {
        let service = service_of(kind);
        let reply = self
            .cloud
            .send(service, Method::DELETE, path, None, Effect::Repeatable);
        let Err(fault) = reply.await else {
            return Ok(());
        };
        match stays.await {
            Ok(false) => Ok(()),
            Ok(true) if fault.is(StatusCode::NOT_FOUND) => {
                let answer = format!("{} answered 404 Not Found and kept it", service.name());
                let failure = Failure::new(format!("{answer}: another project owns it"));
                Err(failure
                    .remedy("remove it with an admin's credentials")
                    .into())
            }
            _ => Err(fault),
        }
    }

    async fn exists(&self, change: &Change) -> Result<bool, RequestError> {
        let query = Query::all().with(change.kind.id, change.id());
        Ok(!self.find(change.kind, &query).await?.is_empty())
    }

    /// Leaves out the owner where it goes without saying: some clouds let only an admin send it.
    pub(crate) fn sendable(&self, kind: &Kind, mut fields: Object) -> Object {
        let is_home = Some(fields.text("project_id")) == self.cloud.token.project_id();
        if is_home && service_of(kind) == Service::Network {
            fields.0.shift_remove("project_id");
        }
        fields
    }
}

/// Whether the server lets two objects have one key. Neutron's names are not unique.
fn has_twins(kind: &Kind, new: &Object) -> bool {
    let is_named = kind.key.contains(&"name") && !new.text("name").is_empty();
    service_of(kind) == Service::Network && is_named
}
