//! Addresses and networks. Unlike the filters, these refuse a network that has host bits.

use super::Test;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::Result;
use crate::network::{Cidr, hardware_address};
use crate::term::Term;

pub(super) const TESTS: Table<Test> = &[
    ("ip", |it, _| Ok(network(it).is_some())),
    ("ipv4", |it, _| Ok(network(it).is_some_and(is_v4))),
    ("ipv6", |it, _| Ok(network(it).is_some_and(Cidr::is_v6))),
    ("ip_address", |it, _| is(it, |_| true)),
    ("ipv4_address", |it, _| is(it, is_v4)),
    ("ipv6_address", |it, _| is(it, Cidr::is_v6)),
    ("ipv4_netmask", |it, _| {
        is(it, |it| is_mask(it, it.netmask_length()))
    }),
    ("ipv4_hostmask", |it, _| {
        is(it, |it| {
            is_mask(it, it.hostmask_length().filter(|n| *n > 0))
        })
    }),
    ("loopback", |it, _| is(it, |it| it.ip().is_loopback())),
    ("multicast", |it, _| is(it, |it| it.ip().is_multicast())),
    ("unspecified", |it, _| is(it, |it| it.address == 0)),
    ("public", |it, _| is(it, |it| unmapped(it).is_global())),
    ("private", |it, _| is(it, is_private)),
    ("in_network", is_in_network),
    ("subnet_of", is_in_network),
    ("supernet_of", |it, args| {
        Ok(is_in_network_of(&args.required("network_b")?, it))
    }),
    ("in_any_network", |it, args| {
        Ok(count_containing_networks(it, args)? > 0)
    }),
    ("in_one_network", |it, args| {
        Ok(count_containing_networks(it, args)? == 1)
    }),
    ("mac", |it, _| {
        let is_whole = |text: &&str| text.matches(|it: char| it.is_ascii_hexdigit()).count() == 12;
        let text = it.as_str().filter(is_whole);
        Ok(text.and_then(hardware_address).is_some())
    }),
];

fn network(term: &Term) -> Option<Cidr> {
    Cidr::parse(term.as_str()?).filter(|cidr| cidr.address == cidr.first())
}

fn is(term: &Term, holds: fn(Cidr) -> bool) -> Result<bool> {
    let address = term.as_str().filter(|text| !text.contains('/'));
    Ok(address.and_then(Cidr::parse).is_some_and(holds))
}

fn is_v4(cidr: Cidr) -> bool {
    !cidr.is_v6()
}

fn is_mask(mask: Cidr, length: Option<u32>) -> bool {
    is_v4(mask) && length.is_some() && mask.address != 0
}

fn unmapped(address: Cidr) -> Cidr {
    address.ip().to_canonical().into()
}

/// The range that carriers share is neither private nor public.
fn is_private(address: Cidr) -> bool {
    !unmapped(address).is_global() && !address.is_within("100.64.0.0/10")
}

fn is_in_network_of(inner: &Term, outer: &Term) -> bool {
    let both = network(inner).zip(network(outer));
    both.is_some_and(|(inner, outer)| outer.contains(inner))
}

fn is_in_network(subject: &Term, args: &mut Args) -> Result<bool> {
    Ok(is_in_network_of(
        subject,
        args.required("network")?.checked()?,
    ))
}

fn count_containing_networks(subject: &Term, args: &mut Args) -> Result<usize> {
    let networks = args.required("networks")?.list()?.to_vec();
    Ok(networks
        .iter()
        .filter(|it| is_in_network_of(subject, it))
        .count())
}
