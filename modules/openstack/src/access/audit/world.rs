//! What every public address is admitted with, however the rules spell it.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use gatewright_api::audit::{Check, Severity};
use gatewright_api::table::counted;

use super::Auditor;
use crate::access::addresses::{self, FAMILIES};
use crate::access::filter::{Bounds, Filter, Match, open_to_all};
use crate::access::groups::{Group, Origin};
use crate::access::traffic::{self, TCP, Traffic, UDP};
use crate::model::{Direction, Family, Rule};

pub(super) const OPEN_TO_WORLD: Check = Check {
    name: "open-to-world",
    summary: "All ports, or a sensitive one, are admitted from everywhere",
};

const SENSITIVE: [(u8, RangeInclusive<u16>); 20] = [
    (TCP, 22..=23),       // SSH, Telnet
    (TCP, 445..=445),     // SMB
    (TCP, 1433..=1433),   // SQL Server
    (TCP, 1521..=1521),   // Oracle
    (TCP, 2375..=2376),   // Docker
    (TCP, 2379..=2380),   // etcd
    (TCP, 3306..=3306),   // MySQL
    (TCP, 3389..=3389),   // RDP
    (TCP, 5432..=5432),   // PostgreSQL
    (TCP, 5900..=5900),   // VNC
    (TCP, 6379..=6379),   // Redis
    (TCP, 8300..=8302),   // Consul's RPC and gossip
    (TCP, 8500..=8503),   // Consul's API
    (TCP, 9042..=9042),   // Cassandra
    (TCP, 9200..=9200),   // Elasticsearch
    (TCP, 11211..=11211), // memcached
    (TCP, 27017..=27017), // MongoDB
    (UDP, 3389..=3389),
    (UDP, 8301..=8302),
    (UDP, 11211..=11211),
];

/// The permits of a filter that the public could come in by, and what all of it comes in with.
fn exposure(filter: &Filter, family: Family) -> (Vec<Match<'_>>, Bounds) {
    let internet = addresses::internet(family);
    let mut matches: Vec<_> = filter.permits(Direction::Ingress, family).collect();
    matches.retain(|it| matches!(it.permit.origin, Origin::Written | Origin::Pairs));
    let possible = open_to_all(internet, matches.iter().map(|it| it.permit));
    matches.retain(|it| {
        !it.permit.traffic.is_disjoint(&possible) && !it.permit.remote.is_disjoint(internet)
    });
    let sure = matches
        .iter()
        .map(|it| it.permit)
        .filter(|it| it.doubt.is_none());
    let sure = open_to_all(internet, sure);
    (matches, Bounds { sure, possible })
}

/// Drops the permits that add nothing for `traffic`, because one other admits everyone with it.
fn causes<'a>(matches: &[Match<'a>], traffic: &Traffic, family: Family) -> Vec<Match<'a>> {
    let is_whole = |it: &Match| addresses::internet(family).is_subset(&it.permit.remote);
    let whole = matches.iter().filter(|it| is_whole(it));
    let whole: Traffic = whole.flat_map(|it| it.permit.traffic.ranges()).collect();
    let pieced = traffic - whole;
    let is_cause = |it: &&Match| {
        !it.permit
            .traffic
            .is_disjoint(if is_whole(it) { traffic } else { &pieced })
    };
    matches.iter().filter(is_cause).copied().collect()
}

/// The ingress rules that, alone or together, admit every public address.
pub(crate) fn world_rules(group: &Arc<Group>) -> HashSet<Rule> {
    let filter = Filter::of(group);
    let of_family = |family| {
        let (matches, open) = exposure(&filter, family);
        causes(&matches, &open.possible, family)
    };
    let matches = FAMILIES.into_iter().flat_map(of_family);
    matches.map(|it| it.rule.rule.clone()).collect()
}

