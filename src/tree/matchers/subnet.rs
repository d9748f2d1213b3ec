//! The `ipcidr` matcher.

use std::net::{IpAddr, Ipv4Addr};

use crate::data::{Map, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Subnet {
    base: IpAddr,
    host_bits: u32,
}

impl Subnet {
    /// An address, `ADDRESS/LENGTH` or `ADDRESS/MASK`. As in Python, no host bit may be set.
    pub fn parse(text: &str) -> Option<Self> {
        let (address, prefix) = text.split_once('/').unzip();
        let base: IpAddr = address.unwrap_or(text).parse().ok()?;
        let width: u32 = if base.is_ipv4() { 32 } else { 128 };
        let length = prefix.map_or(Some(width), prefix_length)?;
        let host_bits = width.checked_sub(length)?;
        (bits(base).trailing_zeros() >= host_bits).then_some(Self { base, host_bits })
    }

    pub fn matches(self, grains: &Map) -> bool {
        let grain = if self.base.is_ipv4() { "ipv4" } else { "ipv6" };
        let listed = grains.get(grain).and_then(Value::as_list).into_iter();
        let network = |address| bits(address).checked_shr(self.host_bits);
        listed
            .flatten()
            .filter_map(|address| address.as_str()?.parse().ok())
            .any(|address| network(address) == network(self.base))
    }
}

fn prefix_length(text: &str) -> Option<u32> {
    let of_mask = || {
        let mask = text.parse::<Ipv4Addr>().ok()?.to_bits();
        (mask.leading_ones() == mask.count_ones()).then_some(mask.leading_ones())
    };
    text.parse().ok().or_else(of_mask)
}

fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}
