//! Whether an object is as a journal has it.

use gatewright_api::store::{Kind, Object, is_blank};

use crate::changes::hold::is_between;
use crate::changes::recorder::is_masked;

/// `is_whole` says that `state` is from the server, so that a field which it lacks was empty.
pub(super) fn is_in_state(kind: &Kind, object: &Object, state: &Object, is_whole: bool) -> bool {
    let compared = kind.fields.iter().filter(|field| field.is_compared());
    let mut stated = compared.filter(|field| is_whole || state.has(field.name));
    stated.all(|field| {
        let (now, then) = (object.get(field.name), state.get(field.name));
        if field.may_be_unreported && is_blank(now) {
            return true;
        }
        if !is_masked(then) {
            return kind.is_same(field.name, now, then);
        }
        let revision = kind.revision.filter(|name| is_whole && state.has(name));
        revision.is_none_or(|name| object.get(name) == state.get(name))
    })
}

/// Whether a write of several requests, from one state to the other, could have left it so.
/// Lists have requests of their own, as a group's tags and an address group's addresses do.
pub(super) fn is_halfway(
    kind: &Kind,
    object: &Object,
    one: Option<&Object>,
    other: &Object,
) -> bool {
    let mut compared = kind.fields.iter().filter(|field| field.is_compared());
    compared.all(|field| {
        let (now, end) = (object.get(field.name), other.get(field.name));
        let is_on_the_way = match one.map(|one| one.get(field.name)) {
            Some(start) => kind.is_same(field.name, now, start) || is_between(now, start, end),
            None => !other.has(field.name) || end.is_array() && is_blank(now),
        };
        is_on_the_way || is_masked(end) || kind.is_same(field.name, now, end)
    })
}
