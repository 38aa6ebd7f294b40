//! Gathers the evidence for a verdict into few flows, in words.

use std::collections::BTreeSet;
use std::hash::Hash;

use indexmap::{IndexMap, IndexSet};

use super::addresses::{self, Address, Addresses};
use super::answer::{Answer, Blocked, Endpoint, Flow, RuleUsed, names};
use super::cloud::Cloud;
use super::connection::{Passage, Stop, Way};
use super::ends::INTERNET;
use super::filter::{Bounds, Match};
use super::host::Host;
use super::question::{Part, Question, Verdict};
use super::topology::Nat;
use super::traffic;
use crate::model::Family;

/// More networks than this are what is left of the outside when others are cut out of it.
const MOST_NETWORKS: usize = 6;

/// An [`Endpoint`] before it is put in words.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Member {
    Port(usize, Option<Address>, Nat),
    StandIn(String),
    Outside(Addresses),
    Unassigned(String, Addresses, Nat),
}

#[derive(PartialEq, Eq, Hash, Clone)]
struct Cause<'a> {
    path: String,
    bounds: Bounds,
    doubts: BTreeSet<String>,
    /// Group IDs, rule IDs and [`RuleUsed::by_address`].
    egress: Vec<(&'a str, &'a str, bool)>,
    ingress: Vec<(&'a str, &'a str, bool)>,
}

/// For each cause and set of senders, the receivers.
type Pairs<Cause> = IndexMap<(Cause, Vec<Member>), IndexSet<Member>>;

pub(super) struct Evidence<'a> {
    cloud: &'a Cloud,
    question: &'a Question,
    flows: Pairs<Cause<'a>>,
    /// Each reason has the family, if an end has no address.
    stops: Pairs<(String, Option<Family>)>,
}

impl<'a> Evidence<'a> {
    pub(super) fn new(cloud: &'a Cloud, question: &'a Question) -> Self {
        Self {
            cloud,
            question,
            flows: IndexMap::new(),
            stops: IndexMap::new(),
        }
    }

    pub(super) fn add_flow(&mut self, from: Part, to: Part, way: &Way, passage: Passage<'a>) {
        let used = |matches: &[Match<'a>], peer: &Host| {
            let used = |it: &Match<'a>| {
                (
                    &*it.group.label.id,
                    &*it.rule.id,
                    peer.is_matched_by_address(it),
                )
            };
            let mut used: Vec<_> = matches.iter().map(used).collect();
            used.dedup();
            used
        };
        let cause = Cause {
            path: way.description.clone(),
            egress: used(&passage.egress, to.host),
            ingress: used(&passage.ingress, from.host),
            bounds: passage.bounds,
            doubts: passage.doubts,
        };
        let receivers = self.flows.entry((cause, members(from, way.source)));
        receivers.or_default().extend(members(to, way.destination));
    }

    pub(super) fn add_stop(&mut self, from: Part, to: Part, stop: Stop) {
        let no_rule = |direction: &str, host: &Host, what: &str| {
            let groups: Vec<_> = host.filter.groups.iter().map(|it| &*it.name).collect();
            match groups[..] {
                [] => format!("the {direction} is dropped, because the port has no group"),
                _ => format!(
                    "no {direction} rule of {} allows {what}",
                    groups.join(" or ")
                ),
            }
        };
        let reply = "the reply, which a stateless group needs";
        let reason = match stop {
            Stop::Path => no_path(from.host, to.host),
            Stop::Egress => no_rule("egress", from.host, "it"),
            Stop::Ingress => no_rule("ingress", to.host, "it"),
            Stop::ReplyEgress => no_rule("egress", to.host, reply),
            Stop::ReplyIngress => no_rule("ingress", from.host, reply),
        };
        let is_unplaced = from.host.is_unplaced() || to.host.is_unplaced();
        let cause = (reason, is_unplaced.then_some(from.host.family));
        let receivers = self.stops.entry((cause, members(from, Nat::Own)));
        receivers.or_default().extend(members(to, Nat::Own));
    }

    pub(super) fn forget_unplaced_stops(&mut self, family: Family) {
        self.stops.retain(|((_, it), _), _| *it != Some(family));
    }

    pub(super) fn into_answer(
        mut self,
        verdict: Verdict,
        notes: Vec<String>,
        unseen: Vec<String>,
    ) -> Answer {
        let flows = joined(std::mem::take(&mut self.flows));
        let mut flows: Vec<_> = flows.map(|(cause, ends)| self.flow(cause, &ends)).collect();
        flows.sort_by_cached_key(|it| (it.ranges.is_empty(), names(&it.from), names(&it.to)));
        let mut stops = Pairs::new();
        for (((reason, _), from), to) in std::mem::take(&mut self.stops) {
            stops.entry((reason, from)).or_default().extend(to);
        }
        let blocked = joined(stops).map(|(reason, [from, to])| Blocked {
            from: self.endpoints(&from),
            to: self.endpoints(&to),
            reason,
        });
        let mut blocked: Vec<_> = blocked.collect();
        blocked.sort_by_cached_key(|it| (names(&it.from), names(&it.to)));
        let doubts = flows.iter().flat_map(|flow| flow.unknown.iter().cloned());
        Answer {
            verdict,
            unknown: doubts.chain(unseen).collect(),
            notes: notes.into_iter().collect(),
            flows,
            blocked,
        }
    }

    fn flow(&self, cause: Cause, [from, to]: &[Vec<Member>; 2]) -> Flow {
        let described = |(group, id, by_address): &(&str, &str, bool)| {
            let group = self.cloud.groups.get(*group)?;
            let rule = group.rules.iter().find(|it| it.id == *id)?;
            Some(RuleUsed {
                id: rule.id.clone(),
                group: group.name.clone(),
                rule: self.cloud.names.rule(&rule.rule),
                by_address: *by_address,
            })
        };
        Flow {
            from: self.endpoints(from),
            to: self.endpoints(to),
            path: cause.path,
            traffic: cause.bounds.describe(),
            ranges: traffic::ranges(&cause.bounds.sure),
            unknown_ranges: traffic::ranges(&cause.bounds.doubtful()),
            unknown: cause.doubts,
            egress: cause.egress.iter().filter_map(described).collect(),
            ingress: cause.ingress.iter().filter_map(described).collect(),
        }
    }

    fn endpoints(&self, members: &[Member]) -> Vec<Endpoint> {
        // The parts of the outside that fared alike are one again.
        let mut outside = Addresses::new();
        let mut endpoints = Vec::new();
        let endpoint = |name, port_id, addresses: &Addresses, nat: &Nat| Endpoint {
            name,
            port_id,
            addresses: addresses::networks(addresses),
            is_outside: false,
            seen_as: nat.address().map(|it| addresses::ip(it).to_string()),
        };
        for member in members {
            match member {
                Member::Outside(part) => outside |= part,
                Member::StandIn(group) => {
                    let name = format!("a port of {group}");
                    endpoints.push(endpoint(name, None, &Addresses::new(), &Nat::Own));
                }
                Member::Unassigned(network, part, nat) => {
                    endpoints.push(endpoint(format!("network {network}"), None, part, nat));
                }
                Member::Port(index, address, nat) => {
                    let name = if self.question.is_open_ended() {
                        self.cloud.full_port_name(*index)
                    } else {
                        self.cloud.port_name(*index)
                    };
                    let id = Some(self.cloud.port(*index).id.clone());
                    endpoints.push(endpoint(name, id, &address.iter().collect(), nat));
                }
            }
        }
        endpoints.sort_by(|one, other| one.name.cmp(&other.name));
        if !outside.is_empty() {
            let mut first = endpoint(outside_name(&outside), None, &outside, &Nat::Own);
            first.is_outside = true;
            endpoints.insert(0, first);
        }
        endpoints
    }
}

