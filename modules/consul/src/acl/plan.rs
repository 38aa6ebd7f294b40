//! What Consul adds to the general rule for changing an object.

use gatewright_api::store::{Change, Object, Wanted, is_blank};
use gatewright_api::{Failure, Result};
use serde_json::Value as Json;

use super::{require_new_id, same};
use crate::kinds::OPTIONS;

const SERVERS_OWN: [&str; 4] = ["CreateIndex", "ModifyIndex", "CreateTime", "Hash"];

/// The one change that is needed, if any.
pub(crate) fn change(wanted: &Wanted, existing: Option<&Object>) -> Result<Option<Change>> {
    let mut change = wanted.change(existing)?;
    match (existing, change.as_mut().and_then(|it| it.after.as_mut())) {
        (None, Some(new)) => require_valid(new)?,
        (Some(before), Some(after)) => {
            keep_templates(before, after);
            // Only a templated policy may have variables, so the old ones must not be sent back.
            if after.get("BindType") != before.get("BindType") && !wanted.fields.has("BindVars") {
                after.0.shift_remove("BindVars");
            }
        }
        (_, None) => {}
    }
    Ok(change)
}

/// What a PUT sends. It erases what it leaves out, and a server refuses a field that it does not
/// know even when that is empty.
pub(crate) fn body(object: &Object) -> Object {
    let mut body = object.clone();
    body.0.retain(|field, value| {
        !is_blank(value) && field != OPTIONS && !SERVERS_OWN.contains(&field.as_str())
    });
    body
}

fn require_valid(new: &Object) -> Result<()> {
    for (field, parameter) in [("AccessorID", "accessor_id"), ("SecretID", "secret_id")] {
        if new.has(field) {
            require_new_id(parameter, new.text(field))?;
        }
    }
    if new.has("SourceName") && is_blank(new.get("Action")) && is_blank(new.get("Permissions")) {
        return Err(
            Failure::new("it does not exist, and cannot be made without `action`")
                .remedy("add `action`"),
        );
    }
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_/".contains(letter);
    if new.text("Name").chars().all(is_allowed) {
        return Ok(());
    }
    Err(Failure::new("Consul takes no such name")
        .remedy("use letters, digits, `-` and `_`")
        .parameter("name"))
}

/// Keeps the server's own entry for each templated policy that stays: it has fields there, such as
/// `Datacenters`, that narrow the rights and that no parameter can give.
fn keep_templates(before: &Object, after: &mut Object) {
    const FIELD: &str = "TemplatedPolicies";
    if after.get(FIELD) == before.get(FIELD) {
        return;
    }
    let (held, wanted) = (
        same::in_words(before.get(FIELD)),
        same::in_words(after.get(FIELD)),
    );
    let staying = before
        .list(FIELD)
        .iter()
        .filter(|it| wanted.contains(&same::entry(it)));
    let new = after
        .list(FIELD)
        .iter()
        .filter(|it| !held.contains(&same::entry(it)));
    let entries: Json = staying.chain(new).cloned().collect();
    after.set(FIELD, entries);
}
