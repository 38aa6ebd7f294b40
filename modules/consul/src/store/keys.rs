//! The key-value store.

use std::sync::atomic::Ordering;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gatewright_api::Failure;
use gatewright_api::http::{Duplicate, Repeat, RequestError, RequestErrorKind, write_once};
use gatewright_api::store::{Change, Object, Query, Written};
use reqwest::Method;

use super::acl_write::after_change;
use super::client::Request;
use super::{Cluster, option};
use crate::kinds::{KEY, OPTIONS};

/// An option of a query or a removal: all the keys that start with this text.
pub(crate) const PREFIX: &str = "prefix";
/// An option of a query: fail if the caller may not see what is there.
pub(crate) const BEFORE_REMOVAL: &str = "before_removal";

impl Cluster {
    pub(super) async fn find_keys(&self, query: &Query) -> Result<Vec<Object>, RequestError> {
        let by_id = query.value(KEY.id).and_then(|id| id.split_once(':'));
        let datacenter = query.value("Datacenter").unwrap_or_default();
        if let Some((datacenter, key)) = by_id.or(query.value("Key").map(|key| (datacenter, key))) {
            return self.read_keys(datacenter, key, false).await;
        }
        let prefix = option(query, PREFIX).unwrap_or_default();
        let found = self.read_keys(datacenter, prefix, true).await?;
        if found.is_empty() && option(query, BEFORE_REMOVAL).is_some() {
            // A list hides what the caller may not read, where a single key is refused.
            self.read_keys(datacenter, prefix, false).await?;
        }
        Ok(found)
    }

    async fn read_keys(
        &self,
        datacenter: &str,
        key: &str,
        recurse: bool,
    ) -> Result<Vec<Object>, RequestError> {
        let request = Request::below(KEY.path, key)?
            .datacenter(datacenter)
            .flag("recurse", recurse);
        let mut reply = self.client.get(&request).await?;
        // Consul's own 404 has an index. This may be a gateway's, or one that lost its headers.
        if reply.is_bare_404() {
            reply = self.client.get(&request).await?;
        }
        self.key_index
            .store(reply.index.unwrap_or_default(), Ordering::Relaxed);
        if reply.status == 404 {
            return Ok(Vec::new());
        }
        let entries = reply.json::<Vec<Object>>()?.into_iter();
        entries.map(|entry| decoded(entry, datacenter)).collect()
    }

    /// The entry that a change is about, as it is now.
    pub(super) async fn read_key(&self, change: &Change) -> Written {
        let (datacenter, key) = (change.text("Datacenter"), change.text("Key"));
        Ok(self.read_keys(datacenter, key, false).await?.pop())
    }

    pub(super) async fn write_key(&self, change: &Change) -> Written {
        let (datacenter, key, options) = (
            change.text("Datacenter"),
            change.text("Key"),
            change.get(OPTIONS),
        );
        let prefix = options[PREFIX].as_str();
        let request = Request::below(KEY.path, prefix.unwrap_or(key))?.datacenter(datacenter);
        let request = request.query("cas", options["cas"].as_u64());
        let Some(after) = &change.after else {
            let request = request.flag("recurse", prefix.is_some());
            return self.send_key(Method::DELETE, &request, Repeat::Safe).await;
        };
        let held = change.before.as_ref().map_or("", |it| it.text("Session"));
        let request = match after.text("Session") {
            session if session == held => request,
            "" => request.query("release", Some(held)),
            session => request.query("acquire", Some(session)),
        };
        let request = request
            .query("flags", Some(after.number("Flags")))
            .body(value(after)?);
        let write = || self.send_key(Method::PUT, &request, Repeat::Unsafe);
        let effect = || async {
            let now = self.read_key(change).await?;
            Ok(is_as_written(change, now.as_ref()).then_some(now))
        };
        let mut written =
            write_once(self.client.context(), Duplicate::Refused, write, effect).await?;
        if written.is_none() && options["retrieve"] != false {
            written = self.read_key(change).await.map_err(after_change)?;
        }
        Ok(written.or_else(|| Some(after.clone())))
    }

    /// A write gives no entry back.
    async fn send_key(&self, method: Method, request: &Request, repeat: Repeat) -> Written {
        if self.client.send(method, request, repeat).await?.json()? {
            return Ok(None);
        }
        let failure = Failure::new("Consul declined the write: a lock or `cas` stands in its way");
        Err(RequestError::new(RequestErrorKind::Conflict, failure))
    }
}

/// Whether the entry is as the change leaves it.
pub(super) fn is_as_written(change: &Change, now: Option<&Object>) -> bool {
    let (Some(now), Some(after)) = (now, &change.after) else {
        return now.is_none() && change.after.is_none();
    };
    let mut fields = KEY.fields.iter().map(|field| field.name);
    fields.all(|field| KEY.is_same(field, now.get(field), after.get(field)))
}

pub(super) fn set_id(entry: &mut Object) {
    entry.set(
        KEY.id,
        format!("{}:{}", entry.text("Datacenter"), entry.text("Key")),
    );
}

fn decoded(mut entry: Object, datacenter: &str) -> Result<Object, RequestError> {
    let bytes = decode(entry.text("Value"))?;
    if std::str::from_utf8(&bytes).is_err() {
        entry.set("Base64", entry.get("Value").clone());
    }
    entry.set(
        "Value",
        (!bytes.is_empty()).then(|| String::from_utf8_lossy(&bytes)),
    );
    entry.set("Datacenter", datacenter);
    set_id(&mut entry);
    Ok(entry)
}

pub(super) fn value(entry: &Object) -> Result<Vec<u8>, RequestError> {
    match entry.text("Base64") {
        "" => Ok(entry.text("Value").into()),
        encoded => decode(encoded),
    }
}

fn decode(encoded: &str) -> Result<Vec<u8>, RequestError> {
    let bytes = STANDARD.decode(encoded);
    Ok(bytes.map_err(|_| Failure::new("Consul sent a value that is not base64"))?)
}
