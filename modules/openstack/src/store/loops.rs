//! The changes of a loop's items: at once where their order cannot matter, and else in order.

use std::collections::BTreeMap;

use gatewright_api::store::{Change, OnFailure, Operation, Written};

use super::rules::can_share_a_bulk;
use super::{Api, in_parallel, service_of};
use crate::config::Service;
use crate::model::kinds::{SECURITY_GROUP, SECURITY_GROUP_RULE};
use crate::tenant::application_credential::APPLICATION_CREDENTIAL;
use crate::tenant::user::USER;

/// Neutron gives each value of these fields to the first object that asks for it.
const EXCLUSIVE_FIELDS: [&str; 6] = [
    "cidr",
    "external_gateway_info",
    "fixed_ips",
    "mac_address",
    "provider:physical_network",
    "provider:segmentation_id",
];

/// Changes that go in one request, with their places in the loop.
struct Bulk {
    places: Vec<usize>,
    changes: Vec<Change>,
}

impl Api {
    pub(super) async fn write_for_loop(&self, changes: &[Change]) -> Vec<Written> {
        // Only rules may overtake each other: a removal may free what a later item needs.
        let mut others = changes.iter().filter(|it| *it.kind != SECURITY_GROUP_RULE);
        let first = others.next().map(Change::operation);
        if others.all(|it| Some(it.operation()) == first) {
            return self.write_together(changes).await;
        }
        let mut results = Vec::with_capacity(changes.len());
        for alike in changes.chunk_by(|one, other| one.operation() == other.operation()) {
            results.extend(self.write_together(alike).await);
        }
        results
    }

    async fn write_together(&self, changes: &[Change]) -> Vec<Written> {
        let neighbours = Vec::from_iter(changes.chunk_by(go_in_one_request));
        if neighbours.len() == 1 || self.depend_on_order(changes).await {
            let mut results = Vec::with_capacity(changes.len());
            for bulk in neighbours {
                results.extend(self.write_alike(bulk, OnFailure::Continue).await);
            }
            return results;
        }
        // Creations come first, so that traffic which stays allowed is never dropped in between.
        let (creations, others): (Vec<_>, Vec<_>) = bulks(changes)
            .into_iter()
            .partition(|bulk| bulk.changes[0].operation() == Operation::Create);
        let mut results = BTreeMap::new();
        for bulks in [creations, others] {
            let mut writes = Vec::new();
            for bulk in &bulks {
                writes.push(self.write_alike(&bulk.changes, OnFailure::Continue));
            }
            for (bulk, written) in bulks.iter().zip(in_parallel(writes).await) {
                results.extend(bulk.places.iter().copied().zip(written));
            }
        }
        results.into_values().collect()
    }

    /// Whether the changes compete for an address, or for the last places of a quota.
    async fn depend_on_order(&self, changes: &[Change]) -> bool {
        let mut needed = BTreeMap::<(&str, &str), i64>::new();
        for change in changes {
            if service_of(change.kind) != Service::Network {
                continue;
            }
            let fields = change.differences();
            if EXCLUSIVE_FIELDS.iter().any(|field| fields.has(field)) {
                return true;
            }
            if change.operation() == Operation::Create {
                if change.kind.takes_addresses {
                    return true;
                }
                let home = self.cloud.token.project_id();
                let owner = change.get("project_id").as_str().or(home);
                let quota = (owner.unwrap_or_default(), change.kind.name);
                *needed.entry(quota).or_default() += 1;
            }
        }
        let mut reads = Vec::new();
        for &(project, resource) in needed.keys() {
            reads.push(self.cloud.quota_left(project, resource));
        }
        let mut quotas = in_parallel(reads).await.into_iter().zip(needed.values());
        quotas.any(|(left, needed)| match left {
            Ok(left) => left.is_some_and(|left| left < *needed),
            Err(_) => true,
        })
    }

    /// See [`Store::affects_other_items`](gatewright_api::store::Store::affects_other_items).
    pub(super) fn may_affect_other_items(&self, change: &Change) -> bool {
        let (kind, operation) = (change.kind, change.operation());
        if *kind == SECURITY_GROUP {
            // Other groups' rules may go with it.
            return operation == Operation::Delete;
        }
        if *kind == APPLICATION_CREDENTIAL {
            // They share a limit, and a replacement must reach the store by itself.
            return true;
        }
        if service_of(kind) != Service::Identity || operation == Operation::Create {
            return false;
        }
        // Only a change to another user is known to leave the caller's rights alone.
        let user = change.text(if *kind == USER { "id" } else { "user_id" });
        user.is_empty() || user == self.cloud.token.user_id()
    }
}

fn go_in_one_request(one: &Change, other: &Change) -> bool {
    *one.kind == SECURITY_GROUP_RULE
        && one.kind == other.kind
        && one.operation() == Operation::Create
        && can_share_a_bulk(one, other)
}

fn bulks(changes: &[Change]) -> Vec<Bulk> {
    let mut bulks = Vec::<Bulk>::new();
    for (place, change) in changes.iter().enumerate() {
        let takes_it = |bulk: &&mut Bulk| go_in_one_request(&bulk.changes[0], change);
        if let Some(bulk) = bulks.iter_mut().find(takes_it) {
            bulk.places.push(place);
            bulk.changes.push(change.clone());
        } else {
            bulks.push(Bulk {
                places: vec![place],
                changes: vec![change.clone()],
            });
        }
    }
    bulks
}
