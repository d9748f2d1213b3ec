//! `kmod.present` and `kmod.absent`.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use crate::data::Map;
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::modules::kmod;

pub const STATES: &[State] = &[
    State::host(
        "kmod.present",
        "Loads kernel modules, and with `persist` at each boot.",
        "mods persist",
        present,
    ),
    State::host(
        "kmod.absent",
        "Unloads kernel modules.",
        "mods persist comment",
        absent,
    ),
];

fn modules(call: &StateCall) -> Result<Vec<String>> {
    let names = if call.params.get("mods").is_some() {
        call.params.texts("mods")?
    } else {
        vec![call.name.clone()]
    };
    names.iter().map(|name| kmod::canonical(name)).collect()
}

/// "module a" or "modules a, b", with the verb that goes with it.
fn phrase(modules: &[String]) -> (String, &'static str) {
    match modules {
        [only] => (format!("module {only}"), "is"),
        _ => (format!("modules {}", modules.join(", ")), "are"),
    }
}

fn statement(modules: &[String], predicate: &str) -> String {
    let (subject, verb) = phrase(modules);
    format!("Kernel {subject} {verb} {predicate}")
}

fn present(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let persist = call.params.flag("persist", false);
    let (loaded, persistent) = (kmod::loaded()?, kmod::persistent()?);
    let (mut there, mut missing, mut unavailable) = (Vec::new(), Vec::new(), Vec::new());
    for module in modules(call)? {
        if loaded.contains(&module) && (!persist || persistent.contains(&module)) {
            there.push(module);
            continue;
        }
        match kmod::file_of(&module)?.as_deref() {
            Some("(builtin)") => there.push(module),
            // An earlier state of the real run may install it.
            None if !call.test => unavailable.push(module),
            _ => missing.push(module),
        }
    }
    if !unavailable.is_empty() {
        bail!(statement(&unavailable, "unavailable"));
    }
    let mut outcome = change(call, &missing, ("load", "Loaded"), |module| {
        kmod::load(module, persist)
    });
    if !there.is_empty() {
        outcome.comment = format!(
            "{}\n{}",
            statement(&there, "already present"),
            outcome.comment
        )
        .trim_end()
        .to_owned();
    }
    Ok(outcome)
}

fn absent(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let (persist, wanted) = (call.params.flag("persist", false), modules(call)?);
    let mut there = kmod::loaded()?;
    if persist {
        there.extend(kmod::persistent()?);
    }
    let unwanted = Vec::from_iter(
        wanted
            .iter()
            .filter(|module| there.contains(*module))
            .cloned(),
    );
    if unwanted.is_empty() {
        return Ok(Outcome::unchanged(statement(&wanted, "already removed")));
    }
    Ok(change(call, &unwanted, ("remove", "Removed"), |module| {
        kmod::remove(module, persist, call.params.flag("comment", true))
    }))
}

fn change(
    call: &StateCall,
    modules: &[String],
    (verb, done): (&str, &str),
    act: impl Fn(&str) -> Result<BTreeSet<String>>,
) -> Outcome {
    if modules.is_empty() {
        return Outcome::unchanged("");
    }
    if call.test {
        return Outcome::would_change(
            statement(modules, &format!("set to be {}", done.to_lowercase())),
            Map::new(),
        );
    }
    let mut changes = Map::new();
    for module in modules {
        let failure = match act(module) {
            Ok(affected) if affected.is_empty() && !changes.contains(module) => {
                "nothing changed".to_owned()
            }
            Ok(affected) => {
                changes.extend(affected.into_iter().map(|name| (name, done.to_lowercase())));
                continue;
            }
            Err(error) => format!("{error:#}"),
        };
        return Outcome::failed(format!(
            "Failed to {verb} kernel module {module}: {failure}"
        ))
        .with_changes(changes);
    }
    Outcome::changed(format!("{done} kernel {}", phrase(modules).0), changes)
}
