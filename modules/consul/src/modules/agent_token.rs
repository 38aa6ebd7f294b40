use gatewright_api::store::{Change, Object, Plan, Planner, Presence, Query, Wanted};
use gatewright_api::{About, Context, Diff, Failure, Module, Outcome, Result, Secret};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::client::{Access, tidy_secret};
use crate::kinds::AGENT_TOKEN;
use crate::store::check_run::is_planned_token;
use crate::store::{Connection, DATA_DIR, Reading};

pub(crate) struct AgentToken;

/// Gives one agent one of the tokens that it works with. Consul cannot be asked what an agent
/// holds, so the task compares with the agent's `acl-tokens.json`: run it on the agent's host, as
/// a user who may read that file.
///
/// The agent writes that file only with `acl.enable_token_persistence`. If the file cannot be read,
/// the task sets the token on every run, and warns. A token from the agent's configuration file is
/// not seen.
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

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Slot {
    Default,
    Agent,
    AgentRecovery,
    #[serde(rename(serialize = "agent_recovery"))]
    AgentMaster,
    Replication,
    ConfigFileServiceRegistration,
    Dns,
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

    fn check(args: &Args) -> Result<Vec<Failure>> {
        if args.state == Presence::Present && args.secret.as_ref().and_then(tidy_secret).is_none() {
            return Err(Failure::new("`secret` is missing or empty")
                .remedy("give the token's secret, or `state: absent` to clear the slot")
                .parameter("secret"));
        }
        Ok(Vec::new())
    }

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let connection = Connection::open(&args.access, context).await?;
        let secret = args.secret.as_ref().and_then(tidy_secret);
        let is_agents_own = matches!(args.r#type, Slot::AgentRecovery | Slot::AgentMaster);
        // The agent would take any text.
        if let Some(secret) = secret
            .as_ref()
            .filter(|_| args.state == Presence::Present && !is_agents_own)
            && !connection.reading.is_unreadable
            && !is_planned_token(secret, context)
            && connection.client.token_anywhere(secret).await?.is_none()
        {
            return Err(
                Failure::new("the cluster knows no token with this `secret`")
                    .remedy("make the token first, and give its `SecretID`, not its accessor")
                    .parameter("secret"),
            );
        }
        let secret = secret.filter(|_| args.state == Presence::Present);
        set_slot(args.r#type, secret.as_ref(), args.data_dir, &connection).await
    }
}

/// With no secret, it clears the slot.
pub(crate) async fn set_slot(
    slot: Slot,
    secret: Option<&Secret>,
    data_dir: Option<String>,
    connection: &Connection,
) -> Result<Outcome> {
    let planner = SlotPlanner {
        wanted: Wanted {
            kind: &AGENT_TOKEN,
            presence: secret.map_or(Presence::Absent, |_| Presence::Present),
            fields: json!({ "Slot": slot, "Token": secret.map(Secret::expose) }).into(),
        },
        data_dir,
        reading: &connection.reading,
    };
    connection.reconciler.converge(&planner).await
}

struct SlotPlanner<'a> {
    wanted: Wanted,
    data_dir: Option<String>,
    reading: &'a Reading,
}

impl Planner for SlotPlanner<'_> {
    type State = Option<Object>;

    async fn observe(&self) -> Result<Option<Object>> {
        let mut query = Query::by_key(&AGENT_TOKEN, &self.wanted.fields);
        if let Some(folder) = &self.data_dir {
            query = query.option(DATA_DIR, folder);
        }
        Ok(self.reading.reader.find(&AGENT_TOKEN, &query).await?.pop())
    }

    fn plan(&self, held: &Option<Object>) -> Result<Plan> {
        Ok(Plan::of(self.wanted.change(held.as_ref())?))
    }

    fn record(&self, held: &mut Option<Object>, made: &Change) {
        held.clone_from(&made.after);
    }

    fn describe(
        &self,
        before: &Option<Object>,
        made: &[Change],
        after: &Option<Object>,
    ) -> Outcome {
        let subject = format!("the agent's `{}` token", self.wanted.fields.text("Slot"));
        let mut outcome = self.reading.qualify(Outcome::ok());
        if made.is_empty() {
            return outcome.summary(format!("{subject}: up to date"));
        }
        let old = match before.as_ref().map(|held| held.text("Unknown")) {
            None => "-none",
            Some("") => "-another secret",
            Some(why) => {
                outcome = outcome.warn(format!(
                    "{subject} cannot be compared, and so changes on every run: {why}"
                ));
                "-unknown"
            }
        };
        let (new, verb) = match after {
            Some(_) => ("+the given secret", "set"),
            None => ("+none", "clear"),
        };
        let lines = vec![old.to_owned(), new.to_owned()];
        outcome
            .summary(format!("{subject}: {verb}"))
            .diff(Diff::Lines { subject, lines })
    }
}
