//! The tokens that one agent works with. Its API can set them, and only its own file tells them.

use std::time::Duration;

use gatewright_api::http::{Backoff, Repeat, RequestError};
use gatewright_api::store::{Change, Object, Query, Written};
use gatewright_api::{Failure, Result, Secret};
use serde_json::{Value as Json, json};

use super::client::{Client, Request};
use super::{Cluster, option};
use crate::kinds::AGENT_TOKEN;

/// An option: the agent's data directory, in place of the one that it reports.
pub(crate) const DATA_DIR: &str = "data_dir";
const RECOVERY: &str = "agent_recovery";
/// Its name before Consul 1.11.
const OLD_RECOVERY: &str = "agent_master";
/// How long a new token may take to reach the follower that the agent asks.
const PROPAGATION_PATIENCE: Duration = Duration::from_secs(2);

impl Cluster {
    pub(super) async fn find_agent_tokens(
        &self,
        query: &Query,
    ) -> Result<Vec<Object>, RequestError> {
        await_propagation(&self.client).await;
        let agent: Json = self.client.get(&Request::to("agent/self")).await?.json()?;
        let slot = |name: &str, field: &str, value: &str| {
            Object::from(json!({ "Slot": name, field: value }))
        };
        match self.persisted(&agent, option(query, DATA_DIR)).await {
            Ok(file) => {
                let names = file
                    .0
                    .keys()
                    .filter(|name| !file.text(name).trim().is_empty());
                let held = names.map(|name| {
                    slot(
                        &name.replace(OLD_RECOVERY, RECOVERY),
                        "Token",
                        file.text(name).trim(),
                    )
                });
                Ok(held.collect())
            }
            Err(failure) if failure.is_unreachable() => Err(failure.into()),
            Err(failure) => {
                let names = query.values(AGENT_TOKEN.id).unwrap_or_default().iter();
                Ok(names
                    .map(|name| slot(name, "Unknown", &failure.to_string()))
                    .collect())
            }
        }
    }

    /// What the agent's own file holds, or why that cannot be told.
    async fn persisted(&self, agent: &Json, data_dir: Option<&str>) -> Result<Object> {
        let (settings, host) = (&agent["DebugConfig"], &self.client.context().host);
        // The setting moved in Consul 1.9.
        if settings["ACLEnableTokenPersistence"] != true
            && settings["ACLTokens"]["EnablePersistence"] != true
        {
            return Err(Failure::new(
                "`acl.enable_token_persistence` is off, so a restart will lose the token too",
            ));
        }
        let folder = data_dir
            .or(settings["DataDir"].as_str())
            .unwrap_or_default();
        let node = host.read_file(&format!("{folder}/node-id")).await?;
        let node = node.map(|id| String::from_utf8_lossy(&id).trim().to_lowercase());
        if node.is_none() || node.as_deref() != agent["Config"]["NodeID"].as_str() {
            return Err(Failure::new(format!(
                "{folder} on the task's host is not readable, or not this agent's data directory"
            )));
        }
        let path = format!("{folder}/acl-tokens.json");
        let content = host.read_file(&path).await?.unwrap_or_else(|| "{}".into());
        serde_json::from_slice(&content).map_err(|_| Failure::new(format!("{path} is not JSON")))
    }

    pub(super) async fn write_agent_token(&self, change: &Change) -> Written {
        let (slot, secret) = (
            change.id(),
            change.after.as_ref().map(|it| it.text("Token")),
        );
        if slot != RECOVERY {
            await_propagation(&self.client.acting_as(secret.map(Secret::new))).await;
        }
        let body = json!({ "Token": secret.unwrap_or_default() });
        let request = |name| Request::below(AGENT_TOKEN.path, name).map(|path| path.json(&body));
        let mut reply = self.client.put(&request(slot)?, Repeat::Safe).await?;
        if slot == RECOVERY && reply.says("is unknown") {
            reply = self
                .client
                .put(&request(OLD_RECOVERY)?, Repeat::Safe)
                .await?;
        }
        if reply.says("is unknown") {
            let remedy = "this agent is too old to have such a token: upgrade it";
            return Err(reply.refusal().remedy(remedy).parameter("type").into());
        }
        reply.success()?;
        Ok(secret.map(|secret| json!({ "Slot": slot, "Token": secret }).into()))
    }
}

/// An agent may ask a lagging follower about a new token, and then remembers "not found" for 30 s.
/// Nothing here is fatal: a recovery token is known to no server, and works without a leader.
async fn await_propagation(holder: &Client) {
    let fresh = Request::to("acl/token/self");
    let stale = fresh.clone().flag("stale", true);
    let lags = async {
        let mut backoff = Backoff::default();
        while holder.token().is_some()
            && holder.get_once(&stale).await.ok()?.is_not_found()
            && holder.get_once(&fresh).await.ok()?.is_ok()
        {
            backoff.pause().await;
        }
        Some(())
    };
    tokio::time::timeout(PROPAGATION_PATIENCE, lags).await.ok();
}
