//! Arithmetic on addresses and networks, and MAC addresses.

use ipnet::IpNet;

use super::Filter;
use super::addresses::{Given, neighbour, whole};
use crate::arguments::Args;
use crate::catalogue::Table;
use crate::error::{EvalError, Result};
use crate::limits;
use crate::network::{Cidr, hardware_address};
use crate::term::{Dict, Term};

pub(super) const FILTERS: Table<Filter> = &[
    ("ipsubnet", subnet),
    ("ipmath", |input, args| {
        let moved = cidr(&input)?.offset_by(number(args, "amount")?);
        let moved = moved.ok_or_else(|| EvalError::new("the result is no address"))?;
        Ok(moved.bare().into())
    }),
    ("nthhost", |input, args| {
        let index = number(args, "query")?;
        let found = read(&input).and_then(|network| network.nth(index));
        Ok(or_false(found.map(Cidr::bare)))
    }),
    ("next_nth_usable", |input, args| step(&input, args, 1)),
    ("previous_nth_usable", |input, args| step(&input, args, -1)),
    ("network_in_network", |input, args| {
        let both = read(&input).zip(read(&args.required("test")?));
        Ok(both.is_some_and(|(it, test)| it.contains(test)).into())
    }),
    ("network_in_usable", is_usable),
    ("reduce_on_network", |input, args| {
        let network = cidr(&args.required("network")?)?;
        let is_inside = |item: &Term| read(item).is_some_and(|item| network.contains(item));
        Ok(input.items()?.into_iter().filter(is_inside).collect())
    }),
    ("cidr_merge", merge),
    ("usable_range", usable_range),
    ("ip4_hex", |input, args| {
        let address: std::net::Ipv4Addr =
            (input.string()?.parse()).map_err(|_| EvalError::new("the text is no IPv4 address"))?;
        let bytes = address.octets().map(|byte| format!("{byte:02x}"));
        Ok(bytes.join(&args.text_or("delimiter", "")?).into())
    }),
    ("hwaddr", hardware),
    ("macaddr", hardware),
    ("slaac", slaac),
];

fn read(term: &Term) -> Option<Cidr> {
    Some(Given::read(term, None)?.cidr)
}

fn cidr(term: &Term) -> Result<Cidr> {
    let text = term.text()?;
    read(term).ok_or_else(|| EvalError::new(format!("`{text}` is no address or network")))
}

fn number(args: &mut Args, name: &str) -> Result<i128> {
    let given = args.required(name)?;
    let number = given.value()?.to_integer();
    number.ok_or_else(|| given.wrong_type("a whole number"))
}

fn or_false(found: Option<impl Into<Term>>) -> Term {
    found.map_or(false.into(), Into::into)
}

fn step(input: &Term, args: &mut Args, direction: i128) -> Result<Term> {
    let distance = number(args, "offset")?.saturating_mul(direction);
    Ok(or_false(read(input).map(|from| neighbour(from, distance))))
}

fn is_usable(input: Term, args: &mut Args) -> Result<Term> {
    let Some((network, test)) = read(&input).zip(read(&args.required("test")?)) else {
        return Ok(false.into());
    };
    let (first, last) = (network.usable()).unwrap_or((network.address, network.address));
    Ok((network.contains(test) && first <= test.first() && test.last() <= last).into())
}

fn subnet(input: Term, args: &mut Args) -> Result<Term> {
    let query = args.text_or("query", "")?;
    let index = args.optional("index").map(|it| it.value()).transpose()?;
    let index = index.and_then(|index| index.to_integer());
    let Some(own) = read(&input) else {
        return Ok(false.into());
    };
    if query.is_empty() {
        return Ok(own.network().to_string().into());
    }
    let Ok(prefix) = query.parse() else {
        return position_in(own, cidr(&query.into())?);
    };
    let wrong_type =
        || EvalError::new(format!("a /{} has no part that is a /{prefix}", own.prefix));
    let sized = own.with_prefix(prefix);
    match (own.is_single(), index) {
        (true, _) => supernet(own, prefix, index.unwrap_or(0)).ok_or_else(wrong_type),
        (false, Some(index)) => Ok(or_false(sized.and_then(|it| nth_subnet(own, it, index)))),
        (false, None) => {
            let bits = sized.and_then(|_| prefix.checked_sub(own.prefix));
            let count = bits.and_then(|bits| 1_u128.checked_shl(bits));
            Ok(count.ok_or_else(wrong_type)?.to_string().into())
        }
    }
}

