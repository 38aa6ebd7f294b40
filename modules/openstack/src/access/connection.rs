//! Judges the connections from one host to another: the path, the sender's egress, the receiver's
//! ingress, and under stateless groups the replies.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::addresses::{self, Address, Addresses};
use super::cloud::Cloud;
use super::filter::{Bounds, Match, Passing, Peer};
use super::host::{Attachment, Host, Place};
use super::topology::{Crossing, Nat};
use super::traffic::{self, Traffic};
use crate::model::Direction::{self, Egress, Ingress};

/// One way from a sender to a receiver.
#[derive(Default)]
pub(super) struct Way<'a> {
    pub(super) description: String,
    /// How the sender appears to the receiver, and what it sends to.
    pub(super) source: Nat,
    pub(super) destination: Nat,
    /// Whether it crosses the edge of the cloud.
    pub(super) is_external: bool,
    /// The only addresses that the end outside the cloud may have.
    only_with: Option<&'a Addresses>,
    doubt: Option<String>,
}

/// A host, and one address that stands for all of a part from [`parts`].
#[derive(Clone, Copy)]
pub(super) struct End<'a> {
    pub(super) host: &'a Host,
    address: Address,
}

/// What passes on one way, and why.
pub(super) struct Passage<'a> {
    pub(super) bounds: Bounds,
    pub(super) egress: Vec<Match<'a>>,
    pub(super) ingress: Vec<Match<'a>>,
    pub(super) doubts: BTreeSet<String>,
}

/// Where the last of the traffic was dropped.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Stop {
    Path,
    Egress,
    Ingress,
    ReplyEgress,
    ReplyIngress,
}

impl<'a> End<'a> {
    pub(super) fn new(host: &'a Host, part: &Addresses) -> Self {
        let address = part.first().unwrap_or_default();
        Self { host, address }
    }

    fn seen(self, nat: Nat) -> Peer<'a> {
        match (&self.host.place, nat) {
            (Place::Outside, _) => Peer::Outside(self.address),
            (_, Nat::Unknown) => Peer::Unaddressed(&[], None),
            (_, Nat::Own) if self.host.addresses.is_empty() => {
                let subnet = self.host.subnet().and_then(|it| it.cidr);
                Peer::Unaddressed(&self.host.filter.groups, subnet)
            }
            (_, nat) => Peer::Inside(nat.address().unwrap_or(self.address)),
        }
    }
}

pub(super) fn ways<'a>(cloud: &Cloud, from: &'a Host, to: &'a Host) -> Vec<Way<'a>> {
    let attachments = [from.attachment(), to.attachment()];
    if from.family != to.family || !attachments.iter().flatten().all(|it| it.is_up()) {
        return Vec::new();
    }
    let mut ways = match (&from.place, &to.place) {
        (Place::Outside, Place::Outside) => Vec::new(),
        (Place::Unplaced, _) | (_, Place::Unplaced) => vec![Way {
            description: "if there is a path".to_owned(),
            ..Way::default()
        }],
        (Place::Outside, Place::Attached(to)) => {
            to.entries().map(|it| external(None, Some(it))).collect()
        }
        (Place::Attached(from), Place::Outside) => {
            from.exits().map(|it| external(Some(it), None)).collect()
        }
        (Place::Attached(from), Place::Attached(to)) => between_ports(cloud, from, to),
    };
    if attachments.iter().flatten().any(|it| it.own.has_firewall) {
        for way in &mut ways {
            way.doubt = Some("a port has a firewall group".to_owned());
        }
    }
    ways
}

fn between_ports<'a>(cloud: &Cloud, from: &'a Attachment, to: &'a Attachment) -> Vec<Way<'a>> {
    let path = cloud.topology.path(&from.subnet, &to.subnet);
    let is_internal = path.is_some();
    let path = path.filter(|_| !from.is_floating_only && !to.is_floating_only);
    let mut ways = Vec::from_iter(path.map(|path| Way {
        description: path.description,
        doubt: path.doubt,
        ..Way::default()
    }));
    // A port's own address is reached from outside only by those who have no nearer way to it.
    let entries = to.entries().filter(|it| it.nat != Nat::Own || !is_internal);
    for entry in entries.filter(|it| it.only_with.is_none()) {
        let exits = from.exits().filter(|it| it.only_with.is_none());
        ways.extend(exits.map(|exit| external(Some(exit), Some(entry))));
    }
    ways
}

fn external<'a>(exit: Option<&'a Crossing>, entry: Option<&'a Crossing>) -> Way<'a> {
    let crossings = || exit.into_iter().chain(entry);
    let mut doubt = crossings().find_map(|it| it.doubt.clone());
    if exit.zip(entry).is_some_and(|(a, b)| a.network != b.network) {
        let why = "Neutron does not know the routes between external networks";
        doubt.get_or_insert_with(|| why.to_owned());
    }
    let description = match (crossings().all(|it| it.nat == Nat::Own), &doubt) {
        (false, _) => "through NAT",
        (true, None) => "through the external network",
        (true, Some(_)) => "if it is routed",
    };
    Way {
        description: description.to_owned(),
        source: exit.map(|it| it.nat).unwrap_or_default(),
        destination: entry.map(|it| it.nat).unwrap_or_default(),
        is_external: true,
        only_with: crossings().find_map(|it| it.only_with.as_ref()),
        doubt,
    }
}

/// The sets by which `other` tells apart the peers of its connections in this direction.
pub(super) fn distinctions(other: &Host, direction: Direction) -> impl Iterator<Item = &Addresses> {
    let crossings = other.subnet().into_iter().flat_map(|it| &it.entries);
    let routes = crossings.filter_map(|it| it.only_with.as_ref());
    other.filter.remotes(direction, other.family).chain(routes)
}

