//! `ssh_auth.*`: the keys that may log in as a user.

use anyhow::{Result, bail};
use nix::unistd::User;

use super::file::ahead;
use crate::data::arguments::Truthy;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::system::files::ssh::authorized::{
    AuthorizedKey, AuthorizedKeys, KeyDetails, KeyEffect, options_of,
};
use crate::system::source::{Fetching, FileSource, SourceHost};
use crate::{arguments, map, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "ssh_auth.present", "This key among a user's authorized keys.", Authorization, present).asking_ahead(ahead::whole_source),
    state!(Host, "ssh_auth.absent", "Not this key among a user's authorized keys.", Authorization, absent).asking_ahead(ahead::whole_source),
    state!(Host, "ssh_auth.manage", "Just these authorized keys for a user.", Manage, manage).asking_ahead(ahead::whole_source),
];

arguments! {
    struct Authorization {
        user: String,
        details: KeyDetails,
        source: Truthy<Value>,
        config: Truthy<String>,
    }
    ignored ["fingerprint_hash_type"] "keys are compared whole";
}

arguments! {
    struct Manage {
        ssh_keys: Vec<String>,
        authorization: Authorization,
    }
}

impl Authorization {
    /// `None` when there is no `source`.
    fn keys_in_source(
        &self,
        machine: &Machine,
        call: &StateCall,
    ) -> Result<Option<Vec<AuthorizedKey>>> {
        let Some(source) = &self.source.0 else {
            return Ok(None);
        };
        let source = FileSource::choose(machine, source, None, &Fetching::default())?;
        source.require(&call.saltenv)?;
        let text = String::from_utf8_lossy(&source.read(None)?).into_owned();
        let mut keys = Vec::from_iter(
            text.trim_start_matches('\u{feff}')
                .lines()
                .filter_map(AuthorizedKey::parse),
        );
        if keys.is_empty() {
            bail!(
                "No keys detected in {}. Is file properly formatted?",
                source.shown
            );
        }
        let options = options_of(&self.details)?;
        for key in keys.iter_mut().filter(|_| !options.is_empty()) {
            key.options.clone_from(&options);
        }
        Ok(Some(keys))
    }

    /// The keys in `source`, or else the one in the name, and what the result calls them.
    fn named_keys(
        &self,
        machine: &Machine,
        call: &StateCall,
    ) -> Result<(String, Vec<AuthorizedKey>)> {
        if let Some(keys) = self.keys_in_source(machine, call)? {
            return Ok((call.name.clone(), keys));
        }
        let key = AuthorizedKey::of(&call.name, &self.details)?;
        Ok((key.key.clone(), vec![key]))
    }

    fn lacks_user(&self) -> Result<bool> {
        Ok(User::from_name(&self.user)?.is_none())
    }

    fn open(&self, machine: &Machine) -> Result<AuthorizedKeys> {
        AuthorizedKeys::open(
            &self.user,
            self.config.0.as_deref(),
            &machine.planned_files(),
        )
    }
}

/// Saves the keys and gives `done`; a dry run gives `planned` as its comment.
fn conclude(
    machine: &Machine,
    keys: &AuthorizedKeys,
    planned: String,
    done: Outcome,
) -> Result<Outcome> {
    let Some(permit) = machine.permit() else {
        keys.file
            .document
            .plan(&machine.planned_files(), &keys.file.text())?;
        return Ok(Outcome::would_change(planned, Map::new()));
    };
    keys.file.save(permit).map(|()| done)
}

fn present(machine: &Machine, call: &StateCall, asked: Authorization) -> Result<Outcome> {
    let ((name, wanted), user) = (asked.named_keys(machine, call)?, &asked.user);
    let planned = |verb| format!("Key {name} for user {user} is set to be {verb}");
    // An earlier state may be about to add the user.
    if machine.permit().is_none() && asked.lacks_user()? {
        return Ok(Outcome::would_change(planned("added"), Map::new()));
    }
    let mut keys = asked.open(machine)?;
    let (verb, change) = match wanted.iter().map(|key| keys.set(key)).max() {
        Some(KeyEffect::Added) => ("added", "New"),
        Some(KeyEffect::Updated) => ("updated", "Updated"),
        _ => {
            return Ok(Outcome::unchanged(format!(
                "The authorized host key {name} is already present for user {user}"
            )));
        }
    };
    let done = Outcome::changed(
        format!("The authorized host key {name} for user {user} was {verb}"),
        map! { &name => change },
    );
    conclude(machine, &keys, planned(verb), done)
}

fn absent(machine: &Machine, call: &StateCall, asked: Authorization) -> Result<Outcome> {
    let ((name, unwanted), user) = (asked.named_keys(machine, call)?, &asked.user);
    let unchanged = Outcome::unchanged(
        machine
            .permit()
            .map_or("Key is already absent", |_| "Key not present"),
    );
    if asked.lacks_user()? {
        return Ok(unchanged);
    }
    let mut keys = asked.open(machine)?;
    if unwanted.iter().filter(|key| keys.remove(&key.key)).count() == 0 {
        return Ok(unchanged);
    }
    let planned = format!("Key {name} for user {user} is set for removal");
    conclude(
        machine,
        &keys,
        planned,
        Outcome::changed("Key removed", map! { name => "Removed" }),
    )
}

/// Every key is checked before any is removed, so that a typing error locks nobody out.
fn manage(
    machine: &Machine,
    call: &StateCall,
    Manage {
        ssh_keys,
        authorization: asked,
    }: Manage,
) -> Result<Outcome> {
    let listed = ssh_keys
        .iter()
        .map(|text| AuthorizedKey::of(text, &asked.details));
    let (mut wanted, user) = (listed.collect::<Result<Vec<_>>>()?, &asked.user);
    let from_source = asked.keys_in_source(machine, call)?.unwrap_or_default();
    wanted.retain(|key| from_source.iter().all(|other| other.key != key.key));
    wanted.extend(from_source);
    if machine.permit().is_none() && asked.lacks_user()? {
        return Ok(Outcome::would_change(
            format!("The keys of {user} are set to be added"),
            Map::new(),
        ));
    }
    let (mut keys, mut changes) = (asked.open(machine)?, Map::new());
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
            KeyEffect::Unchanged => {}
            KeyEffect::Added => drop(changes.insert(&key.key, "New")),
            KeyEffect::Updated => drop(changes.insert(&key.key, "Updated")),
        }
    }
    if changes.is_empty() {
        return Ok(Outcome::unchanged(format!(
            "The authorized keys of {user} are in the correct state"
        )));
    }
    let lines = String::from_iter(
        changes
            .iter()
            .map(|(key, change)| format!("\n{change}: {key}")),
    );
    let planned = format!("The authorized keys of {user} are set to be changed{lines}");
    conclude(
        machine,
        &keys,
        planned,
        Outcome::changed(
            format!("The authorized keys of {user} were changed"),
            changes,
        ),
    )
}
