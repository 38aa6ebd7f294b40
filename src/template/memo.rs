//! What is known about long collections, by their address, so that they are walked only once.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Weak};

use gatewright_data::{Kind, Value};
use parking_lot::Mutex;

/// A shorter collection is quicker to walk than to look up.
const WORTH_REMEMBERING: usize = 64;

/// Keeps the address from being reused, and the content from being changed in place.
type Anchor = Weak<dyn Any + Send + Sync>;

#[derive(Default)]
pub(super) struct Memo<T>(Mutex<HashMap<usize, (Anchor, T)>>);

impl<T: Copy> Memo<T> {
    pub(super) fn get(&self, collection: &Value) -> Option<T> {
        let address = anchor(collection)?.as_ptr().addr();
        self.0.lock().get(&address).map(|(_, fact)| *fact)
    }

    pub(super) fn set(&self, collection: &Value, fact: T) {
        let Some(anchor) = anchor(collection) else {
            return;
        };
        let mut known = self.0.lock();
        if known.len() == known.capacity() {
            known.retain(|_, (anchor, _)| anchor.strong_count() > 0);
            let living = known.len();
            known.reserve(living);
        }
        known.insert(anchor.as_ptr().addr(), (anchor, fact));
    }
}

fn anchor(value: &Value) -> Option<Anchor> {
    match value.kind() {
        Kind::List(items) if items.len() >= WORTH_REMEMBERING => Some(Arc::downgrade(items) as _),
        Kind::Map(map) if map.len() >= WORTH_REMEMBERING => Some(Arc::downgrade(map) as _),
        _ => None,
    }
}
