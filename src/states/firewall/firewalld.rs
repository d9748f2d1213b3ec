//! `firewalld.present` and `firewalld.service`.

use anyhow::{Result, bail};

use crate::data::arguments::FromValue;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::system::firewall::FilterName;
use crate::system::firewall::firewalld::Firewalld;
use crate::system::process::NotThereYet;
use crate::{arguments, map, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "firewalld.present", "Creates a zone, and adds to what it allows. A `prune_` flag removes what is not listed.", Zone, present),
    state!(Host, "firewalld.service", "Defines a service by exactly these ports and protocols.", FirewalldService, service),
];

arguments! {
    struct Zone {
        default: bool = false,
        masquerade: Option<bool>,
        block_icmp: Vec<String> = [],
        prune_block_icmp: bool = false,
        ports: Vec<String> = [],
        prune_ports: bool = false,
        port_fwd: Vec<Forwarding> = [],
        prune_port_fwd: bool = false,
        services: Vec<String> = [],
        prune_services: bool = false,
        interfaces: Vec<String> = [],
        prune_interfaces: bool = false,
        sources: Vec<String> = [],
        prune_sources: bool = false,
        rich_rules: Vec<String> = [],
        prune_rich_rules: bool = false,
    }
}

arguments! {
    struct FirewalldService {
        ports: Vec<String> = [],
        protocols: Vec<String> = [],
    }
}

/// Salt's `PORT:TO_PORT:PROTOCOL[:TO_ADDRESS]`, as firewalld writes it.
struct Forwarding(String);

impl FromValue for Forwarding {
    const TYPE_NAME: &'static str = "text";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let text = value.to_string();
        let [port, to_port, protocol, ref address @ ..] = Vec::from_iter(text.splitn(4, ':'))[..]
        else {
            bail!(
                "'{name}' takes PORT:TO_PORT:PROTOCOL or PORT:TO_PORT:PROTOCOL:TO_ADDRESS, not '{text}'"
            );
        };
        Ok(Self(format!(
            "port={port}:proto={protocol}:toport={to_port}:toaddr={}",
            address.concat()
        )))
    }
}

/// All that is to be done to a zone or service, found out before any of it is.
struct Edits {
    firewalld: Firewalld,
    /// `zone` or `service`.
    kind: &'static str,
    name: String,
    is_new: bool,
    /// Each option, with the key of the change that it is part of.
    options: Vec<(String, String)>,
    changes: Map,
}

impl Edits {
    fn new(kind: &'static str, name: &str) -> Result<Self> {
        let (firewalld, FilterName(name)) = (Firewalld::find()?, FilterName::new(name)?);
        let all = firewalld.list(None, &format!("--get-{kind}s"))?;
        let is_new = !all.contains(&name);
        let changes =
            Map::from_iter(is_new.then(|| (&name, map! { "old" => Value::Null, "new" => &name })));
        Ok(Self {
            firewalld,
            kind,
            name,
            is_new,
            options: Vec::new(),
            changes,
        })
    }

    fn scope(&self) -> String {
        format!("--{}={}", self.kind, self.name)
    }

    /// `item` is firewalld's word, as in `--add-ITEM`.
    fn want(&mut self, key: &str, item: &str, wanted: &[String], prunes: bool) -> Result<()> {
        if wanted.is_empty() && !prunes {
            return Ok(());
        }
        let listing = format!(
            "--{}-{item}s",
            if self.kind == "zone" { "list" } else { "get" }
        );
        let old = if self.is_new {
            Vec::new()
        } else {
            self.firewalld.list(Some(&self.scope()), &listing)?
        };
        // firewalld adds quotes to a rich rule.
        let words = |text: &str| {
            Vec::from_iter(
                text.replace(['"', '\''], "")
                    .split_whitespace()
                    .map(str::to_owned),
            )
        };
        let is_among =
            |text: &str, others: &[String]| others.iter().any(|other| words(other) == words(text));
        let (mut new, extra): (Vec<_>, Vec<_>) = old
            .iter()
            .cloned()
            .partition(|text| !prunes || is_among(text, wanted));
        self.options.extend(
            extra
                .iter()
                .map(|text| (key.to_owned(), format!("--remove-{item}={text}"))),
        );
        for text in wanted.iter().map(|text| text.trim()) {
            if is_among(text, &new) {
                continue;
            }
            // The question also fails for what firewalld would refuse to add.
            let is_implied = !self.is_new
                && self
                    .firewalld
                    .query(&self.scope(), &format!("--query-{item}={text}"))?;
            if !is_implied || !extra.is_empty() {
                self.options
                    .push((key.to_owned(), format!("--add-{item}={text}")));
                new.push(text.to_owned());
            }
        }
        if new != old {
            self.changes
                .insert(key, map! { "old" => old, "new" => new });
        }
        Ok(())
    }

