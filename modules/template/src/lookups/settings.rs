//! The `config` lookup, for the settings that gatewright has.

use std::path::PathBuf;

use gatewright_data::{Error, Kind, Value};

use crate::Scope;
use crate::arguments::Args;
use crate::error::{EvalError, Result};
use crate::term::Term;
use gatewright_project::config::{Gathering, Settings};

pub(super) fn config(terms: Vec<Term>, options: &mut Args) -> Result<Vec<Term>> {
    let on_missing = options.text_or("on_missing", "error")?.to_lowercase();
    let plugin = (
        options.optional_text("plugin_type")?,
        options.optional_text("plugin_name")?,
    );
    let plugin = match &plugin {
        (Some(kind), Some(name)) => Some((&**kind, name.rsplit('.').next().unwrap_or_default())),
        (None, None) => None,
        _ => {
            return Err(EvalError::new(
                "`plugin_type` and `plugin_name` go together",
            ));
        }
    };
    let (templar, mut found) = (&options.scope.templar, Vec::new());
    for term in terms {
        let name = term.string()?;
        let value = match plugin {
            Some(plugin) => plugin_setting(options.scope, plugin, &name)?,
            None => setting(&templar.settings, &name),
        };
        let missing = || Error::new(format!("the setting `{name}` is not supported"));
        match (value, on_missing.as_str()) {
            (Some(value), _) => found.push(value.into()),
            (None, "skip") => {}
            (None, "warn") => templar.warn(missing()),
            (None, _) => return Err(EvalError::from(missing())),
        }
    }
    Ok(found)
}

/// A host's variables come before the general setting, and of two the later one wins.
fn plugin_setting(scope: &Scope, plugin: (&str, &str), name: &str) -> Result<Option<Value>> {
    let (variables, general): (&[&str], _) = match (plugin, name) {
        (("connection", "ssh"), "host") => (
            &["inventory_hostname", "ansible_host", "ansible_ssh_host"],
            "",
        ),
        (("connection", "ssh"), "port") => {
            (&["ansible_port", "ansible_ssh_port"], "DEFAULT_REMOTE_PORT")
        }
        (("connection", "ssh"), "remote_user") => {
            (&["ansible_user", "ansible_ssh_user"], "DEFAULT_REMOTE_USER")
        }
        (("connection", "ssh"), "private_key_file") => (
            &["ansible_private_key_file", "ansible_ssh_private_key_file"],
            "DEFAULT_PRIVATE_KEY_FILE",
        ),
        (("become", "sudo"), "become_user") => (
            &["ansible_become_user", "ansible_sudo_user"],
            "DEFAULT_BECOME_USER",
        ),
        _ => return Ok(None),
    };
    let Some(given) = variables.iter().rev().find_map(|name| scope.member(name)) else {
        return Ok(setting(&scope.templar.settings, general));
    };
    let value = given.value()?;
    let port = value.to_integer().filter(|_| name == "port");
    Ok(Some(port.map_or(value, |port| Kind::Int(port).into())))
}

fn setting(settings: &Settings, name: &str) -> Option<Value> {
    let paths = |paths: &[PathBuf]| paths.iter().map(PathBuf::as_path).collect();
    let texts = |texts: &[String]| texts.iter().map(String::as_str).collect();
    Some(match name {
        "ANY_ERRORS_FATAL" => settings.any_errors_fatal.into(),
        "CONFIG_FILE" => settings.config_file.as_deref().into(),
        "COLLECTIONS_PATHS" => paths(&settings.collections_path),
        "DEFAULT_BECOME" => settings.escalate.into(),
        "DEFAULT_BECOME_METHOD" => settings.become_method.as_str().into(),
        "DEFAULT_BECOME_USER" => settings.become_user.as_deref().unwrap_or("root").into(),
        "DEFAULT_FORCE_HANDLERS" => settings.force_handlers.into(),
        "DEFAULT_FORKS" => settings.forks.into(),
        "DEFAULT_GATHERING" => match settings.gathering {
            Gathering::Implicit => "implicit".into(),
            Gathering::Explicit => "explicit".into(),
            Gathering::Smart => "smart".into(),
        },
        "DEFAULT_HASH_BEHAVIOUR" if settings.merges_hashes => "merge".into(),
        "DEFAULT_HASH_BEHAVIOUR" => "replace".into(),
        "DEFAULT_HOST_LIST" => paths(&settings.inventory),
        "DEFAULT_MANAGED_STR" => settings.ansible_managed.as_str().into(),
        "DEFAULT_MODULE_PATH" => paths(&settings.library),
        "DEFAULT_NO_LOG" => settings.no_log.into(),
        "DEFAULT_PRIVATE_KEY_FILE" => settings.private_key_file.as_deref().into(),
        "DEFAULT_PRIVATE_ROLE_VARS" => settings.private_role_vars.into(),
        "DEFAULT_REMOTE_PORT" => settings.remote_port.map(i64::from).into(),
        "DEFAULT_REMOTE_USER" => settings.remote_user.as_deref().into(),
        "DEFAULT_ROLES_PATH" => paths(&settings.roles_path),
        "DEFAULT_STRATEGY" => settings.strategy.as_str().into(),
        "DEFAULT_TIMEOUT" => (settings.timeout.as_secs() as usize).into(),
        "DEFAULT_TRANSPORT" => settings.transport.as_str().into(),
        "DEFAULT_VAULT_IDENTITY_LIST" => texts(&settings.vault.identity_list),
        "DEFAULT_VAULT_PASSWORD_FILE" => settings.vault.password_file.as_deref().into(),
        "DIFF_ALWAYS" => settings.diff_always.into(),
        "DIFF_CONTEXT" => settings.diff_context.into(),
        "DISPLAY_SKIPPED_HOSTS" => settings.display_skipped_hosts.into(),
        "ERROR_ON_MISSING_HANDLER" => settings.error_on_missing_handler.into(),
        "HOST_KEY_CHECKING" => settings.host_key_checking.into(),
        "INJECT_FACTS_AS_VARS" => settings.inject_facts_as_vars.into(),
        "SHOW_CUSTOM_STATS" => settings.show_custom_stats.into(),
        "TAGS_RUN" => texts(&settings.tags_run),
        "TAGS_SKIP" => texts(&settings.tags_skip),
        _ => return None,
    })
}
