//! Security groups with each rule resolved to sets of addresses and of traffic.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use gatewright_api::{Failure, Result};
use serde_json::Value as Json;

use super::addresses::{self, Addresses};
use super::backend::{Backend, Backends};
use super::objects::Objects;
use super::traffic::{self, DCCP, Traffic, UDP_LITE};
use crate::model::{Direction, Family, Label, Names, Protocol, Remote, Rule, StoredRule, text};

const GIVE_BACKEND: &str = "give `backend` to decide it";

#[derive(PartialEq, Eq)]
pub(crate) struct Group {
    pub(crate) label: Label,
    /// `PROJECT/NAME`.
    pub(super) name: String,
    /// Whether the rules apply to replies too. `None` if that depends on the back end.
    pub(super) is_stateless: Option<bool>,
    /// Whether it may have ports that the caller cannot see.
    pub(super) has_hidden_ports: bool,
    pub(crate) rules: Vec<GroupRule>,
}

#[derive(PartialEq, Eq)]
pub(crate) struct GroupRule {
    pub(super) id: String,
    pub(crate) rule: Rule,
    pub(super) permits: Vec<Permit>,
}

/// Packets that a rule lets through.
#[derive(PartialEq, Eq)]
pub(super) struct Permit {
    pub(super) remote: Arc<Addresses>,
    pub(super) origin: Origin,
    pub(super) traffic: Traffic,
    /// Why it is not known to hold.
    pub(super) doubt: Option<String>,
}

/// Where a permit's addresses come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// A prefix, an address group, or anywhere.
    Written,
    /// The fixed addresses of the remote group's ports.
    Members,
    /// The allowed address pairs of the remote group's ports.
    Pairs,
    /// A remote whose addresses the caller cannot see.
    Hidden,
}

struct Resolver<'a> {
    names: &'a Names,
    backends: &'a Backends,
    /// By the ID of a security group or an address group. These sets have both families.
    fixed: HashMap<&'a str, Arc<Addresses>>,
    pairs: HashMap<&'a str, Arc<Addresses>>,
    /// The groups whose ports the caller sees all of.
    fully_seen: HashSet<&'a str>,
    sees_all: bool,
}

impl Group {
    pub(super) fn permits(
        &self,
        direction: Direction,
        family: Family,
    ) -> impl Iterator<Item = (&GroupRule, &Permit)> {
        let rules = self.rules.iter();
        rules
            .filter(move |it| it.rule.direction == direction && it.rule.family == family)
            .flat_map(|rule| rule.permits.iter().map(move |permit| (rule, permit)))
    }
}

pub(super) fn resolve(objects: &Objects, names: &Names, backends: &Backends) -> Result<Vec<Group>> {
    let resolver = Resolver::new(objects, names, backends);
    let mut rules: HashMap<_, Vec<_>> = HashMap::new();
    for raw in &objects.security_group_rules {
        let group = text(raw, "security_group_id")
            .ok_or_else(|| Failure::new(format!("the rule {} is in no group", raw["id"])))?;
        rules.entry(group).or_default().push(resolver.rule(raw)?);
    }
    let mut groups = Vec::new();
    for group in &objects.security_groups {
        let label = Label {
            id: group.id.clone(),
            name: group.name.clone(),
            project: group.project_id.clone(),
        };
        let mut rules = rules.remove(group.id.as_str()).unwrap_or_default();
        rules.sort_by_cached_key(|it| (it.rule.order(), names.remote(&it.rule.remote)));
        groups.push(Group {
            name: names.group(&label),
            is_stateless: match group.stateful {
                Some(false) => backends.is_among(&[Backend::Ovn, Backend::Iptables]),
                _ => Some(false),
            },
            has_hidden_ports: resolver.hides_ports(&group.id),
            label,
            rules,
        });
    }
    groups.sort_by(|one, other| (&one.name, &one.label.id).cmp(&(&other.name, &other.label.id)));
    Ok(groups)
}

impl<'a> Resolver<'a> {
    fn new(objects: &'a Objects, names: &'a Names, backends: &'a Backends) -> Self {
        let mut fixed: HashMap<&str, Addresses> = HashMap::new();
        let mut pairs: HashMap<&str, Addresses> = HashMap::new();
        for port in &objects.ports {
            for group in &port.security_groups {
                let own = port.fixed_ips.iter().filter_map(|it| it.ip_address);
                fixed
                    .entry(group)
                    .or_default()
                    .extend(own.map(addresses::number));
                for pair in &port.allowed_address_pairs {
                    *pairs.entry(group).or_default() |= addresses::of_network(pair.ip_address.0);
                }
            }
        }
        for group in &objects.address_groups {
            let listed = group.addresses.iter().map(|it| addresses::of_network(it.0));
            fixed.insert(&group.id, addresses::union(listed));
        }
        let [caller] = &objects.caller;
        let policies = objects.rbac_policies.iter();
        let shared: HashSet<_> = policies.filter_map(|it| text(it, "object_id")).collect();
        let own = objects.security_groups.iter();
        let own = own.filter(|it| it.project_id == caller.project_id && it.shared != Some(true));
        let own = own.map(|group| group.id.as_str());
        let in_arcs = |sets: HashMap<_, _>| sets.into_iter().map(|(id, set)| (id, Arc::new(set)));
        Self {
            names,
            backends,
            fixed: in_arcs(fixed).collect(),
            pairs: in_arcs(pairs).collect(),
            fully_seen: own.filter(|id| !shared.contains(id)).collect(),
            sees_all: caller.is_admin,
        }
    }

