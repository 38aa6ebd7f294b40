//! What the security groups of one port let through.

use std::sync::Arc;

use ipnet::IpNet;

use super::addresses::{self, Address, Addresses};
use super::groups::{Group, GroupRule, Origin, Permit};
use super::traffic::{self, Traffic};
use crate::model::{Direction, Family};

pub(super) const UNKNOWN_ADDRESS: &str = "it depends on an address that is not known";

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Filter {
    pub(super) enforcement: Enforcement,
    pub(super) groups: Vec<Arc<Group>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Enforcement {
    On,
    Off,
    /// An SR-IOV or bare-metal port, whose packets may never meet the filter.
    Hardware,
    /// The caller cannot see the port, or one of its groups.
    Hidden,
}

/// The other end of a packet, as a filter sees it.
#[derive(Clone, Copy)]
pub(super) enum Peer<'a> {
    Inside(Address),
    /// It is in no group, even if some port has the same address.
    Outside(Address),
    /// One whose address is not known, with its groups and its subnet if that is known.
    Unaddressed(&'a [Arc<Group>], Option<IpNet>),
}

/// A lower and an upper bound on what passes.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Bounds {
    pub(super) sure: Traffic,
    pub(super) possible: Traffic,
}

/// A permit that applies to a peer.
#[derive(Clone, Copy)]
pub(super) struct Match<'a> {
    pub(super) group: &'a Group,
    pub(super) rule: &'a GroupRule,
    pub(super) permit: &'a Permit,
}

#[derive(Default)]
pub(super) struct Passing<'a> {
    pub(super) bounds: Bounds,
    pub(super) matches: Vec<Match<'a>>,
    /// Each with the traffic that it is about.
    pub(super) doubts: Vec<(Traffic, &'a str)>,
}

impl Bounds {
    pub(super) fn exactly(traffic: Traffic) -> Self {
        Self {
            sure: traffic.clone(),
            possible: traffic,
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.sure |= &other.sure;
        self.possible |= &other.possible;
    }

    pub(super) fn narrow(&mut self, other: &Self) {
        *self = if other.sure == other.possible {
            self.map(|it| traffic::common(it, &other.sure))
        } else {
            Self {
                sure: &self.sure & &other.sure,
                possible: &self.possible & &other.possible,
            }
        };
    }

    pub(super) fn map(&self, change: impl Fn(&Traffic) -> Traffic) -> Self {
        if self.sure == self.possible {
            return Self::exactly(change(&self.sure));
        }
        Self {
            sure: change(&self.sure),
            possible: change(&self.possible),
        }
    }

    /// As in `tcp 22, and perhaps udp 53`.
    pub(super) fn describe(&self) -> String {
        let [sure, perhaps] = [&self.sure, &self.doubtful()].map(traffic::describe);
        match (sure.as_str(), perhaps.as_str()) {
            (_, "") => sure,
            ("", _) => format!("perhaps {perhaps}"),
            _ => format!("{sure}, and perhaps {perhaps}"),
        }
    }

    pub(super) fn doubtful(&self) -> Traffic {
        &self.possible - &self.sure
    }
}

impl Filter {
    pub(super) fn of(group: &Arc<Group>) -> Self {
        Self {
            enforcement: Enforcement::On,
            groups: vec![Arc::clone(group)],
        }
    }

    pub(super) fn without_groups(enforcement: Enforcement) -> Self {
        Self {
            enforcement,
            groups: Vec::new(),
        }
    }

    pub(super) fn has(&self, group: &str) -> bool {
        self.groups.iter().any(|it| it.label.id == group)
    }

    /// Neutron lets no port mix stateful and stateless groups.
    pub(super) fn is_stateless(&self) -> Option<bool> {
        self.groups
            .first()
            .map_or(Some(false), |it| it.is_stateless)
    }

    pub(super) fn permits(
        &self,
        direction: Direction,
        family: Family,
    ) -> impl Iterator<Item = Match<'_>> {
        self.groups.iter().flat_map(move |group| {
            let permits = group.permits(direction, family);
            permits.map(move |(rule, permit)| Match {
                group,
                rule,
                permit,
            })
        })
    }

    /// The sets of addresses by which it tells apart the peers of connections in this direction.
    pub(super) fn remotes(
        &self,
        direction: Direction,
        family: Family,
    ) -> impl Iterator<Item = &Addresses> {
        let replies = self.permits(opposite(direction), family);
        let replies = replies.take_while(|_| self.is_stateless() != Some(false));
        let permits = self.permits(direction, family).chain(replies);
        permits.map(|it| &*it.permit.remote)
    }

