//! Folders of Python plug-ins, which Ansible loads and we do not.

use std::path::Path;

use gatewright_data::{Error, Origin};

const FOLDERS: [&str; 17] = [
    "action_plugins",
    "become_plugins",
    "cache_plugins",
    "callback_plugins",
    "cliconf_plugins",
    "connection_plugins",
    "filter_plugins",
    "httpapi_plugins",
    "inventory_plugins",
    "lookup_plugins",
    "module_utils",
    "netconf_plugins",
    "shell_plugins",
    "strategy_plugins",
    "terminal_plugins",
    "test_plugins",
    "vars_plugins",
];

/// `home` is a playbook's or a role's folder.
pub(super) fn unsupported(home: &Path) -> impl Iterator<Item = Error> {
    FOLDERS.into_iter().filter_map(move |name| {
        let folder = home.join(name);
        let mut files = std::fs::read_dir(&folder).ok()?.flatten();
        files.find(|file| !file.file_name().as_encoded_bytes().starts_with(b"."))?;
        let error = Error::new(format!("the Python plug-ins in `{name}` are not loaded"))
            .remedy("check that the playbook does without them");
        Some(error.at(&Origin::file(folder)))
    })
}
