//! `security_group_rule`: one rule, or a loop of them with one read and one write for each group.

mod ledger;
mod resource;

use gatewright_api::{About, Context, Failure, Module, Outcome, Result, Shorthand};
use gatewright_data::Map;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{OPENSTACK, State, hazards, require_name, with_notices};
use crate::config::Access;
use crate::model::{RuleFields, RuleRequest};

pub(crate) struct SecurityGroupRule;

/// Adds one rule to a security group, or removes it. A rule is what it means: every spelling of
/// it is the same rule, a parameter that is left out means "any", and a narrower rule is another.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// The name or ID of the group that holds the rule. Without `project`, a name is sought in the
    /// token's project, then among all groups that you can see.
    security_group: String,
    /// The name or ID of the only project in which to seek `security_group`.
    project: Option<String>,
    /// Whether the rule should exist.
    #[serde(default)]
    state: State,
    #[serde(flatten)]
    rule: RuleFields,
    #[serde(flatten)]
    access: Access,
}

pub(super) const PORT: Shorthand = Shorthand {
    flag: "port",
    value_name: "PORT[-PORT]",
    help: "One port, or a range such as 8300-8302: short for --port-range-min and --port-range-max",
    expand: port_range,
};

impl Module for SecurityGroupRule {
    type Args = Args;

    const ABOUT: About = About {
        name: "security_group_rule",
        aliases: &[
            "os_security_group_rule",
            "openstack.cloud.os_security_group_rule",
        ],
        summary: "Add a rule to a security group, or remove one",
        examples: include_str!("examples.yml"),
        command_examples: "\
gatewright openstack security-group-rule --cloud alpha --security-group web \
--protocol tcp --port 443
gatewright openstack security-group-rule --cloud admin --project alpha --security-group web \
--protocol tcp --port 8300-8302 --remote-group db --remote-project beta --check --diff",
        returns: &[(
            "rule",
            "The rule, unless it is absent. In check mode a new rule's ID is a stand-in.",
        )],
        batches: true,
        shorthands: &[PORT],
        ..OPENSTACK
    };

    fn check(args: &Args) -> Result<Vec<Failure>> {
        require_name("security_group", &args.security_group)?;
        let requests = [args.rule.check()?];
        let hazards = hazards(&requests).filter(|_| args.state == State::Present);
        Ok(hazards.map(|(_, hazard)| hazard).collect())
    }

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let result = Self::run_batch(vec![args], context).await.pop();
        result.unwrap_or_else(|| Err(Failure::new("the rule got no result")))
    }

    async fn run_batch(items: Vec<Args>, context: &Context) -> Vec<Result<Outcome>> {
        let mut results = Vec::with_capacity(items.len());
        // Only neighbours are taken together, so the order of the writes is the loop's.
        let stretches: Vec<_> = items.chunk_by(Args::goes_with).collect();
        for stretch in stretches {
            results.extend(run_stretch(stretch, context).await);
        }
        results
    }
}

impl Args {
    fn goes_with(&self, other: &Self) -> bool {
        self.security_group == other.security_group
            && self.project == other.project
            && self.state == other.state
            && self.access == other.access
    }

    fn check(&self, context: &Context) -> Result<RuleRequest> {
        // The command has no verb, so with only a group it is easily typed to look at the rules.
        if context.is_command() && self.state == State::Present && self.rule.is_bare() {
            let message = "with no protocol and no remote, the rule would allow all traffic";
            return Err(Failure::new(message).remedy(
                "to list the rules, use `security-group-rule-info`; \
                 to allow everything, give `--protocol any`",
            ));
        }
        self.rule.check()
    }
}

/// Runs items that differ only in their rules.
async fn run_stretch(items: &[Args], context: &Context) -> Vec<Result<Outcome>> {
    let Some(shared) = items.first() else {
        return Vec::new();
    };
    shared.access.conceal(&context.run.secrets);
    let requests: Vec<_> = items.iter().map(|item| item.check(context)).collect();
    let all_failed = |failure: Failure| {
        let own = requests.iter().map(|request| request.as_ref().err());
        own.map(|own| Err(own.unwrap_or(&failure).clone()))
            .collect()
    };
    if let Some(Err(failure)) = requests
        .first()
        .filter(|_| requests.iter().all(Result::is_err))
    {
        return all_failed(failure.clone());
    }
    match ledger::settle(shared, &requests, context).await {
        Ok(results) => {
            let noted = |outcome| with_notices(outcome, &shared.access);
            results
                .into_iter()
                .map(|result| result.map(noted))
                .collect()
        }
        Err(failure) => all_failed(failure),
    }
}

fn port_range(text: &str) -> Result<Map> {
    let (first, last) = text.split_once(['-', ':']).unwrap_or((text, text));
    let port = |text: &str| text.trim().parse::<u16>().ok().map(i64::from);
    match port(first).zip(port(last)) {
        Some((min, max)) => Ok(Map::from_iter([
            ("port_range_min", min),
            ("port_range_max", max),
        ])),
        None => Err(
            Failure::new(format!("`{text}` is not a port or a range of ports"))
                .remedy("write it as 443 or 8300-8302, with numbers up to 65535"),
        ),
    }
}
