//! `gpg.*`: public keys in a user's keyring. gpg runs as that user.

use anyhow::{Context, Result};

use crate::data::arguments::FromValue;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::system::keyring::{KeyId, Keyring, KeyringPlace, OwnerTrust};
use crate::system::{Permit, disk};
use crate::{arguments, map, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "gpg.present", "These public keys in a keyring, from a keyserver if need be.", KeyPresent, present),
    state!(Host, "gpg.absent", "Not these public keys in a keyring.", KeyAbsent, absent),
];

arguments! {
    struct KeyPresent {
        keys: Vec<KeyId> = [],
        place: KeyringPlace,
        keyserver: String = "keys.openpgp.org",
        trust: Option<OwnerTrust>,
    }
}

arguments! {
    struct KeyAbsent {
        keys: Vec<KeyId> = [],
        place: KeyringPlace,
        keyring_absent_if_empty: bool = false,
    }
}

/// The work so far, which is reported even when a later key fails.
struct KeyWork {
    permit: Option<Permit>,
    lines: Vec<String>,
    changes: Map,
    has_failed: bool,
}

impl KeyWork {
    /// Without `keys`, the name is the key.
    fn on_each(
        machine: &Machine,
        call: &StateCall,
        keys: &[KeyId],
        mut step: impl FnMut(&mut Self, &KeyId) -> Result<()>,
    ) -> Result<Self> {
        let named = keys
            .is_empty()
            .then(|| KeyId::from_value("name", &call.name.as_str().into()))
            .transpose()?;
        let mut work = Self {
            permit: machine.permit(),
            lines: Vec::new(),
            changes: Map::new(),
            has_failed: false,
        };
        for id in keys.iter().chain(&named) {
            match step(&mut work, id) {
                Ok(()) => {}
                Err(error) if work.permit.is_none() => return Err(error),
                Err(error) => {
                    work.lines.push(format!("{error:#}"));
                    work.has_failed = true;
                }
            }
        }
        Ok(work)
    }

    fn say_done(&mut self, done: &str, rest: String) {
        self.lines.push(match self.permit {
            None => format!("Would have {} {rest}", done.to_lowercase()),
            Some(_) => format!("{done} {rest}"),
        });
    }

    fn outcome(self) -> Outcome {
        let comment = self.lines.join("\n");
        match self.permit {
            _ if self.has_failed => Outcome::failed(comment).with_changes(self.changes),
            None if !self.changes.is_empty() => Outcome::would_change(comment, self.changes),
            _ => Outcome::changed(comment, self.changes),
        }
    }
}

fn present(machine: &Machine, call: &StateCall, wanted: KeyPresent) -> Result<Outcome> {
    let keyring = Keyring::new(&wanted.place)?;
    let work = KeyWork::on_each(machine, call, &wanted.keys, |work, id @ KeyId(name)| {
        let (mut key, mut change) = (keyring.find(id)?, Map::new());
        if key.is_some() {
            work.lines
                .push(format!("GPG Public Key {name} already in keychain"));
        } else {
            key = work
                .permit
                .map(|permit| keyring.receive(permit, &wanted.keyserver, id))
                .transpose()?;
            work.say_done("Added", format!("{name} to GPG keychain"));
            change = map! { "added" => true };
            work.changes.insert(name, change.clone());
        }
        if let Some((key, trust)) = key
            .zip(wanted.trust)
            .filter(|(key, trust)| !key.has(*trust))
        {
            work.permit
                .map(|permit| keyring.set_trust(permit, &key, trust))
                .transpose()?;
            work.say_done("Set", format!("trust level for {name} to {}", trust.word));
            change.insert("trust", trust.word);
            work.changes.insert(name, change);
        }
        Ok(())
    });
    Ok(work?.outcome())
}

fn absent(machine: &Machine, call: &StateCall, unwanted: KeyAbsent) -> Result<Outcome> {
    let keyring = Keyring::new(&unwanted.place)?;
    let (before, mut deleted) = (keyring.keys()?.len(), Vec::new());
    let mut work = KeyWork::on_each(machine, call, &unwanted.keys, |work, id @ KeyId(name)| {
        let Some(key) = keyring.find(id)? else {
            work.lines.push(format!("{name} not found in GPG keychain"));
            return Ok(());
        };
        work.permit
            .map(|permit| keyring.delete(permit, &key))
            .transpose()?;
        work.say_done("Deleted", format!("{name} from GPG keychain"));
        deleted.push(Value::from(name));
        Ok(())
    })?;
    let is_empty = deleted.len() == before;
    work.changes
        .extend((!deleted.is_empty()).then_some(("deleted", deleted)));
    if let Some(file) = keyring
        .file
        .as_ref()
        .filter(|file| unwanted.keyring_absent_if_empty && is_empty && file.is_file())
    {
        let shown = file.display().to_string();
        let removed = work
            .permit
            .map(|permit| disk::remove_file(permit, file))
            .transpose();
        removed.with_context(|| format!("cannot remove {shown}"))?;
        work.say_done("Removed", format!("empty keyring file {shown}"));
        work.changes.insert("removed", shown);
    }
    Ok(work.outcome())
}
