//! `ssh_known_hosts.*`: the keys by which hosts are recognised.

use anyhow::Result;

use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::map;
use crate::modules::ssh::known_hosts::{KnownHost, describe};

pub const STATES: &[State] = &[
    State::host(
        "ssh_known_hosts.present",
        "This host among the known ones.",
        "user fingerprint key port enc config hash_known_hosts timeout fingerprint_hash_type",
        present,
    ),
    State::host(
        "ssh_known_hosts.absent",
        "Not this host among the known ones.",
        "user config",
        absent,
    ),
];

fn present(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let (name, mut known) = (&call.name, KnownHost::open(&call.name, &call.params)?);
    known.check_arguments()?;
    let config = known.config.display().to_string();
    let preview = |change| {
        Ok(Outcome::would_change(
            format!("Key for {name} is set to be {change} {config}"),
            Map::new(),
        ))
    };
    // A dry run asks the host only when the file cannot tell.
    if call.test && known.entries.is_empty() {
        return preview("added to");
    }
    if call.test && known.has_named_key() == Some(false) {
        return preview("updated in");
    }
    let Some(new) = known.missing_keys()? else {
        return Ok(Outcome::unchanged(format!(
            "{name} already exists in {config}"
        )));
    };
    if call.test {
        return preview("updated in");
    }
    known.replace(&new)?;
    let changes = map! { "old" => describe(&known.entries), "new" => describe(&new) };
    Ok(Outcome::changed(
        format!("{name}'s key(s) saved to {config}"),
        changes,
    ))
}

fn absent(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let (name, mut known) = (&call.name, KnownHost::open(&call.name, &call.params)?);
    let config = known.config.display().to_string();
    Ok(if known.entries.is_empty() {
        Outcome::unchanged("Host is already absent")
    } else if call.test {
        Outcome::would_change(
            format!("Key for {name} is set to be removed from {config}"),
            Map::new(),
        )
    } else {
        known.replace(&[])?;
        Outcome::changed(
            format!("{name} was removed from {config}"),
            map! { "old" => describe(&known.entries), "new" => Value::Null },
        )
    })
}
