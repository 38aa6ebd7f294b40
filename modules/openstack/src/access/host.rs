//! The ends of connections. Ports that rules and routes treat alike are judged once, as one host.

use std::sync::{Arc, LazyLock};

use super::addresses::{self, Address, Addresses, FAMILIES};
use super::filter::{Enforcement, Filter, Match};
use super::groups::Group;
use super::topology::{Crossing, Subnet};
use crate::model::{Family, Remote};

/// Addresses of one family that have the same filter and the same place in the network.
#[derive(Clone)]
pub(super) struct Host {
    pub(super) family: Family,
    pub(super) addresses: Addresses,
    /// Indexes of the snapshot's ports, each with its address if it has one.
    pub(super) ports: Vec<(usize, Option<Address>)>,
    pub(super) filter: Filter,
    pub(super) place: Place,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Place {
    Outside,
    /// A port with no address yet, or the stand-in of a group. It is taken to have a path.
    Unplaced,
    Attached(Attachment),
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Attachment {
    pub(super) subnet: Arc<Subnet>,
    pub(super) own: PortDetails,
    /// Whether it was asked about by a floating IP, so that no other way counts.
    pub(super) is_floating_only: bool,
}

/// What sets a port's address apart from others on its subnet.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct PortDetails {
    pub(super) is_down: bool,
    pub(super) has_firewall: bool,
    pub(super) floating: Vec<Crossing>,
}

impl Host {
    pub(super) fn outside(family: Family, addresses: Addresses) -> Self {
        Self {
            family,
            addresses,
            ports: Vec::new(),
            filter: Filter::without_groups(Enforcement::Off),
            place: Place::Outside,
        }
    }

    /// Every address outside the cloud.
    pub(super) fn anywhere(family: Family) -> &'static Self {
        static BOTH: LazyLock<[Host; 2]> = LazyLock::new(|| {
            FAMILIES.map(|family| Host::outside(family, addresses::everywhere(family).clone()))
        });
        &BOTH[usize::from(family == Family::V6)]
    }

    /// It has no addresses yet.
    pub(super) fn attached(
        family: Family,
        filter: Filter,
        subnet: &Arc<Subnet>,
        own: PortDetails,
    ) -> Self {
        let attachment = Attachment {
            subnet: Arc::clone(subnet),
            own,
            is_floating_only: false,
        };
        Self {
            filter,
            place: Place::Attached(attachment),
            ..Self::outside(family, Addresses::new())
        }
    }

    pub(super) fn unplaced(filter: &Filter, ports: &[(usize, Option<Address>)]) -> [Self; 2] {
        FAMILIES.map(|family| Self {
            ports: ports.to_vec(),
            filter: filter.clone(),
            place: Place::Unplaced,
            ..Self::outside(family, Addresses::new())
        })
    }

    pub(super) fn attachment(&self) -> Option<&Attachment> {
        match &self.place {
            Place::Attached(attachment) => Some(attachment),
            Place::Outside | Place::Unplaced => None,
        }
    }

    pub(super) fn subnet(&self) -> Option<&Subnet> {
        self.attachment().map(|it| &*it.subnet)
    }

    /// The group without ports whose stand-in it is.
    pub(super) fn stands_for(&self) -> Option<&Group> {
        let group = self.filter.groups.first().filter(|_| self.ports.is_empty());
        group.map(Arc::as_ref)
    }

    pub(super) fn is_unplaced(&self) -> bool {
        matches!(self.place, Place::Unplaced)
    }

    pub(super) fn is_outside(&self) -> bool {
        matches!(self.place, Place::Outside)
    }

    /// Whether another host's rule picks out these ports without naming one of their groups.
    pub(super) fn is_matched_by_address(&self, found: &Match) -> bool {
        match &found.rule.rule.remote {
            _ if self.ports.is_empty() => false,
            Remote::Anywhere => false,
            Remote::Group(id) => !self.filter.has(id),
            Remote::Network(_) | Remote::AddressGroup(_) => true,
        }
    }

    /// Its ports that have one of these addresses, or no address at all.
    pub(super) fn ports_in(
        &self,
        part: &Addresses,
    ) -> impl Iterator<Item = (usize, Option<Address>)> {
        let ports = self.ports.iter().copied();
        ports.filter(|(_, address)| address.is_none_or(|it| part.contains(it)))
    }
}

impl Attachment {
    pub(super) fn is_up(&self) -> bool {
        self.subnet.is_up && !self.own.is_down
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Crossing> {
        let of_subnet = self.subnet.entries.iter();
        let of_subnet = of_subnet.filter(|_| !self.is_floating_only);
        self.own.floating.iter().chain(of_subnet)
    }

    /// A port with a floating IP of its own always goes out by it.
    pub(super) fn exits(&self) -> impl Iterator<Item = &Crossing> {
        let floating = self.own.floating.iter();
        let floating = floating.filter(|it| !it.is_inward_only);
        let has_floating = floating.clone().next().is_some();
        let is_by_route = |it: &Crossing| it.only_with.is_some();
        let of_subnet = self.subnet.exits.iter();
        floating.chain(of_subnet.filter(move |it| !has_floating || is_by_route(it)))
    }
}
