//! Additions to a list or mapping that leave the original shared. Both are cheap to clone, so a
//! loop that adds one item at a time takes linear time.

use rpds::{HashTrieMapSync, VectorSync};

use crate::Value;

/// A shorter collection is quicker to copy than to share.
pub const MIN_SHARED_LEN: usize = 32;

/// Whether to share a collection of `len` items, not copy it, when `added` more are put in.
pub(crate) fn is_worth_sharing(len: usize, added: usize) -> bool {
    len >= MIN_SHARED_LEN && added <= len / 4
}

/// The items that were put before and after a shared list, the middle.
#[derive(Clone)]
pub struct Ends<T> {
    /// In reverse order. `None` saves an allocation for each list that is never extended.
    front: Option<VectorSync<T>>,
    back: Option<VectorSync<T>>,
}

impl<T> Default for Ends<T> {
    fn default() -> Self {
        Self {
            front: None,
            back: None,
        }
    }
}

impl<T> Ends<T> {
    pub fn len(&self) -> usize {
        self.front_len() + self.back.as_ref().map_or(0, VectorSync::len)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn front_len(&self) -> usize {
        self.front.as_ref().map_or(0, VectorSync::len)
    }

    pub fn extend(&mut self, front: Vec<T>, back: Vec<T>) {
        for item in front.into_iter().rev() {
            self.front.get_or_insert_default().push_back_mut(item);
        }
        for item in back {
            self.back.get_or_insert_default().push_back_mut(item);
        }
    }

    pub fn front(&self) -> impl Iterator<Item = &T> {
        self.front.iter().flat_map(|items| items.iter().rev())
    }

    pub fn back(&self) -> impl Iterator<Item = &T> {
        self.back.iter().flatten()
    }

    /// Where an index of the whole list falls. `None` is past its end.
    pub fn locate(&self, index: usize, middle_len: usize) -> Option<Place<'_, T>> {
        let Some(index) = index.checked_sub(self.front_len()) else {
            let front = self.front.as_ref()?;
            return front.get(front.len() - 1 - index).map(Place::End);
        };
        match index.checked_sub(middle_len) {
            Some(index) => self.back.as_ref()?.get(index).map(Place::End),
            None => Some(Place::Middle(index)),
        }
    }
}

pub enum Place<'a, T> {
    End(&'a T),
    Middle(usize),
}

/// The entries that were set on top of a shared mapping, the base.
#[derive(Clone)]
pub struct Patch<T>(Option<PatchEntries<T>>);

#[derive(Clone)]
struct PatchEntries<T> {
    in_order: VectorSync<(Value, T)>,
    positions: HashTrieMapSync<Value, usize>,
    new_keys: usize,
}

impl<T> Default for Patch<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Patch<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// How many of its keys the base lacks.
    pub fn new_keys(&self) -> usize {
        self.0.as_ref().map_or(0, |entries| entries.new_keys)
    }

    pub fn get(&self, key: &Value) -> Option<&T> {
        let entries = self.0.as_ref()?;
        let (_, value) = entries.in_order.get(*entries.positions.get(key)?)?;
        Some(value)
    }

    /// A key that is already there keeps its position and its origin.
    pub fn insert(&mut self, key: Value, value: T, is_in_base: bool) {
        let entries = self.0.get_or_insert_with(|| PatchEntries {
            in_order: VectorSync::new_sync(),
            positions: HashTrieMapSync::new_sync(),
            new_keys: 0,
        });
        if let Some((first_key, &position)) = entries.positions.get_key_value(&key) {
            let entry = (first_key.clone(), value);
            entries.in_order.set_mut(position, entry);
            return;
        }
        let position = entries.in_order.len();
        entries.positions.insert_mut(key.clone(), position);
        entries.in_order.push_back_mut((key, value));
        entries.new_keys += usize::from(!is_in_base);
    }

    /// In the order in which the keys were first set.
    pub fn iter(&self) -> impl Iterator<Item = &(Value, T)> {
        self.0.iter().flat_map(|entries| &entries.in_order)
    }
}
