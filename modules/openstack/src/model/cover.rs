//! Which rules admit the traffic of another.

use std::ops::RangeInclusive;

use ipnet::IpNet;

use super::{Remote, Rule, Rules, StoredRule};

const ALL: RangeInclusive<u32> = 0..=65535;

impl Rules {
    /// The rules that, alone or together, admit all that `rule` does. None if some of it is closed.
    pub(crate) fn covering(&self, rule: &Rule) -> Vec<&StoredRule> {
        let related = Vec::from_iter(self.iter().filter(|it| it.rule.overlaps(rule)));
        let wider = related.iter().filter(|it| are_enough(&[it], rule));
        let wider = Vec::from_iter(wider.copied());
        if wider.is_empty() && are_enough(&related, rule) {
            return related;
        }
        wider
    }
}

/// Whether `related`, which all overlap `rule`, leave none of its ports and remotes closed.
fn are_enough(related: &[&StoredRule], rule: &Rule) -> bool {
    let wanted = rule.span();
    // A gap can begin only at the first port, or just after another rule's last.
    let starts = related.iter().map(|it| it.rule.span().end() + 1);
    let starts = starts.chain([*wanted.start()]);
    starts.filter(|port| wanted.contains(port)).all(|port| {
        let open = related.iter().filter(|it| it.rule.span().contains(&port));
        let open = Vec::from_iter(open.map(|it| &it.rule));
        let networks = Vec::from_iter(open.iter().filter_map(|it| it.network()));
        let has_remote = |network: &IpNet| {
            network.prefix_len() == 0 || rule.network().is_some_and(|it| network.contains(&it))
        };
        open.iter().any(|it| it.remote == rule.remote)
            || IpNet::aggregate(&networks).iter().any(has_remote)
    })
}

impl Rule {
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
