//! Filters about IP and MAC addresses.

use std::fmt;
use std::net::IpAddr;

use anyhow::{Context, Result, bail, ensure};
use minijinja::Value;

use crate::data::subnet::{Subnet, is_of_kind};
use crate::render::chance;
use crate::render::jinja::builtin::{Builtin, Call};
use crate::render::jinja::python::{
    Dict, List, ListKind, NONE, View, items, to_text, type_name, view,
};

const BOTH: &[i64] = &[4, 6];

pub const FILTERS: &[Builtin] = &[
    Builtin("is_ip", "ip_addr options=", |call| is_address(call, BOTH)),
    Builtin("is_ipv4", "ip_addr options=", |call| is_address(call, &[4])),
    Builtin("is_ipv6", "ip_addr options=", |call| is_address(call, &[6])),
    Builtin("ipaddr", "value options=", |call| kept(call, BOTH)),
    Builtin("ipv4", "value options=", |call| kept(call, &[4])),
    Builtin("ipv6", "value options=", |call| kept(call, &[6])),
    Builtin("ip_host", "value options= version=", |call| {
        for_each(call, |address| Ok(address.in_network.to_string().into()))
    }),
    Builtin("network_hosts", "value options= version=", |call| {
        for_each(call, |address| {
            let size = address
                .in_network
                .size()
                .and_then(|size| size.try_into().ok());
            List::make_room(0, size.unwrap_or(usize::MAX))?;
            List::collect(
                ListKind::List,
                address.in_network.hosts().map(|host| host.to_string()),
            )
        })
    }),
    Builtin("network_size", "value options= version=", |call| {
        for_each(call, |address| {
            let size = address.in_network.size().map(Value::from);
            size.with_context(|| format!("the size of {address} does not fit in 64 bits"))
        })
    }),
    Builtin("ipwrap", "data", |call| match view(call.value()) {
        View::List(list) => List::collect(ListKind::List, list.items()?.iter().map(bracketed)),
        _ => Ok(bracketed(call.value())),
    }),
    Builtin("filter_by_networks", "values networks", filter_by_networks),
    Builtin("gen_mac", "prefix", |call| {
        let random = hex::encode_upper(chance::bytes(3)?);
        let (a, b, c) = (&random[..2], &random[2..4], &random[4..]);
        Ok(format!("{}:{a}:{b}:{c}", call.printed()?).into())
    }),
    Builtin("mac_str_to_bytes", "mac_str", |call| {
        let text = call.text()?;
        let digits = match text.chars().nth(2) {
            Some(separator) if text.len() == 17 => text.replace(separator, ""),
            _ => text.to_owned(),
        };
        let bytes = hex::decode(digits).ok().filter(|bytes| bytes.len() == 6);
        Ok(Value::from_bytes(bytes.context("Invalid MAC address")?))
    }),
];

/// An address, with or without a prefix length. IPv4 may have a mask instead, and IPv6 a zone.
struct WrittenAddress {
    in_network: Subnet,
    has_prefix: bool,
    zone: Option<String>,
}

impl WrittenAddress {
    fn parse(text: &str) -> Option<Self> {
        let (address, prefix) = text.split_at(text.find('/').unwrap_or(text.len()));
        let (bare, zone) = match address.split_once('%') {
            Some((bare, zone)) if bare.contains(':') && !zone.is_empty() => (bare, Some(zone)),
            _ => (address, None),
        };
        Some(Self {
            in_network: Subnet::as_written(&format!("{bare}{prefix}"))?,
            has_prefix: !prefix.is_empty(),
            zone: zone.map(str::to_owned),
        })
    }

    fn version(&self) -> i64 {
        if self.in_network.address().is_ipv4() {
            4
        } else {
            6
        }
    }

    /// `options` are kinds of address, separated by commas. Salt passes over one that it lacks.
    fn fits(&self, version: i64, options: &str) -> bool {
        let is_of = |kind: &str| is_of_kind(self.in_network.address(), kind.trim()) != Some(false);
        self.version() == version && options.split(',').all(is_of)
    }
}