fn members(part: Part, nat: Nat) -> Vec<Member> {
    let Part { host, addresses } = part;
    let ports = host.ports_in(addresses);
    match (host.subnet(), host.filter.groups.first()) {
        _ if !host.ports.is_empty() => ports
            .map(|(port, it)| Member::Port(port, it, nat))
            .collect(),
        (Some(subnet), _) => {
            vec![Member::Unassigned(
                subnet.network_name.clone(),
                addresses.clone(),
                nat,
            )]
        }
        (None, Some(group)) => vec![Member::StandIn(group.name.clone())],
        (None, None) => vec![Member::Outside(addresses.clone())],
    }
}

/// Joins the senders that have the same cause and the same receivers.
fn joined<C: Hash + Eq>(pairs: Pairs<C>) -> impl Iterator<Item = (C, [Vec<Member>; 2])> {
    let mut by_receivers = Pairs::new();
    for ((cause, from), to) in pairs {
        let senders = by_receivers.entry((cause, Vec::from_iter(to)));
        senders.or_default().extend(from);
    }
    let joined = by_receivers.into_iter();
    joined.map(|((cause, to), from)| (cause, [Vec::from_iter(from), to]))
}

fn no_path(from: &Host, to: &Host) -> String {
    let mut ends = [from, to].into_iter().filter_map(Host::attachment);
    let networks: Vec<_> = ends.clone().map(|it| &*it.subnet.network_name).collect();
    match networks[..] {
        _ if ends.any(|it| !it.is_up()) => "a port or its network is down".to_owned(),
        _ if to.attachment().is_some_and(|it| it.is_floating_only) => {
            "no path leads there through the floating IP".to_owned()
        }
        [from, to] => format!("no path from network {from} to network {to}"),
        [network] if from.is_outside() => {
            format!("no floating IP or route leads there, on network {network}")
        }
        [network] => format!("no router leads out from network {network}"),
        _ => "neither end is in the cloud".to_owned(),
    }
}

fn outside_name(addresses: &Addresses) -> String {
    let has_all = |of: fn(Family) -> &'static Addresses| {
        let families = addresses::FAMILIES.into_iter().map(of);
        let mut present = families.filter(|it| !it.is_disjoint(addresses)).peekable();
        present.peek().is_some() && present.all(|it| it.is_subset(addresses))
    };
    let networks = addresses::networks(addresses);
    if has_all(addresses::everywhere) {
        "anywhere".to_owned()
    } else if has_all(addresses::internet) {
        INTERNET.to_owned()
    } else if networks.len() > MOST_NETWORKS {
        "other outside addresses".to_owned()
    } else {
        networks.join(", ")
    }
}
