//! `ipaddr` and its queries. What is no address gives false, and is dropped from a list.

use gatewright_data::{Error, Kind};

use super::Filter;
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::limits;
use crate::network::Cidr;
use crate::term::Term;

pub(super) const FILTERS: Table<Filter> = &[
    ("ipaddr", |input, args| filter_addresses(&input, args, None)),
    ("ipv4", |input, args| {
        filter_addresses(&input, args, Some(32))
    }),
    ("ipv6", |input, args| {
        filter_addresses(&input, args, Some(128))
    }),
    ("ipwrap", |input, args| {
        wrap(&input, &args.text_or("query", "")?)
    }),
];

/// An address, and how it was given.
pub(super) struct Given {
    pub(super) cidr: Cidr,
    text: String,
    has_prefix: bool,
}

impl Given {
    /// A number is an address too, of IPv4 if it fits and no other width is wanted.
    pub(super) fn read(term: &Term, width: Option<u32>) -> Option<Self> {
        let text = match term.kind()? {
            Kind::Str(text) => text.to_string(),
            Kind::Int(number) if *number > 0 => number.to_string(),
            _ => return None,
        };
        let (number, prefix) = text.split_once('/').unzip();
        let has_prefix = prefix.is_some();
        let (cidr, text) = match number.unwrap_or(&text).parse::<u128>() {
            Ok(number) => {
                let least = if number > u32::MAX.into() { 128 } else { 32 };
                let widened = width.filter(|width| !has_prefix && *width > least);
                let single = Cidr::single(number, widened.unwrap_or(least));
                let cidr =
                    prefix.map_or(Some(single), |it| single.with_prefix(it.parse().ok()?))?;
                (cidr, cidr.to_string())
            }
            Err(_) => (Cidr::parse(&text)?, text),
        };
        let given = Self {
            cidr,
            text,
            has_prefix,
        };
        Some(given).filter(|_| width.is_none_or(|width| width == cidr.width))
    }

    fn normalised(&self) -> String {
        if self.has_prefix {
            self.cidr.to_string()
        } else {
            self.cidr.bare()
        }
    }

    /// The text as it was given, or null.
    fn kept_if(&self, holds: bool) -> Term {
        holds.then_some(self.text.as_str()).into()
    }
}

fn filter_addresses(input: &Term, args: &mut Args, width: Option<u32>) -> Result<Term> {
    let query = args.text_or("query", "")?;
    let version = args.optional("version").map(|it| it.text()).transpose()?;
    let width = width.or(match version.as_deref() {
        Some("4") => Some(32),
        Some("6") => Some(128),
        _ => None,
    });
    if !matches!(input, Term::List(_) | Term::Scalar(_)) || input.is_null() {
        return Err(input.wrong_type("an address or a list of addresses"));
    }
    matching_addresses(input, &query, width)
}

fn matching_addresses(input: &Term, query: &str, width: Option<u32>) -> Result<Term> {
    if !matches!(input.checked()?, Term::List(_)) {
        return Given::read(input, width).map_or(Ok(false.into()), |given| answer(&given, query));
    }
    let mut kept = Vec::new();
    for item in input.items()? {
        let found = limits::in_value(|| matching_addresses(&item, query, width))?;
        kept.extend(found.truth()?.then_some(found));
    }
    Ok(kept.into())
}

/// Puts IPv6 addresses in brackets, and leaves all else alone.
fn wrap(input: &Term, query: &str) -> Result<Term> {
    if matches!(input.checked()?, Term::List(_)) {
        let wrapped = |item: &Term| limits::in_value(|| wrap(item, query));
        return input.items()?.iter().map(wrapped).collect();
    }
    let Some(given) = Given::read(&matching_addresses(input, query, None)?, None) else {
        return Ok(input.clone());
    };
    Ok(bracketed(&given).into())
}

