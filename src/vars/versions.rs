//! When variables last changed, so that what was derived from `hostvars` can be reused until then.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use gatewright_data::Map;
use parking_lot::RwLock;

/// A change is noted after it is made. So a version that was taken before a read is never too new.
#[derive(Default)]
pub(super) struct Versions {
    current: AtomicU64,
    /// The last change of the inventory or the facts.
    of_all: AtomicU64,
    /// The last `set_fact`, `include_vars` or `register` of each name, on any host.
    by_name: RwLock<HashMap<String, u64>>,
}

impl Versions {
    pub(super) fn current(&self) -> u64 {
        self.current.load(Ordering::SeqCst)
    }

    fn next(&self) -> u64 {
        self.current.fetch_add(1, Ordering::SeqCst) + 1
    }

    pub(super) fn note_change_of_all(&self) {
        self.of_all.fetch_max(self.next(), Ordering::SeqCst);
    }

    pub(super) fn note_change(&self, values: &Map) {
        let mut by_name = self.by_name.write();
        let version = self.next();
        by_name.extend(values.names().map(|name| (name.to_owned(), version)));
    }

    pub(super) fn is_any_changed(&self, since: u64, names: &[&str]) -> bool {
        let by_name = self.by_name.read();
        let mut versions = names.iter().filter_map(|name| by_name.get(*name));
        self.of_all.load(Ordering::SeqCst) > since || versions.any(|version| *version > since)
    }
}
