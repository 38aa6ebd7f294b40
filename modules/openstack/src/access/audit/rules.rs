//! Rules that have no effect.

use std::collections::BTreeMap;

use gatewright_api::audit::{Check, Severity};

use super::Auditor;
use crate::access::addresses::{self, Addresses};
use crate::access::filter::open_to_all;
use crate::access::groups::{Group, GroupRule, Origin, Permit};
use crate::access::topology::{Nat, Subnet};
use crate::access::traffic::Traffic;
use crate::model::{Direction, Family};

pub(super) const SHADOWED_RULE: Check = Check {
    name: "shadowed-rule",
    summary: "A rule that the group's other rules cover, singly or together",
};

pub(super) const ADMITS_NOBODY: Check = Check {
    name: "admits-nobody",
    summary: "A remote group with ports, none of which has a path without NAT",
};

impl<'a> Auditor<'a> {
    /// All the rules reported can be deleted together: each is covered by rules that stay.
    pub(super) fn shadowed_rules(&mut self, group: &Group) {
        let mut staying: Vec<_> = group.rules.iter().collect();
        // The narrowest go first, so that of rules that cover each other the widest stays.
        let size = |set: Addresses| set.ranges().map(|it| it.end() - it.start()).sum::<u128>();
        staying.sort_by_cached_key(|it| (widest_traffic(it).len(), size(written(it))));
        let mut index = 0;
        while index < staying.len() {
            let rule = staying.remove(index);
            let covering = covering(rule, &staying);
            if covering.is_empty() {
                staying.insert(index, rule);
                index += 1;
                continue;
            }
            let names = &self.cloud.names;
            let covering: Vec<_> = covering.iter().map(|it| names.rule(&it.rule)).collect();
            let message = format!(
                "{} is covered by {}",
                names.rule(&rule.rule),
                covering.join(" and ")
            );
            let remedy = format!("delete rule {}, or narrow the wider one", rule.id);
            self.report(&SHADOWED_RULE, Severity::Low, group, message, &remedy);
        }
    }

    pub(super) fn rules_that_admit_nobody(&mut self, group: &Group) {
        for GroupRule { rule, permits, .. } in &group.rules {
            let only_members = permits.iter().all(|it| it.origin == Origin::Members);
            let Some(remote) = rule.remote_group().filter(|_| only_members) else {
                continue;
            };
            let own = self.subnets(&group.label.id, rule.family);
            let theirs = self.subnets(remote, rule.family);
            let has_path = |a: &&Subnet| theirs.iter().any(|b| self.has_path(a, b));
            if group.has_hidden_ports
                || own.is_empty()
                || theirs.is_empty()
                || own.iter().any(has_path)
            {
                continue;
            }
            let verb = match rule.direction {
                Direction::Ingress => "admits",
                Direction::Egress => "reaches",
            };
            let rule = self.cloud.names.rule(rule);
            let message = format!("{rule} {verb} nobody: no path without NAT joins the two groups");
            let remedy = "join the networks with a router, or name the addresses that NAT gives";
            self.report(&ADMITS_NOBODY, Severity::Medium, group, message, remedy);
        }
    }

    /// None if a port has no address yet, since it may come to be anywhere.
    fn subnets(&self, group: &str, family: Family) -> Vec<&'a Subnet> {
        let hosts = self.hosts_of(group).iter().filter(|it| it.family == family);
        let subnets = hosts.map(|host| host.subnet().map(|it| (&it.id, it)));
        let subnets: Option<BTreeMap<_, _>> = subnets.collect();
        subnets.unwrap_or_default().into_values().collect()
    }

    fn has_path(&self, one: &Subnet, other: &Subnet) -> bool {
        let is_routed = |subnet: &Subnet| subnet.entries.iter().any(|it| it.nat == Nat::Own);
        self.cloud.topology.path(one, other).is_some() || (is_routed(one) && is_routed(other))
    }
}

fn widest_traffic(rule: &GroupRule) -> Traffic {
    rule.permits
        .iter()
        .flat_map(|it| it.traffic.ranges())
        .collect()
}

/// The addresses that a rule is for. A group's ports come and go, and may have any address.
fn written(rule: &GroupRule) -> Addresses {
    let everywhere = addresses::everywhere(rule.rule.family);
    match rule.permits.first() {
        Some(permit) if permit.origin == Origin::Written => &*permit.remote & everywhere,
        _ => everywhere.clone(),
    }
}

/// Rules among `others` that together leave `rule` nothing to do, and of which none is needless.
fn covering<'a>(rule: &GroupRule, others: &[&'a GroupRule]) -> Vec<&'a GroupRule> {
    let (own, traffic, addresses) = (&rule.rule, widest_traffic(rule), written(rule));
    let mut candidates = others.to_vec();
    candidates.retain(|other| {
        let is_alike = other.rule.direction == own.direction && other.rule.family == own.family;
        let overlaps = |it: &Permit| {
            let is_near = it.origin == Origin::Written && !it.remote.is_disjoint(&addresses);
            (is_near || other.rule.remote == own.remote) && !it.traffic.is_disjoint(&traffic)
        };
        is_alike && other.permits.iter().any(overlaps)
    });
    let covers = |rules: &[&GroupRule]| {
        let (mut covered, mut by_address) = (Traffic::new(), Vec::new());
        for other in rules {
            for permit in other.permits.iter().filter(|it| it.doubt.is_none()) {
                if other.rule.remote == own.remote {
                    covered |= &permit.traffic;
                } else if permit.origin == Origin::Written {
                    by_address.push(permit);
                }
            }
        }
        traffic.is_subset(&(covered | open_to_all(&addresses, by_address.into_iter())))
    };
    if candidates.is_empty() || !covers(&candidates) {
        return Vec::new();
    }
    for candidate in candidates.clone() {
        let mut rest = candidates.clone();
        rest.retain(|it| it.id != candidate.id);
        if covers(&rest) {
            candidates = rest;
        }
    }
    candidates
}
