//! A service's wanted state and the way to it, whichever manager runs it.

use gatewright_api::host::Script;
use gatewright_api::{Applied, Context, Failure, Fields, Outcome, Resource, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::step::perform;
use crate::system::compared;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Goal {
    Started,
    Stopped,
    Restarted,
    Reloaded,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Activity {
    Running,
    Stopping,
    Stopped,
    /// The manager does not run, as in a chroot.
    Offline,
}

#[derive(Clone)]
pub(super) struct State {
    pub(super) exists: bool,
    /// The reason, if the manager cannot tell.
    pub(super) activity: Result<Activity, String>,
    pub(super) is_enabled: bool,
    pub(super) is_masked: bool,
    /// What the manager says of the service.
    pub(super) status: Fields,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verb {
    Mask,
    Unmask,
    Enable,
    Disable,
    Start,
    Stop,
    Restart,
    Reload,
}

impl Verb {
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Mask => "mask",
            Self::Unmask => "unmask",
            Self::Enable => "enable",
            Self::Disable => "disable",
            Self::Start => "start",
            Self::Stop => "stop",
            Self::Restart => "restart",
            Self::Reload => "reload",
        }
    }
}

pub(super) trait Manager: Sync {
    fn observe(&self, name: &str, context: &Context) -> impl Future<Output = Result<State>> + Send;

    fn script(&self, verb: Verb, name: &str) -> Script;
}

pub(super) struct Unit<M> {
    pub(super) manager: M,
    pub(super) name: String,
    pub(super) goal: Option<Goal>,
    pub(super) enabled: Option<bool>,
    pub(super) masked: Option<bool>,
}

fn switch(wanted: Option<bool>, is_on: bool, on: Verb, off: Verb) -> Option<Verb> {
    let wanted = wanted.filter(|wanted| *wanted != is_on)?;
    Some(if wanted { on } else { off })
}

fn toward(goal: Goal, activity: Activity) -> Option<Verb> {
    match (goal, activity) {
        (Goal::Stopped, Activity::Stopped)
        | (Goal::Started, Activity::Running)
        | (_, Activity::Offline) => None,
        (Goal::Stopped, _) => Some(Verb::Stop),
        (Goal::Restarted, Activity::Running) => Some(Verb::Restart),
        (Goal::Reloaded, Activity::Running) => Some(Verb::Reload),
        _ => Some(Verb::Start),
    }
}

impl<M: Manager> Resource for Unit<M> {
    type State = State;
    type Step = Verb;

    async fn observe(&self, context: &Context) -> Result<State> {
        self.manager.observe(&self.name, context).await
    }

    fn plan(&self, state: &State) -> Result<Vec<Verb>> {
        let name = &self.name;
        let needs_unit = self.goal.is_some() || self.enabled.is_some();
        if needs_unit && !state.exists && self.masked != Some(true) {
            let message = format!("Could not find the requested service {name}: host");
            return Err(Failure::new(message)
                .remedy("install it first; a new unit file also needs `daemon_reload: true`"));
        }
        let run = match (self.goal, &state.activity) {
            (Some(goal), Ok(activity)) => toward(goal, *activity),
            (Some(_), Err(why)) => {
                let message = format!("the service {name} is in an unknown state: {why}");
                return Err(Failure::new(message));
            }
            (None, _) => None,
        };
        let mask = switch(self.masked, state.is_masked, Verb::Mask, Verb::Unmask);
        let enable = match (mask, self.enabled) {
            // A mask hides whether the unit is enabled.
            (Some(Verb::Unmask), Some(false)) => Some(Verb::Disable),
            _ => switch(self.enabled, state.is_enabled, Verb::Enable, Verb::Disable),
        };
        Ok([mask, enable, run].into_iter().flatten().collect())
    }

    async fn apply(&self, verb: &Verb, state: State, context: &Context) -> Result<Applied<State>> {
        let doing = format!("Unable to {} service {}", verb.word(), self.name);
        perform(self.manager.script(*verb, &self.name), &doing, context).await?;
        Ok(Applied::Done(self.pretend(verb, state)))
    }

    fn pretend(&self, verb: &Verb, mut state: State) -> State {
        match verb {
            Verb::Mask | Verb::Unmask => state.is_masked = *verb == Verb::Mask,
            Verb::Enable | Verb::Disable => state.is_enabled = *verb == Verb::Enable,
            Verb::Stop => state.activity = Ok(Activity::Stopped),
            Verb::Start | Verb::Restart | Verb::Reload => state.activity = Ok(Activity::Running),
        }
        state
    }

    fn describe(&self, before: &State, _: &[Verb], after: &State) -> Outcome {
        let shown = |state: &State| {
            let running = state.activity == Ok(Activity::Running);
            let (enabled, masked) = (state.is_enabled, state.is_masked);
            format!("running: {running}\nenabled: {enabled}\nmasked: {masked}\n")
        };
        let mut outcome = compared(&self.name, shown(before), shown(after))
            .with("name", &*self.name)
            .with("status", before.status.clone());
        if let Some(enabled) = self.enabled {
            outcome = outcome.with("enabled", enabled);
        }
        match self.goal {
            Some(_) if before.activity == Ok(Activity::Offline) => {
                outcome.warn("`state` has no effect: the host is a chroot, or systemd is offline")
            }
            Some(Goal::Stopped) => outcome.with("state", "stopped"),
            Some(_) => outcome.with("state", "started"),
            None => outcome,
        }
    }
}
