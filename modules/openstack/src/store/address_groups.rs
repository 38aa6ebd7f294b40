//! An address group's addresses change through two actions of their own.

use async_trait::async_trait;
use gatewright_api::http::{RequestError, RequestErrorKind};
use gatewright_api::store::{Change, Kind, Object, Written};
use gatewright_api::{Outcome, Result};
use serde_json::{Value as Json, json};

use super::{Api, Driver};
use crate::tenant::address_group::ADDRESS_GROUP;

pub(crate) struct AddressGroups;

#[async_trait]
impl Driver for AddressGroups {
    fn kind(&self) -> &'static Kind {
        &ADDRESS_GROUP
    }

    async fn write(&self, api: &Api, change: &Change) -> Written {
        let (Some(before), Some(after)) = (&change.before, &change.after) else {
            return api.send(change).await;
        };
        let mut now = before.clone();
        let partly = |now: &Object, fault: RequestError| {
            fault.map(|failure| failure.after(Outcome::changed_if(now != before)))
        };
        // Added first, so that traffic which stays allowed is never dropped.
        for (action, has, lacks) in [
            ("add_addresses", after, before),
            ("remove_addresses", before, after),
        ] {
            let mut addresses = has.list("addresses").to_vec();
            addresses.retain(|address| !lacks.list("addresses").contains(address));
            if !addresses.is_empty() {
                let acted = act(api, change, action, addresses, &now).await;
                now = acted.map_err(|fault| partly(&now, fault))?;
            }
        }
        let mut rest = after.clone();
        rest.set("addresses", before.get("addresses").clone());
        if rest == *before {
            return Ok(Some(now));
        }
        let update = Change::update(&ADDRESS_GROUP, before.clone(), rest);
        api.send(&update).await.map_err(|fault| partly(&now, fault))
    }
}

/// Neutron refuses an address that is already added or removed: by a rival, or by an earlier copy
/// of this request whose answer was lost.
async fn act(
    api: &Api,
    change: &Change,
    action: &str,
    addresses: Vec<Json>,
    before: &Object,
) -> Result<Object, RequestError> {
    let path = [ADDRESS_GROUP.path, change.id(), action];
    let fault = match api
        .update(change, &path, json!({ "addresses": addresses }))
        .await
    {
        Ok(reply) => return Ok(api.unwrapped(&ADDRESS_GROUP, reply)?),
        Err(fault) => fault,
    };
    let Ok(Some(now)) = api.get_at(&ADDRESS_GROUP, &path[..2]).await else {
        return Err(fault);
    };
    let has = |group: &Object, address| group.list("addresses").contains(address);
    let done = addresses
        .iter()
        .filter(|it| has(&now, it) != has(before, it));
    match done.count() {
        0 => Err(fault),
        count if count == addresses.len() => Ok(now),
        _ => Err(RequestError::new(RequestErrorKind::Conflict, fault.failure)),
    }
}
