//! The one place that names the module suites.

use std::sync::LazyLock;

use gatewright_api::store::Kind;
use gatewright_api::{About, Entry, Suite};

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

/// Every kind of object that a plan or a journal can name.
pub(super) fn kinds() -> &'static [&'static Kind] {
    static KINDS: LazyLock<Vec<&Kind>> = LazyLock::new(|| suites().map(|it| it.kinds).concat());
    &KINDS
}

/// The modules, and the actions that the runner does itself.
pub(super) fn documented() -> impl Iterator<Item = &'static Entry> {
    registry().iter().chain(crate::playbook::actions())
}

/// The short name, the full name and the aliases.
pub(super) fn names(about: &About) -> Vec<String> {
    let aliases = about.aliases.iter().map(|&alias| alias.to_owned());
    [about.name.to_owned(), about.full_name()]
        .into_iter()
        .chain(aliases)
        .collect()
}

/// Whether the user chooses the arguments' names, as for `set_fact`.
pub(super) fn takes_any_name(module: &Entry) -> bool {
    matches!(module.about.name, "set_fact" | "add_host")
}

#[cfg(test)]
mod tests;
