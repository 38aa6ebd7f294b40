//! The ranges that IANA keeps for special purposes.

use super::Cidr;

const NOT_GLOBAL: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 \
    172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 \
    203.0.113.0/24 240.0.0.0/4 ::/127 ::ffff:0:0/96 64:ff9b:1::/48 100::/64 2001::/23 \
    2001:db8::/32 2002::/16 fc00::/7 fe80::/10";
const GLOBAL_EXCEPTIONS: &str = "192.0.0.9 192.0.0.10 2001:1::1 2001:1::2 2001:3::/32 \
    2001:4:112::/48 2001:20::/28 2001:30::/28";

impl Cidr {
    /// Whether the address lies in one of these ranges, which are separated by spaces.
    pub(crate) fn is_within(self, ranges: &str) -> bool {
        let address = Self::single(self.address, self.width);
        let mut ranges = ranges.split(' ').filter_map(Self::parse);
        ranges.any(|range| range.contains(address))
    }

    pub(crate) fn is_global(self) -> bool {
        !self.is_within(NOT_GLOBAL) || self.is_within(GLOBAL_EXCEPTIONS)
    }

    pub(crate) fn is_link_local(self) -> bool {
        self.is_within("169.254.0.0/16 fe80::/10")
    }
}
