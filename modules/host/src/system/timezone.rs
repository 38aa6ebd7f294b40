use std::path::{Component, Path};

use gatewright_api::{About, Context, Failure, Module, Outcome, Result, Status};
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
        let zone = args.name.as_deref().map(str::trim);
        if zone.is_none() && args.hwclock.is_none() {
            return Err(Failure::new("there is nothing to set").remedy("give `name` or `hwclock`"));
        }
        zone.map(|zone| plain_name(zone, "name")).transpose()?;
        let script = step!("timezone.sh").args(["read", zone.unwrap_or_default()]);
        let found = read(script, "reading the time zone", context).await?;
        let mut changes = Vec::new();
        if let Some(zone) = zone {
            let is_plain = Path::new(zone)
                .components()
                .all(|it| matches!(it, Component::Normal(_)));
            if !is_plain || !found.has("known") {
                return Err(Failure::new(format!("the host has no time zone `{zone}`"))
                    .remedy("name a file below /usr/share/zoneinfo, which the tzdata package fills")
                    .parameter("name"));
            }
            // Debian has the name in /etc/timezone too.
            let mut present = ["zone", "noted"]
                .into_iter()
                .filter_map(|part| found.get(part));
            changes.extend(
                present
                    .find(|it| it.trim() != zone)
                    .map(|other| ("zone", other.trim(), zone)),
            );
        }
        match (args.hwclock, found.has("local")) {
            (Some(Clock::Local), false) => changes.push(("clock", "UTC", "local")),
            (Some(Clock::Utc), true) => changes.push(("clock", "local", "UTC")),
            _ => {}
        }
        let mut outcome = Outcome::ok();
        for (setting, before, after) in changes {
            if !context.is_check() {
                let set = perform(
                    step!("timezone.sh").args([setting, after]),
                    "setting the time zone",
                    context,
                );
                set.await
                    .map_err(|failure| failure.after(outcome.clone()))?;
            }
            outcome = joined(
                outcome,
                compared(setting, format!("{before}\n"), format!("{after}\n")),
            );
            outcome.status = Status::Changed;
        }
        Ok(outcome)
    }
}
