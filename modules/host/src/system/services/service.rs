use gatewright_api::{About, Context, Failure, Module, Outcome, Result, reconcile};
use gatewright_data::shell;
use schemars::JsonSchema;
use serde::Deserialize;

use super::init::InitScripts;
use super::systemd::Systemctl;
use super::unit::{Goal, Manager, Unit};
use crate::step::plain_name;
use crate::system::setup;

pub(super) struct Service;

/// Starts, stops or enables a service, under systemd, OpenRC or System V init.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The service. Only `daemon_reload` needs none.
    #[schemars(extend("x-aliases" = ["service", "unit"]))]
    name: Option<String>,
    /// `restarted` and `reloaded` always act, and start a service that is stopped.
    state: Option<Goal>,
    /// Whether the service starts at boot.
    enabled: Option<bool>,
    /// The manager: `systemd`, `openrc` or `sysvinit`. Anything else means the host's own.
    #[serde(rename = "use")]
    #[schemars(extend("default" = "auto"))]
    manager: String,
    /// Under systemd: have it read its unit files first.
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["daemon-reload"]))]
    daemon_reload: bool,
    /// Under systemd: whether the service is barred from starting.
    masked: Option<bool>,
    #[serde(flatten)]
    systemctl: Systemctl,
    /// For an init script: more arguments.
    #[schemars(extend("x-aliases" = ["args"]))]
    arguments: Option<String>,
    /// For an init script with no `status`: text in the process list that shows it is running.
    pattern: Option<String>,
    /// For an init script: the seconds between the stop and the start of a restart.
    sleep: Option<u32>,
    /// Under OpenRC: the runlevel that `enabled` is about, in place of `default`.
    runlevel: Option<String>,
}

impl Module for Service {
    type Args = Args;

    const ABOUT: About = About {
        name: "service",
        summary: "Manage a service, whichever init system runs it",
        examples: "- name: Restart Consul\n  service:\n    name: consul\n    state: restarted\n",
        returns: &[
            ("name", "The service."),
            ("state", "`started` or `stopped`, if `state` was given."),
            ("enabled", "The value of `enabled`, if it was given."),
            ("status", "What `systemctl show` said before any change."),
        ],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let has_goal = args.state.is_some() || args.enabled.or(args.masked).is_some();
        if !has_goal && !args.daemon_reload {
            let message = "one of the following is required: state, enabled";
            return Err(Failure::new(message));
        }
        match &args.name {
            Some(name) => plain_name(name, "name")?,
            None if has_goal => {
                return Err(
                    Failure::new("missing required arguments: name").remedy("name the service")
                );
            }
            None => {}
        }
        let named = args.manager.rsplit('.').next().unwrap_or_default();
        let manager = match named.to_lowercase().as_str() {
            "systemd" | "systemd_service" => "systemd".to_owned(),
            "openrc" | "sysvinit" => named.to_owned(),
            _ => setup::manager("service_mgr", context).await?,
        };
        if manager == "systemd" {
            return under_systemd(&args, context).await;
        }
        if let Some(name) = args.systemd_parameter() {
            let message = format!("`{name}` needs systemd, and the host has {manager}");
            return Err(Failure::new(message)
                .remedy("leave it out on this host")
                .parameter(name));
        }
        let scripts = InitScripts {
            runlevel: args.runlevel.clone().unwrap_or("default".into()),
            sleep: args.sleep,
            pattern: args.pattern.clone(),
            arguments: shell::split(args.arguments.as_deref().unwrap_or_default())?,
        };
        reconcile(&args.unit(scripts), context).await
    }
}

impl Args {
    fn unit<M: Manager>(&self, manager: M) -> Unit<M> {
        Unit {
            manager,
            name: self.name.clone().unwrap_or_default(),
            goal: self.state,
            enabled: self.enabled,
            masked: self.masked,
        }
    }

    /// The first parameter given that an init script has no use for.
    fn systemd_parameter(&self) -> Option<&'static str> {
        let own = [
            ("daemon_reload", self.daemon_reload),
            ("masked", self.masked.is_some()),
        ];
        let mut all = own.into_iter().chain(self.systemctl.given());
        all.find_map(|(name, is_given)| is_given.then_some(name))
    }
}

async fn under_systemd(args: &Args, context: &Context) -> Result<Outcome> {
    let systemctl = args.systemctl;
    if args.daemon_reload {
        systemctl.refresh("daemon-reload", context).await?;
    }
    if args.name.is_none() {
        return Ok(Outcome::ok());
    }
    let mut outcome = reconcile(&args.unit(systemctl), context).await?;
    for (name, is_given) in [
        ("arguments", args.arguments.is_some()),
        ("pattern", args.pattern.is_some()),
        ("runlevel", args.runlevel.is_some()),
        ("sleep", args.sleep.is_some()),
    ] {
        if is_given {
            outcome = outcome.warn(format!("`{name}` has no effect under systemd"));
        }
    }
    Ok(outcome)
}
