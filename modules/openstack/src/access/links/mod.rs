//! All access in a cloud, from group to group: for the graph, the audit's matrix, and `diff`.

mod comparison;
mod senders;

use std::collections::{BTreeMap, BTreeSet};

use gatewright_api::snapshot::{AccessChange, Effect};
use gatewright_api::table::counted;

use super::cloud::Cloud;
use super::ends::INTERNET;
use super::filter::{Bounds, Enforcement, Match};
use super::host::Host;
use super::traffic::{self, Traffic};
use crate::model::Direction::{self, Egress, Ingress};
use crate::model::{Remote, Rule};
use comparison::{Compared, Gain};
use senders::Senders;

/// In a drawing, a rule that admits more ports than this by address is one link, from its remote.
const MOST_SENDERS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Node<'a> {
    Internet,
    /// A prefix or an address group.
    Addresses(&'a Remote),
    Group(&'a str),
    /// One that no group filters.
    Port(usize),
}

/// What some port of one node can send to some port of another.
#[derive(Default)]
pub(super) struct Link<'a> {
    pub(super) bounds: Bounds,
    /// What is admitted by a prefix or an address group that holds the senders.
    by_address: Traffic,
    /// Each with its group's name.
    pub(super) rules: BTreeSet<(&'a str, &'a Rule)>,
    pub(super) doubts: BTreeSet<String>,
    /// The receivers, or the senders if the receiver is outside.
    ports: BTreeSet<usize>,
}

type Links<'a> = BTreeMap<(Node<'a>, Node<'a>), Link<'a>>;

struct Survey<'a> {
    cloud: &'a Cloud,
    /// What passes in this other state too is left out.
    baseline: Option<&'a Cloud>,
    links: Links<'a>,
}

pub(super) fn all(cloud: &Cloud) -> Links<'_> {
    Survey::run(cloud, None, MOST_SENDERS)
}

/// A line for each link.
pub(super) fn lines(cloud: &Cloud) -> Vec<String> {
    let line = |((from, to), link): ((Node, Node), Link)| {
        let (from, to) = (from.name(cloud), to.name(cloud));
        format!("{from} -> {to} {}", link.bounds.describe())
    };
    all(cloud).into_iter().map(line).collect()
}

/// The IDs of each two groups, of which the second admits the first by address, and with what.
pub(crate) fn by_address(cloud: &Cloud) -> Vec<(&str, &str, String)> {
    let links = all(cloud).into_iter();
    let links = links.filter(|(_, link)| !link.by_address.is_empty());
    let between_groups = links.filter_map(|(nodes, link)| match nodes {
        (Node::Group(from), Node::Group(to)) => Some((from, to, link.by_address)),
        _ => None,
    });
    between_groups
        .map(|(from, to, it)| (from, to, traffic::describe(&it)))
        .collect()
}

/// The access that is opened and closed between two states, and why some of it is not certain.
pub(crate) fn changes(before: &Cloud, after: &Cloud) -> (Vec<AccessChange>, Vec<String>) {
    let (mut changes, mut unknown) = (Vec::new(), BTreeSet::new());
    for (effect, cloud, baseline) in [
        (Effect::Opens, after, before),
        (Effect::Closes, before, after),
    ] {
        for ((from, to), link) in Survey::run(cloud, Some(baseline), usize::MAX) {
            changes.push(AccessChange {
                effect,
                subject: format!("{} -> {}", from.name(cloud), to.name(cloud)),
                access: link.bounds.describe(),
                detail: match link.ports.len() {
                    0 => "no ports yet".to_owned(),
                    count => counted(count, "port"),
                },
            });
            unknown.extend(link.doubts);
        }
    }
    changes.sort();
    unknown.extend(after.gaps.clone());
    (changes, unknown.into_iter().collect())
}

impl<'a> Node<'a> {
    fn of_remote(remote: &'a Remote) -> Self {
        match remote {
            Remote::Anywhere => Self::Internet,
            Remote::Group(id) => Self::Group(id),
            Remote::Network(_) | Remote::AddressGroup(_) => Self::Addresses(remote),
        }
    }

