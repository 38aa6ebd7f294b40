//! `security_group_rule_info`: the rules that match some filters.

use gatewright_api::store::Query;
use gatewright_api::table::aligned;
use gatewright_api::{About, CheckMode, Context, Module, Outcome, Result};
use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::security_group_rule::PORT;
use super::{OPENSTACK, with_notices};
use crate::config::Access;
use crate::lookup::{Holder, Lookup, LookupError};
use crate::model::{
    Direction, Family, Group, Names, Ports, Protocol, Reference, Remote, RuleFields, StoredRule,
    named, network,
};
use crate::store::connect;

pub(crate) struct SecurityGroupRuleInfo;

/// Lists the rules that match every filter given. Protocols and prefixes are compared by meaning,
/// so `6` finds `tcp`.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// The name or ID of the group that holds the rules. If there is none, the list is empty.
    security_group: Option<String>,
    /// The name or ID of the project whose groups hold the rules.
    project: Option<String>,
    /// A rule's ID.
    #[schemars(extend("x-aliases" = ["rule"]))]
    id: Option<String>,
    /// Only rules for traffic that arrives, or that leaves.
    direction: Option<Direction>,
    /// Only rules for this IP version.
    #[schemars(extend("x-aliases" = ["ethertype"]))]
    ether_type: Option<Family>,
    /// A protocol's name or number; `any` finds the rules that have none.
    protocol: Option<String>,
    /// A rule's first port, or its ICMP type.
    #[schemars(range(min = -1, max = 65535))]
    port_range_min: Option<i64>,
    /// A rule's last port, or its ICMP code.
    #[schemars(range(min = -1, max = 65535))]
    port_range_max: Option<i64>,
    /// The network at the other end; `0.0.0.0/0` and `::/0` also find rules with no remote.
    remote_ip_prefix: Option<String>,
    /// The name or ID of the security group at the other end.
    remote_group: Option<String>,
    /// The name or ID of the only project in which to seek `remote_group` or
    /// `remote_address_group`.
    remote_project: Option<String>,
    /// The name or ID of the address group at the other end.
    remote_address_group: Option<String>,
    /// A rule's exact description.
    description: Option<String>,
    /// A rule's revision.
    revision_number: Option<i64>,
    #[serde(flatten)]
    access: Access,
}

impl Module for SecurityGroupRuleInfo {
    type Args = Args;

    const ABOUT: About = About {
        name: "security_group_rule_info",
        summary: "List the rules of security groups",
        examples: "\
- name: List the rules that are written with one prefix
  openstack.cloud.security_group_rule_info:
    cloud: alpha
    direction: ingress
    remote_ip_prefix: 10.0.0.0/8
  register: listed
",
        command_examples:
            "\
gatewright openstack security-group-rule-info --cloud alpha --security-group web
gatewright openstack security-group-rule-info --cloud admin --port 22 --remote-ip-prefix 10.0.0.0/8",
        returns: &[("security_group_rules", "The rules.")],
        check_mode: CheckMode::Reads,
        shorthands: &[PORT],
        ..OPENSTACK
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        let prefix = named("remote_ip_prefix", &args.remote_ip_prefix)?;
        let prefix = prefix.map(network).transpose()?;
        let reference = args.reference()?;
        let (_, lookup) = connect(&args.access, context).await?;
        let project = lookup.given_project(&args.project).await?;
        let mut groups = args.groups(project.as_deref(), &lookup).await?;
        let only = groups.first().filter(|_| groups.len() == 1);
        let holder = Holder::of(only, project.as_deref().unwrap_or(lookup.home()?));
        let references = Vec::from_iter(reference.iter().map(|it| (it, &holder)));
        let mut remotes = lookup.remotes(&references).await;
        let (mut outcome, mut remote) = (Outcome::ok(), None);
        // An audit must not take a misspelt filter for a clean cloud.
        match remotes.pop().transpose() {
            Err(LookupError::Missing(why)) => {
                outcome = outcome.warn(format!("{why}, so no rule has it"));
                groups.clear();
            }
            found => {
                if let Some(found) = found? {
                    outcome.warnings.extend(found.warning);
                    remote = Some(found.remote);
                }
            }
        }
        let admits = |stored: &&StoredRule| {
            args.admits(stored, prefix)
                && remote.as_ref().is_none_or(|it| *it == stored.rule.remote)
        };
        let mut found = Vec::new();
        for group in &groups {
            let rules = group.rules.iter().filter(admits);
            found.extend(rules.map(|stored| (group, stored)));
        }
        if let Some(Protocol::Unknown(name)) = args.protocol(Family::V4)
            && found.is_empty()
        {
            outcome = outcome.warn(format!("`{name}` is not a protocol, so no rule has it"));
        }
        if !found.is_empty() {
            lookup
                .learn_remotes(found.iter().map(|(_, it)| &it.rule).collect())
                .await?;
        }
        let results = Vec::from_iter(found.iter().map(|(_, stored)| stored.result()));
        let outcome = outcome
            .with("security_group_rules", results)
            .summary(summary(found, &lookup.rule_names()));
        Ok(with_notices(outcome, &args.access))
    }
}

