//! Interfaces, routes, sockets and names, as far as this machine knows them without asking another.

use std::collections::HashMap;
use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use indexmap::IndexMap;
use nix::ifaddrs::getifaddrs;
use nix::net::if_::InterfaceFlags;
use nix::sys::socket::SockaddrStorage;

use crate::data::subnet::Subnet;

#[derive(Default)]
pub struct NetworkInterface {
    pub is_up: bool,
    pub hardware_address: Option<String>,
    pub addresses: Vec<InterfaceAddress>,
}

pub struct InterfaceAddress {
    pub in_network: Subnet,
    pub broadcast: Option<IpAddr>,
}

impl NetworkInterface {
    pub fn ip_addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.addresses.iter().map(|own| own.in_network.address())
    }
}

/// By name, in the kernel's order.
pub fn interfaces() -> IndexMap<String, NetworkInterface> {
    let ip_of = |address: Option<SockaddrStorage>| {
        let four = address?.as_sockaddr_in().map(|four| four.ip().into());
        four.or(address?.as_sockaddr_in6().map(|six| six.ip().into()))
    };
    let mut interfaces = IndexMap::<_, NetworkInterface>::new();
    for found in getifaddrs().into_iter().flatten() {
        let interface = interfaces.entry(found.interface_name).or_default();
        interface.is_up = found.flags.contains(InterfaceFlags::IFF_UP);
        if let Some(bytes) = found.address.and_then(|link| link.as_link_addr()?.addr()) {
            interface.hardware_address = Some(bytes.map(|byte| format!("{byte:02x}")).join(":"));
        }
        let length = match ip_of(found.netmask) {
            Some(IpAddr::V4(mask)) => mask.to_bits().count_ones(),
            Some(IpAddr::V6(mask)) => mask.to_bits().count_ones(),
            None => u32::MAX,
        };
        interface
            .addresses
            .extend(ip_of(found.address).map(|address| InterfaceAddress {
                in_network: Subnet::new(address, length),
                // Where none is set, the C library repeats the address.
                broadcast: ip_of(found.broadcast).filter(|all| *all != address),
            }));
    }
    interfaces
}

pub struct KernelRoute {
    pub destination: Subnet,
    /// Unspecified for a network that is reached directly.
    pub gateway: IpAddr,
    pub interface: String,
    pub metric: u32,
}

/// The routes that lead somewhere: IPv4's, then IPv6's.
pub fn routes() -> Vec<KernelRoute> {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    parse_routes(&read("/proc/net/route"), &read("/proc/net/ipv6_route"))
}

fn parse_routes(four: &str, six: &str) -> Vec<KernelRoute> {
    let number = |hex: &str| u32::from_str_radix(hex, 16).ok();
    let leads_somewhere = |flags: &str| {
        let (up, rejects) = (u32::from(libc::RTF_UP), u32::from(libc::RTF_REJECT));
        number(flags).filter(|flags| flags & (up | rejects) == up)
    };
    let of_four = |line: &str| {
        let address = |hex| Some(Ipv4Addr::from(number(hex)?.to_ne_bytes()).into());
        let fields: Vec<_> = line.split_whitespace().collect();
        let [interface, to, gateway, flags, _, _, metric, mask, ..] = fields[..] else {
            return None;
        };
        leads_somewhere(flags)?;
        Some(KernelRoute {
            destination: Subnet::new(address(to)?, number(mask)?.count_ones()),
            gateway: address(gateway)?,
            interface: interface.to_owned(),
            metric: metric.parse().ok()?,
        })
    };
    let of_six = |line: &str| {
        let address = |hex| Some(Ipv6Addr::from_bits(u128::from_str_radix(hex, 16).ok()?).into());
        let fields: Vec<_> = line.split_whitespace().collect();
        let [to, length, _, _, gateway, metric, _, _, flags, interface] = fields[..] else {
            return None;
        };
        leads_somewhere(flags)?;
        Some(KernelRoute {
            destination: Subnet::new(address(to)?, number(length)?),
            gateway: address(gateway)?,
            interface: interface.to_owned(),
            metric: number(metric)?,
        })
    };
    let routes = four.lines().filter_map(of_four);
    routes.chain(six.lines().filter_map(of_six)).collect()
}

pub struct KernelSocket {
    pub protocol: &'static str,
    pub local: SocketAddr,
    pub remote: SocketAddr,
    /// Only TCP has one.
    pub state: Option<&'static str>,
    /// The bytes that wait to be sent, and to be read.
    pub queues: (u32, u32),
    pub user: String,
    pub inode: String,
}

