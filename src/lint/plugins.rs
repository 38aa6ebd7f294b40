//! Finds Python plug-in folders that Ansible loads and gatewright does not.

use std::path::Path;

use gatewright_data::{Error, Origin};

use crate::bridge::Content;

const FOLDERS: [&str; 12] = [
    "action_plugins",
    "become_plugins",
    "cache_plugins",
    "callback_plugins",
    "cliconf_plugins",
    "connection_plugins",
    "httpapi_plugins",
    "netconf_plugins",
    "shell_plugins",
    "strategy_plugins",
    "terminal_plugins",
    "vars_plugins",
];

/// These work only if Ansible is installed. They can override built-in plug-ins.
const RUN_BY_ANSIBLE: [&str; 3] = ["filter_plugins", "lookup_plugins", "test_plugins"];

/// `home` is a playbook's or a role's folder.
pub(super) fn unsupported(home: &Path, content: &Content) -> impl Iterator<Item = Error> {
    let unused = RUN_BY_ANSIBLE
        .into_iter()
        .filter(|name| home.join(name).is_dir() && !content.has_ansible());
    FOLDERS.into_iter().chain(unused).filter_map(move |name| {
        let folder = home.join(name);
        let mut files = std::fs::read_dir(&folder).ok()?.flatten();
        files.find(|file| !file.file_name().as_encoded_bytes().starts_with(b"."))?;
        let error = Error::new(format!("the Python plug-ins in `{name}` are not loaded"))
            .remedy("check that the playbook does without them");
        Some(error.at(&Origin::file(folder)))
    })
}
