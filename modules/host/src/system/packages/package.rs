use gatewright_api::{About, Context, Entry, Failure, Module, Outcome, Result};
use gatewright_data::{Map, Value};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{apt, dnf};
use crate::system::setup;

pub(super) struct Package;

/// Installs or removes packages with the host's own manager: apt, dnf or yum.
///
/// Every parameter but `use` is handed to that manager's module, which refuses those it lacks.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The packages.
    #[schemars(extend("x-aliases" = ["pkg"]))]
    name: Option<Vec<String>>,
    /// `present`, `absent` or `latest`.
    state: Option<String>,
    /// The manager. `auto` takes the variable `ansible_package_use`, or else the host's own.
    #[serde(rename = "use")]
    #[schemars(extend("default" = "auto"))]
    manager: String,
    /// Fetch the lists of packages first.
    #[schemars(extend("x-aliases" = ["update-cache"]))]
    update_cache: Option<bool>,
    /// Allow a version older than the installed one.
    allow_downgrade: Option<bool>,
    /// Also remove what nothing needs any more.
    autoremove: Option<bool>,
    /// The seconds to wait for another program's lock.
    lock_timeout: Option<u32>,
    /// apt: the seconds for which fetched lists count as fresh.
    cache_valid_time: Option<u64>,
    /// apt: install recommended packages too.
    install_recommends: Option<bool>,
    /// apt: remove configuration files too.
    purge: Option<bool>,
    /// apt: the release to prefer.
    default_release: Option<String>,
    /// apt: skip the checks of signatures, holds and downgrades.
    force: Option<bool>,
    /// apt: install nothing that is not installed already.
    only_upgrade: Option<bool>,
    /// dnf: repositories to turn on for this task.
    enablerepo: Option<Vec<String>>,
    /// dnf: repositories to turn off for this task.
    disablerepo: Option<Vec<String>>,
    /// dnf: packages to leave out.
    exclude: Option<Vec<String>>,
    /// dnf: do not check signatures.
    disable_gpg_check: Option<bool>,
}

impl Module for Package {
    type Args = Args;

    const ABOUT: About = About {
        name: "package",
        summary: "Manage packages, whichever manager the host has",
        examples: "- name: Install unzip\n  package:\n    name: unzip\n    state: present\n",
        returns: &[("stdout", "What the manager printed, if it had work to do.")],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let manager = match args.manager.as_str() {
            "auto" => match context.author.variable("ansible_package_use")? {
                Some(named) => named.to_string(),
                None => setup::manager("pkg_mgr", context).await?,
            },
            named => named.to_owned(),
        };
        let module = match manager.rsplit('.').next() {
            Some("apt") => Entry::of::<apt::Apt>(),
            Some("dnf" | "dnf5" | "yum") => Entry::of::<dnf::Dnf>(),
            _ => {
                let message = format!("the package manager `{manager}` is not supported");
                return Err(Failure::new(message).remedy("run it with `command`"));
            }
        };
        let mut arguments: Map = Value::from(json!(args))
            .as_map()
            .cloned()
            .unwrap_or_default();
        arguments.retain(|name, value| !value.is_null() && name.as_str() != Some("use"));
        module.call(&arguments, context).await.result
    }
}
