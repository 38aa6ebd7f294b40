//! Sets of protocols and ports. A member is `protocol << 16 | port`, and ICMP has
//! `type << 8 | code` in place of the port.

use std::ops::RangeInclusive;

use range_set_blaze::RangeSetBlaze;
use serde::Serialize;

use crate::model::{Family, Ports, Protocol};

pub(super) type Traffic = RangeSetBlaze<u32>;

pub(super) const TCP: u8 = 6;
pub(super) const UDP: u8 = 17;
pub(super) const DCCP: u8 = 33;
pub(super) const UDP_LITE: u8 = 136;
const SCTP: u8 = 132;
const ICMP: u8 = 1;
const ICMP_V6: u8 = 58;

/// Linux's default `ip_local_port_range`.
const EPHEMERAL: RangeInclusive<u16> = 32768..=60999;

/// One run of a set, as results give it.
#[derive(Serialize)]
pub(super) struct Range {
    protocol: String,
    /// For ICMP, the types.
    min: Option<u16>,
    max: Option<u16>,
}

pub(super) fn all() -> Traffic {
    (point(0, 0)..=point(u8::MAX, u16::MAX)).into()
}

/// What is in both. Often one is all traffic, and a copy costs far less than an intersection.
pub(super) fn common(one: &Traffic, other: &Traffic) -> Traffic {
    let is_all = |it: &Traffic| it.len() == u64::from(point(u8::MAX, u16::MAX)) + 1;
    if is_all(one) {
        other.clone()
    } else if is_all(other) {
        one.clone()
    } else {
        one & other
    }
}

/// As `part.is_subset(set)`, with one look-up for each range of `part`.
pub(super) fn covers(set: &Traffic, part: &Traffic) -> bool {
    part.ranges().all(|range| {
        let (around, is_inside) = set.range_or_gap_at(*range.start());
        is_inside && around.contains(range.end())
    })
}

/// As `!set.is_disjoint(part)`, with one look-up for each range of `part`.
pub(super) fn overlaps(set: &Traffic, part: &Traffic) -> bool {
    part.ranges().any(|range| {
        let (around, is_inside) = set.range_or_gap_at(*range.start());
        is_inside || !around.contains(range.end())
    })
}

pub(super) fn point(protocol: u8, port: u16) -> u32 {
    u32::from(protocol) << 16 | u32::from(port)
}

fn parts(point: u32) -> (u8, u16) {
    let [_, protocol, high, low] = point.to_be_bytes();
    (protocol, u16::from_be_bytes([high, low]))
}

pub(super) fn protocol(protocol: u8) -> Traffic {
    ports(protocol, 0..=u16::MAX)
}

/// Nothing listens on port 0, so it goes with port 1: then 1-1024 and 1025-65535 are all ports.
pub(super) fn ports(protocol: u8, ports: RangeInclusive<u16>) -> Traffic {
    let (first, last) = ports.into_inner();
    let first = if first == 1 { 0 } else { first };
    Traffic::from_iter([point(protocol, first)..=point(protocol, last)])
}

pub(super) fn has_ports(protocol: u8) -> bool {
    matches!(protocol, TCP | UDP | DCCP | SCTP | UDP_LITE)
}

pub(super) fn is_icmp(protocol: u8) -> bool {
    matches!(protocol, ICMP | ICMP_V6)
}

pub(super) fn icmp_types(protocol: u8, types: RangeInclusive<u8>) -> Traffic {
    let at = |kind: &u8, code| point(protocol, u16::from_be_bytes([*kind, code]));
    Traffic::from_iter([at(types.start(), 0)..=at(types.end(), u8::MAX)])
}

/// What a rule's protocol and port fields match.
pub(super) fn of_rule(number: u8, Ports { min, max }: Ports) -> Traffic {
    let byte = |value: Option<u16>| u8::try_from(value?).ok();
    match (byte(min), byte(max)) {
        _ if has_ports(number) => ports(number, min.unwrap_or(0)..=max.unwrap_or(u16::MAX)),
        (Some(kind), None) if is_icmp(number) => icmp_types(number, kind..=kind),
        (Some(kind), Some(code)) if is_icmp(number) => {
            [point(number, u16::from_be_bytes([kind, code]))].into()
        }
        _ => protocol(number),
    }
}

