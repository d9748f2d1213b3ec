//! `ssh_auth.*`: the keys that may log in as a user.

use anyhow::{Result, bail};
use nix::unistd::User;

use crate::data::Map;
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::map;
use crate::modules::file::source::Source;
use crate::modules::ssh::authorized::{AuthorizedKeys, Effect, Key, options_of};

const ARGUMENTS: &str = "user enc comment source options config fingerprint_hash_type";

pub const STATES: &[State] = &[
    State::host(
        "ssh_auth.present",
        "This key among a user's authorized keys.",
        ARGUMENTS,
        present,
    ),
    State::host(
        "ssh_auth.absent",
        "Not this key among a user's authorized keys.",
        ARGUMENTS,
        absent,
    ),
    State::host(
        "ssh_auth.manage",
        "Just these authorized keys for a user.",
        "ssh_keys user enc comment options config fingerprint_hash_type",
        manage,
    )
    .unsupported("source"),
];

/// The keys in `source`, or else the one in the name, and what the result calls them.
fn named_keys(machine: &Machine, call: &StateCall) -> Result<(String, Vec<Key>)> {
    let params = &call.params;
    if !params.flag("source", false) {
        let key = Key::from_params(&call.name, params)?;
        return Ok((key.key.clone(), vec![key]));
    }
    let source = Source::choose(machine, params)?;
    source.require(&call.saltenv)?;
    let text = String::from_utf8_lossy(&source.read(None)?).into_owned();
    let mut keys = Vec::from_iter(
        text.trim_start_matches('\u{feff}')
            .lines()
            .filter_map(Key::parse),
    );
    if keys.is_empty() {
        bail!(
            "No keys detected in {}. Is file properly formatted?",
            source.shown
        );
    }
    let options = options_of(params)?;
    for key in keys.iter_mut().filter(|_| !options.is_empty()) {
        key.options.clone_from(&options);
    }
    Ok((call.name.clone(), keys))
}

/// The user's name, and whether there is no such user.
fn user_of(call: &StateCall) -> Result<(String, bool)> {
    let name = call.params.required_text("user")?;
    let is_missing = User::from_name(&name)?.is_none();
    Ok((name, is_missing))
}

fn present(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let ((name, wanted), (user, is_missing)) = (named_keys(machine, call)?, user_of(call)?);
    let preview = |verb| {
        Outcome::would_change(
            format!("Key {name} for user {user} is set to be {verb}"),
            Map::new(),
        )
    };
    // An earlier state may be about to add the user.
    if call.test && is_missing {
        return Ok(preview("added"));
    }
    let mut keys = AuthorizedKeys::open(&call.params)?;
    let (verb, change) = match wanted.iter().map(|key| keys.set(key)).max() {
        Some(Effect::Added) => ("added", "New"),
        Some(Effect::Updated) => ("updated", "Updated"),
        _ => {
            return Ok(Outcome::unchanged(format!(
                "The authorized host key {name} is already present for user {user}"
            )));
        }
    };
    if call.test {
        return Ok(preview(verb));
    }
    keys.save()?;
    Ok(Outcome::changed(
        format!("The authorized host key {name} for user {user} was {verb}"),
        map! { name => change },
    ))
}

fn absent(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let ((name, unwanted), (user, is_missing)) = (named_keys(machine, call)?, user_of(call)?);
    let unchanged = Outcome::unchanged(if call.test {
        "Key is already absent"
    } else {
        "Key not present"
    });
    if is_missing {
        return Ok(unchanged);
    }
    let mut keys = AuthorizedKeys::open(&call.params)?;
    Ok(
        if unwanted.iter().filter(|key| keys.remove(&key.key)).count() == 0 {
            unchanged
        } else if call.test {
            Outcome::would_change(
                format!("Key {name} for user {user} is set for removal"),
                Map::new(),
            )
        } else {
            keys.save()?;
            Outcome::changed("Key removed", map! { name => "Removed" })
        },
    )
}

/// Every key is checked before any is removed, so that a typing error locks nobody out.
fn manage(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let params = &call.params;
    params.required("ssh_keys")?;
    let wanted: Vec<Key> = params
        .texts("ssh_keys")?
        .iter()
        .map(|text| Key::from_params(text, params))
        .collect::<Result<_>>()?;
    let (user, is_missing) = user_of(call)?;
    if call.test && is_missing {
        return Ok(Outcome::would_change(
            format!("The keys of {user} are set to be added"),
            Map::new(),
        ));
    }
    let (mut keys, mut changes) = (AuthorizedKeys::open(params)?, Map::new());
    for found in keys
        .keys()
        .into_iter()
        .filter(|found| wanted.iter().all(|key| key.key != found.key))
    {
        keys.remove(&found.key);
        changes.insert(found.key, "Key removed");
    }
    for key in &wanted {
        match keys.set(key) {
            Effect::Unchanged => {}
            Effect::Added => drop(changes.insert(&key.key, "New")),
            Effect::Updated => drop(changes.insert(&key.key, "Updated")),
        }
    }
    Ok(if changes.is_empty() {
        Outcome::unchanged(format!(
            "The authorized keys of {user} are in the correct state"
        ))
    } else if call.test {
        let lines = Vec::from_iter(
            changes
                .iter()
                .map(|(key, change)| format!("\n{change}: {key}")),
        );
        Outcome::would_change(
            format!(
                "The authorized keys of {user} are set to be changed{}",
                lines.concat()
            ),
            Map::new(),
        )
    } else {
        keys.save()?;
        Outcome::changed(
            format!("The authorized keys of {user} were changed"),
            changes,
        )
    })
}
