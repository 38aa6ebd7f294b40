//! The `config` lookup, for the settings that gatewright has.

use std::path::PathBuf;

use gatewright_data::{Error, Value};

use crate::config::Settings;
use crate::template::arguments::Args;
use crate::template::problem::{Problem, Result};
use crate::template::term::Term;

pub(super) fn config(terms: Vec<Term>, options: &mut Args) -> Result<Vec<Term>> {
    let on_missing = options.text_or("on_missing", "error")?.to_lowercase();
    let (templar, mut found) = (&options.scope.templar, Vec::new());
    for term in terms {
        let name = term.string()?;
        let missing = || Error::new(format!("the setting `{name}` is not supported"));
        match (setting(&templar.settings, &name), on_missing.as_str()) {
            (Some(value), _) => found.push(value.into()),
            (None, "skip") => {}
            (None, "warn") => templar.warn(missing()),
            (None, _) => return Err(Problem::from(missing())),
        }
    }
    Ok(found)
}

fn setting(settings: &Settings, name: &str) -> Option<Value> {
    let paths = |paths: &[PathBuf]| paths.iter().map(PathBuf::as_path).collect();
    Some(match name {
        "CONFIG_FILE" => settings.config_file.as_deref().into(),
        "COLLECTIONS_PATHS" => paths(&settings.collections_path),
        "DEFAULT_BECOME" => settings.escalate.into(),
        "DEFAULT_BECOME_METHOD" => settings.become_method.as_str().into(),
        "DEFAULT_BECOME_USER" => settings.become_user.as_deref().unwrap_or("root").into(),
        "DEFAULT_FORKS" => settings.forks.into(),
        "DEFAULT_HOST_LIST" => paths(&settings.inventory),
        "DEFAULT_MANAGED_STR" => settings.ansible_managed.as_str().into(),
        "DEFAULT_MODULE_PATH" => paths(&settings.library),
        "DEFAULT_PRIVATE_KEY_FILE" => settings.private_key_file.as_deref().into(),
        "DEFAULT_REMOTE_PORT" => settings.remote_port.map(i64::from).into(),
        "DEFAULT_REMOTE_USER" => settings.remote_user.as_deref().into(),
        "DEFAULT_ROLES_PATH" => paths(&settings.roles_path),
        "DEFAULT_STRATEGY" => settings.strategy.as_str().into(),
        "DEFAULT_TIMEOUT" => (settings.timeout.as_secs() as usize).into(),
        "DEFAULT_TRANSPORT" => settings.transport.as_str().into(),
        "DEFAULT_VAULT_PASSWORD_FILE" => settings.vault.password_file.as_deref().into(),
        "HOST_KEY_CHECKING" => settings.host_key_checking.into(),
        _ => return None,
    })
}
