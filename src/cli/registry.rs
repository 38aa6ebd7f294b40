//! The one place that names the module suites.

use std::sync::LazyLock;

use gatewright_api::{Entry, Suite};

/// The modules that have one-shot commands. Their specs are built at first use.
pub(super) fn suites() -> [Suite; 2] {
    [gatewright_openstack::suite(), gatewright_consul::suite()]
}

/// Every module that a task can name.
pub(crate) fn registry() -> &'static [Entry] {
    static MODULES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
        let cloud = suites().into_iter().flat_map(|suite| suite.modules);
        cloud.chain(gatewright_host::modules()).collect()
    });
    &MODULES
}
