//! Pairs each host with what its ports are in another state, and finds the traffic that is new.

use std::collections::HashMap;

use indexmap::IndexMap;

use crate::access::addresses::{self, Address, Addresses};
use crate::access::cloud::Cloud;
use crate::access::connection::{self, End, Passage};
use crate::access::filter::Bounds;
use crate::access::host::Host;
use crate::access::traffic;
use crate::model::{Direction, Family};

/// Those addresses of a host that were all one host in the baseline, or were not there.
pub(super) struct Compared<'a> {
    pub(super) host: &'a Host,
    pub(super) addresses: Addresses,
    before: Option<&'a Host>,
    pub(super) is_changed: bool,
}

/// Traffic between some addresses of two hosts that the baseline does not let through.
pub(super) struct Gain<'a> {
    pub(super) passage: Passage<'a>,
    pub(super) senders: Addresses,
    pub(super) receivers: Addresses,
}

/// The ID of a port or of a stand-in's group, and its address.
type Identity<'a> = (&'a str, Option<Address>, Family);

fn identities<'a>(cloud: &'a Cloud, host: &'a Host) -> impl Iterator<Item = Identity<'a>> {
    let ports = host
        .ports
        .iter()
        .map(|(port, address)| (&*cloud.port(*port).id, *address));
    let group = host.stands_for().map(|it| (&*it.label.id, None));
    ports
        .chain(group)
        .map(|(id, address)| (id, address, host.family))
}

pub(super) fn hosts<'a>(cloud: &'a Cloud, baseline: Option<&'a Cloud>) -> Vec<Compared<'a>> {
    let mut earlier = HashMap::new();
    if let Some(baseline) = baseline {
        for (index, host) in baseline.hosts.iter().enumerate() {
            earlier.extend(identities(baseline, host).map(|it| (it, index)));
        }
    }
    let routes_differ = baseline.is_some_and(|it| !it.topology.routes_as(&cloud.topology));
    let mut compared = Vec::new();
    for host in cloud.users_hosts() {
        let mut by_origin: IndexMap<_, Addresses> = IndexMap::new();
        for identity @ (_, address, _) in identities(cloud, host) {
            by_origin
                .entry(earlier.get(&identity))
                .or_default()
                .extend(address);
        }
        for (origin, addresses) in by_origin {
            let before = baseline
                .zip(origin)
                .map(|(baseline, it)| &baseline.hosts[*it]);
            // A group that has ports in the baseline gains nothing by losing them.
            let group = host.stands_for().zip(baseline);
            if before.is_none()
                && group.is_some_and(|(it, old)| old.groups.contains_key(&it.label.id))
            {
                continue;
            }
            let is_same = |it: &Host| it.filter == host.filter && it.place == host.place;
            compared.push(Compared {
                is_changed: routes_differ || !before.is_some_and(is_same),
                host,
                addresses,
                before,
            });
        }
    }
    compared
}

impl<'a> Compared<'a> {
    pub(super) fn outside(family: Family) -> Self {
        let host = Host::anywhere(family);
        Self {
            host,
            addresses: host.addresses.clone(),
            before: Some(host),
            is_changed: false,
        }
    }

    /// The parts that `other` treats alike, in both states.
    fn parts(&self, cloud: &Cloud, other: &Self, direction: Direction) -> Vec<Addresses> {
        let states = [other.host].into_iter().chain(other.before);
        let sets = states.flat_map(|it| connection::distinctions(it, direction));
        let mut parts = addresses::split(&self.addresses, sets);
        parts.retain(|part| !connection::is_taken(cloud, self.host, part, other.host));
        parts
    }
}

pub(super) fn gains<'a>(
    cloud: &Cloud,
    baseline: Option<&Cloud>,
    from: &Compared<'a>,
    to: &Compared<'a>,
) -> Vec<Gain<'a>> {
    let mut gains = Vec::new();
    let ways = connection::ways(cloud, from.host, to.host);
    if ways.is_empty() {
        return gains;
    }
    let before = baseline.zip(from.before.zip(to.before));
    let before = before.map(|(cloud, (from, to))| (from, to, connection::ways(cloud, from, to)));
    let receivers = to.parts(cloud, from, Direction::Egress);
    for senders in from.parts(cloud, to, Direction::Ingress) {
        for receivers in &receivers {
            if connection::is_same_port((from.host, &senders), (to.host, receivers)) {
                continue;
            }
            let earlier = before.as_ref().map(|(from, to, ways)| {
                connection::passing(End::new(from, &senders), End::new(to, receivers), ways)
            });
            let mut known = earlier.unwrap_or_default();
            for way in &ways {
                let (from, to) = (End::new(from.host, &senders), End::new(to.host, receivers));
                let Ok(mut passage) = connection::judge(from, to, way, &traffic::all()) else {
                    continue;
                };
                let new = newly_passing(&passage.bounds, &known);
                if ways.len() > 1 {
                    known.add(&Bounds::exactly(passage.bounds.sure));
                }
                passage.bounds = new;
                if !passage.bounds.possible.is_empty() {
                    gains.push(Gain {
                        passage,
                        senders: senders.clone(),
                        receivers: receivers.clone(),
                    });
                }
            }
        }
    }
    gains
}

/// What is in doubt in both states is no change.
fn newly_passing(now: &Bounds, before: &Bounds) -> Bounds {
    if before.possible.is_empty() {
        return now.clone();
    }
    Bounds {
        sure: &now.sure - &before.possible,
        possible: (&now.sure - &before.sure) | (&now.possible - &before.possible),
    }
}
