//! Finds out whether a loop's item reads something that an earlier item could have changed.

use std::sync::atomic::{AtomicBool, Ordering};

use gatewright_data::Value;

use crate::inventory::HostId;
use crate::playbook::Task;
use crate::vars::Observer;

/// The lookups that can see what a module has done to a server.
const OBSERVING_LOOKUPS: [&str; 3] = ["lines", "pipe", "url"];

pub(super) struct ItemDependency {
    registered_name: Option<String>,
    is_found: AtomicBool,
}

impl ItemDependency {
    pub(super) fn of(task: &Task) -> Self {
        Self {
            registered_name: task.register.as_ref().map(Value::to_string),
            is_found: AtomicBool::new(false),
        }
    }

    pub(super) fn is_found(&self) -> bool {
        self.is_found.load(Ordering::Relaxed)
    }
}

impl Observer for ItemDependency {
    fn on_read(&self, name: &str, _: Option<HostId>) {
        if self.registered_name.as_deref() == Some(name) {
            self.is_found.store(true, Ordering::Relaxed);
        }
    }

    fn allows_lookup(&self, name: &str) -> bool {
        if OBSERVING_LOOKUPS.contains(&name) {
            self.is_found.store(true, Ordering::Relaxed);
        }
        true
    }
}
