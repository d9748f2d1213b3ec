//! `host.*`: names in `/etc/hosts`.

use anyhow::Result;

use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::map;
use crate::modules::hosts::Hosts;

pub const STATES: &[State] = &[
    State::host(
        "host.present",
        "This name for these addresses.",
        "ip comment clean",
        present,
    ),
    State::host(
        "host.absent",
        "Not this name for these addresses.",
        "ip",
        absent,
    ),
    State::host(
        "host.only",
        "An address with just these names.",
        "hostnames",
        only,
    ),
];

fn addresses(call: &StateCall) -> Result<Vec<String>> {
    call.params.required("ip")?;
    call.params.texts("ip")
}

fn present(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let (name, wanted) = (&call.name, addresses(call)?);
    let comment = call
        .params
        .text("comment")?
        .map(|comment| comment.trim().to_owned());
    let mut hosts = Hosts::open(machine)?;
    let (mut said, mut warnings, mut changes) = (Vec::new(), Vec::new(), Map::new());
    let mut note = |kind: &str, address: &str, text: &str| {
        if let Value::Map(by_address) = changes.entry(kind).or_insert(Map::new().into()) {
            by_address.insert(address, vec![text]);
        }
    };
    let either = |done: String, planned: String| if call.test { planned } else { done };
    for address in &wanted {
        let (host, before) = (format!("{name} ({address})"), hosts.names_of(address));
        hosts.add(address, name)?;
        let is_added = hosts.names_of(address) != before;
        if is_added {
            note("added", address, name);
            said.push(either(
                format!("Added host {host}"),
                format!("Host {host} would be added"),
            ));
        }
        match comment.as_ref().filter(|comment| {
            !comment.is_empty() && hosts.comment_of(address).as_ref() != Some(comment)
        }) {
            Some(comment) => {
                hosts.set_comment(address, comment)?;
                note("comment_added", address, comment);
                said.push(either(
                    format!("Set comment for host {address} ({comment})"),
                    format!("Comment for {address} ({comment}) would be added"),
                ));
            }
            None if is_added => {}
            None => said.push(format!("Host {host} already present")),
        }
    }
    for address in hosts
        .addresses_of(name)
        .iter()
        .filter(|address| !wanted.contains(address))
    {
        if call.params.flag("clean", false) {
            hosts.remove(address, name);
            note("removed", address, name);
            said.push(either(
                format!("Removed host {name} ({address})"),
                format!("Host {name} ({address}) would be removed"),
            ));
        } else {
            warnings.push(format!("Host {name} is also listed for {address}. Add that to 'ip', or set 'clean' to remove it."));
        }
    }
    let mut outcome = if call.test && !changes.is_empty() {
        Outcome::would_change(said.join("\n"), changes)
    } else {
        hosts.save()?;
        Outcome::changed(said.join("\n"), changes)
    };
    outcome.warnings = warnings;
    Ok(outcome)
}

fn absent(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let (name, mut hosts) = (&call.name, Hosts::open(machine)?);
    let (listed, unwanted) = (hosts.addresses_of(name), addresses(call)?);
    let mut said = Vec::new();
    for address in &unwanted {
        hosts.remove(address, name);
        said.push(match (listed.contains(address), call.test) {
            (false, _) => format!("Host {name} ({address}) already absent"),
            (true, true) => format!("Host {name} ({address}) needs to be removed"),
            (true, false) => format!("Removed host {name} ({address})"),
        });
    }
    Ok(
        if !unwanted.iter().any(|address| listed.contains(address)) {
            Outcome::unchanged(said.join("\n"))
        } else if call.test {
            Outcome::would_change(said.join("\n"), Map::new())
        } else {
            hosts.save()?;
            Outcome::changed(said.join("\n"), map! { "host" => name })
        },
    )
}

fn only(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    call.params.required("hostnames")?;
    let (address, mut hosts) = (&call.name, Hosts::open(machine)?);
    let old = hosts.names_of(address).join(" ");
    let names = call.params.texts("hostnames")?;
    let new = Vec::from_iter(names.iter().map(|name| name.trim())).join(" ");
    if new.split_whitespace().eq(old.split_whitespace()) {
        return Ok(Outcome::unchanged(format!(
            "IP address {address} already set to \"{new}\""
        )));
    }
    hosts.set(address, &new, None)?;
    let change = format!("{address} from \"{old}\" to \"{new}\"");
    if call.test {
        return Ok(Outcome::would_change(
            format!("Would change {change}"),
            Map::new(),
        ));
    }
    hosts.save()?;
    Ok(Outcome::changed(
        format!("successfully changed {change}"),
        map! { address => map! { "old" => old, "new" => new } },
    ))
}