/// One of the networks around an address, counted from that with `prefix`.
fn supernet(address: Cidr, prefix: u32, index: i128) -> Option<Term> {
    let count = address.width.checked_sub(prefix)?;
    let offset = crate::term::position(index, count.max(1) as usize)?;
    let around = address.with_prefix(prefix + offset as u32)?;
    Some(around.network().to_string().into())
}

fn nth_subnet(network: Cidr, sized: Cidr, index: i128) -> Option<String> {
    let offset = index.checked_mul(1_i128.checked_shl(sized.host_bits())?)?;
    let found = sized.at(network.nth(offset)?.address);
    network.contains(found).then(|| found.to_string())
}

/// Counted from 1.
fn position_in(part: Cidr, network: Cidr) -> Result<Term> {
    if !network.contains(part) {
        return Err(EvalError::new(format!("{part} is not within {network}")));
    }
    let before = (part.first() - network.first()).checked_shr(part.host_bits());
    Ok(before.unwrap_or(0).saturating_add(1).to_string().into())
}

fn merge(input: Term, args: &mut Args) -> Result<Term> {
    let networks = input.list()?.to_vec();
    let networks: Vec<_> = networks.iter().map(cidr).collect::<Result<_>>()?;
    match (&*args.text_or("action", "merge")?, networks.first()) {
        ("merge", _) => {
            let typed = |it: &Cidr| IpNet::new(it.ip(), it.prefix as u8).ok();
            let merged = IpNet::aggregate(&networks.iter().filter_map(typed).collect());
            Ok(merged.iter().map(IpNet::to_string).collect())
        }
        ("span", None) => Ok(Term::NULL),
        ("span", Some(first)) => {
            let mut around = (0..=first.prefix)
                .rev()
                .flat_map(|it| first.with_prefix(it));
            let span = around.find(|span| networks.iter().all(|it| span.contains(*it)));
            let span = span.ok_or_else(|| EvalError::new("IPv4 and IPv6 are mixed"))?;
            Ok(span.network().to_string().into())
        }
        _ => Err(EvalError::new("`action` is `merge` or `span`")),
    }
}

fn usable_range(input: Term, _: &mut Args) -> Result<Term> {
    let network = cidr(&input)?;
    let count = network.hostmask().saturating_add(1);
    limits::make_items(count.try_into().unwrap_or(usize::MAX))?;
    let all = (network.first()..=network.last()).map(|address| network.at(address).bare());
    let parts = [
        ("usable_ips", all.collect()),
        ("number_of_ips", whole(count)),
    ];
    Ok(Dict::from_iter(parts).into())
}

fn hardware(input: Term, args: &mut Args) -> Result<Term> {
    let query = args.text_or("query", "")?;
    if let Term::List(list) = &input {
        let mut kept = Vec::new();
        for item in list.to_vec() {
            let found = hardware_as(&item, &query)?;
            kept.extend(found.truth()?.then_some(found));
        }
        return Ok(kept.into());
    }
    hardware_as(&input, &query)
}

fn hardware_as(input: &Term, form: &str) -> Result<Term> {
    let Some(address) = hardware_address(&input.text()?) else {
        return match form {
            "" | "bool" => Ok(Term::NULL),
            _ => Err(EvalError::new("the text is no MAC address")),
        };
    };
    let grouped = |digits: usize, least: usize, separator: &str| {
        let group = |at: usize| address >> (4 * digits * at) & ((1 << (4 * digits)) - 1);
        let groups = (0..12 / digits).rev().map(group);
        let groups: Vec<_> = groups.map(|group| format!("{group:0least$x}")).collect();
        groups.join(separator)
    };
    Ok(match form {
        "" => input.clone(),
        "bool" => true.into(),
        "int" => i128::from(address).into(),
        "bare" => format!("{address:012X}").into(),
        "linux" => grouped(2, 2, ":").into(),
        "unix" => grouped(2, 1, ":").into(),
        "cisco" => grouped(4, 4, ".").into(),
        "eui48" | "win" => grouped(2, 2, "-").to_uppercase().into(),
        "pgsql" | "postgresql" | "psql" => grouped(6, 6, ":").into(),
        _ => return Err(EvalError::new(format!("there is no form `{form}`"))),
    })
}

/// The address that a host with this MAC address gives itself in an IPv6 network.
fn slaac(input: Term, args: &mut Args) -> Result<Term> {
    let hardware = hardware_address(&args.text("query")?);
    let network = read(&input).filter(|network| network.is_v6());
    Ok(or_false(network.zip(hardware).map(
        |(network, hardware)| {
            let (maker, serial) = (hardware >> 24 ^ 0x02_0000, hardware & 0xff_ffff);
            let interface = maker << 40 | 0xfffe << 24 | serial;
            network.at(network.first() | u128::from(interface)).bare()
        },
    )))
}
