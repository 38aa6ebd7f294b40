//! Facts about a whole value. Each list and mapping keeps its own, so none is walked twice.

use crate::{Kind, Value};

/// What a separator or a pair of brackets adds to the printed size.
const PUNCTUATION: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Summary {
    /// About how long it is when printed. Shared parts can make that far more than its memory.
    pub size: usize,
    /// The length of the longest list in it.
    pub longest_list: u32,
    /// The levels of lists and mappings: 0 for a scalar.
    pub depth: u16,
    /// Whether it is data alone, with no template, vault value, `omit` or tuple to render.
    pub is_plain: bool,
}

impl Summary {
    pub(crate) const EMPTY_COLLECTION: Self = Self {
        size: PUNCTUATION,
        longest_list: 0,
        depth: 1,
        is_plain: true,
    };

    pub(crate) fn scalar(size: usize, is_plain: bool) -> Self {
        Self {
            size,
            longest_list: 0,
            depth: 0,
            is_plain,
        }
    }

    /// This collection with one more item, key or value.
    pub(crate) fn with(self, member: Self) -> Self {
        let added = member.size.saturating_add(PUNCTUATION);
        Self {
            size: self.size.saturating_add(added),
            longest_list: self.longest_list.max(member.longest_list),
            depth: self.depth.max(member.depth.saturating_add(1)),
            is_plain: self.is_plain && member.is_plain,
        }
    }

    /// This collection with `new` in place of `old`. `None` if that takes a walk to tell.
    pub(crate) fn replacing(self, old: Self, new: Self) -> Option<Self> {
        let may_be_shallower = new.depth < old.depth && old.depth.saturating_add(1) == self.depth;
        let may_be_shorter =
            new.longest_list < old.longest_list && old.longest_list == self.longest_list;
        if may_be_shallower || may_be_shorter || !old.is_plain || self.size == usize::MAX {
            return None;
        }
        let size = self.size - old.size - PUNCTUATION;
        Some(Self { size, ..self }.with(new))
    }

    pub(crate) fn of_list(self, len: usize) -> Self {
        let len = u32::try_from(len).unwrap_or(u32::MAX);
        Self {
            longest_list: self.longest_list.max(len),
            ..self
        }
    }
}

impl Value {
    pub fn summary(&self) -> Summary {
        match self.kind() {
            Kind::List(items) => items.summary(),
            Kind::Map(map) => map.summary(),
            Kind::Str(text) => Summary::scalar(text.len(), !self.is_template()),
            Kind::Bytes(bytes) => Summary::scalar(bytes.len(), true),
            Kind::Sealed(_) | Kind::Omit => Summary::scalar(4, false),
            _ => Summary::scalar(4, true),
        }
    }
}
