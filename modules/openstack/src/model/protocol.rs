//! IP protocols, by name and number.

use std::fmt;

use super::Family;

/// The names that Neutron knows. The first for a number is the one that we print.
pub(super) const NAMES: &[(&str, u8)] = &[
    ("hopopt", 0),
    ("ip", 0),
    ("icmp", ICMP),
    ("igmp", 2),
    ("ipip", 4),
    ("tcp", 6),
    ("egp", 8),
    ("udp", 17),
    ("dccp", 33),
    ("ipv6-encap", 41),
    ("ipv6-route", 43),
    ("ipv6-frag", 44),
    ("rsvp", 46),
    ("gre", 47),
    ("esp", 50),
    ("ah", 51),
    ("ipv6-icmp", ICMP_V6),
    ("icmpv6", ICMP_V6),
    ("ipv6-nonxt", 59),
    ("ipv6-opts", 60),
    ("ospf", 89),
    ("vrrp", 112),
    ("pgm", 113),
    ("sctp", 132),
    ("udplite", 136),
];
const ICMP: u8 = 1;
const ICMP_V6: u8 = 58;

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Protocol {
    Any,
    Number(u8),
    /// A name in a stored rule that only its back end knows.
    Unknown(String),
}

impl Protocol {
    pub(super) const WITH_PORTS: [u8; 5] = [6, 17, 33, 132, 136];

    /// Reads a task's protocol. There, as in Ansible, the number 0 means any.
    pub(crate) fn parse(text: &str, family: Family) -> Self {
        match text.trim().parse::<u8>() {
            Ok(0) => Self::Any,
            _ => Self::stored(text, family),
        }
    }

    /// Reads Neutron's protocol. There 0 is a protocol like any other.
    pub(super) fn stored(text: &str, family: Family) -> Self {
        let text = text.trim().to_ascii_lowercase();
        let named = NAMES.iter().find(|(name, _)| *name == text);
        match named.map(|(_, number)| *number).or(text.parse().ok()) {
            None if text == "any" => Self::Any,
            Some(ICMP) if family == Family::V6 => Self::Number(ICMP_V6),
            Some(number) => Self::Number(number),
            None => Self::Unknown(text),
        }
    }

    /// What to send for `text`: the user's choice of name or number, in the form Neutron takes.
    pub(super) fn spelling(text: &str) -> Option<String> {
        if Self::parse(text, Family::V4) == Self::Any {
            return None;
        }
        let text = text.trim().to_ascii_lowercase();
        Some(text.parse::<u8>().map_or(text, |number| number.to_string()))
    }

    pub(super) fn has_ports(&self) -> bool {
        matches!(self, Self::Number(number) if Self::WITH_PORTS.contains(number))
    }

    /// The iptables driver takes protocol 0 for every protocol.
    pub(super) fn may_be_any(&self) -> bool {
        matches!(self, Self::Any | Self::Number(0))
    }

    pub(crate) fn warning(&self) -> Option<String> {
        let words = "Neutron's iptables driver takes protocol 0 (hopopt, ip) for every protocol";
        (*self == Self::Number(0)).then(|| words.to_owned())
    }

    /// OVN and the Open vSwitch driver ignore the ports of dccp and udplite.
    pub(super) fn may_ignore_ports(&self) -> bool {
        matches!(self, Self::Number(33 | 136))
    }

    /// ICMP keeps its type and code where others keep their ports.
    pub(super) fn is_icmp(&self) -> bool {
        matches!(self, Self::Number(ICMP | ICMP_V6))
    }

    pub(super) fn needs_ipv6(&self) -> bool {
        matches!(self, Self::Number(41 | 43 | 44 | ICMP_V6 | 59 | 60))
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => out.write_str("any"),
            Self::Unknown(name) => out.write_str(&super::printable(name)),
            Self::Number(number) => match NAMES.iter().find(|(_, known)| known == number) {
                Some((name, _)) => out.write_str(name),
                None => write!(out, "protocol {number}"),
            },
        }
    }
}
