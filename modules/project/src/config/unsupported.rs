//! Unsupported settings. Those that would change results are refused; those that only affect
//! reporting get a warning.

use gatewright_data::{Error, Value};

use super::sources::{RawSetting, Sources};

/// Each setting's names, and the values that match gatewright's fixed behaviour.
const FIXED: &[(&[&str], &[&str])] = &[
    (
        &["ERROR_ON_UNDEFINED_VARS", "error_on_undefined_vars"],
        &["true"],
    ),
    (&["PLAYBOOK_VARS_ROOT", "playbook_vars_root"], &["top"]),
    (
        &["RUN_VARS_PLUGINS", "run_vars_plugins"],
        &["demand", "start"],
    ),
    (
        &["VARS_ENABLED", "vars_plugins_enabled"],
        &["host_group_vars"],
    ),
    (&["PRECEDENCE", "precedence"], &[]),
    (
        &["JINJA2_EXTENSIONS", "jinja2_extensions"],
        &["do", "loopcontrols"],
    ),
    (
        &["YAML_FILENAME_EXT", "yaml_valid_extensions"],
        &["yml", "yaml", "json"],
    ),
    (&["EXECUTABLE", "executable"], &["/bin/sh"]),
    (&["FACTS_MODULES", "facts_modules"], &["smart", "setup"]),
    (&["NULL_REPRESENTATION", "null_representation"], &[]),
    (&["SUDO_USER", "sudo_become_plugin.user"], &["root"]),
    (&["SU_USER", "su_become_plugin.user"], &["root"]),
    (&["DOAS_USER", "doas_become_plugin.user"], &["root"]),
    (&["module_name"], &["command"]),
    (&["VAULT_ENCRYPT_SALT", "vault_encrypt_salt"], &[]),
];

/// Each setting's names, and what to use in its place.
const UNREPORTED: &[(&[&str], &str)] = &[
    (&["LOG_PATH", "log_path"], "pipe the output through `tee`"),
    (
        &[
            "CALLBACKS_ENABLED",
            "callbacks_enabled",
            "callback_whitelist",
        ],
        "use --profile, --junit or --output json",
    ),
];

pub(super) fn check(sources: &Sources, warnings: &mut Vec<Error>) -> Result<(), Error> {
    for (names, accepted) in FIXED {
        if let Some(found) = sources
            .find(names)
            .filter(|found| !is_accepted(found, accepted))
        {
            let error = if accepted.is_empty() {
                found.error("is not supported").remedy("remove it")
            } else {
                let remedy = format!("remove it, or set it to {}", accepted.join(" or "));
                let problem = format!("is not supported with the value `{}`", found.text);
                found.error(&problem).remedy(remedy)
            };
            return Err(error);
        }
    }
    for (names, remedy) in UNREPORTED {
        let found = sources.find(names);
        warnings.extend(found.map(|found| found.error("has no effect").remedy(*remedy)));
    }
    match sources
        .ini
        .section("gatewright")
        .find(|(key, _)| !matches!(*key, "python" | "run_once"))
    {
        Some((key, entry)) => Err(Error::new(format!("[gatewright] has no setting `{key}`"))
            .remedy("its settings are `python` and `run_once`")
            .at(&entry.origin)),
        None => Ok(()),
    }
}

fn is_accepted(found: &RawSetting, accepted: &[&str]) -> bool {
    found.entries(',').all(|entry| {
        let short = match Value::from(entry).to_switch() {
            Some(true) => "true",
            _ => entry.rsplit('.').next().unwrap_or_default(),
        };
        accepted.iter().any(|name| name.eq_ignore_ascii_case(short))
    })
}
