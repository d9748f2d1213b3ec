//! Addresses and networks, as Python's `ipaddress` has them.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Python's `is_private`, which is whatever the internet does not route.
const PRIVATE: &str = "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/29 \
    192.0.0.170/31 192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 \
    240.0.0.0/4 ::/127 ::ffff:0:0/96 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10";
const RESERVED: &str =
    "240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9";

/// Whether the address is of a kind such as `private`; `None` if there is no such kind.
pub fn is_of_kind(address: IpAddr, kind: &str) -> Option<bool> {
    let is_in = |networks: &str| {
        let mut networks = networks.split_whitespace().filter_map(Subnet::parse);
        networks.any(|network| network.contains(address))
    };
    Some(match kind {
        "private" if address.to_canonical() != address => {
            return is_of_kind(address.to_canonical(), kind);
        }
        "private" => is_in(PRIVATE),
        "global" | "public" => !is_of_kind(address, "private")?,
        "link-local" | "linklocal" | "link_local" | "ll" => is_in("169.254.0.0/16 fe80::/10"),
        "site-local" | "site_local" | "sl" => is_in("fec0::/10"),
        "loopback" | "lo" => address.is_loopback(),
        "multicast" => address.is_multicast(),
        "reserved" => is_in(RESERVED),
        "unspecified" => address.is_unspecified(),
        _ => return None,
    })
}

/// An address with the length of its network's prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

    pub fn new(base: IpAddr, length: u32) -> Self {
        let host_bits = width(base).saturating_sub(length);
        Self { base, host_bits }
    }

    /// With its host bits, as the address of an interface is.
    pub fn as_written(text: &str) -> Option<Self> {
        let (address, prefix) = text.split_once('/').unzip();
        let base: IpAddr = address.unwrap_or(text).parse().ok()?;
        let length = prefix.map_or(Some(width(base)), |text| prefix_length(base, text))?;
        let host_bits = width(base).checked_sub(length)?;
        Some(Self { base, host_bits })
    }

    #[must_use]
    pub fn without_host(self) -> Self {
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

    pub fn address(self) -> IpAddr {
        self.base
    }

    pub fn length(self) -> u32 {
        width(self.base) - self.host_bits
    }

    /// How many addresses it has; `None` past what Salt's numbers can be here.
    pub fn size(self) -> Option<i64> {
        2_i64.checked_pow(self.host_bits)
    }

    pub fn mask(self) -> IpAddr {
        let ones = self.with_bits(u128::MAX);
        Self { base: ones, ..self }.without_host().base
    }

    pub fn last(self) -> IpAddr {
        self.with_bits(bits(self.base) | !bits(self.mask()))
    }

    /// All but the network's own address and IPv4's broadcast, unless that would leave none.
    pub fn hosts(self) -> impl Iterator<Item = IpAddr> {
        let (first, last) = (bits(self.without_host().base), bits(self.last()));
        let spare = u128::from(self.host_bits > 1);
        let last = if self.base.is_ipv4() {
            last - spare
        } else {
            last
        };
        (first + spare..=last).map(move |number| self.with_bits(number))
    }

    /// An address of the same version. Bits beyond its width are dropped.
    fn with_bits(self, bits: u128) -> IpAddr {
        match self.base {
            IpAddr::V4(_) => Ipv4Addr::from_bits(bits as u32).into(),
            IpAddr::V6(_) => Ipv6Addr::from_bits(bits).into(),
        }
    }
}

impl fmt::Display for Subnet {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.base, self.length())
    }
}

fn prefix_length(base: IpAddr, text: &str) -> Option<u32> {
    let of_mask = || {
        let mask = text.parse::<Ipv4Addr>().ok()?.to_bits();
        let length =
            |mask: u32| (mask.leading_ones() == mask.count_ones()).then_some(mask.leading_ones());
        // Python takes a host mask such as 0.0.0.255 too.
        length(mask).or(length(!mask))
    };
    let is_number = text.bytes().all(|byte| byte.is_ascii_digit());
    text.parse()
        .ok()
        .filter(|_| is_number)
        .or_else(|| of_mask().filter(|_| base.is_ipv4()))
}

fn width(address: IpAddr) -> u32 {
    if address.is_ipv4() { 32 } else { 128 }
}

fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}
