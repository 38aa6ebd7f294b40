//! A hash index of a list's items, for `in`, `union` and `unique` on a list that a loop extends.

use std::hash::{DefaultHasher, Hash, Hasher};

use rpds::HashTrieMapSync;

use crate::{Kind, Value};

/// Items are *similar* if some comparison of a template could find them equal: case, the type of
/// a number and the order of a mapping do not count.
#[derive(Clone, Default)]
pub struct ListIndex {
    by_hash: HashTrieMapSync<u64, Value>,
    has_similar_items: bool,
}

impl ListIndex {
    pub(crate) fn insert(&mut self, item: &Value) {
        let hash = similarity_hash(item);
        if self.by_hash.contains_key(&hash) {
            self.has_similar_items = true;
        } else {
            self.by_hash.insert_mut(hash, item.clone());
        }
    }

    /// False only if every item surely differs from every other.
    pub fn has_similar_items(&self) -> bool {
        self.has_similar_items
    }

    /// An item that may equal `wanted`. `None` if surely none does.
    pub fn find_similar(&self, wanted: &Value) -> Option<&Value> {
        self.by_hash.get(&similarity_hash(wanted))
    }
}

fn similarity_hash(value: &Value) -> u64 {
    // Adding zero turns -0.0 into 0.0.
    let of_number = |number: f64| hash((number + 0.0).to_bits());
    match value.kind() {
        Kind::Bool(flag) => of_number(u8::from(*flag).into()),
        Kind::Int(number) => of_number(*number as f64),
        Kind::Float(number) => of_number(*number),
        Kind::Str(text) => hash(text.to_lowercase()),
        Kind::List(items) => items
            .values()
            .fold(0, |earlier, item| hash((earlier, similarity_hash(&item)))),
        Kind::Map(map) => map
            .iter()
            .map(|(key, item)| hash((similarity_hash(key), similarity_hash(item))))
            .fold(1, u64::wrapping_add),
        _ => hash(value),
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
