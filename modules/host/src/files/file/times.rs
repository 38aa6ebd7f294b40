//! The `file` module's access and modification times.

use gatewright_api::host::Script;
use gatewright_api::{Context, Failure, Result};
use jiff::fmt::strtime;

use super::{Args, State};
use crate::files::disk::{Operation, Stat};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Time {
    Preserve,
    Now,
    At(i64),
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Times {
    accessed: Time,
    modified: Time,
}

impl Times {
    pub(super) async fn of(args: &Args, context: &Context) -> Result<Self> {
        let time = async |parameter, given: &Option<String>, format| match given.as_deref() {
            None if args.state == Some(State::Touch) => Ok(Time::Now),
            None | Some("preserve") => Ok(Time::Preserve),
            Some("now") => Ok(Time::Now),
            Some(text) => (seconds(text, format, context).await)
                .map(Time::At)
                .map_err(|failure| failure.parameter(parameter)),
        };
        let (accessed, modified) = (&args.access_time_format, &args.modification_time_format);
        Ok(Self {
            accessed: time("access_time", &args.access_time, accessed).await?,
            modified: time("modification_time", &args.modification_time, modified).await?,
        })
    }

    /// The operations that give the selected file these times.
    pub(super) fn for_selected(self, file: &Stat) -> Vec<Operation> {
        if (self.accessed, self.modified) == (Time::Now, Time::Now) {
            return vec![Operation::Touch];
        }
        let change = |time, current| match time {
            Time::Preserve => None,
            Time::Now => Some(None),
            Time::At(seconds) => (file.is_planned || seconds != current).then_some(Some(seconds)),
        };
        let accessed = change(self.accessed, file.accessed.seconds).map(Operation::Accessed);
        let modified = change(self.modified, file.modified.seconds).map(Operation::Modified);
        accessed.into_iter().chain(modified).collect()
    }
}

/// Only the host knows its time zone.
async fn seconds(text: &str, format: &str, context: &Context) -> Result<i64> {
    let doing = format!("cannot read the time `{text}` with the format `{format}`");
    let parts = strtime::parse(format, text);
    let parts = parts.map_err(|error| Failure::new(error.to_string()).during(&doing))?;
    if let Some(moment) = parts.timestamp() {
        return Ok(moment.as_second());
    }
    let local = format!(
        "{:04}-{:02}-{:02} {:02}:{:02}:{:02}",
        parts.year().unwrap_or(1900),
        parts.month().unwrap_or(1),
        parts.day().unwrap_or(1),
        parts.hour().unwrap_or(0),
        parts.minute().unwrap_or(0),
        parts.second().unwrap_or(0),
    );
    let script = Script::program(["date", "-d", &local, "+%s"]);
    let printed = context
        .host
        .script(script)
        .await?
        .or_fail(&doing)?
        .stdout_text();
    printed.trim().parse().map_err(|_| Failure::new(doing))
}
