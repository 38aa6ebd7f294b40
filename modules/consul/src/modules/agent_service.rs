use std::collections::BTreeMap;

use gatewright_api::store::{Object, Presence, Wanted};
use gatewright_api::{About, Context, Failure, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::registration::{self, Registration};
use crate::client::Access;
use crate::kinds::SERVICE;
use crate::store::{Connection, Reading, converge_items};

/// Registers a service with one agent, changes it or removes it. A parameter without a default
/// that is left out keeps its value, and the service keeps its checks.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct AgentService {
    /// The service's name. It is required, unless the service is to be absent.
    name: Option<String>,
    /// Its ID on this agent. Default: the name.
    id: Option<String>,
    /// Whether the service is to be registered.
    #[schemars(extend("default" = "present"))]
    state: Presence,
    /// Its tags.
    tags: Option<Vec<String>>,
    /// The address at which it listens. Default: the node's.
    address: Option<String>,
    /// The port on which it listens.
    service_port: Option<u16>,
    /// Text to filter services by.
    meta: Option<BTreeMap<String, String>>,
    /// Whether others may change its tags in the catalog.
    #[serde(default)]
    enable_tag_override: bool,
    /// Its weights in DNS answers. Default: 1 for both.
    weights: Option<Weights>,
    #[serde(flatten)]
    access: Access,
}

#[derive(Deserialize, JsonSchema)]
struct Weights {
    /// While its checks pass.
    #[schemars(extend("default" = 1))]
    passing: u32,
    /// While a check warns.
    #[schemars(extend("default" = 1))]
    warning: u32,
}

impl Module for AgentService {
    type Args = Self;

    const ABOUT: About = About {
        name: "consul_agent_service",
        summary: "Register a service with a Consul agent",
        examples: "- community.general.consul_agent_service: {name: web, service_port: 80, tags: [public]}",
        command_examples: "gatewright consul agent-service --name web --service-port 80",
        returns: &[
            (
                "service",
                "The service as the agent has it; null when absent.",
            ),
            super::OPERATION,
        ],
        batches: true,
        ..super::GROUPED
    };

    fn check(args: &Self) -> Result<Vec<Failure>> {
        registration::id(&args.id, &args.name, args.state).map(|_| Vec::new())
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

impl AgentService {
    fn planner(&self, reading: Reading) -> Result<Registration> {
        let (passing, warning) = self
            .weights
            .as_ref()
            .map_or((1, 1), |it| (it.passing, it.warning));
        let fields = Object::default()
            .with(
                "ID",
                Some(registration::id(&self.id, &self.name, self.state)?),
            )
            .with("Service", self.name.clone())
            .with("Tags", self.tags.clone())
            .with("Address", self.address.clone())
            .with("Port", self.service_port)
            .with("Meta", self.meta.as_ref().map(|meta| json!(meta)))
            .with("EnableTagOverride", Some(self.enable_tag_override))
            .with(
                "Weights",
                Some(json!({ "Passing": passing, "Warning": warning })),
            );
        let wanted = Wanted {
            kind: &SERVICE,
            presence: self.state,
            fields,
        };
        Ok(Registration {
            wanted,
            key: "service",
            reading,
        })
    }
}