    /// The single packets that pass.
    pub(super) fn packets(&self, direction: Direction, family: Family, peer: Peer) -> Passing<'_> {
        let mut passing = Passing::default();
        let doubt = match self.enforcement {
            Enforcement::Off => return Passing::everything(),
            Enforcement::On => None,
            Enforcement::Hardware => Some("an SR-IOV or bare-metal port may not be filtered"),
            Enforcement::Hidden => Some("you cannot see a port, or one of its groups"),
        };
        if let Some(doubt) = doubt {
            passing.add(&traffic::all(), Some(doubt));
        }
        let everywhere = || addresses::everywhere(family).clone();
        let within = |subnet: Option<IpNet>| subnet.map_or_else(everywhere, addresses::of_network);
        for found in self.permits(direction, family) {
            let Permit { remote, origin, .. } = found.permit;
            let mut doubt = found.permit.doubt.as_deref();
            let applies = match (peer, origin) {
                (Peer::Outside(_), Origin::Members) => false,
                (Peer::Inside(address) | Peer::Outside(address), _) => remote.contains(address),
                (Peer::Unaddressed(groups, _), Origin::Members) => {
                    let named = found.rule.rule.remote_group();
                    groups.iter().any(|it| named == Some(&it.label.id))
                }
                (Peer::Unaddressed(_, subnet), _) => {
                    doubt = doubt.or(Some(UNKNOWN_ADDRESS));
                    !remote.is_disjoint(&within(subnet))
                }
            };
            if applies {
                passing.add(&found.permit.traffic, doubt);
                passing.matches.push(found);
            }
        }
        if let Peer::Unaddressed(_, subnet) = peer {
            let permits = passing.matches.iter().map(|it| it.permit);
            let permits = permits.filter(|it| it.doubt.is_none());
            passing.bounds.sure |= open_to_all(&within(subnet), permits);
        }
        passing
    }

    /// The connections in this direction whose replies pass, unless all do.
    pub(super) fn replies(
        &self,
        direction: Direction,
        family: Family,
        peer: Peer,
    ) -> Option<Passing<'_>> {
        if self.is_stateless() == Some(false) {
            return None;
        }
        let packets = self.packets(opposite(direction), family, peer);
        let (all, some) = (Traffic::is_subset, |a: &Traffic, b: &Traffic| {
            !a.is_disjoint(b)
        });
        let mut passing = Passing::default();
        passing.add(
            &traffic::answerable(&packets.bounds.sure, family, all),
            None,
        );
        for (traffic, doubt) in &packets.doubts {
            passing.add(&traffic::answerable(traffic, family, some), Some(doubt));
        }
        let why = "a stateless group lets replies through to only some ephemeral ports";
        let partly = traffic::answerable(&packets.bounds.sure, family, some);
        passing.add(&partly, Some(why));
        if self.is_stateless().is_none() {
            let why = "a stateless group drops the replies on OVN and iptables, but not on OVS: \
                       give `backend` to decide it";
            passing.add(&traffic::all(), Some(why));
        }
        Some(passing)
    }

    /// What every public address is sure to be admitted with, or allowed to be sent.
    pub(super) fn open_to_world(&self, direction: Direction, family: Family) -> Traffic {
        if self.enforcement == Enforcement::Off {
            return traffic::all();
        }
        let permits = self.permits(direction, family).map(|it| it.permit);
        let permits = permits.filter(|it| it.doubt.is_none());
        open_to_all(addresses::internet(family), permits)
    }
}

impl<'a> Passing<'a> {
    pub(super) fn everything() -> Self {
        Self {
            bounds: Bounds::exactly(traffic::all()),
            ..Self::default()
        }
    }

    fn add(&mut self, traffic: &Traffic, doubt: Option<&'a str>) {
        self.bounds.possible |= traffic;
        match doubt {
            Some(doubt) => self.doubts.push((traffic.clone(), doubt)),
            None => self.bounds.sure |= traffic,
        }
    }
}

fn opposite(direction: Direction) -> Direction {
    match direction {
        Direction::Ingress => Direction::Egress,
        Direction::Egress => Direction::Ingress,
    }
}

/// The traffic that the permits, singly or together, let through for every one of the addresses.
pub(super) fn open_to_all<'a>(
    addresses: &Addresses,
    permits: impl Iterator<Item = &'a Permit>,
) -> Traffic {
    let mut permits: Vec<_> = permits.collect();
    let open_to = |address: Option<Address>, permits: &[&Permit]| -> Traffic {
        let applies = |it: &&&Permit| address.is_some_and(|address| it.remote.contains(address));
        let permits = permits.iter().filter(applies);
        permits.flat_map(|it| it.traffic.ranges()).collect()
    };
    // The two outermost addresses rule out most permits before any set is cut.
    let mut open = open_to(addresses.first(), &permits) & open_to(addresses.last(), &permits);
    permits.retain(|it| !it.traffic.is_disjoint(&open));
    for part in addresses::split(addresses, permits.iter().map(|it| &*it.remote)) {
        open = open & open_to(part.first(), &permits);
    }
    open
}
