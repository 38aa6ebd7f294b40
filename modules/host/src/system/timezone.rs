use std::path::{Component, Path};

use gatewright_api::{
    About, Applied, Context, Failure, Module, Outcome, Resource, Result, reconcile,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{compared, joined};
use crate::step::{perform, plain_name, read, step};

/// Sets the time zone: with `timedatectl` where that works, and else as the link `/etc/localtime`.
/// A running service, such as cron, keeps the old zone until it is restarted.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Timezone {
    /// The zone, such as `Europe/Berlin`.
    name: Option<String>,
    /// What the hardware clock keeps.
    #[schemars(extend("x-aliases" = ["rtc"]))]
    hwclock: Option<Clock>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
enum Clock {
    #[serde(rename = "local")]
    Local,
    #[serde(rename = "UTC")]
    Utc,
}

impl Module for Timezone {
    type Args = Self;

    const ABOUT: About = About {
        name: "timezone",
        collection: "community.general",
        summary: "Set the host's time zone",
        examples: "- timezone: {name: Etc/UTC}",
        ..About::BUILTIN
    };

    async fn run(args: Self, context: &Context) -> Result<Outcome> {
        if args.name.is_none() && args.hwclock.is_none() {
            return Err(Failure::new("there is nothing to set").remedy("give `name` or `hwclock`"));
        }
        args.zone().map(|it| plain_name(it, "name")).transpose()?;
        reconcile(&args, context).await
    }
}

impl Timezone {
    fn zone(&self) -> Option<&str> {
        self.name.as_deref().map(str::trim)
    }
}

#[derive(Clone)]
pub(super) struct TimeSettings {
    has_wanted_zone_file: bool,
    /// Debian has the name in /etc/timezone too.
    zones: Vec<String>,
    is_clock_local: bool,
}

pub(super) struct TimeChange {
    setting: &'static str,
    before: String,
    after: String,
}

impl Resource for Timezone {
    type State = TimeSettings;
    type Step = TimeChange;

    async fn observe(&self, context: &Context) -> Result<TimeSettings> {
        let script = step!("timezone.sh").args(["read", self.zone().unwrap_or_default()]);
        let found = read(script, "reading the time zone", context).await?;
        let zones = ["zone", "noted"].into_iter().filter_map(|it| found.get(it));
        Ok(TimeSettings {
            has_wanted_zone_file: found.has("known"),
            zones: zones.map(|zone| zone.trim().to_owned()).collect(),
            is_clock_local: found.has("local"),
        })
    }

    fn plan(&self, found: &TimeSettings) -> Result<Vec<TimeChange>> {
        let change = |setting, before: &str, after: &str| TimeChange {
            setting,
            before: before.to_owned(),
            after: after.to_owned(),
        };
        let mut changes = Vec::new();
        if let Some(zone) = self.zone() {
            let is_plain = Path::new(zone)
                .components()
                .all(|it| matches!(it, Component::Normal(_)));
            if !is_plain || !found.has_wanted_zone_file {
                return Err(Failure::new(format!("the host has no time zone `{zone}`"))
                    .remedy("name a file below /usr/share/zoneinfo, which the tzdata package fills")
                    .parameter("name"));
            }
            let other = found.zones.iter().find(|it| *it != zone);
            changes.extend(other.map(|other| change("zone", other, zone)));
        }
        match (self.hwclock, found.is_clock_local) {
            (Some(Clock::Local), false) => changes.push(change("clock", "UTC", "local")),
            (Some(Clock::Utc), true) => changes.push(change("clock", "local", "UTC")),
            _ => {}
        }
        Ok(changes)
    }

    async fn apply(
        &self,
        change: &TimeChange,
        found: TimeSettings,
        context: &Context,
    ) -> Result<Applied<TimeSettings>> {
        let script = step!("timezone.sh").args([change.setting, &change.after]);
        perform(script, "setting the time zone", context).await?;
        Ok(Applied::Done(found))
    }

    fn describe(&self, _: &TimeSettings, changes: &[TimeChange], _: &TimeSettings) -> Outcome {
        let diff = |it: &TimeChange| {
            let [before, after] = [&it.before, &it.after].map(|value| format!("{value}\n"));
            compared(it.setting, before, after)
        };
        changes.iter().map(diff).fold(Outcome::ok(), joined)
    }
}
