//! `security_group_rule`: one rule, or a loop of them with one read and one write for each group.

mod items;
mod planner;

use gatewright_api::store::{Presence, Reconciler};
use gatewright_api::{About, Context, Failure, Module, Outcome, Result, Shorthand};
use gatewright_data::Map;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Batched, OPENSTACK, hazards, run_alone, run_batch};
use crate::config::Access;
use crate::lookup::Lookup;
use crate::model::{RuleFields, looks_like_id, named};

pub(crate) struct SecurityGroupRule;

/// Adds one rule to a security group, or removes it. Rules are compared by meaning, so every
/// spelling of a rule finds it. A parameter that is left out means "any", and a narrower rule is a
/// different rule. A rule is never replaced for its description; the task warns.
///
/// The protocols `any` and `0` mean every protocol. `hopopt` and `ip` name IP protocol 0, and are
/// sent as written, with a warning: the iptables driver takes that for every protocol.
///
/// A rule that would open more than it says is refused: one with an empty remote, with ports and no
/// protocol that has them, or with ports on `dccp` or `udplite`, which OVN and Open vSwitch ignore.
/// A `dccp` or `udplite` rule that exists can be kept or removed. The command needs a protocol or a
/// remote: to allow everything, give `--protocol any`.
///
/// `state: absent` is `ok` when the group is gone, and `ok` with a warning when its project is.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// The name or ID of the group that holds the rule. Without `project`, a name is sought in the
    /// token's project, then among all groups that you can see. It is required unless `id` is given.
    security_group: Option<String>,
    /// The ID of a rule to remove, in place of its fields. It needs `state: absent`.
    id: Option<String>,
    /// The name, `DOMAIN/NAME` or ID of the only project in which to seek `security_group`.
    project: Option<String>,
    /// Whether the rule should exist.
    #[serde(default)]
    state: Presence,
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
--protocol tcp --port 8300-8302 --remote-group db --remote-project beta --check --diff
gatewright openstack security-group-rule --cloud alpha --id $RULE --state absent",
        returns: &[(
            "rule",
            "The rule, unless it is absent. In check mode a new rule's ID is a stand-in.",
        )],
        batches: true,
        shorthands: &[PORT],
        ..OPENSTACK
    };

    fn check(args: &Args) -> Result<Vec<Failure>> {
        args.check_target()?;
        let requests = [args.rule.check()?];
        let hazards = hazards(&requests).filter(|_| args.state == Presence::Present);
        Ok(hazards.map(|(_, hazard)| hazard).collect())
    }

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        args.refuse_bare_command(context)?;
        run_alone(args, context).await
    }

    async fn run_batch(items: Vec<Args>, context: &Context) -> Vec<Result<Outcome>> {
        run_batch(&items, context).await
    }
}

impl Batched for Args {
    fn access(&self) -> &Access {
        &self.access
    }

    async fn converge(
        items: &[Self],
        reconciler: &Reconciler,
        lookup: &Lookup,
        context: &Context,
    ) -> Result<Vec<Result<Outcome>>> {
        items::converge(items, reconciler, lookup, context).await
    }
}

impl Args {
    fn check_target(&self) -> Result<()> {
        let has_ports = self
            .rule
            .port_range_min
            .or(self.rule.port_range_max)
            .is_some();
        let group = named("security_group", &self.security_group)?;
        let (message, remedy) = match named("id", &self.id)? {
            None if group.is_none() => {
                return Err(Failure::new("missing required arguments: security_group")
                    .remedy("add `security_group`, or remove a rule by its `id`")
                    .parameter("security_group"));
            }
            Some(id) if !looks_like_id(id) => (
                format!("`{id}` is not a rule's ID"),
                "`security_group_rule_info` lists the IDs",
            ),
            Some(_) if self.state == Presence::Present => (
                "`id` is only for removing a rule".to_owned(),
                "add `state: absent`, or give the rule's fields in its place",
            ),
            Some(_) if !self.rule.is_bare() || has_ports => (
                "`id` is given together with the fields of a rule".to_owned(),
                "give one or the other",
            ),
            _ => return Ok(()),
        };
        Err(Failure::new(message).remedy(remedy).parameter("id"))
    }

    /// The command has no verb, so with only a group it is easily typed to look at the rules.
    fn refuse_bare_command(&self, context: &Context) -> Result<()> {
        if context.is_command() && self.state == Presence::Present && self.rule.is_bare() {
            let message = "with no protocol and no remote, the rule would allow all traffic";
            return Err(Failure::new(message).remedy(
                "to list the rules, use `security-group-rule-info`; \
                 to allow everything, give `--protocol any`",
            ));
        }
        Ok(())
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