impl Args {
    /// Rules are read from their groups, as Neutron's own list of them can leave some out.
    async fn groups(&self, project: Option<&str>, lookup: &Lookup) -> Result<Vec<Group>> {
        if let Some(name) = named("security_group", &self.security_group)? {
            return Ok(Vec::from_iter(lookup.group(name, project).await?));
        }
        // As in Neutron's list, a member gets the rules of a shared group only by asking for it.
        let home = Some(lookup.home()?).filter(|_| !lookup.token().is_admin);
        let project = project.or(home);
        let Some(id) = &self.id else {
            return lookup
                .groups(Query::all().with_some("project_id", project))
                .await;
        };
        let is_within = |group: &Group| project.is_none_or(|id| id == group.label.project);
        Ok(Vec::from_iter(
            lookup.group_of_rule(id).await?.filter(is_within),
        ))
    }

    fn reference(&self) -> Result<Option<Reference>> {
        let remote = RuleFields {
            remote_group: self.remote_group.clone(),
            remote_project: self.remote_project.clone(),
            remote_address_group: self.remote_address_group.clone(),
            ..RuleFields::default()
        };
        remote.reference()
    }

    fn protocol(&self, family: Family) -> Option<Protocol> {
        Some(Protocol::parse(self.protocol.as_ref()?, family))
    }

    fn admits(&self, stored: &StoredRule, prefix: Option<IpNet>) -> bool {
        let rule = &stored.rule;
        let ports = Ports::new(self.port_range_min, self.port_range_max);
        let (id, description) = (self.id.as_ref(), self.description.as_ref());
        let revision = &stored.raw["revision_number"];
        let verdicts = [
            id.map(|id| id.eq_ignore_ascii_case(&stored.id)),
            self.direction.map(|way| way == rule.direction),
            self.ether_type.map(|family| family == rule.family),
            self.protocol(rule.family).map(|it| it == rule.protocol),
            self.port_range_min.map(|_| ports.min == rule.ports.min),
            self.port_range_max.map(|_| ports.max == rule.ports.max),
            prefix.map(|prefix| Family::of(&prefix) == rule.family),
            prefix.map(|prefix| Remote::from(Some(prefix)) == rule.remote),
            description.map(|text| *text == stored.description),
            self.revision_number.map(|number| *revision == number),
        ];
        !verdicts.contains(&Some(false))
    }
}

fn summary(mut found: Vec<(&Group, &StoredRule)>, names: &Names) -> String {
    if found.is_empty() {
        return "no rule matches".to_owned();
    }
    found.sort_by_cached_key(|(group, stored)| (names.group(&group.label), stored.rule.clone()));
    let row = |(group, stored): (&Group, &StoredRule)| {
        [
            names.group(&group.label),
            stored.rule.direction.to_string(),
            stored.rule.traffic(),
            names.remote(&stored.rule.remote),
            stored.id.clone(),
            stored.description.clone(),
        ]
    };
    let headings = [
        "GROUP",
        "DIRECTION",
        "TRAFFIC",
        "REMOTE",
        "ID",
        "DESCRIPTION",
    ];
    let rows = found.into_iter().map(row);
    aligned([headings.map(str::to_owned)].into_iter().chain(rows)).join("\n")
}
