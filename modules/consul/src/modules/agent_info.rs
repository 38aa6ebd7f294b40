use std::time::Duration;

use gatewright_api::http::Backoff;
use gatewright_api::{About, Context, Failure, Module, Outcome, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::client::{Access, Client, Request};
use crate::store::Connection;

/// Asks one agent who it is, what it does with a request that no rule covers, and whether it has
/// written its node to the catalog. The token needs `agent` and `node` read.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct AgentInfo {
    /// Wait up to this many seconds for the agent to register, and fail if it does not.
    wait_registered: Option<u32>,
    /// Fail unless this is the agent's `default_policy`.
    expect_default_policy: Option<DefaultPolicy>,
    #[serde(flatten)]
    access: Access,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum DefaultPolicy {
    Allow,
    Deny,
}

impl Module for AgentInfo {
    type Args = Self;

    const ABOUT: About = About {
        name: "consul_agent_info",
        summary: "Describe a Consul agent",
        examples: "- gatewright.cloud.consul_agent_info: {wait_registered: 60, expect_default_policy: deny}",
        command_examples: "gatewright consul agent-info",
        returns: &[
            (
                "node",
                "The agent's node name. Unset in a check run before the bootstrap.",
            ),
            ("datacenter", "Its datacenter."),
            ("version", "Its version."),
            ("default_policy", "`allow` or `deny`."),
            (
                "registered",
                "Whether it has written its node to the catalog.",
            ),
        ],
        ..super::READING
    };

    async fn run(args: Self, context: &Context) -> Result<Outcome> {
        let Connection {
            client, reading, ..
        } = Connection::open(&args.access, context).await?;
        if reading.is_unreadable {
            return Ok(reading.qualify(Outcome::ok()));
        }
        let agent: Json = client.get(&Request::to("agent/self")).await?.json()?;
        let (config, policy) = (&agent["Config"], default_policy(&agent));
        let node = config["NodeName"].as_str().unwrap_or_default();
        let patience = Duration::from_secs(args.wait_registered.unwrap_or_default().into());
        let registered = await_registration(node, patience, &client).await?;
        let state = if registered {
            "registered"
        } else {
            "not registered"
        };
        let word = policy.as_str().unwrap_or("unknown");
        let outcome = Outcome::ok()
            .summary(format!(
                "agent {node}: {state}, and its default policy is {word}"
            ))
            .with_all(json!({
                "node": node,
                "datacenter": config["Datacenter"],
                "version": config["Version"],
                "default_policy": policy,
                "registered": registered,
            }));
        let failure = if args.wait_registered.is_some() && !registered {
            Failure::new(format!(
                "agent {node} has not written its node to the catalog"
            ))
            .remedy("look in its log: its `agent` token must be allowed to write its node")
        } else if args
            .expect_default_policy
            .is_some_and(|it| json!(it) != *policy)
        {
            Failure::new(format!("the default policy of agent {node} is {word}"))
                .remedy("change `acl.default_policy` in its configuration, and restart it")
        } else {
            return Ok(outcome);
        };
        Err(failure.after(outcome))
    }
}

/// From the reply to `agent/self`. Newer releases keep the setting one level down.
pub(crate) fn default_policy(agent: &Json) -> &Json {
    let settings = &agent["DebugConfig"];
    &settings.get("ACLResolverSettings").unwrap_or(settings)["ACLDefaultPolicy"]
}

/// The servers list every member in the catalog, but only the agent itself adds its addresses.
async fn await_registration(node: &str, patience: Duration, client: &Client) -> Result<bool> {
    let request = Request::below("catalog/node", node)?;
    let (mut backoff, mut waiting) = (Backoff::default(), None);
    loop {
        let entry: Json = client.get(&request).await?.json()?;
        let is_registered = entry["Node"]["TaggedAddresses"].is_object();
        if is_registered || backoff.elapsed() >= patience {
            return Ok(is_registered);
        }
        let reason = || format!("waiting for agent {node} to register");
        waiting.get_or_insert_with(|| client.context().waiting(reason()));
        backoff.pause().await;
    }
}
