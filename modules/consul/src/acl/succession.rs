//! Which token replaces which. A successor's accessor is derived from its predecessor's, so the
//! cluster itself shows a rotation that is under way, and racing runs make one successor.

use gatewright_api::store::Object;
use jiff::Timestamp;
use uuid::Uuid;

use super::{body, grants};

/// Part of the format: every release must finish the rotations of the others.
const NAMESPACE: Uuid = uuid::uuid!("0d6f5c1e-8a3b-4f27-b9d4-52e7c0a1f863");

pub(crate) fn successor_accessor(accessor: &str) -> String {
    Uuid::new_v5(&NAMESPACE, accessor.to_lowercase().as_bytes()).to_string()
}

pub(crate) fn is_successor(new: &Object, old: &Object) -> bool {
    let is_later = !new.has("CreateIndex") || new.number("CreateIndex") > old.number("CreateIndex");
    is_later && new.text("AccessorID") == successor_accessor(old.text("AccessorID"))
}

/// A new token with the same description, rights, reach and lifetime.
pub(crate) fn successor(token: &Object) -> Object {
    let mut new = body(token);
    let is_kept =
        |field: &str| grants::FIELDS.contains(&field) || ["Description", "Local"].contains(&field);
    new.0.retain(|field, _| is_kept(field));
    new.set("AccessorID", successor_accessor(token.text("AccessorID")));
    new.with("ExpirationTTL", lifetime(token))
}

/// For how long a token that expires was made.
pub(crate) fn lifetime(token: &Object) -> Option<String> {
    let time = |field| token.text(field).parse::<Timestamp>().ok();
    let lifetime = time("ExpirationTime")?.duration_since(time("CreateTime")?);
    Some(format!("{:.0}s", lifetime.as_secs_f64()))
}

#[cfg(test)]
mod tests {
    /// The value is from Python's `uuid.uuid5`.
    #[test]
    fn a_token_has_the_same_successor_in_every_release() {
        let accessor = super::successor_accessor("7C0E9A10-0000-4000-8000-000000000001");
        assert_eq!(accessor, "b2263b48-8870-5496-a121-f0577829731f");
    }
}
