//! Names and addresses, as far as this machine knows them without asking another.

use std::collections::BTreeSet;
use std::net::IpAddr;

use indexmap::IndexMap;
use nix::ifaddrs::getifaddrs;

use super::small_file;
use crate::data::{Map, Value};
use crate::map;

pub fn grains(nodename: &str) -> Map {
    let hosts = small_file("/etc/hosts");
    let fqdn = full_name(&hosts, nodename);
    let (host, domain) = fqdn.split_once('.').unwrap_or((fqdn, ""));
    let mut grains =
        map! { "localhost" => nodename, "host" => host, "domain" => domain, "fqdn" => fqdn };
    grains.extend(addresses());
    grains
}

/// The first name on the line of `/etc/hosts` that has `nodename`, if that name is a full one.
fn full_name<'a>(hosts: &'a str, nodename: &'a str) -> &'a str {
    let names_of = |line: &'a str| {
        let line = line.split('#').next().unwrap_or_default();
        line.split_whitespace().skip(1)
    };
    let mut lines = hosts.lines().map(names_of);
    let names = lines.find(|names| names.clone().any(|name| name == nodename));
    let first = names.and_then(|mut names| names.next());
    first.filter(|name| name.contains('.')).unwrap_or(nodename)
}

fn addresses() -> Map {
    let mut hardware = Map::new();
    let mut interfaces: IndexMap<String, Vec<IpAddr>> = IndexMap::new();
    for interface in getifaddrs().into_iter().flatten() {
        let name = interface.interface_name;
        let known = interfaces.entry(name.clone()).or_default();
        let Some(address) = interface.address else {
            continue;
        };
        known.extend(address.as_sockaddr_in().map(|v4| IpAddr::V4(v4.ip())));
        known.extend(address.as_sockaddr_in6().map(|v6| IpAddr::V6(v6.ip())));
        if let Some(bytes) = address.as_link_addr().and_then(|link| link.addr()) {
            hardware.insert(name, bytes.map(|byte| format!("{byte:02x}")).join(":"));
        }
    }
    let all: BTreeSet<_> = interfaces.values().flatten().collect();
    let by_interface = |is_wanted: fn(&IpAddr) -> bool| -> Map {
        let interfaces = interfaces.iter();
        interfaces
            .map(|(name, addresses)| (name, listed(addresses, is_wanted)))
            .collect()
    };
    map! {
        "hwaddr_interfaces" => hardware,
        "ip4_interfaces" => by_interface(IpAddr::is_ipv4),
        "ip6_interfaces" => by_interface(IpAddr::is_ipv6),
        "ip_interfaces" => by_interface(|_| true),
        "ipv4" => listed(all.iter().copied(), IpAddr::is_ipv4),
        "ipv6" => listed(all.iter().copied(), IpAddr::is_ipv6),
    }
}

fn listed<'a>(all: impl IntoIterator<Item = &'a IpAddr>, is_wanted: fn(&IpAddr) -> bool) -> Value {
    let wanted = all.into_iter().filter(|address| is_wanted(address));
    wanted.map(IpAddr::to_string).collect()
}
