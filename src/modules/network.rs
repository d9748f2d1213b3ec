//! `network.*`: arithmetic on addresses.

use anyhow::{Context, Result};

use crate::data::Value;
use crate::engine::Function;
use crate::function;
use crate::tree::matchers::Subnet;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Anywhere, "network.calc_net", "The network that an address is in, as `ADDRESS/LENGTH`.", (ip_addr: String, netmask: Option<String>), |_| calc_net(ip_addr, netmask)),
    function!(Anywhere, "network.ip_in_subnet", "Whether an address is in a network.", (ip_addr: String, cidr: String), |_| ip_in_subnet(&ip_addr, &cidr)),
];

fn calc_net(mut address: String, netmask: Option<String>) -> Result<Value> {
    if let Some(mask) = netmask {
        address += &format!("/{mask}");
    }
    let subnet = Subnet::around(&address)
        .with_context(|| format!("'{address}' does not appear to be an IPv4 or IPv6 network"))?;
    Ok(subnet.to_string().into())
}

/// As in Salt, a malformed network holds nothing.
fn ip_in_subnet(text: &str, cidr: &str) -> Result<Value> {
    let Some(subnet) = Subnet::parse(cidr) else {
        return Ok(false.into());
    };
    let address = text
        .parse()
        .with_context(|| format!("'{text}' does not appear to be an IPv4 or IPv6 address"))?;
    Ok(subnet.contains(address).into())
}