    pub(super) fn name(self, cloud: &Cloud) -> String {
        match self {
            Self::Internet => INTERNET.to_owned(),
            Self::Addresses(remote) => cloud.names.remote(remote),
            Self::Port(index) => format!("port:{}", cloud.full_port_name(index)),
            Self::Group(id) => match cloud.groups.get(id) {
                Some(group) if cloud.has_namesake(id) => format!("{} ({id})", group.name),
                Some(group) => group.name.clone(),
                None => id.to_owned(),
            },
        }
    }
}

impl<'a> Survey<'a> {
    fn run(cloud: &'a Cloud, baseline: Option<&'a Cloud>, most_senders: usize) -> Links<'a> {
        let hosts = comparison::hosts(cloud, baseline);
        let everyone = Senders::new(cloud, &hosts, |_| true);
        let changed = Senders::new(cloud, &hosts, |it| it.is_changed);
        let mut survey = Self {
            cloud,
            baseline,
            links: Links::new(),
        };
        for receiver in &hosts {
            // What the whole internet can send is not listed again for each group.
            let (mut public, mut index) = (Traffic::new(), &changed);
            if receiver.is_changed {
                survey.add_outside(receiver, Egress);
                (public, index) = (survey.add_outside(receiver, Ingress), &everyone);
            }
            let (senders, wide) = index.admitted_by(receiver.host, &public, most_senders);
            for sender in senders {
                survey.add_inside(&hosts[sender], receiver, &public);
            }
            for found in wide {
                survey.add_wide_rule(found);
            }
        }
        survey.links
    }

    /// Links a host with what is outside the cloud. Gives the traffic linked with the internet.
    fn add_outside(&mut self, inside: &Compared<'a>, direction: Direction) -> Traffic {
        let host = inside.host;
        let outside = Compared::outside(host.family);
        let gains = match direction {
            Ingress => comparison::gains(self.cloud, self.baseline, &outside, inside),
            Egress => comparison::gains(self.cloud, self.baseline, inside, &outside),
        };
        let mut public = Traffic::new();
        if gains.is_empty() {
            return public;
        }
        let open = host.filter.open_to_world(direction, host.family);
        for gain in gains {
            for (near, found, bounds) in gain.by_rule(host, direction) {
                let remote =
                    found.map_or(Node::Internet, |it| Node::of_remote(&it.rule.rule.remote));
                let shares = [
                    (Node::Internet, bounds.map(|it| it & &open)),
                    (remote, bounds.map(|it| it - &open)),
                ];
                for (far, bounds) in shares {
                    if far == Node::Internet {
                        public |= &bounds.sure;
                    }
                    let nodes = if direction == Ingress {
                        (far, near)
                    } else {
                        (near, far)
                    };
                    let ports = gain.ports(host, direction);
                    self.add(nodes, &bounds, &gain, found, ports);
                }
            }
        }
        public
    }

    fn add_inside(&mut self, sender: &Compared<'a>, receiver: &Compared<'a>, public: &Traffic) {
        let is_assumed = sender.host.is_unplaced() || receiver.host.is_unplaced();
        for gain in comparison::gains(self.cloud, self.baseline, sender, receiver) {
            for (to, found, mut bounds) in gain.by_rule(receiver.host, Ingress) {
                let named = found.and_then(|it| it.rule.rule.remote_group());
                let senders = match named.filter(|id| sender.host.filter.has(id)) {
                    Some(id) => vec![Node::Group(id)],
                    None if is_assumed => continue,
                    None => sender_nodes(sender.host, &gain),
                };
                if traffic::overlaps(public, &bounds.possible) {
                    bounds = bounds.map(|it| it - public);
                }
                let is_by_address = found.is_some_and(|it| sender.host.is_matched_by_address(&it));
                for from in senders {
                    let ports = gain.ports(receiver.host, Ingress);
                    let link = self.add((from, to), &bounds, &gain, found, ports);
                    if let Some(link) = link.filter(|_| is_by_address) {
                        link.by_address |= &bounds.sure;
                    }
                }
            }
        }
    }

    fn add(
        &mut self,
        nodes: (Node<'a>, Node<'a>),
        bounds: &Bounds,
        gain: &Gain<'a>,
        found: Option<Match<'a>>,
        ports: impl Iterator<Item = usize>,
    ) -> Option<&mut Link<'a>> {
        if bounds.possible.is_empty() {
            return None;
        }
        let link = self.links.entry(nodes).or_default();
        link.bounds.add(bounds);
        match nodes {
            (_, Node::Port(port)) | (Node::Port(port), Node::Internet) => link.ports.extend([port]),
            _ => link.ports.extend(ports),
        }
        let egress = gain.passage.egress.iter().copied();
        let egress = egress.filter(|it| traffic::overlaps(&it.permit.traffic, &bounds.possible));
        link.rules.extend(
            egress
                .chain(found)
                .map(|it| (&*it.group.name, &it.rule.rule)),
        );
        if bounds.sure != bounds.possible {
            link.doubts.extend(gain.passage.doubts.iter().cloned());
        }
        Some(link)
    }

    fn add_wide_rule(
        &mut self,
        Match {
            group,
            rule,
            permit,
        }: Match<'a>,
    ) {
        let nodes = (
            Node::of_remote(&rule.rule.remote),
            Node::Group(&group.label.id),
        );
        let link = self.links.entry(nodes).or_default();
        link.bounds.possible |= &permit.traffic;
        link.rules.insert((&group.name, &rule.rule));
        let why = format!("it admits over {MOST_SENDERS} ports of the cloud: ask `reach` which");
        link.doubts.insert(why);
    }
}