impl fmt::Display for WrittenAddress {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.in_network.address())?;
        if let Some(zone) = &self.zone {
            write!(out, "%{zone}")?;
        }
        match self.has_prefix {
            true => write!(out, "/{}", self.in_network.length()),
            false => Ok(()),
        }
    }
}

fn is_address(call: &Call, versions: &[i64]) -> Result<Value> {
    let (address, options) = (
        WrittenAddress::parse(&call.printed()?),
        call.text_or("options", "")?,
    );
    let fits = |address: WrittenAddress| {
        versions
            .iter()
            .any(|version| address.fits(*version, options))
    };
    Ok(address.is_some_and(fits).into())
}

/// The addresses in a text or a list that are of these versions, one version after the other.
fn chosen(call: &Call, versions: &[i64]) -> Result<Vec<WrittenAddress>> {
    let options = call.text_or("options", "")?;
    let values = match view(call.value()) {
        View::List(list) => list.items()?,
        _ => vec![call.value().clone()],
    };
    let mut chosen = Vec::new();
    for version in versions {
        let addresses = values
            .iter()
            .filter_map(|value| WrittenAddress::parse(value.as_str()?));
        chosen.extend(addresses.filter(|address| address.fits(*version, options)));
    }
    Ok(chosen)
}

fn kept(call: &Call, versions: &[i64]) -> Result<Value> {
    let mut texts = chosen(call, versions)?
        .into_iter()
        .map(|address| address.to_string());
    match view(call.value()) {
        View::List(_) => List::collect(ListKind::List, texts),
        _ => Ok(texts.next().into()),
    }
}

fn for_each(call: &Call, make: fn(&WrittenAddress) -> Result<Value>) -> Result<Value> {
    let only = call
        .int("version")?
        .filter(|version| *version != 0)
        .map(|version| [version]);
    let addresses = chosen(call, only.as_ref().map_or(BOTH, |only| only))?;
    match (view(call.value()), addresses.first()) {
        (_, None) => Ok(NONE.clone()),
        (View::List(_), _) => List::list(addresses.iter().map(make).collect::<Result<_>>()?),
        (_, Some(address)) => make(address),
    }
}

fn bracketed(value: &Value) -> Value {
    match value.as_str().and_then(WrittenAddress::parse) {
        Some(address) if address.version() == 6 => format!("[{address}]").into(),
        _ => value.clone(),
    }
}

fn filter_by_networks(call: &Call) -> Result<Value> {
    let Some(networks) = call.get("networks") else {
        return Ok(call.value().clone());
    };
    let network = |value: &Value| {
        let text = to_text(value)?;
        Subnet::parse(&text).with_context(|| format!("'{text}' is no IPv4 or IPv6 network"))
    };
    let networks = items(networks)?
        .iter()
        .map(network)
        .collect::<Result<Vec<_>>>()?;
    let within = |addresses: &Value| {
        let mut kept = Vec::new();
        for value in items(addresses)? {
            let address = to_text(&value)?.parse::<IpAddr>();
            ensure!(address.is_ok(), "'{value}' is no IPv4 or IPv6 address");
            List::make_room(kept.len(), networks.len())?;
            let holds = |network: &&Subnet| {
                address
                    .as_ref()
                    .is_ok_and(|address| network.contains(*address))
            };
            kept.extend(networks.iter().filter(holds).map(|_| value.clone()));
        }
        List::list(kept)
    };
    match view(call.value()) {
        View::List(_) => within(call.value()),
        View::Dict(dict) => {
            let entries = dict.entries()?.into_iter();
            let entries = entries.map(|(key, addresses)| Ok((key, within(&addresses)?)));
            Dict::of(entries.collect::<Result<Vec<_>>>()?)
        }
        _ => bail!("Do not know how to filter a {}", type_name(call.value())),
    }
}