    fn require_known(&self, names: &[String], listing: &str, what: &str) -> Result<()> {
        let known = if names.is_empty() {
            Vec::new()
        } else {
            self.firewalld.list(None, listing)?
        };
        match names.iter().find(|name| !known.contains(name)) {
            Some(name) => bail!(NotThereYet(format!("firewalld has no {what} '{name}'"))),
            None => Ok(()),
        }
    }

    fn make(mut self, machine: &Machine, becomes_default: bool) -> Result<Outcome> {
        let name = &self.name;
        let permit = match machine.permit() {
            _ if self.changes.is_empty() => {
                return Ok(Outcome::unchanged(format!(
                    "'{name}' is already in the desired state."
                )));
            }
            None => {
                return Ok(Outcome::would_change(
                    format!("Configuration for '{name}' will change."),
                    self.changes,
                ));
            }
            Some(permit) => permit,
        };
        let mut touched = Vec::new();
        let (firewalld, scope) = (&self.firewalld, self.scope());
        let mut work = || {
            if self.is_new {
                firewalld.change(permit, None, &format!("--new-{}={name}", self.kind))?;
                touched.push(name.as_str());
            }
            for (key, option) in &self.options {
                firewalld.change(permit, Some(&scope), option)?;
                touched.push(key);
            }
            firewalld.reload(permit)?;
            if becomes_default {
                firewalld.set_default_zone(permit, name)?;
            }
            anyhow::Ok(())
        };
        if let Err(error) = work() {
            self.changes
                .retain(|key, _| key.as_str().is_some_and(|key| touched.contains(&key)));
            return Ok(Outcome::from(error).with_changes(self.changes));
        }
        Ok(Outcome::changed(
            format!("'{name}' was configured."),
            self.changes,
        ))
    }
}

fn present(machine: &Machine, call: &StateCall, zone: Zone) -> Result<Outcome> {
    let mut edits = Edits::new("zone", &call.name)?;
    edits.require_known(&zone.services, "--get-services", "service")?;
    edits.require_known(&zone.block_icmp, "--get-icmptypes", "ICMP type")?;
    let forwardings = Vec::from_iter(zone.port_fwd.into_iter().map(|forwarding| forwarding.0));
    for (key, item, wanted, prunes) in [
        (
            "icmp_types",
            "icmp-block",
            &zone.block_icmp,
            zone.prune_block_icmp,
        ),
        ("ports", "port", &zone.ports, zone.prune_ports),
        (
            "port_fwd",
            "forward-port",
            &forwardings,
            zone.prune_port_fwd,
        ),
        ("services", "service", &zone.services, zone.prune_services),
        (
            "interfaces",
            "interface",
            &zone.interfaces,
            zone.prune_interfaces,
        ),
        ("sources", "source", &zone.sources, zone.prune_sources),
        (
            "rich_rules",
            "rich-rule",
            &zone.rich_rules,
            zone.prune_rich_rules,
        ),
    ] {
        edits.want(key, item, wanted, prunes)?;
    }
    if let Some(wanted) = zone.masquerade
        && wanted
            != (!edits.is_new
                && edits
                    .firewalld
                    .query(&edits.scope(), "--query-masquerade")?)
    {
        let option = if wanted {
            "--add-masquerade"
        } else {
            "--remove-masquerade"
        };
        edits
            .options
            .push(("masquerade".to_owned(), option.to_owned()));
        edits
            .changes
            .insert("masquerade", map! { "old" => !wanted, "new" => wanted });
    }
    let replaced = zone
        .default
        .then(|| edits.firewalld.default_zone())
        .transpose()?
        .filter(|old| *old != call.name);
    edits.changes.extend(
        replaced
            .iter()
            .map(|old| ("default", map! { "old" => old, "new" => &call.name })),
    );
    edits.make(machine, replaced.is_some())
}

fn service(machine: &Machine, call: &StateCall, service: FirewalldService) -> Result<Outcome> {
    let mut edits = Edits::new("service", &call.name)?;
    edits.want("ports", "port", &service.ports, true)?;
    edits.want("protocols", "protocol", &service.protocols, true)?;
    edits.make(machine, false)
}
