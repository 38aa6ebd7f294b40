use gatewright_api::host::Script;
use gatewright_api::{
    About, Applied, Context, Failure, Fields, Module, Outcome, Resource, Result, reconcile,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::unit::{Activity, Goal, Manager, State, Unit, Verb};
use crate::step::{Words, perform, read, step};

pub(super) struct Systemd;

/// Starts, stops, enables or masks a systemd unit.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The unit. Without an ending, `.service` is meant.
    #[schemars(extend("x-aliases" = ["service", "unit"]))]
    name: Option<String>,
    /// `restarted` and `reloaded` always act, and start a unit that is stopped.
    state: Option<Goal>,
    /// Whether the unit starts at boot.
    enabled: Option<bool>,
    /// Whether the unit is barred from starting.
    masked: Option<bool>,
    /// Have systemd read its unit files first. This alone is not a change.
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["daemon-reload"]))]
    daemon_reload: bool,
    /// Have systemd restart itself first. This alone is not a change.
    #[serde(default)]
    #[schemars(extend("x-aliases" = ["daemon-reexec"]))]
    daemon_reexec: bool,
    #[serde(flatten)]
    systemctl: Systemctl,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub(super) struct Systemctl {
    /// Whose systemd units: the system's, the task's user's, or those of every user.
    #[schemars(extend("default" = "system"))]
    scope: Scope,
    /// Have systemd replace links that are in the way.
    #[serde(default)]
    force: bool,
    /// Do not wait for systemd to get the unit there.
    #[serde(default)]
    no_block: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Scope {
    System,
    User,
    Global,
}

impl Module for Systemd {
    type Args = Args;

    const ABOUT: About = About {
        name: "systemd_service",
        aliases: &["systemd", "ansible.builtin.systemd"],
        summary: "Manage a systemd unit",
        examples: "\
- name: Run Consul, now and at boot
  systemd_service:
    name: consul
    state: started
    enabled: true
    daemon_reload: true
",
        returns: &[
            ("name", "The unit."),
            ("state", "`started` or `stopped`, if `state` was given."),
            ("enabled", "The value of `enabled`, if it was given."),
            ("status", "What `systemctl show` said before any change."),
        ],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let has_goal = args.state.is_some() || args.enabled.or(args.masked).is_some();
        if !(has_goal || args.daemon_reload || args.daemon_reexec) {
            return Err(Failure::new(
                "one of the following is required: state, enabled, masked, daemon_reload, \
                 daemon_reexec",
            ));
        }
        let name = args.name.filter(|name| !name.is_empty());
        if has_goal && name.is_none() {
            return Err(Failure::new("missing required arguments: name").remedy("name the unit"));
        }
        if args.daemon_reload {
            args.systemctl.refresh("daemon-reload", context).await?;
        }
        if args.daemon_reexec {
            args.systemctl.refresh("daemon-reexec", context).await?;
        }
        let Some(name) = name else {
            return Ok(Outcome::ok().with_all(serde_json::json!({ "name": null, "status": {} })));
        };
        let unit = Unit {
            manager: args.systemctl,
            name,
            goal: args.state,
            enabled: args.enabled,
            masked: args.masked,
        };
        reconcile(&unit, context).await
    }
}

/// A reload or restart of systemd itself. It is always done, and is never a change.
struct Refresh {
    scope: &'static str,
    verb: &'static str,
}

impl Resource for Refresh {
    type State = ();
    type Step = ();

    async fn observe(&self, _: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, (): &()) -> Result<Vec<()>> {
        Ok(vec![()])
    }

    async fn apply(&self, (): &(), (): (), context: &Context) -> Result<Applied<()>> {
        let script = step!("systemctl.sh").args([self.scope, self.verb]);
        perform(script, &format!("failure during {}", self.verb), context).await?;
        Ok(Applied::Done(()))
    }

    fn pretend(&self, (): &(), (): ()) {}

    fn has_changed(&self, _: &[()], (): &()) -> bool {
        false
    }

    fn describe(&self, (): &(), _: &[()], (): &()) -> Outcome {
        Outcome::ok()
    }
}

impl Systemctl {
    /// Has systemd reload or restart itself.
    pub(super) async fn refresh(&self, verb: &'static str, context: &Context) -> Result<()> {
        let scope = self.scope();
        reconcile(&Refresh { scope, verb }, context).await?;
        Ok(())
    }

    /// Each of these parameters, and whether it differs from its default.
    pub(super) fn given(&self) -> [(&'static str, bool); 3] {
        [
            ("scope", self.scope != Scope::System),
            ("force", self.force),
            ("no_block", self.no_block),
        ]
    }

    fn scope(&self) -> &'static str {
        match self.scope {
            Scope::System => "--system",
            Scope::User => "--user",
            Scope::Global => "--global",
        }
    }
}

impl Manager for Systemctl {
    async fn observe(&self, name: &str, context: &Context) -> Result<State> {
        if name.contains(['*', '?', '[']) {
            return Err(Failure::new(format!("`{name}` is a glob, not one unit"))
                .remedy("loop over the units' names")
                .parameter("name"));
        }
        let script = step!("systemctl.sh").args(["observe", self.scope(), name]);
        let reply = read(script, "asking systemd", context).await?;
        let status = properties(reply.text("show"));
        let property = |name: &str| status.get(name).and_then(|value| value.as_str());
        let with_links = reply.text("enabled");
        let enablement = with_links.lines().next().unwrap_or_default();
        // With no systemd running, as while an image is built, only the unit's file is known.
        let known = property("LoadState").unwrap_or(enablement);
        let is_enabled = match with_links {
            _ if enablement == "disabled" => false,
            "enabled-runtime" | "indirect" | "alias" => false,
            _ => reply.has("is_enabled") || reply.has("init_link"),
        };
        Ok(State {
            exists: !matches!(known, "" | "not-found") || reply.has("init_script"),
            activity: match property("ActiveState") {
                Some("active" | "activating" | "reloading") => Ok(Activity::Running),
                Some("deactivating") => Ok(Activity::Stopping),
                Some(_) => Ok(Activity::Stopped),
                None if reply.has("offline") => Ok(Activity::Offline),
                None => Err(reply.text("show").to_owned()),
            },
            is_enabled,
            is_masked: enablement == "masked",
            status,
        })
    }

    fn script(&self, verb: Verb, name: &str) -> Script {
        let words = Words::of([self.scope()])
            .when(self.no_block, "--no-block")
            .when(self.force, "--force");
        step!("systemctl.sh").args(words.all([verb.word(), "--", name]))
    }
}

/// `NAME=value` lines. The value of an `Exec` property is in braces, and may span lines.
fn properties(shown: &str) -> Fields {
    let mut properties = Fields::new();
    let mut lines = shown.lines();
    while let Some(line) = lines.next() {
        let Some((name, value)) = line.split_once('=').filter(|it| !it.0.contains(' ')) else {
            continue;
        };
        let mut value = value.to_owned();
        while name.starts_with("Exec")
            && value.starts_with('{')
            && !value.trim_end().ends_with('}')
            && let Some(more) = lines.next()
        {
            value.extend(["\n", more]);
        }
        properties.insert(name.to_owned(), value.trim().into());
    }
    properties
}