fn bracketed(given: &Given) -> String {
    match (given.cidr.is_v6(), given.cidr.is_single()) {
        (false, _) => given.text.clone(),
        (true, true) => format!("[{}]", given.cidr.bare()),
        (true, false) => format!("[{}]/{}", given.cidr.bare(), given.cidr.prefix),
    }
}

fn answer(given: &Given, query: &str) -> Result<Term> {
    let cidr = given.cidr;
    if let Ok(index) = query.parse() {
        return Ok(match cidr.nth(index) {
            _ if cidr.is_single() => given.normalised().into(),
            Some(found) => found.to_string().into(),
            None => false.into(),
        });
    }
    if let Some(range) = Cidr::parse(query) {
        return Ok(given.kept_if(range.contains(cidr)));
    }
    let found = part(cidr, query)
        .or_else(|| class(given, query))
        .or_else(|| conversion(given, query));
    found.map_or_else(|| usable(given, query), Ok)
}

fn part(cidr: Cidr, query: &str) -> Option<Term> {
    let bare = |address| cidr.at(address).bare();
    let (network, netmask, hostmask) = (cidr.first(), cidr.netmask(), cidr.hostmask());
    // Both addresses of a point-to-point link are hosts.
    let is_host = !cidr.is_network() || cidr.host_bits() == 1;
    let is_host_in_network = is_host && !cidr.is_single();
    let is_broadcast = cidr.host_bits() > 1 && cidr.address == cidr.last();
    Some(match query {
        "address" | "ip" => (is_host || cidr.is_v6()).then(|| cidr.bare()).into(),
        "address/prefix" | "host/prefix" | "gateway" | "gw" | "hostnet" | "router" => {
            if is_host && !is_broadcast {
                cidr.to_string().into()
            } else {
                false.into()
            }
        }
        "host" => is_host.then(|| cidr.to_string()).into(),
        "ip/prefix" => is_host_in_network.then(|| cidr.to_string()).into(),
        "ip_netmask" => {
            let both = || format!("{} {}", cidr.bare(), bare(netmask));
            is_host_in_network.then(both).into()
        }
        "cidr" => cidr.to_string().into(),
        "net" => cidr.is_network().then(|| cidr.to_string()).into(),
        "network" | "network_id" => bare(network).into(),
        "network/prefix" | "subnet" => cidr.network().to_string().into(),
        "network_netmask" => format!("{} {}", bare(network), bare(netmask)).into(),
        "network_wildcard" => format!("{} {}", bare(network), bare(hostmask)).into(),
        "netmask" => bare(netmask).into(),
        "hostmask" | "wildcard" => bare(hostmask).into(),
        "broadcast" => (cidr.host_bits() > 1).then(|| bare(cidr.last())).into(),
        "prefix" => i64::from(cidr.prefix).into(),
        "version" => Term::from(if cidr.is_v6() { 6_i64 } else { 4 }),
        "type" if cidr.is_network() => "network".into(),
        "type" => "address".into(),
        _ => return None,
    })
}

fn class(given: &Given, query: &str) -> Option<Term> {
    let (cidr, ip) = (given.cidr, given.cidr.ip());
    let is_mask = cidr.netmask_length().or(cidr.hostmask_length()).is_some();
    Some(given.kept_if(match query {
        "private" => !cidr.is_global(),
        "public" => cidr.is_global() && !ip.is_multicast() && !is_mask,
        "lo" | "loopback" => ip.is_loopback(),
        "link-local" => cidr.is_link_local(),
        "multicast" => ip.is_multicast(),
        "unicast" => !ip.is_multicast(),
        _ => return None,
    }))
}

const MAPPED: u128 = 0xffff << 32;

