use gatewright_api::Entry;

pub(crate) fn modules() -> Vec<Entry> {
    Vec::new()
}
