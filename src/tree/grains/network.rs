//! Names and addresses, as far as this machine knows them without asking another.

use std::collections::BTreeSet;
use std::net::IpAddr;

use indexmap::IndexSet;

use super::small_file;
use crate::data::subnet::Subnet;
use crate::data::{Map, Value};
use crate::map;
use crate::system::network;

pub fn grains(nodename: &str) -> Map {
    let fqdn = full_name(nodename);
    let (host, domain) = fqdn.split_once('.').unwrap_or((&fqdn, ""));
    let mut grains =
        map! { "localhost" => nodename, "host" => host, "domain" => domain, "fqdn" => &fqdn };
    grains.extend(addresses());
    grains
}

/// The first name on the line of `/etc/hosts` that has `nodename`, if that name is a full one.
fn full_name(nodename: &str) -> String {
    let mut lines = network::known_names().into_iter().map(|(_, names)| names);
    let names = lines.find(|names| names.iter().any(|name| name == nodename));
    let first = names.and_then(|names| names.into_iter().next());
    first
        .filter(|name| name.contains('.'))
        .unwrap_or_else(|| nodename.to_owned())
}

fn addresses() -> Map {
    let interfaces = network::interfaces();
    let all: BTreeSet<_> = interfaces
        .values()
        .flat_map(|interface| interface.ip_addresses())
        .collect();
    let by_interface = |is_wanted: fn(&IpAddr) -> bool| -> Map {
        let interfaces = interfaces.iter();
        interfaces
            .map(|(name, interface)| (name, listed(interface.ip_addresses(), is_wanted)))
            .collect()
    };
    let hardware = interfaces
        .iter()
        .filter_map(|(name, interface)| Some((name, interface.hardware_address.as_ref()?)));
    map! {
        "hwaddr_interfaces" => Map::from_iter(hardware),
        "ip4_interfaces" => by_interface(IpAddr::is_ipv4),
        "ip6_interfaces" => by_interface(IpAddr::is_ipv6),
        "ip_interfaces" => by_interface(|_| true),
        "ipv4" => listed(all.iter().copied(), IpAddr::is_ipv4),
        "ipv6" => listed(all.iter().copied(), IpAddr::is_ipv6),
    }
}

fn listed(all: impl IntoIterator<Item = IpAddr>, is_wanted: fn(&IpAddr) -> bool) -> Value {
    let wanted = all.into_iter().filter(is_wanted);
    wanted.map(|address| address.to_string()).collect()
}

/// What `/etc/hosts` says of the machine's name and of its addresses.
pub fn resolved(core: &Map) -> Map {
    let (known, fqdn) = (
        network::known_names(),
        core.get("fqdn").map(Value::to_string),
    );
    let named = known
        .iter()
        .filter(|(_, names)| fqdn.as_ref().is_some_and(|fqdn| names.contains(fqdn)));
    let mut addresses: IndexSet<_> = named.map(|(address, _)| *address).collect();
    let interfaces = network::interfaces();
    let own = interfaces
        .values()
        .flat_map(|interface| interface.ip_addresses());
    let mut own: BTreeSet<_> = own.collect();
    // As in Salt, a machine with no address of a version has none for its name either.
    addresses.retain(|address| own.iter().any(|own| own.is_ipv4() == address.is_ipv4()));
    own.retain(|address| !address.is_loopback());
    let lines = known.iter().filter(|(address, _)| own.contains(address));
    let names: BTreeSet<_> = lines.filter_map(|(_, names)| names.first()).collect();
    map! {
        "fqdn_ip4" => listed(addresses.iter().copied(), IpAddr::is_ipv4),
        "fqdn_ip6" => listed(addresses.iter().copied(), IpAddr::is_ipv6),
        "fqdns" => Value::from_iter(names),
    }
}

/// Each version's default gateway: its address, `True` if the route has none, or `False`.
pub fn gateways(_: &Map) -> Map {
    let mut routes = network::routes();
    routes.retain(|route| route.destination.length() == 0);
    let of_version = |is_wanted: fn(&IpAddr) -> bool| {
        let routes = routes.iter().filter(|route| is_wanted(&route.gateway));
        match routes.min_by_key(|route| route.metric) {
            Some(route) if !route.gateway.is_unspecified() => route.gateway.to_string().into(),
            route => Value::from(route.is_some()),
        }
    };
    map! {
        "ip_gw" => !routes.is_empty(),
        "ip4_gw" => of_version(IpAddr::is_ipv4),
        "ip6_gw" => of_version(IpAddr::is_ipv6),
    }
}

pub fn resolver(_: &Map) -> Map {
    let text = match small_file("/run/systemd/resolve/resolv.conf") {
        text if text.is_empty() => small_file("/etc/resolv.conf"),
        text => text,
    };
    map! { "dns" => parse_resolver(&text) }
}

fn parse_resolver(text: &str) -> Map {
    let lines_of = |keyword: &'static str| {
        text.lines().filter_map(move |line| {
            let mut words = line.split_whitespace();
            words
                .next()
                .filter(|first| first.eq_ignore_ascii_case(keyword))?;
            Some(Vec::from_iter(
                words.take_while(|word| !word.starts_with(['#', ';'])),
            ))
        })
    };
    let firsts = |keyword| {
        IndexSet::<_>::from_iter(lines_of(keyword).filter_map(|words| words.first().copied()))
    };
    let servers = || {
        firsts("nameserver")
            .into_iter()
            .filter_map(|word| word.parse().ok())
    };
    let preferred = lines_of("sortlist").flatten().filter_map(Subnet::around);
    map! {
        "nameservers" => listed(servers(), |_| true),
        "ip4_nameservers" => listed(servers(), IpAddr::is_ipv4),
        "ip6_nameservers" => listed(servers(), IpAddr::is_ipv6),
        "sortlist" => Value::from_iter(preferred.map(|network| format!("{}/{}", network.address(), network.mask()))),
        "domain" => firsts("domain").last().copied().unwrap_or_default(),
        "search" => lines_of("search").next_back().unwrap_or_default(),
        "options" => Value::from_iter(firsts("options")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_resolver_is_read_without_comments_and_repeats() {
        let text = "# made by Qubes\nnameserver 10.139.1.1 # first\nnameserver fd09::1\n\
                    nameserver 10.139.1.1\nsearch old\nsearch a.test b.test ; two\noptions edns0\n";
        assert_eq!(
            Value::from(parse_resolver(text)).to_string(),
            "{'nameservers': ['10.139.1.1', 'fd09::1'], 'ip4_nameservers': ['10.139.1.1'], \
             'ip6_nameservers': ['fd09::1'], 'sortlist': [], 'domain': '', \
             'search': ['a.test', 'b.test'], 'options': ['edns0']}"
        );
    }
}
