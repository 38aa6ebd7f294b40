use gatewright_api::store::{Object, Presence, Wanted};
use gatewright_api::{About, Context, Failure, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::registration::{self, Registration};
use crate::client::Access;
use crate::kinds::CHECK;
use crate::store::{Connection, Reading, converge_items};

/// Registers a health check with one agent, or removes it. An agent does not tell what a check
/// calls, so as in Ansible a task with `args`, `http`, `tcp` or `ttl` changes on every run.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct AgentCheck {
    /// The check's name. It is required, unless the check is to be absent.
    name: Option<String>,
    /// Its ID on this agent. Default: the name.
    id: Option<String>,
    /// Whether the check is to be registered.
    #[schemars(extend("default" = "present"))]
    state: Presence,
    /// The ID of the service that it is about. Default: it is about the node.
    service_id: Option<String>,
    /// Text for people to read.
    notes: Option<String>,
    /// A command to run, with its arguments.
    args: Option<Vec<String>>,
    /// A URL to fetch.
    http: Option<String>,
    /// A HOST:PORT to connect to.
    tcp: Option<String>,
    /// How often the service itself must report, such as `30s`. A bare number is seconds.
    ttl: Option<String>,
    /// How often to check. `args`, `http` and `tcp` need it.
    interval: Option<String>,
    /// How long one check may take.
    timeout: Option<String>,
    #[serde(flatten)]
    access: Access,
}

impl Module for AgentCheck {
    type Args = Self;

    const ABOUT: About = About {
        name: "consul_agent_check",
        summary: "Register a health check with a Consul agent",
        examples: "- community.general.consul_agent_check:
    name: web-port
    service_id: web
    tcp: localhost:80
    interval: 30s
",
        command_examples: "gatewright consul agent-check --name backup --ttl 25h",
        returns: &[
            (
                "check",
                "The check as the agent has it, with the task's settings; null when absent.",
            ),
            super::OPERATION,
        ],
        batches: true,
        ..super::GROUPED
    };

    fn check(args: &Self) -> Result<Vec<Failure>> {
        args.wanted().map(|_| Vec::new())
    }

    async fn run(args: Self, context: &Context) -> Result<Outcome> {
        let connection = Connection::open(&args.access, context).await?;
        let planner = args.planner(connection.reading)?;
        connection.reconciler.converge(&planner).await
    }

    async fn run_batch(items: Vec<Self>, context: &Context) -> Vec<Result<Outcome>> {
        converge_items(&items, |it| &it.access, Self::planner, context).await
    }
}

impl AgentCheck {
    fn planner(&self, reading: Reading) -> Result<Registration> {
        Ok(Registration {
            wanted: self.wanted()?,
            key: "check",
            reading,
        })
    }

    fn wanted(&self) -> Result<Wanted> {
        let probes = [self.args.is_some(), self.http.is_some(), self.tcp.is_some()];
        let probes = probes.into_iter().filter(|is_given| *is_given).count();
        if probes + usize::from(self.ttl.is_some()) > 1 {
            return Err(Failure::new(
                "give only one of `args`, `http`, `tcp` and `ttl`",
            ));
        }
        if probes == 1 && self.interval.is_none() {
            return Err(Failure::new("`args`, `http` and `tcp` need `interval`"));
        }
        let duration = |parameter, text: &Option<String>| {
            let with_unit = |text: &String| match text.parse::<u32>() {
                Ok(seconds) => format!("{seconds}s"),
                Err(_) => text.clone(),
            };
            super::duration(parameter, text.as_ref().map(with_unit))
        };
        let fields = Object::default()
            .with(
                "CheckID",
                Some(registration::id(&self.id, &self.name, self.state)?),
            )
            .with("Name", self.name.clone())
            .with("ServiceID", self.service_id.clone())
            .with("Notes", self.notes.clone())
            .with("Args", self.args.clone())
            .with("HTTP", self.http.clone())
            .with("TCP", self.tcp.clone())
            .with("TTL", duration("ttl", &self.ttl)?)
            .with("Interval", duration("interval", &self.interval)?)
            .with("Timeout", duration("timeout", &self.timeout)?);
        Ok(Wanted {
            kind: &CHECK,
            presence: self.state,
            fields,
        })
    }
}
