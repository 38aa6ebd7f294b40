//! Objects of one name that several controllers made at once. The first stays, and each of the
//! others is deleted by its maker.

use std::cmp::Reverse;

use gatewright_api::http::{Backoff, RequestError, RequestErrorKind};
use gatewright_api::store::{Change, Kind, Object, Query, Store};
use gatewright_api::{Failure, Outcome, Result};
use reqwest::StatusCode;
use serde_json::Value as Json;

use super::{Api, service_of};
use crate::config::Service;

/// How often the maker of the first twin looks whether the others have gone, before it gives way.
const MAKERS_ROUNDS: usize = 4;
/// How often any other run looks. It must outlast a maker that gives way.
const READERS_ROUNDS: usize = 10;

impl Api {
    /// The objects with the key of `object`, in an order on which all controllers agree: one that
    /// is in use, then the oldest.
    pub(super) async fn namesakes(
        &self,
        kind: &'static Kind,
        object: &Object,
    ) -> Result<Vec<Object>, RequestError> {
        let mut found = self.find(kind, &Query::by_key(kind, object)).await?;
        found.sort_by_cached_key(|it| {
            let born = (it.text("created_at").to_owned(), serial_number(it));
            (Reverse(revision(it)), born, kind.id_of(it).to_owned())
        });
        Ok(found)
    }

    /// After a lost answer, any of the new namesakes may be ours, and no other maker would delete
    /// that one. The first stays, and the caller takes the last for its own.
    pub(super) async fn withdraw_all_but_first_and_last(
        &self,
        kind: &'static Kind,
        namesakes: &[Object],
    ) -> Result<(), RequestError> {
        let [_, between @ .., last] = namesakes else {
            return Ok(());
        };
        for idle in between.iter().filter(|it| revision(it) == revision(last)) {
            Box::pin(self.send(&Change::delete(kind, idle.clone()))).await?;
        }
        Ok(())
    }

    /// Gives `made` if it stands, and a conflict once it is withdrawn.
    pub(super) async fn keep_unless_twin(
        &self,
        kind: &'static Kind,
        made: Object,
    ) -> Result<Object, RequestError> {
        let mut backoff = Backoff::default();
        // Twins would block every later run, so this outlasts a short outage.
        for round in 0..READERS_ROUNDS {
            let gives_way = round >= MAKERS_ROUNDS;
            match self.keep_or_withdraw(kind, &made, gives_way).await {
                Ok(Some(kept)) => return Ok(kept),
                Err(fault) if fault.kind == RequestErrorKind::Conflict => return Err(fault),
                Ok(None) | Err(_) => self.wait_for_rival(kind, &mut backoff).await,
            }
        }
        let settled = self.keep_or_withdraw(kind, &made, true).await;
        let settled = settled.map_err(|fault| fault.map(|it| it.after(Outcome::changed())))?;
        Ok(settled.unwrap_or(made))
    }

    /// `None` while ours is the first and the others have yet to go. If they never do, their makers
    /// have died or never saw ours, and we `give_way` unless ours is in use.
    async fn keep_or_withdraw(
        &self,
        kind: &'static Kind,
        made: &Object,
        give_way: bool,
    ) -> Result<Option<Object>, RequestError> {
        let is_ours = |object: &Object| kind.id_of(object) == kind.id_of(made);
        let is_idle = |ours: &Object| revision(ours) == revision(made);
        match self.namesakes(kind, made).await?.as_slice() {
            [only] if is_ours(only) => Ok(Some(only.clone())),
            [first, ..] if is_ours(first) && !(give_way && is_idle(first)) => Ok(None),
            // A lagging replica may not show it yet.
            [] => Ok(Some(made.clone())),
            _ => {
                Box::pin(self.send(&Change::delete(kind, made.clone()))).await?;
                Err(RequestError::new(
                    RequestErrorKind::Conflict,
                    twins_exist(kind),
                ))
            }
        }
    }

    /// Gives the maker of a twin, which nothing has changed yet, the time to withdraw it.
    pub(super) async fn after_races<Find>(
        &self,
        kind: &Kind,
        find: impl Fn() -> Find,
    ) -> Result<Vec<Object>, RequestError>
    where
        Find: Future<Output = Result<Vec<Object>, RequestError>>,
    {
        let mut backoff = Backoff::default();
        for _ in 0..READERS_ROUNDS {
            let found = find().await?;
            if !has_new_twin(kind, &found) {
                return Ok(found);
            }
            self.wait_for_rival(kind, &mut backoff).await;
        }
        find().await
    }

    /// What a change refers to may have been a twin, which its maker has since withdrawn.
    pub(super) async fn conflict_if_referent_is_gone(
        &self,
        change: &Change,
        fault: RequestError,
    ) -> RequestError {
        if !fault.is(StatusCode::NOT_FOUND) {
            return fault;
        }
        let sent = change.differences();
        for field in change.kind.fields {
            let Some(kind) = field
                .target()
                .filter(|it| service_of(it) == Service::Network)
            else {
                continue;
            };
            let listed = sent.list(field.name).iter();
            for id in listed
                .chain([sent.get(field.name)])
                .filter_map(Json::as_str)
            {
                if matches!(self.get_at(kind, &[kind.path, id]).await, Ok(None)) {
                    return RequestError::new(RequestErrorKind::Conflict, fault.failure);
                }
            }
        }
        fault
    }

    async fn wait_for_rival(&self, kind: &Kind, backoff: &mut Backoff) {
        let _shown = self.context.waiting(twins_exist(kind).to_string());
        backoff.pause().await;
    }
}

fn revision(object: &Object) -> Option<u64> {
    object.get("revision_number").as_u64()
}

/// Times are in whole seconds, but the rules that a security group is born with are numbered.
fn serial_number(object: &Object) -> Option<u64> {
    let rules = object.list("security_group_rules").iter();
    let of_rules = rules.filter_map(|rule| rule["standard_attr_id"].as_u64());
    object.get("standard_attr_id").as_u64().or(of_rules.min())
}

fn has_new_twin(kind: &Kind, found: &[Object]) -> bool {
    // A router that is made with a gateway starts at a later revision, which varies with the cloud.
    let is_new = |it: &&Object| {
        matches!(revision(it), Some(..=1)) || it.get("external_gateway_info").is_object()
    };
    let mut new = found.iter().filter(is_new);
    new.any(|object| {
        let key = kind.key_of(object);
        found.iter().filter(|it| kind.key_of(it) == key).count() > 1
    })
}

fn twins_exist(kind: &Kind) -> Failure {
    let noun = kind.noun();
    Failure::new(format!(
        "another run has just made a {noun} of the same name"
    ))
}
