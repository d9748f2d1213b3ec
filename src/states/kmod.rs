//! `kmod.present` and `kmod.absent`.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use crate::data::Map;
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::system::{Permit, kmod};
use crate::{arguments, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "kmod.present", "Loads kernel modules, and with `persist` at each boot.", Modules, present),
    state!(Host, "kmod.absent", "Unloads kernel modules.", KernelModuleAbsent, absent),
];

arguments! {
    struct Modules {
        mods: Option<Vec<String>>,
        persist: bool = false,
    }
}

arguments! {
    struct KernelModuleAbsent {
        modules: Modules,
        comment: bool = true,
    }
}

impl Modules {
    fn names(&self, call: &StateCall) -> Result<Vec<String>> {
        let names = self
            .mods
            .as_deref()
            .unwrap_or(std::slice::from_ref(&call.name));
        names.iter().map(|name| kmod::canonical(name)).collect()
    }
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

fn present(machine: &Machine, call: &StateCall, modules: Modules) -> Result<Outcome> {
    let persist = modules.persist;
    let (loaded, persistent) = (kmod::loaded()?, kmod::persistent()?);
    let (mut there, mut missing, mut unavailable) = (Vec::new(), Vec::new(), Vec::new());
    for module in modules.names(call)? {
        if loaded.contains(&module) && (!persist || persistent.contains(&module)) {
            there.push(module);
            continue;
        }
        match kmod::file_of(&module)?.as_deref() {
            Some("(builtin)") => there.push(module),
            // An earlier state of the real run may install it.
            None if machine.permit().is_some() => unavailable.push(module),
            _ => missing.push(module),
        }
    }
    if !unavailable.is_empty() {
        bail!(statement(&unavailable, "unavailable"));
    }
    let mut outcome = change(machine, &missing, ("load", "Loaded"), |permit, module| {
        kmod::load(permit, module, persist)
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

fn absent(
    machine: &Machine,
    call: &StateCall,
    KernelModuleAbsent { modules, comment }: KernelModuleAbsent,
) -> Result<Outcome> {
    let (persist, wanted) = (modules.persist, modules.names(call)?);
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
    Ok(change(
        machine,
        &unwanted,
        ("remove", "Removed"),
        |permit, module| kmod::remove(permit, module, persist, comment),
    ))
}

fn change(
    machine: &Machine,
    modules: &[String],
    (verb, done): (&str, &str),
    act: impl Fn(Permit, &str) -> Result<BTreeSet<String>>,
) -> Outcome {
    if modules.is_empty() {
        return Outcome::unchanged("");
    }
    let Some(permit) = machine.permit() else {
        return Outcome::would_change(
            statement(modules, &format!("set to be {}", done.to_lowercase())),
            Map::new(),
        );
    };
    let mut changes = Map::new();
    for module in modules {
        let failure = match act(permit, module) {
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