/// Nearly every port has `default`, so another group says better who is sending.
fn sender_nodes<'a>(sender: &'a Host, gain: &Gain) -> Vec<Node<'a>> {
    let groups = &sender.filter.groups;
    if groups.is_empty() {
        return gain.ports(sender, Egress).map(Node::Port).collect();
    }
    let has_other = groups.iter().any(|it| it.label.name != "default");
    let telling = groups
        .iter()
        .filter(|it| it.label.name != "default" || !has_other);
    telling.map(|it| Node::Group(&it.label.id)).collect()
}

impl<'a> Gain<'a> {
    /// The ports of the end whose filter works in this direction.
    fn ports(&self, host: &Host, direction: Direction) -> impl Iterator<Item = usize> {
        let part = if direction == Ingress {
            &self.receivers
        } else {
            &self.senders
        };
        host.ports_in(part).map(|(port, _)| port)
    }

    /// The traffic by the rule of `host` that lets it through, with the node that has the rule.
    fn by_rule(
        &self,
        host: &Host,
        direction: Direction,
    ) -> Vec<(Node<'a>, Option<Match<'a>>, Bounds)> {
        let passage = &self.passage;
        let matches = if direction == Ingress {
            &passage.ingress
        } else {
            &passage.egress
        };
        let share = |found: &Match<'a>| {
            let permitted = &found.permit.traffic;
            let mut bounds = if traffic::covers(&passage.bounds.sure, permitted) {
                Bounds::exactly(permitted.clone())
            } else {
                passage.bounds.map(|it| it & permitted)
            };
            if found.permit.doubt.is_some() {
                bounds = Bounds {
                    sure: Traffic::new(),
                    possible: bounds.doubtful(),
                };
            }
            (Node::Group(&found.group.label.id), Some(*found), bounds)
        };
        let mut shares: Vec<_> = matches.iter().map(share).collect();
        if host.filter.enforcement != Enforcement::On {
            let ports = self.ports(host, direction);
            shares.extend(ports.map(|it| (Node::Port(it), None, passage.bounds.clone())));
        }
        shares
    }
}
