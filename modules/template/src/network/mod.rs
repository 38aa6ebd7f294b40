//! Addresses as the `ipaddr` family sees them: an address with a prefix, whose host bits are kept.

mod hardware;
mod ranges;

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

pub(super) use self::hardware::hardware_address;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Cidr {
    pub(super) address: u128,
    pub(super) prefix: u32,
    /// 32 or 128.
    pub(super) width: u32,
}

impl From<IpAddr> for Cidr {
    fn from(address: IpAddr) -> Self {
        match address {
            IpAddr::V4(address) => Self::single(address.to_bits().into(), 32),
            IpAddr::V6(address) => Self::single(address.to_bits(), 128),
        }
    }
}

impl Cidr {
    pub(super) fn single(address: u128, width: u32) -> Self {
        let prefix = width;
        Self {
            address,
            prefix,
            width,
        }
    }

    /// An address, optionally with a prefix, a netmask or a hostmask after a slash.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (address, mask) = text.split_once('/').unzip();
        let single = Self::from(address.unwrap_or(text).parse::<IpAddr>().ok()?);
        let Some(mask) = mask else {
            return Some(single);
        };
        let of_mask = || {
            let mask = Self::from(mask.parse::<IpAddr>().ok()?);
            let prefix = mask.netmask_length().or(mask.hostmask_length());
            prefix.filter(|_| mask.width == single.width)
        };
        single.with_prefix(mask.parse().ok().or_else(of_mask)?)
    }

    pub(super) fn with_prefix(self, prefix: u32) -> Option<Self> {
        (prefix <= self.width).then_some(Self { prefix, ..self })
    }

    /// Another address with the same prefix.
    pub(super) fn at(self, address: u128) -> Self {
        Self { address, ..self }
    }

    pub(super) fn is_v6(self) -> bool {
        self.width == 128
    }

    pub(super) fn is_single(self) -> bool {
        self.prefix == self.width
    }

    pub(super) fn host_bits(self) -> u32 {
        self.width - self.prefix
    }

    fn highest(self) -> u128 {
        u128::MAX >> (128 - self.width)
    }

    pub(super) fn hostmask(self) -> u128 {
        self.highest().checked_shr(self.prefix).unwrap_or(0)
    }

    pub(super) fn netmask(self) -> u128 {
        self.highest() ^ self.hostmask()
    }

    pub(super) fn first(self) -> u128 {
        self.address & self.netmask()
    }

    pub(super) fn last(self) -> u128 {
        self.address | self.hostmask()
    }

    pub(super) fn network(self) -> Self {
        self.at(self.first())
    }

    /// Whether this is the first address of more than one.
    pub(super) fn is_network(self) -> bool {
        !self.is_single() && self.address == self.first()
    }

    /// The first and last address that a host can have.
    pub(super) fn usable(self) -> Option<(u128, u128)> {
        match self.host_bits() {
            0 => None,
            1 => Some((self.first(), self.last())),
            _ => Some((self.first() + 1, self.last() - 1)),
        }
    }

    /// The address at this index of the network. One below zero counts from the end.
    pub(super) fn nth(self, index: i128) -> Option<Self> {
        let address = if index < 0 {
            self.last().checked_add_signed(index + 1)
        } else {
            self.first().checked_add_signed(index)
        };
        let found = self.at(address?);
        (found.first() == self.first() && found.address <= self.highest()).then_some(found)
    }

    pub(super) fn offset_by(self, distance: i128) -> Option<Self> {
        let address = self.address.checked_add_signed(distance)?;
        (address <= self.highest()).then(|| self.at(address))
    }

    pub(super) fn contains(self, other: Self) -> bool {
        self.width == other.width && self.first() <= other.first() && other.last() <= self.last()
    }

    /// The prefix that this address stands for, if it is ones and then zeros.
    pub(super) fn netmask_length(self) -> Option<u32> {
        let masked = self.with_prefix(self.address.count_ones())?;
        (masked.netmask() == self.address).then_some(masked.prefix)
    }

    pub(super) fn hostmask_length(self) -> Option<u32> {
        self.at(self.address ^ self.highest()).netmask_length()
    }

    pub(super) fn ip(self) -> IpAddr {
        if self.is_v6() {
            Ipv6Addr::from_bits(self.address).into()
        } else {
            Ipv4Addr::from_bits(self.address as u32).into()
        }
    }

    /// The address alone.
    pub(super) fn bare(self) -> String {
        // The C library writes an address that would fit IPv4 with dots.
        match u32::try_from(self.address) {
            Ok(low) if self.is_v6() && low > 0xffff => format!("::{}", Ipv4Addr::from_bits(low)),
            _ => self.ip().to_string(),
        }
    }
}

impl fmt::Display for Cidr {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.bare(), self.prefix)
    }
}
