//! The one way to learn what a task's templates read.

use std::sync::Arc;

use gatewright_data::Map;

use crate::inventory::HostId;
use crate::template::Outside;

pub(crate) trait Observer: Send + Sync {
    /// A template read a variable. `settable_on` is its host, if `set_fact` could have set it.
    fn on_read(&self, name: &str, settable_on: Option<HostId>);

    /// A template failed because `mapping` lacks a key.
    fn on_missing_key(&self, _mapping: &Arc<Map>) {}

    /// Asked before a lookup runs. A refused lookup is undefined.
    fn allows_lookup(&self, _name: &str) -> bool {
        true
    }

    /// A template read something other than a variable.
    fn on_outside_read(&self, _outside: Outside) {}

    /// Whether it must hear of each read through `hostvars`, also where a value could be reused.
    fn needs_hostvars_reads(&self) -> bool {
        false
    }
}
