//! Which rules admit the traffic of another.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use ipnet::IpNet;

use super::{Direction, Family, Ports, Protocol, Remote, Rule};

const ALL: RangeInclusive<u32> = 0..=65535;

/// The places in `rules` of those that, alone or together, let every address in on every port of
/// some protocol.
pub(crate) fn open_to_the_world(rules: &[Option<&Rule>]) -> Vec<usize> {
    let mut open = HashSet::new();
    for family in [Family::V4, Family::V6] {
        for number in Protocol::WITH_PORTS {
            let everything = Rule {
                direction: Direction::Ingress,
                family,
                protocol: Protocol::Number(number),
                ports: Ports::default(),
                remote: Remote::Anywhere,
            };
            open.extend(everything.covered_by(rules.iter().copied().flatten()));
        }
    }
    let is_open = |place: &usize| rules[*place].is_some_and(|rule| open.contains(rule));
    (0..rules.len()).filter(is_open).collect()
}

/// Whether `related`, which all overlap `rule`, leave none of its ports and remotes closed.
fn are_enough(related: &[&Rule], rule: &Rule) -> bool {
    let wanted = rule.span();
    // A gap can begin only at the first port, or just after another rule's last.
    let starts = related.iter().map(|it| it.span().end() + 1);
    let starts = starts.chain([*wanted.start()]);
    starts.filter(|port| wanted.contains(port)).all(|port| {
        let open = related.iter().filter(|it| it.span().contains(&port));
        let open = Vec::from_iter(open);
        let networks = Vec::from_iter(open.iter().filter_map(|it| it.network()));
        let has_remote = |network: &IpNet| {
            network.prefix_len() == 0 || rule.network().is_some_and(|it| network.contains(&it))
        };
        open.iter().any(|it| it.remote == rule.remote)
            || IpNet::aggregate(&networks).iter().any(has_remote)
    })
}

impl Rule {
    /// Those of `others` that, alone or together, admit all that this rule does. None if some of it
    /// stays closed.
    pub(crate) fn covered_by<'a>(&self, others: impl Iterator<Item = &'a Self>) -> Vec<&'a Self> {
        let related = Vec::from_iter(others.filter(|other| other.overlaps(self)));
        let wider = related.iter().filter(|other| are_enough(&[other], self));
        let wider = Vec::from_iter(wider.copied());
        if wider.is_empty() && are_enough(&related, self) {
            return related;
        }
        wider
    }

    /// Whether this rule is for the protocol of `other`, and for some of its ports and remotes.
    fn overlaps(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.span(), other.span());
        let shares_remote = match self.network().zip(other.network()) {
            Some((one, two)) => one.contains(&two) || two.contains(&one),
            None => self.remote == other.remote || self.network().is_some(),
        };
        (self.direction, self.family) == (other.direction, other.family)
            && (self.protocol == other.protocol || self.protocol.may_be_any())
            && ours.start() <= theirs.end()
            && theirs.start() <= ours.end()
            && shares_remote
    }

    /// The ports, or ICMP's types and codes as `256 * type + code`.
    fn span(&self) -> RangeInclusive<u32> {
        let (min, max) = (self.ports.min.map(u32::from), self.ports.max.map(u32::from));
        match min {
            Some(kind) if self.protocol.is_icmp() => {
                256 * kind + max.unwrap_or(0)..=256 * kind + max.unwrap_or(255)
            }
            _ if self.protocol.may_ignore_ports() => ALL,
            // No packet goes to port 0, so a range from 1 leaves no gap before it.
            _ => min.filter(|port| *port > 1).unwrap_or(0)..=max.unwrap_or(*ALL.end()),
        }
    }

    /// The remote's addresses, unless it is a group.
    fn network(&self) -> Option<IpNet> {
        match &self.remote {
            Remote::Anywhere => Some(self.family.everywhere()),
            Remote::Network(network) => Some(*network),
            Remote::Group(_) | Remote::AddressGroup(_) => None,
        }
    }
}