    fn hides_ports(&self, group: &str) -> bool {
        !self.sees_all && !self.fully_seen.contains(group)
    }

    fn rule(&self, raw: &Json) -> Result<GroupRule> {
        let StoredRule { id, rule, .. } = StoredRule::read(raw.clone(), "")?;
        let mut permits = Vec::new();
        for (traffic, traffic_doubt) in self.traffic(&rule, raw) {
            for (remote, origin, remote_doubt) in self.remotes(&rule) {
                permits.push(Permit {
                    remote,
                    origin,
                    traffic: traffic.clone(),
                    doubt: remote_doubt.or_else(|| traffic_doubt.clone()),
                });
            }
        }
        Ok(GroupRule { id, rule, permits })
    }

    fn traffic(&self, rule: &Rule, raw: &Json) -> Vec<(Traffic, Option<String>)> {
        let either =
            |narrow, wide, wide_on: &[Backend], why: &str| match self.backends.is_among(wide_on) {
                Some(true) => vec![(wide, None)],
                Some(false) => vec![(narrow, None)],
                None => vec![
                    (narrow, None),
                    (wide, Some(format!("{why}: {GIVE_BACKEND}"))),
                ],
            };
        let spelling = text(raw, "protocol").map(str::to_ascii_lowercase);
        if matches!(spelling.as_deref(), Some("0" | "ip" | "hopopt")) || raw["protocol"] == 0 {
            let why = "protocol 0 is every protocol to iptables, but not to OVN or OVS";
            return either(
                traffic::protocol(0),
                traffic::all(),
                &[Backend::Iptables],
                why,
            );
        }
        match &rule.protocol {
            Protocol::Any => vec![(traffic::all(), None)],
            Protocol::Unknown(_) => {
                let why = format!("only the back end knows the protocol `{}`", rule.protocol);
                vec![(traffic::all(), Some(why))]
            }
            Protocol::Number(number @ (DCCP | UDP_LITE)) => either(
                traffic::of_rule(*number, rule.ports),
                traffic::protocol(*number),
                &[Backend::Ovn, Backend::Ovs],
                "OVN and OVS ignore the ports of dccp and udplite, and iptables does not",
            ),
            Protocol::Number(number) => vec![(traffic::of_rule(*number, rule.ports), None)],
        }
    }

    fn remotes(&self, rule: &Rule) -> Vec<(Arc<Addresses>, Origin, Option<String>)> {
        let everywhere = || Arc::new(addresses::everywhere(rule.family).clone());
        let written = |addresses| vec![(addresses, Origin::Written, None)];
        let name = || self.names.remote(&rule.remote);
        let hidden = |why| (everywhere(), Origin::Hidden, Some(why));
        let id = match &rule.remote {
            Remote::Anywhere => return written(everywhere()),
            Remote::Network(network) => return written(Arc::new(addresses::of_network(*network))),
            Remote::AddressGroup(id) => {
                return match self.fixed.get(id.as_str()) {
                    Some(listed) => written(Arc::clone(listed)),
                    None => vec![hidden(format!("you cannot see {}", name()))],
                };
            }
            Remote::Group(id) => id.as_str(),
        };
        let members = self.fixed.get(id).cloned().unwrap_or_default();
        let mut remotes = vec![(members, Origin::Members, None)];
        if let Some(pairs) = self.pairs.get(id).cloned() {
            match self.backends.is_among(&[Backend::Iptables, Backend::Ovs]) {
                Some(true) => remotes.push((pairs, Origin::Pairs, None)),
                Some(false) => {}
                None => {
                    let why = "count as its members to iptables and OVS, but not to OVN";
                    let why = format!("the address pairs of {} {why}: {GIVE_BACKEND}", name());
                    remotes.push((pairs, Origin::Pairs, Some(why)));
                }
            }
        }
        if self.hides_ports(id) {
            remotes.push(hidden(hidden_ports(&name())));
        }
        remotes
    }
}

pub(super) fn hidden_ports(group: &str) -> String {
    format!("{group} may have ports that only an admin can see")
}
