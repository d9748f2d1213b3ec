//! `host.*`: names in `/etc/hosts`.

use anyhow::Result;

use super::file::preview;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::system::files::hosts::Hosts;
use crate::system::source::SourceHost;
use crate::{arguments, map, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "host.present", "This name for these addresses.", HostPresent, present),
    state!(Host, "host.absent", "Not this name for these addresses.", HostAbsent, absent),
    state!(Host, "host.only", "An address with just these names.", Only, only),
];

arguments! {
    struct HostPresent {
        ip: Vec<String>,
        comment: Option<String>,
        clean: bool = false,
    }
}

arguments! {
    struct HostAbsent {
        ip: Vec<String>,
    }
}

arguments! {
    struct Only {
        hostnames: Vec<String>,
    }
}

/// Saves the file and gives `done`, or in a dry run gives `planned`.
fn conclude(machine: &Machine, hosts: &Hosts, planned: Outcome, done: Outcome) -> Result<Outcome> {
    let Some(permit) = machine.permit() else {
        hosts
            .document
            .plan(&machine.planned_files(), &hosts.text())?;
        let previews = vec![preview::of_edit(
            &hosts.document,
            &hosts.text(),
            Default::default(),
        )];
        return Ok(Outcome {
            previews,
            ..planned
        });
    };
    hosts.save(permit).map(|()| done)
}

fn present(machine: &Machine, call: &StateCall, asked: HostPresent) -> Result<Outcome> {
    let (name, wanted) = (&call.name, asked.ip);
    let comment = asked.comment.map(|comment| comment.trim().to_owned());
    let mut hosts = Hosts::open(machine)?;
    let (mut said, mut warnings, mut changes) = (Vec::new(), Vec::new(), Map::new());
    let mut note = |kind: &str, address: &str, text: &str| {
        if let Value::Map(by_address) = changes.entry(kind).or_insert(Map::new().into()) {
            by_address.insert(address, vec![text]);
        }
    };
    let either = |done: String, planned: String| {
        if machine.permit().is_none() {
            planned
        } else {
            done
        }
    };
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
        if asked.clean {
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
    let comment = said.join("\n");
    let mut outcome = match changes.is_empty() {
        true => Outcome::unchanged(comment),
        false => conclude(
            machine,
            &hosts,
            Outcome::would_change(&comment, changes.clone()),
            Outcome::changed(comment, changes),
        )?,
    };
    outcome.warnings = warnings;
    Ok(outcome)
}

fn absent(machine: &Machine, call: &StateCall, asked: HostAbsent) -> Result<Outcome> {
    let (name, mut hosts) = (&call.name, Hosts::open(machine)?);
    let (listed, unwanted) = (hosts.addresses_of(name), asked.ip);
    let mut said = Vec::new();
    for address in &unwanted {
        hosts.remove(address, name);
        said.push(
            match (listed.contains(address), machine.permit().is_none()) {
                (false, _) => format!("Host {name} ({address}) already absent"),
                (true, true) => format!("Host {name} ({address}) needs to be removed"),
                (true, false) => format!("Removed host {name} ({address})"),
            },
        );
    }
    let comment = said.join("\n");
    if !unwanted.iter().any(|address| listed.contains(address)) {
        return Ok(Outcome::unchanged(comment));
    }
    conclude(
        machine,
        &hosts,
        Outcome::would_change(&comment, Map::new()),
        Outcome::changed(comment, map! { "host" => name }),
    )
}

fn only(machine: &Machine, call: &StateCall, asked: Only) -> Result<Outcome> {
    let (address, mut hosts) = (&call.name, Hosts::open(machine)?);
    let old = hosts.names_of(address).join(" ");
    let new = Vec::from_iter(asked.hostnames.iter().map(|name| name.trim())).join(" ");
    if new.split_whitespace().eq(old.split_whitespace()) {
        return Ok(Outcome::unchanged(format!(
            "IP address {address} already set to \"{new}\""
        )));
    }
    hosts.set(address, &new, None)?;
    let change = format!("{address} from \"{old}\" to \"{new}\"");
    let planned = Outcome::would_change(format!("Would change {change}"), Map::new());
    let changes = map! { address => map! { "old" => old, "new" => new } };
    conclude(
        machine,
        &hosts,
        planned,
        Outcome::changed(format!("successfully changed {change}"), changes),
    )
}
