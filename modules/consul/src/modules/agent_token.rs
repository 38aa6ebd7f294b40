use std::time::Duration;

use gatewright_api::{
    About, Applied, Context, Diff, Failure, Module, Outcome, Resource, Result, Secret, reconcile,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::acl::{Object, Presence};
use crate::client::{Access, Backoff, Reader, Request, tidy_secret};
use crate::rehearsal::{View, is_planned_token};

/// How long a new token may take to reach the follower that the agent asks.
const PROPAGATION_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct AgentToken;

/// Gives one agent one of the tokens that it works with. Consul cannot be asked what an agent
/// holds, so the task compares with the agent's `acl-tokens.json`: run it on the agent's host, as
/// a user who may read that file.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// Which of the agent's tokens to set. `agent_recovery` and `agent_master` are the same.
    r#type: Slot,
    /// The token's secret. The cluster must know it, unless it is the recovery token.
    secret: Option<Secret>,
    /// Whether the agent is to hold such a token.
    #[schemars(extend("default" = "present"))]
    state: Presence,
    /// The agent's data directory, on the task's host. Default: what the agent reports.
    data_dir: Option<String>,
    #[serde(flatten)]
    access: Access,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Slot {
    Default,
    Agent,
    AgentRecovery,
    AgentMaster,
    Replication,
    ConfigFileServiceRegistration,
    Dns,
}

impl Slot {
    fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::Agent => "agent",
            Self::AgentRecovery | Self::AgentMaster => "agent_recovery",
            Self::Replication => "replication",
            Self::ConfigFileServiceRegistration => "config_file_service_registration",
            Self::Dns => "dns",
        }
    }

    fn is_recovery(self) -> bool {
        matches!(self, Self::AgentRecovery | Self::AgentMaster)
    }

    /// Its name before Consul 1.11.
    fn old_name(self) -> Option<&'static str> {
        self.is_recovery().then_some("agent_master")
    }
}

impl Module for AgentToken {
    type Args = Args;

    const ABOUT: About = About {
        name: "consul_agent_token",
        summary: "Give a Consul agent one of its tokens",
        examples: r#"- name: Hand the node's token to its agent
  consul_agent_token:
    type: agent
    secret: "{{ node.token.SecretID }}"
  become: true
"#,
        command_examples: "gatewright consul agent-token --type default --state absent",
        ..super::GROUPED
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let secret = match (args.state, args.secret.as_ref().and_then(tidy_secret)) {
            (Presence::Absent, _) => None,
            (Presence::Present, Some(secret)) => Some(secret),
            (Presence::Present, None) => {
                return Err(Failure::new("`secret` is missing or empty")
                    .remedy("give the token's secret, or `state: absent` to clear the slot")
                    .parameter("secret"));
            }
        };
        let wanted = WantedSlot {
            view: View::open(&args.access, context).await?,
            slot: args.r#type,
            secret,
            data_dir: args.data_dir,
        };
        wanted.require_known_secret(context).await?;
        Ok(wanted.view.qualify(reconcile(&wanted, context).await?))
    }
}

struct WantedSlot {
    view: View,
    slot: Slot,
    secret: Option<Secret>,
    data_dir: Option<String>,
}

#[derive(Clone, PartialEq)]
enum Held {
    Known(Option<Secret>),
    /// With the reason.
    Unknown(String),
}

impl WantedSlot {
    /// The agent would take any text.
    async fn require_known_secret(&self, context: &Context) -> Result<()> {
        let Some(secret) = self.secret.as_ref().filter(|_| !self.slot.is_recovery()) else {
            return Ok(());
        };
        if self.view.is_blind
            || is_planned_token(secret, context)
            || self.view.reader.token_anywhere(secret).await?.is_some()
        {
            return Ok(());
        }
        Err(
            Failure::new("the cluster knows no token with this `secret`")
                .remedy("make the token first, and give its `SecretID`, not its accessor")
                .parameter("secret"),
        )
    }

