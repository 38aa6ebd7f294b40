//! Tells the token that a race left over from one that somebody made on purpose.
//!
//! Runs that find no token under a description each make one. All but the oldest are then withdrawn,
//! and never handed out. A run that is killed in between leaves its own, so the first digits of the
//! accessor mark it for a later run to remove. The rest are random: Consul would take two creations
//! under one accessor, and the earlier token could then never be revoked.

use gatewright_api::store::Object;
use uuid::Uuid;

/// Part of the format: every release must know the marks of the others.
const NAMESPACE: Uuid = uuid::uuid!("6b0d3f7e-52c4-4c1b-9a57-1f6e0c8d2b94");
const RANDOM_BITS: u32 = 96;

/// The accessor for a new token that is found by its description.
pub(crate) fn marked_accessor(description: &str) -> String {
    let random = Uuid::new_v4().as_u128() & ((1 << RANDOM_BITS) - 1);
    Uuid::from_u128(mark(description) << RANDOM_BITS | random).to_string()
}

/// Whether `token` was made for its description when `oldest` already had that description.
pub(crate) fn is_duplicate(token: &Object, oldest: &Object) -> bool {
    let accessor = Uuid::try_parse(token.text("AccessorID")).unwrap_or_default();
    let made = token.number("CreateIndex");
    accessor.as_u128() >> RANDOM_BITS == mark(token.text("Description"))
        && token.get("Local") == oldest.get("Local")
        && token.number("ModifyIndex") == made
        && oldest.number("ModifyIndex") < made
}

fn mark(description: &str) -> u128 {
    Uuid::new_v5(&NAMESPACE, description.as_bytes()).as_u128() >> RANDOM_BITS
}

#[cfg(test)]
mod tests {
    use super::marked_accessor;

    /// The digits are from Python's `uuid.uuid5`.
    #[test]
    fn a_description_gives_the_same_mark_in_every_release_and_never_the_same_accessor() {
        assert!(marked_accessor("backup").starts_with("11402acd-"));
        assert_ne!(marked_accessor("backup"), marked_accessor("backup"));
    }
}