/// The requests whose replies a stateless filter lets through, given all that it lets through in
/// the replies' direction. `is_enough` gets the possible replies to a request, and what passes.
pub(super) fn answerable(
    passing: &Traffic,
    family: Family,
    is_enough: fn(&Traffic, &Traffic) -> bool,
) -> Traffic {
    let (icmp, request, reply) = match family {
        Family::V4 => (ICMP, 8, 0),
        Family::V6 => (ICMP_V6, 128, 129),
    };
    // A protocol without ports is answered in kind, and of ICMP only an echo is answered.
    let mut requests = passing | protocol(icmp);
    let echo_reply = [point(icmp, u16::from_be_bytes([reply, 0]))].into();
    if !is_enough(&echo_reply, passing) {
        requests = requests - icmp_types(icmp, request..=request);
    }
    for number in [TCP, UDP, DCCP, SCTP, UDP_LITE] {
        if is_enough(&ports(number, EPHEMERAL), passing) {
            requests |= protocol(number);
        } else {
            requests = requests - protocol(number);
        }
    }
    requests
}

/// Each run of the set that lies within one protocol.
fn runs(traffic: &Traffic) -> impl Iterator<Item = (u8, u16, u16)> {
    traffic.ranges().flat_map(|range| {
        let (first, last) = (parts(*range.start()), parts(*range.end()));
        (first.0..=last.0).map(move |number| {
            let min = if number == first.0 { first.1 } else { 0 };
            let max = if number == last.0 { last.1 } else { u16::MAX };
            (number, min, max)
        })
    })
}

pub(super) fn ranges(traffic: &Traffic) -> Vec<Range> {
    let range = |protocol, bounds: Option<(u16, u16)>| {
        let (min, max) = bounds.unzip();
        Range { protocol, min, max }
    };
    if *traffic == all() {
        return vec![range("any".to_owned(), None)];
    }
    let bounded = |(number, min, max): (u8, u16, u16)| {
        let bounds = match (min, max) {
            (0, u16::MAX) => None,
            _ if is_icmp(number) => Some((min >> 8, max >> 8)),
            _ => Some((min.max(1), max)),
        };
        range(name(number), bounds)
    };
    runs(traffic).map(bounded).collect()
}

/// As in `tcp 22, 8000-8999; icmp type 8`, or `any but tcp 25`.
pub(super) fn describe(traffic: &Traffic) -> String {
    let missing = all() - traffic;
    if missing.is_empty() {
        return "any".to_owned();
    }
    if missing.len() < traffic.len() {
        return format!("any but {}", describe(&missing));
    }
    let runs: Vec<_> = runs(traffic).collect();
    let of_protocol = |runs: &[(u8, u16, u16)]| {
        let number = runs[0].0;
        let bounds = runs.iter().map(|(_, min, max)| (*min, *max));
        let texts: Vec<_> = bounds.map(|it| describe_run(number, it)).collect();
        let text = format!("{} {}", name(number), texts.join(", "));
        text.trim_end().to_owned()
    };
    let protocols = runs.chunk_by(|one, next| one.0 == next.0);
    Vec::from_iter(protocols.map(of_protocol)).join("; ")
}

fn describe_run(protocol: u8, (min, max): (u16, u16)) -> String {
    let span = |first: u16, last: u16| {
        if first >= last {
            last.to_string()
        } else {
            format!("{first}-{last}")
        }
    };
    let (first, last) = ((min >> 8, min & 255), (max >> 8, max & 255));
    match (first, last) {
        ((0, 0), (255, 255)) => String::new(),
        _ if !is_icmp(protocol) => span(min.max(1), max),
        ((first, 0), (last, 255)) => format!("type {}", span(first, last)),
        _ if first.0 == last.0 => format!("type {} code {}", first.0, span(first.1, last.1)),
        _ => format!(
            "type {} code {} to type {} code {}",
            first.0, first.1, last.0, last.1
        ),
    }
}

fn name(number: u8) -> String {
    match number {
        0 => "protocol 0".to_owned(),
        _ => Protocol::Number(number).to_string(),
    }
}