    /// What the agent's own file holds, or why that cannot be told.
    async fn persisted(&self, agent: &Json, context: &Context) -> Result<Option<Secret>> {
        let settings = &agent["DebugConfig"];
        // The setting moved in Consul 1.9.
        if settings["ACLEnableTokenPersistence"] != true
            && settings["ACLTokens"]["EnablePersistence"] != true
        {
            return Err(Failure::new(
                "`acl.enable_token_persistence` is off, so a restart will lose the token too",
            ));
        }
        let folder = self.data_dir.as_deref().or(settings["DataDir"].as_str());
        let folder = folder.unwrap_or_default();
        let node = context.host.read_file(&format!("{folder}/node-id")).await?;
        let node = node.map(|id| String::from_utf8_lossy(&id).trim().to_lowercase());
        if node.is_none() || node.as_deref() != agent["Config"]["NodeID"].as_str() {
            return Err(Failure::new(format!(
                "{folder} on the task's host is not readable, or not this agent's data directory"
            )));
        }
        let path = format!("{folder}/acl-tokens.json");
        let slots: Object = match context.host.read_file(&path).await? {
            Some(content) => serde_json::from_slice(&content)
                .map_err(|_| Failure::new(format!("{path} is not JSON")))?,
            None => Object::default(),
        };
        let mut names = std::iter::once(self.slot.name()).chain(self.slot.old_name());
        Ok(names.find_map(|name| tidy_secret(&Secret::new(slots.text(name)))))
    }
}

impl Resource for WantedSlot {
    type State = Held;
    type Step = ();

    async fn observe(&self, context: &Context) -> Result<Held> {
        let reader = &self.view.reader;
        let key = (reader.key(), self.slot.name());
        if let Some(planned) = self.view.planned().slots.get(&key) {
            return Ok(Held::Known(planned.clone()));
        }
        if self.view.is_blind {
            return Ok(Held::Known(None));
        }
        await_propagation(reader).await;
        let agent = reader.get(&Request::to("agent/self")).await?.json()?;
        match self.persisted(&agent, context).await {
            Ok(secret) => Ok(Held::Known(secret)),
            Err(failure) if failure.is_unreachable() => Err(failure),
            Err(failure) => Ok(Held::Unknown(failure.to_string())),
        }
    }

    fn plan(&self, held: &Held) -> Result<Vec<()>> {
        let is_held = *held == Held::Known(self.secret.clone());
        Ok(Vec::from_iter((!is_held).then_some(())))
    }

    async fn apply(&self, step: &(), held: Held, context: &Context) -> Result<Applied<Held>> {
        let reader = &self.view.reader;
        if !self.slot.is_recovery() {
            await_propagation(&reader.acting_as(self.secret.clone())).await;
        }
        let writer = reader.writer(context)?;
        let body = json!({ "Token": self.secret.as_ref().map_or("", Secret::expose) });
        let request = |name| Request::below("agent/token", name).map(|path| path.json(&body));
        let mut reply = writer.put_freely(&request(self.slot.name())?).await?;
        if let Some(name) = self.slot.old_name().filter(|_| reply.says("is unknown")) {
            reply = writer.put_freely(&request(name)?).await?;
        }
        if reply.says("is unknown") {
            let remedy = "this agent is too old to have such a token: upgrade it";
            return Err(reply.refusal().remedy(remedy).parameter("type"));
        }
        reply.success()?;
        Ok(Applied::Done(self.pretend(step, held)))
    }

    fn pretend(&self, (): &(), _: Held) -> Held {
        Held::Known(self.secret.clone())
    }

    fn remember(&self, _: &Held, _: &Held, _: &Context) {
        let key = (self.view.reader.key(), self.slot.name());
        self.view.planned().slots.insert(key, self.secret.clone());
    }

    fn describe(&self, before: &Held, steps: &[()], _: &Held) -> Outcome {
        let subject = format!("the agent's `{}` token", self.slot.name());
        if steps.is_empty() {
            return Outcome::ok().summary(format!("{subject}: up to date"));
        }
        let (old, warning) = match before {
            Held::Known(None) => ("-none", None),
            Held::Known(Some(_)) => ("-another secret", None),
            Held::Unknown(why) => (
                "-unknown",
                Some(format!(
                    "{subject} cannot be compared, and so changes on every run: {why}"
                )),
            ),
        };
        let (new, verb) = match self.secret {
            Some(_) => ("+the given secret", "set"),
            None => ("+none", "clear"),
        };
        let mut outcome = Outcome::ok().summary(format!("{subject}: {verb}"));
        outcome.warnings.extend(warning);
        outcome.diff(Diff::Lines {
            subject,
            lines: vec![old.to_owned(), new.to_owned()],
        })
    }
}

/// An agent may ask a lagging follower about a new token, and then remembers "not found" for 30 s.
/// Nothing here is fatal: a recovery token is known to no server, and works without a leader.
async fn await_propagation(holder: &Reader) {
    let fresh = Request::to("acl/token/self");
    let stale = fresh.clone().flag("stale", true);
    let lags = async {
        let mut backoff = Backoff::new();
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
