//! `ssh_known_hosts.*`: the keys by which hosts are recognised.

use anyhow::Result;

use crate::data::arguments::Truthy;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::system::files::ssh::known_hosts::{HostQuery, KnownHost, describe};
use crate::system::source::SourceHost;
use crate::{arguments, map, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "ssh_known_hosts.present", "This host among the known ones.", HostQuery, present),
    state!(Host, "ssh_known_hosts.absent", "Not this host among the known ones.", KnownHostAbsent, absent),
];

arguments! {
    struct KnownHostAbsent {
        user: Truthy<String>,
        config: Truthy<String>,
    }
}

/// In a dry run, an earlier state may be about to add the user.
fn lacks_user(machine: &Machine, query: &HostQuery) -> bool {
    let is_missing = |name: &String| matches!(nix::unistd::User::from_name(name), Ok(None));
    machine.permit().is_none() && query.user.0.as_ref().is_some_and(is_missing)
}

fn present(machine: &Machine, call: &StateCall, query: HostQuery) -> Result<Outcome> {
    query.check()?;
    if lacks_user(machine, &query) {
        return Ok(Outcome::would_change(
            format!("Key for {} is set to be added", call.name),
            Map::new(),
        ));
    }
    let (name, mut known) = (
        &call.name,
        KnownHost::open(&call.name, &query, &machine.planned_files())?,
    );
    let config = known.config.display().to_string();
    let preview = |change| {
        Ok(Outcome::would_change(
            format!("Key for {name} is set to be {change} {config}"),
            Map::new(),
        ))
    };
    // A dry run asks the host only when the file cannot tell.
    if machine.permit().is_none() && known.entries.is_empty() {
        return preview("added to");
    }
    if machine.permit().is_none() && known.has_named_key() == Some(false) {
        return preview("updated in");
    }
    let Some(new) = known.missing_keys()? else {
        return Ok(Outcome::unchanged(format!(
            "{name} already exists in {config}"
        )));
    };
    let Some(permit) = machine.permit() else {
        return preview("updated in");
    };
    known.replace(permit, &new)?;
    let changes = map! { "old" => describe(&known.entries), "new" => describe(&new) };
    Ok(Outcome::changed(
        format!("{name}'s key(s) saved to {config}"),
        changes,
    ))
}

fn absent(
    machine: &Machine,
    call: &StateCall,
    KnownHostAbsent { user, config }: KnownHostAbsent,
) -> Result<Outcome> {
    let query = HostQuery {
        user,
        config,
        ..HostQuery::default()
    };
    let unchanged = Outcome::unchanged("Host is already absent");
    if lacks_user(machine, &query) {
        return Ok(unchanged);
    }
    let (name, mut known) = (
        &call.name,
        KnownHost::open(&call.name, &query, &machine.planned_files())?,
    );
    if known.entries.is_empty() {
        return Ok(unchanged);
    }
    let config = known.config.display().to_string();
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(
            format!("Key for {name} is set to be removed from {config}"),
            Map::new(),
        ));
    };
    known.replace(permit, &[])?;
    Ok(Outcome::changed(
        format!("{name} was removed from {config}"),
        map! { "old" => describe(&known.entries), "new" => Value::Null },
    ))
}
