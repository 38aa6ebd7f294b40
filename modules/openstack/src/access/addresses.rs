//! Sets of IP addresses. IPv4 lies at `::ffff:0:0/96`, so that one type serves both families.

use std::net::{IpAddr, Ipv6Addr};
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use ipnet::{IpNet, IpSubnets, Ipv4Subnets, Ipv6Subnets};
use range_set_blaze::RangeSetBlaze;

use crate::model::Family;

pub(super) type Address = u128;
pub(super) type Addresses = RangeSetBlaze<Address>;

pub(super) const FAMILIES: [Family; 2] = [Family::V4, Family::V6];
const IPV4: RangeInclusive<Address> = 0xffff_0000_0000..=0xffff_ffff_ffff;

/// Private, shared, loopback, link-local, benchmarking, multicast and reserved addresses. The
/// ranges for documentation count as public, because that is what examples use them for.
const NOT_PUBLIC: [&str; 9] = [
    "0.0.0.0/8",
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "224.0.0.0/3",
];

pub(super) fn number(address: IpAddr) -> Address {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped().into(),
        IpAddr::V6(address) => address.into(),
    }
}

pub(super) fn ip(address: Address) -> IpAddr {
    Ipv6Addr::from(address).to_canonical()
}

pub(super) fn family(address: Address) -> Family {
    if IPV4.contains(&address) {
        Family::V4
    } else {
        Family::V6
    }
}

pub(super) fn of_network(network: IpNet) -> Addresses {
    let range = Addresses::from(number(network.network())..=number(network.broadcast()));
    match network {
        IpNet::V4(_) => range,
        IpNet::V6(_) => range - everywhere(Family::V4),
    }
}

pub(super) fn everywhere(family: Family) -> &'static Addresses {
    static V4: LazyLock<Addresses> = LazyLock::new(|| IPV4.into());
    static V6: LazyLock<Addresses> = LazyLock::new(|| !&*V4);
    match family {
        Family::V4 => &V4,
        Family::V6 => &V6,
    }
}

/// The public addresses.
pub(super) fn internet(family: Family) -> &'static Addresses {
    fn listed(networks: &[&str]) -> Addresses {
        let networks = networks.iter().filter_map(|text| text.parse().ok());
        union(networks.map(of_network))
    }
    static V4: LazyLock<Addresses> = LazyLock::new(|| everywhere(Family::V4) - listed(&NOT_PUBLIC));
    static V6: LazyLock<Addresses> = LazyLock::new(|| listed(&["2000::/3"]));
    match family {
        Family::V4 => &V4,
        Family::V6 => &V6,
    }
}

pub(super) fn union(sets: impl IntoIterator<Item = Addresses>) -> Addresses {
    sets.into_iter().flat_map(Addresses::into_ranges).collect()
}

/// Cuts `whole` into parts, each of which is inside or outside each of `sets`. So any one address
/// of a part is treated as all the others are.
pub(super) fn split<'a>(
    whole: &Addresses,
    sets: impl Iterator<Item = &'a Addresses>,
) -> Vec<Addresses> {
    let mut parts = vec![whole.clone()];
    if whole.first() == whole.last() {
        return parts;
    }
    for set in sets {
        let mut outside = Vec::new();
        for part in &mut parts {
            if is_cut(part, set) {
                outside.push(&*part - set);
                *part = &*part & set;
            }
        }
        parts.append(&mut outside);
    }
    parts
}

/// Whether `part` is partly in `set`. It costs little if `part` is small, however large `set` is.
fn is_cut(part: &Addresses, set: &Addresses) -> bool {
    let starts_inside = part.first().is_some_and(|it| set.contains(it));
    part.ranges().any(|range| {
        let (around, is_inside) = set.range_or_gap_at(*range.start());
        is_inside != starts_inside || !around.contains(range.end())
    })
}

/// The fewest networks that make up the set. A single address is written without a length.
pub(super) fn networks(addresses: &Addresses) -> Vec<String> {
    let subnets = |range: RangeInclusive<Address>| match (ip(*range.start()), ip(*range.end())) {
        (IpAddr::V4(first), IpAddr::V4(last)) => IpSubnets::from(Ipv4Subnets::new(first, last, 0)),
        _ => Ipv6Subnets::new((*range.start()).into(), (*range.end()).into(), 0).into(),
    };
    let text = |network: IpNet| {
        if network.prefix_len() == network.max_prefix_len() {
            network.addr().to_string()
        } else {
            network.to_string()
        }
    };
    addresses.ranges().flat_map(subnets).map(text).collect()
}