impl Auditor<'_> {
    pub(super) fn open_to_world(&mut self) {
        let cloud = self.cloud;
        let sensitive = SENSITIVE.into_iter();
        let sensitive =
            sensitive.flat_map(|(protocol, it)| traffic::ports(protocol, it).into_ranges());
        let sensitive: Traffic = sensitive.collect();
        let mut pieces = HashSet::new();
        for group in cloud.groups.values() {
            let filter = Filter::of(group);
            for family in FAMILIES {
                self.report_open(&filter, family, &sensitive);
                if has_piece(&filter, family, &sensitive) {
                    pieces.insert((&group.label.id, family));
                }
            }
        }
        // A port has the rules of all its groups, so two of them may each admit half the world.
        let mut seen = HashSet::new();
        for host in &cloud.hosts {
            let (groups, family) = (host.filter.groups.iter(), host.family);
            let groups = groups.filter(|it| pieces.contains(&(&it.label.id, family)));
            let ids: Vec<_> = groups.clone().map(|it| &it.label.id).collect();
            if ids.len() > 1 && seen.insert((ids, family)) {
                let alone = groups
                    .clone()
                    .map(|it| exposure(&Filter::of(it), family).1.possible);
                let left = alone.fold(sensitive.clone(), |left, open| left - open);
                let filter = Filter {
                    groups: groups.cloned().collect(),
                    ..host.filter
                };
                self.report_open(&filter, family, &left);
            }
        }
    }

    fn report_open(&mut self, filter: &Filter, family: Family, sensitive: &Traffic) {
        let (matches, open) = exposure(filter, family);
        let exposed = open.map(|it| it & sensitive);
        let matches = causes(&matches, &exposed.possible, family);
        let Some(group) = matches.first().map(|it| it.group) else {
            return;
        };
        let (bound, verb) = if exposed.sure.is_empty() {
            (&open.possible, "may be")
        } else {
            (&open.sure, "is")
        };
        // Of a protocol that is open altogether, the sensitive ports are not worth listing.
        let whole = [
            traffic::all(),
            traffic::protocol(TCP),
            traffic::protocol(UDP),
        ]
        .into_iter();
        let shown = whole
            .filter(|it| it.is_subset(bound))
            .fold(bound & sensitive, |a, b| a | b);
        let what = match traffic::describe(&shown).as_str() {
            "any" => "all traffic".to_owned(),
            text => text.to_owned(),
        };
        let through = |it: &Match| {
            let rule = self.cloud.names.rule(&it.rule.rule);
            let rule = rule.trim_start_matches("ingress ");
            match it.permit.origin {
                Origin::Pairs => format!("{rule} (by its ports' address pairs)"),
                _ if filter.groups.len() > 1 => format!("{rule} in {}", it.group.name),
                _ => rule.to_owned(),
            }
        };
        let mut rules: Vec<_> = matches.iter().map(through).collect();
        rules.dedup();
        let (rules, extent) = (rules.join(" and "), self.extent(group));
        let message = format!("{what} {verb} open to the world, through {rules}; {extent}");
        let remedy = "admit only the addresses or the group that needs it";
        self.report(&OPEN_TO_WORLD, Severity::High, group, message, remedy);
    }

    /// As in `4 ports, 1 floating IP`.
    fn extent(&self, group: &Group) -> String {
        let (mut ports, mut floating, mut routed) = (BTreeSet::<usize>::new(), BTreeSet::new(), 0);
        for host in self.hosts_of(&group.label.id) {
            ports.extend(host.ports.iter().map(|(port, _)| *port));
            if let Some(attachment) = host.attachment() {
                floating.extend(attachment.own.floating.iter().map(|it| it.nat.address()));
                if attachment
                    .subnet
                    .entries
                    .iter()
                    .any(|it| it.doubt.is_none())
                {
                    routed += host.ports.len();
                }
            }
        }
        let mut counts = vec![counted(ports.len(), "port")];
        counts.extend((!floating.is_empty()).then(|| counted(floating.len(), "floating IP")));
        counts.extend((routed > 0).then(|| format!("{routed} routed from outside")));
        counts.join(", ")
    }
}

/// Whether a sensitive port is admitted from some of the public addresses.
fn has_piece(filter: &Filter, family: Family, sensitive: &Traffic) -> bool {
    let mut permits = filter
        .permits(Direction::Ingress, family)
        .map(|it| it.permit);
    let internet = addresses::internet(family);
    permits.any(|it| !it.traffic.is_disjoint(sensitive) && !it.remote.is_disjoint(internet))
}