fn conversion(given: &Given, query: &str) -> Option<Term> {
    let cidr = given.cidr;
    Some(match (query, cidr.is_v6()) {
        ("", _) => given.normalised().into(),
        ("bool", _) => true.into(),
        ("wrap", _) => bracketed(given).into(),
        ("revdns", _) => reverse_name(cidr).into(),
        ("int", _) if given.has_prefix => format!("{}/{}", cidr.address, cidr.prefix).into(),
        ("int", _) => whole(cidr.address),
        ("ipv4" | "v4", false) | ("ipv6" | "v6", true) => given.kept_if(true),
        ("ipv4" | "v4", true) => {
            let low = Cidr::single(cidr.address & u128::from(u32::MAX), 32);
            let fits = [0, MAPPED].contains(&(cidr.address ^ low.address));
            let narrowed = cidr.prefix.checked_sub(96).filter(|_| fits);
            let narrowed = narrowed.and_then(|prefix| low.with_prefix(prefix));
            narrowed.map_or(false.into(), |it| it.to_string().into())
        }
        ("ipv6" | "v6", false) => {
            let mapped = Cidr::single(MAPPED | cidr.address, 128).with_prefix(cidr.prefix + 96)?;
            mapped.to_string().into()
        }
        ("6to4", true) if cidr.is_within("2002::/16") => given.kept_if(true),
        ("6to4", false) if !cidr.is_network() && !cidr.ip().is_multicast() => {
            let (high, low) = (cidr.address >> 16, cidr.address & 0xffff);
            format!("2002:{high:04x}:{low:04x}::1/48").into()
        }
        ("6to4", _) => false.into(),
        _ => return None,
    })
}

/// A number too large to compute with still prints right.
pub(super) fn whole(number: u128) -> Term {
    i128::try_from(number).map_or_else(|_| number.to_string().into(), Term::from)
}

fn reverse_name(cidr: Cidr) -> String {
    if cidr.is_v6() {
        let digits = (0..32).map(|at| format!("{:x}.", cidr.address >> (4 * at) & 0xf));
        return digits.chain(["ip6.arpa.".into()]).collect();
    }
    let bytes = (0..4).map(|at| format!("{}.", cidr.address >> (8 * at) & 0xff));
    bytes.chain(["in-addr.arpa.".into()]).collect()
}

/// The usable address at this distance, or null.
pub(super) fn neighbour(cidr: Cidr, distance: i128) -> Term {
    let found = cidr.offset_by(distance).zip(cidr.usable());
    let found = found.filter(|(it, (first, last))| (*first..=*last).contains(&it.address));
    found.map(|(found, _)| found.bare()).into()
}

const USUAL_QUERIES: &str = "address broadcast cidr first_usable gateway host hostmask \
    last_usable loopback netmask network network/prefix prefix private public size subnet";

fn usable(given: &Given, query: &str) -> Result<Term> {
    let (cidr, range) = (given.cidr, given.cidr.usable());
    let bare = |address| cidr.at(address).bare();
    let found = match query {
        "size" => return Ok(whole(cidr.hostmask().saturating_add(1))),
        "size_usable" => return Ok(whole(range.map_or(0, |(first, last)| last - first + 1))),
        "first_usable" => range.map(|(first, _)| bare(first)).into(),
        "last_usable" => range.map(|(_, last)| bare(last)).into(),
        "range_usable" => {
            let span = |(first, last)| format!("{}-{}", bare(first), bare(last));
            range.map(span).into()
        }
        "next_usable" => neighbour(cidr, 1),
        "previous_usable" => neighbour(cidr, -1),
        "peer" => match range {
            Some((first, last)) if last - first == 1 && cidr.address == first => bare(last).into(),
            Some((first, last)) if last - first == 1 && cidr.address == last => bare(first).into(),
            _ => return Err(EvalError::new("only a host of a /30 or /31 has a peer")),
        },
        _ => {
            let error = Error::new(format!("there is no query `{query}`"));
            return Err(error.suggest(query, USUAL_QUERIES.split(' ')).into());
        }
    };
    if given.has_prefix {
        Ok(found)
    } else {
        Err(EvalError::new(format!("`{query}` needs a prefix length")))
    }
}
