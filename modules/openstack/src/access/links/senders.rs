//! Finds the hosts that a receiver's rules might admit, so that not all pairs need judging.

use std::collections::{BTreeSet, HashMap};

use super::comparison::Compared;
use crate::access::addresses::{self, Address, Addresses};
use crate::access::cloud::Cloud;
use crate::access::filter::{Enforcement, Match};
use crate::access::groups::Origin;
use crate::access::host::Host;
use crate::access::topology::Nat;
use crate::access::traffic::Traffic;
use crate::model::Direction;

/// The zone of the addresses that hosts have beyond their routers' gateways.
const EXTERNAL: usize = usize::MAX;

/// Hosts are given by their place in the list that the index was made from.
pub(super) struct Senders<'a> {
    zones: HashMap<&'a str, usize>,
    /// Sorted: a zone, an address that is seen there, and the host.
    by_address: Vec<(usize, Address, usize)>,
    /// For each group, its hosts and whether they lack an address.
    by_group: HashMap<&'a str, Vec<(usize, bool)>>,
}

impl<'a> Senders<'a> {
    pub(super) fn new(
        cloud: &'a Cloud,
        hosts: &[Compared<'a>],
        is_wanted: fn(&Compared) -> bool,
    ) -> Self {
        let zones = cloud.topology.zones();
        let (mut by_address, mut by_group) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for (index, compared) in hosts.iter().enumerate().filter(|(_, it)| is_wanted(it)) {
            let host = compared.host;
            for group in &host.filter.groups {
                let members = by_group.entry(&*group.label.id).or_default();
                members.push((index, host.addresses.is_empty()));
            }
            let Some(attachment) = host.attachment() else {
                continue;
            };
            // A port whose address is yet to be chosen is found by its subnet's.
            let subnet = attachment.subnet.cidr.filter(|_| host.addresses.is_empty());
            let subnet = subnet.map(|it| addresses::number(it.network()));
            let own = |zone| {
                compared
                    .addresses
                    .iter()
                    .chain(subnet)
                    .map(move |it| (zone, it, index))
            };
            by_address.extend(own(zones[&*attachment.subnet.network]));
            for exit in attachment.exits() {
                match exit.nat {
                    Nat::Own => by_address.extend(own(EXTERNAL)),
                    nat => by_address.extend(nat.address().map(|it| (EXTERNAL, it, index))),
                }
            }
        }
        by_address.sort_unstable();
        Self {
            zones,
            by_address,
            by_group,
        }
    }

    /// The hosts, and the rules that admit more than `most` addresses of ports, whose hosts are
    /// left out. Rules for nothing but `public` traffic are passed over.
    pub(super) fn admitted_by(
        &self,
        receiver: &'a Host,
        public: &Traffic,
        most: usize,
    ) -> (BTreeSet<usize>, Vec<Match<'a>>) {
        let (mut hosts, mut wide) = (BTreeSet::new(), Vec::new());
        let everywhere = addresses::everywhere(receiver.family);
        if receiver.filter.enforcement != Enforcement::On && public.is_empty() {
            hosts.extend(self.within(receiver, everywhere).take(most));
        }
        let permits = receiver.filter.permits(Direction::Ingress, receiver.family);
        for found in permits.filter(|it| !it.permit.traffic.is_subset(public)) {
            let named = found
                .rule
                .rule
                .remote_group()
                .and_then(|id| self.by_group.get(id));
            let named = named.into_iter().flatten();
            let assumed =
                named.filter(|(_, lacks_address)| *lacks_address || receiver.is_unplaced());
            hosts.extend(assumed.map(|(index, _)| index));

            let admitted = || self.within(receiver, &found.permit.remote);
            if found.permit.origin != Origin::Members && admitted().nth(most).is_some() {
                wide.push(found);
            } else {
                hosts.extend(admitted());
            }
        }
        (hosts, wide)
    }

    /// The hosts that the receiver could see at one of these addresses, once for each address.
    fn within(&self, receiver: &Host, remote: &Addresses) -> impl Iterator<Item = usize> {
        let attachment = receiver.attachment();
        let own = attachment.map(|it| self.zones[&*it.subnet.network]);
        let external = attachment
            .and_then(|it| it.entries().next())
            .map(|_| EXTERNAL);
        own.into_iter().chain(external).flat_map(move |zone| {
            remote.ranges().flat_map(move |range| {
                let (first, last) = range.into_inner();
                let start = self
                    .by_address
                    .partition_point(|it| (it.0, it.1) < (zone, first));
                let found = self.by_address[start..].iter();
                found
                    .take_while(move |it| (it.0, it.1) <= (zone, last))
                    .map(|it| it.2)
            })
        })
    }
}
