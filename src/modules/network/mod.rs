//! `network.*`: what a machine knows of its interfaces and routes, and arithmetic on addresses.

pub mod peers;

use std::collections::BTreeSet;
use std::net::IpAddr;

use anyhow::{Context, Result, bail};

use crate::data::arguments::{CommaList, FromValue};
use crate::data::subnet::{Subnet, is_of_kind};
use crate::data::{Map, Value};
use crate::engine::Function;
use crate::system::glob;
use crate::system::network::{self, InterfaceAddress, KernelRoute, NetworkInterface};
use crate::{arguments, function, map};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Anywhere, "network.calc_net", "The network that an address is in, as `ADDRESS/LENGTH`.", (ip_addr: String, netmask: Option<String>), |_| {
        Ok(around(&netmask.map_or(ip_addr.clone(), |mask| format!("{ip_addr}/{mask}")))?.to_string().into())
    }),
    function!(Anywhere, "network.convert_cidr", "The first address, mask and last address of a network.", (cidr: String), |_| {
        let network = around(&cidr)?;
        Ok(map! { "network" => network.address().to_string(), "netmask" => network.mask().to_string(), "broadcast" => network.last().to_string() }.into())
    }),
    function!(Anywhere, "network.ip_in_subnet", "Whether an address is in a network.", (ip_addr: Vec<IpAddr>, cidr: String), |_| Ok(holds_any(&cidr, ip_addr).into())),
    function!(Anywhere, "network.is_private", "Whether the internet does not route an address.", (ip_addr: IpAddr), |_| Ok(is_of_kind(ip_addr, "private").into())),
    function!(Anywhere, "network.is_loopback", "Whether an address is a loopback address.", (ip_addr: IpAddr), |_| Ok(ip_addr.is_loopback().into())),
    function!(Anywhere, "network.reverse_ip", "The name under which DNS has an address.", (ip_addr: IpAddr), |_| Ok(reverse_name(ip_addr).into())),
    function!(Anywhere, "network.iphexval", "An address in hexadecimal digits.", (ip: IpAddr), |_| Ok(hex::encode_upper(octets(ip)).into())),
    function!(Anywhere, "network.get_hostname", "The grain `nodename`.", (), |machine| Ok(machine.grain("nodename")?.into())),
    function!(Anywhere, "network.get_fqdn", "The grain `fqdn`.", (), |machine| Ok(machine.grain("fqdn")?.into())),
    function!(Anywhere, "network.fqdns", "The grain `fqdns`.", (), |machine| Ok(map! { "fqdns" => machine.grain("fqdns")? }.into())),
    function!(Host, "network.interfaces", "Every interface, with its addresses.", (), |_| {
        Ok(Map::from_iter(network::interfaces().iter().map(|(name, interface)| (name, describe(name, interface)))).into())
    }),
    function!(Host, "network.interface", "The IPv4 addresses of an interface.", (iface: String), |_| detail(&iface, "inet")),
    function!(Host, "network.interface_ip", "The first IPv4 address of an interface.", (iface: String), |_| {
        Ok(detail(&iface, "inet")?.one_or_many().first().and_then(|first| first.get("address")).cloned().unwrap_or("".into()))
    }),
    function!(Host, "network.hw_addr", "The MAC address of an interface.", (iface: String), |_| detail(&iface, "hwaddr")),
    function!(Host, "network.hwaddr", "The same as `network.hw_addr`.", (iface: String), |_| detail(&iface, "hwaddr")),
    function!(Host, "network.ip_addrs", "The IPv4 addresses.", (on: ChosenInterfaces, cidr: Option<String>, r#type: Option<String>), |_| Ok(on.addresses(IpAddr::is_ipv4, cidr, r#type))),
    function!(Host, "network.ipaddrs", "The same as `network.ip_addrs`.", (on: ChosenInterfaces, cidr: Option<String>, r#type: Option<String>), |_| Ok(on.addresses(IpAddr::is_ipv4, cidr, r#type))),
    function!(Host, "network.ip_addrs6", "The IPv6 addresses.", (on: ChosenInterfaces, cidr: Option<String>), |_| Ok(on.addresses(IpAddr::is_ipv6, cidr, None))),
    function!(Host, "network.ipaddrs6", "The same as `network.ip_addrs6`.", (on: ChosenInterfaces, cidr: Option<String>), |_| Ok(on.addresses(IpAddr::is_ipv6, cidr, None))),
    function!(Host, "network.ip_networks", "The IPv4 networks that the machine is in.", (on: ChosenInterfaces, verbose: bool = false), |_| Ok(on.networks(IpAddr::is_ipv4, verbose))),
    function!(Host, "network.ip_networks6", "The IPv6 networks that the machine is in.", (on: ChosenInterfaces, verbose: bool = false), |_| Ok(on.networks(IpAddr::is_ipv6, verbose))),
    function!(Host, "network.subnets", "The same as `network.ip_networks`.", (interfaces: CommaList = []), |_| Ok(ChosenInterfaces::named(interfaces).networks(IpAddr::is_ipv4, false))),
    function!(Host, "network.subnets6", "The same as `network.ip_networks6`.", (), |_| Ok(ChosenInterfaces::named([].into()).networks(IpAddr::is_ipv6, false))),
    function!(Host, "network.in_subnet", "Whether the machine has an address in a network.", (cidr: String), |_| {
        Ok(holds_any(&cidr, ChosenInterfaces::named([].into()).all(|_| true).into_iter().map(Subnet::address)).into())
    }),
    function!(Host, "network.ifacestartswith", "The interfaces with an IPv4 address that starts so.", (cidr: String), |_| {
        let starts_so = |address: IpAddr| address.is_ipv4() && address.to_string().starts_with(&cidr);
        Ok(network::interfaces().iter().filter(|(_, interface)| interface.ip_addresses().any(starts_so)).map(|(name, _)| name).collect())
    }),
    function!(Host, "network.routes", "The routing table.", (family: Option<String>), |_| routes(family, |_| true)),
    function!(Host, "network.default_route", "The default routes.", (family: Option<String>), |_| routes(family, |route| route.destination.length() == 0)),
    function!(Host, "network.get_route", "The gateway and interface by which an address is reached.", (ip: IpAddr), |_| route_to(ip)),
];

impl FromValue for IpAddr {
    const TYPE_NAME: &'static str = "address";

    fn from_value(_: &str, value: &Value) -> Result<Self> {
        let address = value.to_text().parse().ok();
        address.with_context(|| format!("'{value}' does not appear to be an IPv4 or IPv6 address"))
    }
}

arguments! {
    struct ChosenInterfaces {
        interface: CommaList = [],
        include_loopback: bool = false,
    }
}

impl ChosenInterfaces {
    fn named(interface: CommaList) -> Self {
        Self {
            interface,
            include_loopback: false,
        }
    }

    fn all(&self, is_wanted: fn(&IpAddr) -> bool) -> Vec<Subnet> {
        let patterns = &self.interface.0;
        let is_chosen = |name: &str| {
            patterns.is_empty() || patterns.iter().any(|pattern| glob::matches(pattern, name))
        };
        let interfaces = network::interfaces()
            .into_iter()
            .filter(|(name, _)| is_chosen(name));
        let all = interfaces
            .flat_map(|(_, interface)| interface.addresses)
            .map(|own| own.in_network);
        all.filter(|own| is_wanted(&own.address()))
            .filter(|own| self.include_loopback || !own.address().is_loopback())
            .collect()
    }

    fn addresses(
        &self,
        is_wanted: fn(&IpAddr) -> bool,
        cidr: Option<String>,
        kind: Option<String>,
    ) -> Value {
        let mut addresses =
            BTreeSet::from_iter(self.all(is_wanted).into_iter().map(Subnet::address));
        addresses.retain(|address| match (&cidr, &kind) {
            (Some(cidr), _) => holds_any(cidr, [*address]),
            (_, Some(kind)) => is_of_kind(*address, kind) != Some(false),
            _ => true,
        });
        addresses.iter().map(IpAddr::to_string).collect()
    }

    fn networks(&self, is_wanted: fn(&IpAddr) -> bool, is_verbose: bool) -> Value {
        let networks =
            BTreeSet::from_iter(self.all(is_wanted).into_iter().map(Subnet::without_host));
        let describe = |network: &Subnet| {
            let details = map! {
                "address" => network.address().to_string(),
                "netmask" => network.mask().to_string(),
                "num_addresses" => network.size(),
                "prefixlen" => network.length(),
            };
            (network.to_string(), details)
        };
        match is_verbose {
            true => Map::from_iter(networks.iter().map(describe)).into(),
            false => networks.iter().map(Subnet::to_string).collect(),
        }
    }
}

fn around(address: &str) -> Result<Subnet> {
    Subnet::around(address)
        .with_context(|| format!("'{address}' does not appear to be an IPv4 or IPv6 network"))
}

/// As in Salt, a malformed network holds nothing.
fn holds_any(cidr: &str, addresses: impl IntoIterator<Item = IpAddr>) -> bool {
    Subnet::parse(cidr).is_some_and(|network| {
        addresses
            .into_iter()
            .any(|address| network.contains(address))
    })
}

fn octets(address: IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(address) => address.octets().into(),
        IpAddr::V6(address) => address.octets().into(),
    }
}

fn reverse_name(address: IpAddr) -> String {
    let (parts, zone): (Vec<_>, _) = match address.is_ipv4() {
        true => (
            octets(address).iter().map(u8::to_string).collect(),
            "in-addr",
        ),
        false => (
            hex::encode(octets(address))
                .chars()
                .map(String::from)
                .collect(),
            "ip6",
        ),
    };
    format!(
        "{}.{zone}.arpa",
        Vec::from_iter(parts.into_iter().rev()).join(".")
    )
}

fn describe(name: &str, interface: &NetworkInterface) -> Map {
    let mut described = map! { "up" => interface.is_up };
    described.extend(
        interface
            .hardware_address
            .as_ref()
            .map(|address| ("hwaddr", address)),
    );
    for InterfaceAddress {
        in_network,
        broadcast,
    } in &interface.addresses
    {
        let address = in_network.address();
        let (family, mut details) = (
            family_of(address),
            map! { "address" => address.to_string() },
        );
        details.extend(match address {
            IpAddr::V4(_) => map! {
                "netmask" => in_network.mask().to_string(),
                "broadcast" => broadcast.map(|all| all.to_string()),
                "label" => name,
            },
            IpAddr::V6(six) => map! {
                "prefixlen" => in_network.length().to_string(),
                "scope" => if six.is_loopback() { "host" } else if six.is_unicast_link_local() { "link" } else { "global" },
            },
        });
        if let Value::List(all) = described.entry(family).or_insert(Value::List(Vec::new())) {
            all.push(details.into());
        }
    }
    described
}

/// Salt returns its complaint about a missing interface as the value, which then lands in a file.
fn detail(name: &str, key: &str) -> Result<Value> {
    let interfaces = network::interfaces();
    let Some(interface) = interfaces.get(name) else {
        let known = Vec::from_iter(interfaces.into_keys()).join("\", \"");
        bail!("Interface \"{name}\" not in available interfaces: \"{known}\"");
    };
    Ok(describe(name, interface).remove(key).unwrap_or("".into()))
}

fn family_of(address: IpAddr) -> &'static str {
    if address.is_ipv4() { "inet" } else { "inet6" }
}

fn routes(family: Option<String>, is_wanted: fn(&KernelRoute) -> bool) -> Result<Value> {
    if let Some(family) = family
        .as_deref()
        .filter(|family| !matches!(*family, "inet" | "inet6"))
    {
        bail!("Invalid address family {family}");
    }
    let describe = |route: KernelRoute| {
        let to = route.destination;
        let (destination, mask) = match to.address() {
            IpAddr::V4(address) => (address.to_string(), to.mask().to_string()),
            IpAddr::V6(_) => (to.to_string(), String::new()),
        };
        let via = if route.gateway.is_unspecified() {
            ""
        } else {
            "G"
        };
        let single = if to.size() == Some(1) { "H" } else { "" };
        map! {
            "addr_family" => family_of(to.address()), "destination" => destination,
            "gateway" => route.gateway.to_string(), "netmask" => mask,
            "flags" => format!("U{via}{single}"), "interface" => route.interface,
        }
    };
    let is_of_family = |route: &KernelRoute| {
        family
            .as_ref()
            .is_none_or(|only| only == family_of(route.gateway))
    };
    Ok(network::routes()
        .into_iter()
        .filter(is_wanted)
        .filter(is_of_family)
        .map(describe)
        .collect())
}

fn route_to(address: IpAddr) -> Result<Value> {
    let interfaces = network::interfaces();
    let is_local =
        |interface: &NetworkInterface| interface.ip_addresses().any(|own| own == address);
    let (gateway, name, source) = if address.is_loopback() || interfaces.values().any(is_local) {
        (None, "lo".to_owned(), Some(address))
    } else {
        let routes = network::routes()
            .into_iter()
            .filter(|route| route.destination.contains(address));
        let route = routes
            .min_by_key(|route| (std::cmp::Reverse(route.destination.length()), route.metric));
        let route = route.with_context(|| format!("there is no route to {address}"))?;
        let gateway = Some(route.gateway).filter(|gateway| !gateway.is_unspecified());
        let own = interfaces
            .get(&route.interface)
            .into_iter()
            .flat_map(|interface| &interface.addresses);
        let own = own
            .map(|own| own.in_network)
            .filter(|own| own.address().is_ipv4() == address.is_ipv4());
        let nearest =
            own.min_by_key(|own| !own.without_host().contains(gateway.unwrap_or(address)));
        (gateway, route.interface, nearest.map(Subnet::address))
    };
    let text = |address: Option<IpAddr>| address.map(|address| address.to_string());
    Ok(map! { "destination" => address.to_string(), "gateway" => text(gateway), "interface" => name, "source" => text(source) }.into())
}
