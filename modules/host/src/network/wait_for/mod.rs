mod port;

use std::time::Duration;

use gatewright_api::{About, CheckMode, Context, Failure, Module, Outcome, Result};
use gatewright_data::regex::{Flags, Regex};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use tokio::time::{Instant, sleep};

use self::port::{Port, TcpState};
use crate::files::disk::{self, Read, TEXT_LIMIT, observe};
use crate::step::plain_name;

pub(super) struct WaitFor;

/// Waits for a port or a file, as the host sees it. With neither, it waits out `timeout`.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The TCP port.
    port: Option<u16>,
    /// The address or name that has the port.
    #[schemars(extend("default" = "127.0.0.1"))]
    host: String,
    /// A path on the host, in place of a port.
    path: Option<String>,
    /// `started` and `present` wait for it to be there, `stopped` and `absent` for it to be gone,
    /// and `drained` for a port's connections to end.
    #[schemars(extend("default" = "started"))]
    state: Goal,
    /// A pattern that the file, or what the port sends, must match as well.
    search_regex: Option<String>,
    /// The seconds after which to give up, `delay` included. With no port or path, they follow `delay`.
    #[schemars(extend("default" = 300))]
    timeout: u32,
    /// The seconds to wait before the first look.
    #[serde(default)]
    delay: u32,
    /// The seconds between two looks.
    #[schemars(extend("default" = 1))]
    sleep: u32,
    /// The seconds that one attempt to connect may take.
    #[schemars(extend("default" = 5))]
    connect_timeout: u32,
    /// The message to fail with when the time is up.
    msg: Option<String>,
    /// For `drained`: peers whose connections do not count.
    exclude_hosts: Option<Vec<String>>,
    /// For `drained`: the states in which a connection counts.
    #[schemars(extend("default" = [
        "ESTABLISHED", "FIN_WAIT1", "FIN_WAIT2", "SYN_RECV", "SYN_SENT", "TIME_WAIT",
    ]))]
    active_connection_states: Vec<TcpState>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Goal {
    Started,
    Present,
    Stopped,
    Absent,
    Drained,
}

impl Module for WaitFor {
    type Args = Args;

    const ABOUT: About = About {
        name: "wait_for",
        summary: "Wait for a port, a file or some text",
        examples: "- name: Wait for Consul's API\n  wait_for:\n    port: 8500\n    timeout: 60\n",
        returns: &[
            ("elapsed", "The seconds that it took."),
            ("match_groups", "The groups of `search_regex`."),
            ("match_groupdict", "Its named groups."),
        ],
        check_mode: CheckMode::Skips,
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        args.validate()?;
        let regex = args.regex()?;
        let seconds = |count: u32| Duration::from_secs(count.into());
        let start = Instant::now();
        let deadline = start + seconds(args.timeout);
        let _waiting = context.waiting(format!("waiting for {}", args.subject()));
        sleep(seconds(args.delay)).await;
        let mut tries = 0;
        let found = loop {
            tries += 1;
            if let Some(found) = args.look(regex.as_ref(), tries, deadline, context).await? {
                break found;
            }
            if Instant::now() >= deadline {
                let usual = || format!("Timeout when waiting for {}", args.subject());
                let failure = Failure::new(args.msg.clone().unwrap_or_else(usual));
                return Err(failure.with("elapsed", start.elapsed().as_secs()));
            }
            sleep(super::between_tries(args.sleep, deadline)).await;
        };
        let outcome = Outcome::ok().with_all(json!({
            "state": args.state, "port": args.port, "path": args.path,
            "search_regex": args.search_regex, "match_groups": [], "match_groupdict": {},
            "elapsed": start.elapsed().as_secs(),
        }));
        Ok(outcome.with_all(found))
    }
}

impl Args {
    fn validate(&self) -> Result<()> {
        plain_name(&self.host, "host")?;
        let fault = match (self.port, &self.path, self.state) {
            (Some(_), Some(_), _) => "`port` and `path` are mutually exclusive",
            (None, Some(_), Goal::Stopped | Goal::Drained) => {
                "`stopped` and `drained` are states of a port; for a path, use `absent`"
            }
            _ if self.exclude_hosts.is_some() && self.state != Goal::Drained => {
                "`exclude_hosts` is only for `state: drained`"
            }
            _ => return Ok(()),
        };
        Err(Failure::new(fault))
    }

    fn regex(&self) -> Result<Option<Regex>> {
        let flags = Flags {
            multiline: true,
            ..Flags::default()
        };
        let regex = self.search_regex.as_ref().map(|it| Regex::new(it, flags));
        (regex.transpose()).map_err(|error| Failure::from(error).parameter("search_regex"))
    }

    fn subject(&self) -> String {
        let place = match (self.port, &self.path) {
            (Some(port), _) => format!("{}:{port}", self.host),
            (_, Some(path)) => format!("file {path}"),
            _ => return format!("{} seconds", self.timeout),
        };
        let text = self.search_regex.as_ref();
        let text = text.map(|it| format!("search string {it} in "));
        let goal = match self.state {
            Goal::Started | Goal::Present => "",
            Goal::Stopped => " to stop",
            Goal::Absent => " to be absent",
            Goal::Drained => " to drain",
        };
        format!("{}{place}{goal}", text.unwrap_or_default())
    }

    /// One look. If the wait is over, gives the return values that it adds.
    async fn look(
        &self,
        regex: Option<&Regex>,
        tries: u64,
        deadline: Instant,
        context: &Context,
    ) -> Result<Option<Json>> {
        let mut summary = json!({});
        let said = if let Some(path) = &self.path {
            let read = regex.map_or(Read::Nothing, |_| Read::Content(TEXT_LIMIT));
            let seen = observe(&*context.host, &disk::expand(path, context).await?, read).await?;
            summary = seen.target().map_or(summary, |file| file.summary());
            let content = seen.content.as_deref().unwrap_or_default();
            seen.target()
                .map(|_| String::from_utf8_lossy(content).into_owned())
        } else if let Some(number) = self.port {
            let address = self.host.trim_matches(['[', ']']);
            let port = Port { address, number };
            if self.state == Goal::Drained {
                let excluded = self.exclude_hosts.as_deref().unwrap_or_default();
                let drained = port.is_drained(&self.active_connection_states, excluded, context);
                return Ok(drained.await?.then_some(summary));
            }
            let left = deadline.saturating_duration_since(Instant::now()).as_secs();
            let connect_limit = left.min(self.connect_timeout.into()).max(1);
            // Most servers greet at once; a slow one gets a second more with each try.
            let listen = regex.map_or(0, |_| tries.min(left).max(1));
            port.probe(connect_limit, listen, context).await?
        } else {
            sleep(Duration::from_secs(self.timeout.into())).await;
            return Ok(Some(summary));
        };
        let found = match (said, regex) {
            (Some(said), Some(regex)) => groups(regex, &said)?.map(|(numbered, named)| {
                summary["match_groups"] = numbered;
                summary["match_groupdict"] = named;
                summary
            }),
            (said, _) => said.map(|_| summary),
        };
        Ok(match self.state {
            Goal::Stopped | Goal::Absent => found.is_none().then(|| json!({})),
            _ => found,
        })
    }
}

/// The numbered and the named groups of the first match.
fn groups(regex: &Regex, text: &str) -> Result<Option<(Json, Json)>> {
    Ok(regex.captures(text)?.map(|found| {
        let numbered = (1..=regex.group_count()).map(|index| found.get(index));
        let named = regex.group_names().map(|name| (name, found.name(name)));
        (numbered.collect(), named.collect())
    }))
}
