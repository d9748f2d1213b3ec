//! Networks of addresses, and the `ipcidr` matcher.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::data::{Map, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Subnet {
    base: IpAddr,
    host_bits: u32,
}

impl Subnet {
    /// An address, `ADDRESS/LENGTH` or `ADDRESS/MASK`. As in Python, no host bit may be set.
    pub fn parse(text: &str) -> Option<Self> {
        Self::as_written(text).filter(|subnet| *subnet == subnet.without_host())
    }

    /// The network that such an address is in.
    pub fn around(text: &str) -> Option<Self> {
        Self::as_written(text).map(Self::without_host)
    }

    fn as_written(text: &str) -> Option<Self> {
        let (address, prefix) = text.split_once('/').unzip();
        let base: IpAddr = address.unwrap_or(text).parse().ok()?;
        let length = prefix.map_or(Some(width(base)), prefix_length)?;
        let host_bits = width(base).checked_sub(length)?;
        Some(Self { base, host_bits })
    }

    fn without_host(self) -> Self {
        let base = match self.base {
            IpAddr::V4(address) => {
                (address & Ipv4Addr::from_bits(u32::MAX.unbounded_shl(self.host_bits))).into()
            }
            IpAddr::V6(address) => {
                (address & Ipv6Addr::from_bits(u128::MAX.unbounded_shl(self.host_bits))).into()
            }
        };
        Self { base, ..self }
    }

    pub fn contains(self, base: IpAddr) -> bool {
        base.is_ipv4() == self.base.is_ipv4() && Self { base, ..self }.without_host() == self
    }

    pub fn matches(self, grains: &Map) -> bool {
        let grain = if self.base.is_ipv4() { "ipv4" } else { "ipv6" };
        let listed = grains.get(grain).and_then(Value::as_list).into_iter();
        listed
            .flatten()
            .filter_map(|address| address.as_str()?.parse().ok())
            .any(|address| self.contains(address))
    }
}

impl fmt::Display for Subnet {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let length = width(self.base) - self.host_bits;
        write!(formatter, "{}/{length}", self.base)
    }
}

fn prefix_length(text: &str) -> Option<u32> {
    let of_mask = || {
        let mask = text.parse::<Ipv4Addr>().ok()?.to_bits();
        (mask.leading_ones() == mask.count_ones()).then_some(mask.leading_ones())
    };
    text.parse().ok().or_else(of_mask)
}

fn width(address: IpAddr) -> u32 {
    if address.is_ipv4() { 32 } else { 128 }
}
