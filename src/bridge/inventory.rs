//! Inventory plug-ins, through the user's `ansible-inventory`.

use std::io::{PipeReader, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use gatewright_data::Error;
use rustix::io::{FdFlags, fcntl_setfd};
use serde_json::Value as Json;

use super::ansible::{check_enabled, needed_for, not_installed, scripts_named};
use crate::config::Settings;
use crate::vault::Keyring;

/// What `ansible-inventory --list --export` says.
pub(crate) struct Listing {
    pub(crate) json: Json,
    pub(crate) warning: Option<Error>,
}

/// Lists `sources`, the last of which is a file of `plugin`. `group_vars` and `host_vars` are
/// read only if `reads_vars_folders`, which a plug-in may ask for.
pub(crate) fn list(
    plugin: &str,
    sources: &[PathBuf],
    reads_vars_folders: bool,
    settings: &Settings,
    keyring: &Keyring,
) -> Result<Listing, Error> {
    let what = format_args!("the inventory plug-in `{plugin}`");
    let script = check_enabled(settings).and_then(|()| {
        let found = scripts_named("ansible-inventory").next();
        found.ok_or_else(not_installed)
    });
    let mut command = Command::new(script.map_err(|cause| needed_for(what, cause))?.path);
    command.args(["--list", "--export"]).stdin(Stdio::null());
    command.envs([
        ("ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED", "1"),
        ("ANSIBLE_ASK_VAULT_PASS", "0"),
        ("ANSIBLE_NOCOLOR", "1"),
        ("ANSIBLE_FORCE_COLOR", "0"),
        ("ANSIBLE_VERBOSITY", "0"),
    ]);
    if !reads_vars_folders {
        command.env("ANSIBLE_VARS_ENABLED", ",");
    }
    if let Some(folder) = &settings.python.playbook_folder {
        command.arg("--playbook-dir").arg(folder);
    }
    for source in sources {
        command.arg("-i").arg(source);
    }
    let output = pass_passwords(keyring, &mut command).and_then(|_open| command.output());
    let output = output.map_err(|error| {
        Error::new(format!("cannot run ansible-inventory for {what}: {error}"))
            .remedy("check that `ansible-inventory --version` works")
    })?;
    let stderr_text = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    let stdout = String::from_utf8_lossy(&output.stdout);
    // A plug-in may print before the listing, whose first line is a lone bracket.
    let start = stdout.rfind("\n{\n").unwrap_or(0);
    match serde_json::from_str(stdout.get(start..).unwrap_or_default()) {
        Ok(json) if output.status.success() => Ok(Listing {
            json,
            warning: (!stderr_text.is_empty())
                .then(|| Error::new(format!("ansible-inventory says: {stderr_text}"))),
        }),
        _ => Err(Error::new(format!("{what} failed: {stderr_text}")).remedy(
            "correct the file; a collection that is missing comes from `gatewright galaxy install`",
        )),
    }
}

/// Passes each vault password through a pipe, which must stay open until the command runs.
fn pass_passwords(keyring: &Keyring, command: &mut Command) -> std::io::Result<Vec<PipeReader>> {
    let mut pipes = Vec::new();
    for identity in keyring.identities() {
        let (reader, mut writer) = std::io::pipe()?;
        let password = zeroize::Zeroizing::new(identity.password().to_vec());
        // A password file may be larger than a pipe holds.
        std::thread::Builder::new().spawn(move || writer.write_all(&password))?;
        fcntl_setfd(&reader, FdFlags::empty())?;
        command.arg(format!(
            "--vault-id={}@/dev/fd/{}",
            identity.label,
            reader.as_raw_fd()
        ));
        pipes.push(reader);
    }
    Ok(pipes)
}
