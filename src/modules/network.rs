//! `network.*`: arithmetic on addresses.

use anyhow::{Context, Result};

use crate::data::Value;
use crate::engine::{Function, Params};
use crate::render::Environment;
use crate::tree::matchers::Subnet;

pub const FUNCTIONS: &[Function] = &[
    Function::anywhere(
        "network.calc_net",
        "ip_addr, netmask=",
        "The network that an address is in, as `ADDRESS/LENGTH`.",
        calc_net,
    ),
    Function::anywhere(
        "network.ip_in_subnet",
        "ip_addr, cidr",
        "Whether an address is in a network.",
        ip_in_subnet,
    ),
];

fn calc_net(_: &dyn Environment, params: &Params) -> Result<Value> {
    let mut address = params.required_text("ip_addr")?;
    if let Some(mask) = params.text("netmask")? {
        address += &format!("/{mask}");
    }
    let subnet = Subnet::around(&address)
        .with_context(|| format!("'{address}' does not appear to be an IPv4 or IPv6 network"))?;
    Ok(subnet.to_string().into())
}

/// As in Salt, a malformed network holds nothing.
fn ip_in_subnet(_: &dyn Environment, params: &Params) -> Result<Value> {
    let Some(subnet) = Subnet::parse(&params.required_text("cidr")?) else {
        return Ok(false.into());
    };
    let text = params.required_text("ip_addr")?;
    let address = text
        .parse()
        .with_context(|| format!("'{text}' does not appear to be an IPv4 or IPv6 address"))?;
    Ok(subnet.contains(address).into())
}