pub fn sockets() -> Vec<KernelSocket> {
    const STATES: &str = "UNKNOWN ESTABLISHED SYN_SENT SYN_RECV FIN_WAIT1 FIN_WAIT2 TIME_WAIT CLOSE \
        CLOSE_WAIT LAST_ACK LISTEN CLOSING";
    let number = |hex: &str| u32::from_str_radix(hex, 16).ok();
    let end = |text: &str| {
        let (address, port) = text.split_once(':')?;
        // The kernel prints each four bytes as one number.
        let words = hex::decode(address).ok()?;
        let words = words.chunks(4).filter_map(|word| word.try_into().ok());
        let bytes = Vec::from_iter(words.flat_map(|word| u32::from_be_bytes(word).to_ne_bytes()));
        let four = <[u8; 4]>::try_from(&bytes[..]).ok().map(IpAddr::from);
        let address = four.or(<[u8; 16]>::try_from(bytes).ok().map(IpAddr::from))?;
        Some(SocketAddr::new(address, number(port)? as u16))
    };
    let mut sockets = Vec::new();
    for protocol in ["tcp", "tcp6", "udp", "udp6"] {
        let table = fs::read_to_string(format!("/proc/net/{protocol}")).unwrap_or_default();
        sockets.extend(table.lines().filter_map(|line| {
            let fields: Vec<_> = line.split_whitespace().collect();
            let [_, local, remote, state, queues, _, _, user, _, inode, ..] = fields[..] else {
                return None;
            };
            let (to_send, to_read) = queues.split_once(':')?;
            Some(KernelSocket {
                protocol,
                local: end(local)?,
                remote: end(remote)?,
                state: STATES
                    .split(' ')
                    .nth(number(state)? as usize)
                    .filter(|_| protocol.starts_with("tcp")),
                queues: (number(to_send)?, number(to_read)?),
                user: user.to_owned(),
                inode: inode.to_owned(),
            })
        }));
    }
    sockets
}

/// `PID/NAME`, by the inode of each socket that a process has open.
pub fn programs_by_socket() -> HashMap<String, String> {
    let mut programs = HashMap::new();
    for process in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let (pid, path) = (process.file_name().display().to_string(), process.path());
        if pid.parse::<u32>().is_err() {
            continue;
        }
        let name = fs::read_to_string(path.join("comm"));
        let program = format!("{pid}/{}", name.unwrap_or_default().trim_end());
        for open in fs::read_dir(path.join("fd"))
            .into_iter()
            .flatten()
            .flatten()
        {
            let target = fs::read_link(open.path()).unwrap_or_default();
            let inode = target
                .to_str()
                .and_then(|it| it.strip_prefix("socket:[")?.strip_suffix(']'));
            programs.extend(inode.map(|inode| (inode.to_owned(), program.clone())));
        }
    }
    programs
}

/// The lines of `/etc/hosts`, each as its address and its names.
pub fn known_names() -> Vec<(IpAddr, Vec<String>)> {
    let bytes = fs::read("/etc/hosts").unwrap_or_default();
    let parse = |line: &str| {
        let mut words = line.split('#').next()?.split_whitespace();
        let address = words.next()?.parse().ok()?;
        Some((address, words.map(str::to_owned).collect()))
    };
    let text = String::from_utf8_lossy(&bytes);
    text.lines().filter_map(parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg_attr(
        target_endian = "big",
        ignore = "the table is of a little-endian machine"
    )]
    fn the_routes_of_a_qube_are_read_without_those_that_reject() {
        let four = "Iface\tDestination\tGateway\tFlags\tRefCnt\tUse\tMetric\tMask\tMTU
eth0\t00000000\t06008A0A\t0003\t0\t0\t1\t00000000\t0
eth0\t06008A0A\t00000000\t0005\t0\t0\t1\tFFFFFFFF\t0";
        let (zero, local) = ("0".repeat(32), format!("fe80{}", "0".repeat(28)));
        let six = format!(
            "{local} 40 {zero} 00 {zero} 00000100 00000001 00000000 00000001 eth0
{zero} 00 {zero} 00 {zero} ffffffff 00000001 00000000 00200200 lo"
        );
        let shown = |route: KernelRoute| format!("{} via {}", route.destination, route.gateway);
        assert_eq!(
            Vec::from_iter(parse_routes(four, &six).into_iter().map(shown)),
            [
                "0.0.0.0/0 via 10.138.0.6",
                "10.138.0.6/32 via 0.0.0.0",
                "fe80::/64 via ::"
            ]
        );
    }
}
