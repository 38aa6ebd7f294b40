//! The keys of a loop, written in its order and many to a transaction.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::future::try_join_all;
use gatewright_api::Failure;
use gatewright_api::http::{Duplicate, Repeat, RequestError, RequestErrorKind, write_once};
use gatewright_api::store::{Change, Object, Written};
use serde_json::{Value as Json, json};

use super::Cluster;
use super::client::Request;
use super::keys::{PREFIX, is_as_written, set_id, value};
use crate::kinds::OPTIONS;

/// The most that every release of Consul takes.
const MOST_OPERATIONS: usize = 64;
/// Half of what Consul takes by default.
const LARGEST_BODY: usize = 256 << 10;

/// What each change of a transaction has left: an entry, or none after a removal.
type Entries = Vec<Option<Object>>;

impl Cluster {
    pub(super) async fn write_keys(&self, changes: &[Change]) -> Vec<Written> {
        let mut results: Vec<Written> = Vec::with_capacity(changes.len());
        while let Some(next) = changes.get(results.len()) {
            let rest = &changes[results.len()..];
            let operations = self.leading_operations(rest);
            if operations.len() < 2 {
                results.push(self.write_key(next).await);
                continue;
            }
            let together = &rest[..operations.len()];
            match self.transact(together, operations).await {
                Ok(entries) => results.extend(entries.into_iter().map(Ok)),
                Err(error) if error.may_have_acted() => {
                    results.extend(vec![Err(error); together.len()]);
                }
                // One refusal stops a whole transaction. Alone, each key gets its own answer.
                Err(_) => {
                    for change in together {
                        results.push(self.write_key(change).await);
                    }
                }
            }
        }
        results
    }

    /// The operations for as many of the first changes as fit in one transaction.
    fn leading_operations(&self, changes: &[Change]) -> Vec<Json> {
        // A transaction ignores the namespace and partition in its URL.
        if !self.client.scope().is_empty() {
            return Vec::new();
        }
        let datacenter = changes.first().map(|first| first.get("Datacenter"));
        let mut size = 0;
        changes
            .iter()
            .take(MOST_OPERATIONS)
            .take_while(|change| Some(change.get("Datacenter")) == datacenter)
            .map_while(operation)
            .take_while(|operation| {
                size += operation.to_string().len();
                size <= LARGEST_BODY
            })
            .collect()
    }

    /// Makes all of the changes or none.
    async fn transact(
        &self,
        changes: &[Change],
        operations: Vec<Json>,
    ) -> Result<Entries, RequestError> {
        let datacenter = changes.first().map_or("", |it| it.text("Datacenter"));
        let request = Request::to("txn").datacenter(datacenter);
        let request = request.json(&operations.into());
        let send = || async {
            let reply = self.client.put(&request, Repeat::Unsafe).await?.success()?;
            let reply = reply.json::<Object>().ok();
            let entries = reply.and_then(|reply| entries(changes, reply.list("Results")));
            entries.ok_or_else(|| {
                let failure = Failure::new("Consul's reply lacks a written key");
                RequestError::new(RequestErrorKind::Unconfirmed, failure)
            })
        };
        let effect = || async {
            let reads = Vec::from_iter(changes.iter().map(|change| self.read_key(change)));
            let now = try_join_all(reads).await?;
            let mut pairs = changes.iter().zip(&now);
            let is_made = pairs.all(|(change, now)| is_as_written(change, now.as_ref()));
            Ok(is_made.then_some(now))
        };
        write_once(self.client.context(), Duplicate::Refused, send, effect).await
    }
}

/// `None` for a lock or a removal by prefix, which have requests of their own.
fn operation(change: &Change) -> Option<Json> {
    let options = change.get(OPTIONS);
    let held = change.before.as_ref().map_or("", |it| it.text("Session"));
    if change.text("Session") != held || options[PREFIX].is_string() {
        return None;
    }
    let cas = options["cas"].as_u64();
    let verb = match (&change.after, cas) {
        (Some(_), None) => "set",
        (Some(_), Some(_)) => "cas",
        (None, None) => "delete",
        (None, Some(_)) => "delete-cas",
    };
    let mut operation = Object::from(json!({ "Verb": verb, "Key": change.get("Key") }));
    if let Some(after) = &change.after {
        operation.set("Value", STANDARD.encode(value(after).ok()?));
        operation.set("Flags", after.number("Flags"));
    }
    Some(json!({ "KV": operation.with("Index", cas) }))
}

/// A reply has an entry without its value for each key that was set, and nothing for a removal.
fn entries(changes: &[Change], results: &[Json]) -> Option<Entries> {
    let mut entries = Vec::new();
    for change in changes {
        let Some(after) = &change.after else {
            entries.push(None);
            continue;
        };
        let mut stored = results.iter().map(|result| &result["KV"]);
        let stored = stored.find(|entry| entry["Key"] == *after.get("Key"))?;
        let mut entry = Object::from(stored.clone());
        for field in ["Value", "Base64", "Datacenter"] {
            entry = entry.with(field, after.0.get(field).cloned());
        }
        set_id(&mut entry);
        entries.push(Some(entry));
    }
    Some(entries)
}