/// The parts of a host that `other` treats alike in its connections of this direction.
pub(super) fn parts(
    cloud: &Cloud,
    host: &Host,
    other: &Host,
    direction: Direction,
) -> Vec<Addresses> {
    let mut parts = addresses::split(&host.addresses, distinctions(other, direction));
    parts.retain(|part| !is_taken(cloud, host, part, other));
    parts
}

/// Whether addresses that were asked about as outside ones are all the cloud's own to `other`.
pub(super) fn is_taken(cloud: &Cloud, host: &Host, part: &Addresses, other: &Host) -> bool {
    if !host.is_outside() {
        return false;
    }
    let local = other.subnet().into_iter();
    let taken = local.flat_map(|it| cloud.topology.local(it));
    let taken: Vec<_> = taken.chain([&cloud.public]).collect();
    let has = |address| taken.iter().any(|set| set.contains(address));
    part.last().is_some_and(has)
        && taken
            .iter()
            .fold(part.clone(), |rest, set| rest - *set)
            .is_empty()
}

/// Whether both parts are one and the same port, whose traffic to itself meets no filter.
pub(super) fn is_same_port(from: (&Host, &Addresses), to: (&Host, &Addresses)) -> bool {
    let only_port = |(host, part): (&Host, &Addresses)| {
        let mut ports = host.ports_in(part).map(|(port, _)| port);
        ports.next().filter(|_| ports.next().is_none())
    };
    only_port(from).is_some_and(|port| only_port(to) == Some(port))
}

pub(super) fn judge<'a>(
    from: End<'a>,
    to: End<'a>,
    way: &Way,
    asked: &Traffic,
) -> Result<Passage<'a>, Stop> {
    let outside = if from.host.is_outside() { from } else { to };
    if way
        .only_with
        .is_some_and(|it| !it.contains(outside.address))
    {
        return Err(Stop::Path);
    }
    let family = from.host.family;
    let (sender, receiver) = (&from.host.filter, &to.host.filter);
    let (source, destination) = (from.seen(way.source), to.seen(way.destination));
    let (senders_view, receivers_view) = views(way.destination, to.host);

    let mut bounds = Bounds::exactly(asked.clone());
    let mut doubts = Vec::new();
    let mut pass = |mut passing: Passing<'a>, view: View, stop| {
        if let View::Forwarded { .. } = view {
            passing.bounds = passing.bounds.map(|it| view.apply(it).into_owned());
        }
        bounds.narrow(&passing.bounds);
        let own = passing.doubts.iter();
        doubts.extend(own.map(|(it, why)| (view.apply(it).into_owned(), *why)));
        if bounds.possible.is_empty() {
            return Err(stop);
        }
        Ok(passing.matches)
    };
    if let View::Forwarded { .. } = receivers_view {
        pass(Passing::everything(), receivers_view, Stop::Path)?;
    }
    let sent = sender.packets(Egress, family, destination);
    let mut egress = pass(sent, senders_view, Stop::Egress)?;
    let received = receiver.packets(Ingress, family, source);
    let mut ingress = pass(received, receivers_view, Stop::Ingress)?;
    if let Some(replies) = receiver.replies(Ingress, family, source) {
        pass(replies, receivers_view, Stop::ReplyEgress)?;
    }
    if let Some(replies) = sender.replies(Egress, family, destination) {
        pass(replies, senders_view, Stop::ReplyIngress)?;
    }

    doubts.retain(|(traffic, _)| !traffic.is_disjoint(&bounds.doubtful()));
    let doubts = doubts.into_iter().map(|(_, why)| why.to_owned());
    if way.doubt.is_some() {
        bounds.sure.clear();
    }
    let decides = |view: View, it: &Match| {
        traffic::overlaps(&bounds.possible, &view.apply(&it.permit.traffic))
    };
    egress.retain(|it| decides(senders_view, it));
    ingress.retain(|it| decides(receivers_view, it));
    Ok(Passage {
        doubts: doubts.chain(way.doubt.clone()).collect(),
        bounds,
        egress,
        ingress,
    })
}

/// How the ports that a filter sees relate to those of the question.
#[derive(Clone, Copy)]
enum View {
    Same,
    /// A port forwarding: the filter sees `seen` where the question has `asked`.
    Forwarded {
        seen: u32,
        asked: u32,
    },
}

/// The sender's and the receiver's. A question names the receiver's own port, unless it names the
/// floating IP.
fn views(destination: Nat, receiver: &Host) -> (View, View) {
    let Nat::Forwarded { outer, inner, .. } = destination else {
        return (View::Same, View::Same);
    };
    let is_floating_only = receiver.attachment().is_some_and(|it| it.is_floating_only);
    let asked = if is_floating_only { outer } else { inner };
    let view = |seen| View::Forwarded { seen, asked };
    (view(outer), view(inner))
}

impl View {
    fn apply(self, traffic: &Traffic) -> Cow<'_, Traffic> {
        match self {
            Self::Same => Cow::Borrowed(traffic),
            Self::Forwarded { seen, asked } => {
                Cow::Owned(traffic.get(seen).map(|_| asked).into_iter().collect())
            }
        }
    }
}

/// What passes on any of the ways, with no evidence.
pub(super) fn passing(from: End, to: End, ways: &[Way]) -> Bounds {
    let mut bounds = Bounds::default();
    for way in ways {
        if let Ok(passage) = judge(from, to, way, &traffic::all()) {
            bounds.add(&passage.bounds);
        }
    }
    bounds
}
