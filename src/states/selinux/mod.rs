//! `selinux.*`: the mode, booleans and policy modules.

mod labels;

use std::path::Path;

use anyhow::{Result, bail};

use crate::data::arguments::FromValue;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::system::disk::LastLink;
use crate::system::process::NotThereYet;
use crate::system::selinux;
use crate::system::source::SourceHost;
use crate::{arguments, map, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "selinux.mode", "Sets the mode, now and for later boots.", (), mode),
    state!(Host, "selinux.boolean", "Sets a boolean of the policy.", Boolean, boolean),
    state!(Host, "selinux.module", "Enables or disables a policy module.", SelinuxModule, module),
    state!(Host, "selinux.module_install", "Installs a policy module from a file.", (), |machine, call, ()| install(machine, &module_in(&call.name), &call.name)),
    state!(Host, "selinux.module_remove", "Removes a policy module.", (), |machine, call, ()| remove(machine, &call.name)),
    state!(Host, "selinux.fcontext_policy_present", "Gives a label to the paths that match a pattern.", labels::FileRule, labels::file_rule_present),
    state!(Host, "selinux.fcontext_policy_absent", "Removes the rule for a path pattern.", labels::FileRule, labels::file_rule_absent),
    state!(Host, "selinux.fcontext_policy_applied", "Labels files as the policy says.", labels::Relabelling, labels::applied),
    state!(Host, "selinux.port_policy_present", "Gives a type to a port.", labels::PortRule, labels::port_rule_present),
    state!(Host, "selinux.port_policy_absent", "Removes the rule for a port.", labels::PortRule, labels::port_rule_absent),
];

/// Runs a tool, unless this is a dry run. `done` is a participle.
fn change(
    machine: &Machine,
    words: &[&str],
    (subject, done): (&str, &str),
    changes: Map,
) -> Result<Outcome> {
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(
            format!("{subject} would be {done}"),
            changes,
        ));
    };
    selinux::change(permit, words)?;
    Ok(Outcome::changed(format!("{subject} was {done}"), changes))
}

/// The kernel goes into or out of `Disabled` only at boot.
fn mode(machine: &Machine, call: &StateCall, (): ()) -> Result<Outcome> {
    let wanted = selinux::mode_named(&call.name)?;
    let (now, at_boot) = (selinux::mode(), selinux::mode_at_boot()?);
    let reachable = match (now, wanted) {
        ("Disabled", _) => "Disabled",
        (_, "Disabled") => "Permissive",
        _ => wanted,
    };
    let changes = map! { "old" => if now == reachable { at_boot } else { now }, "new" => wanted };
    let subject = if reachable == wanted {
        "SELinux"
    } else {
        "For the next boot, SELinux"
    };
    let outcome = match machine.permit() {
        _ if now == reachable && at_boot == wanted => {
            Outcome::unchanged(format!("{subject} is already in {wanted} mode"))
        }
        None => Outcome::would_change(format!("{subject} would be set to {wanted} mode"), changes),
        Some(permit) => {
            if now != reachable {
                selinux::set_enforcing(permit, reachable == "Enforcing")?;
            }
            selinux::set_mode_at_boot(permit, wanted)?;
            Outcome::changed(format!("{subject} has been set to {wanted} mode"), changes)
        }
    };
    Ok(match reachable == wanted {
        true => outcome,
        false => outcome.with_warning(format!("SELinux is {reachable} until the next boot")),
    })
}

struct Switch(bool);

impl FromValue for Switch {
    const TYPE_NAME: &'static str = "on or off";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        match value.to_string().to_lowercase().as_str() {
            "1" | "on" | "yes" | "true" | "enabled" => Ok(Self(true)),
            "0" | "off" | "no" | "false" | "disabled" => Ok(Self(false)),
            _ => bail!("'{name}' must be on or off, not '{value}'"),
        }
    }
}

arguments! {
    struct Boolean {
        value: Switch,
        persist: bool = false,
    }
}

fn boolean(
    machine: &Machine,
    call: &StateCall,
    Boolean {
        value: Switch(wanted),
        persist,
    }: Boolean,
) -> Result<Outcome> {
    let (name, word) = (&call.name, |is_on| if is_on { "on" } else { "off" });
    let (now, at_boot) = selinux::boolean(name)?
        .ok_or_else(|| NotThereYet(format!("Boolean {name} is not available")))?;
    let differing = [
        ("State", now != wanted),
        ("Default", persist && at_boot != wanted),
    ]
    .into_iter()
    .filter(|(_, differs)| *differs);
    let changes = Map::from_iter(
        differing.map(|(key, _)| (key, map! { "old" => word(!wanted), "new" => word(wanted) })),
    );
    if changes.is_empty() {
        return Ok(Outcome::unchanged("Boolean is in the correct state"));
    }
    let words = Vec::from_iter(
        ["setsebool"]
            .into_iter()
            .chain(persist.then_some("-P"))
            .chain([name, word(wanted)]),
    );
    change(
        machine,
        &words,
        (
            &format!("Boolean {name}"),
            &format!("set to {}", word(wanted)),
        ),
        changes,
    )
}

arguments! {
    struct SelinuxModule {
        module_state: Option<Switch>,
        install: bool = false,
        source: Option<String>,
        remove: bool = false,
        version: String = "any",
    }
}

fn module(machine: &Machine, call: &StateCall, wanted: SelinuxModule) -> Result<Outcome> {
    let name = &call.name;
    if wanted.install && wanted.remove {
        bail!("Cannot install and remove at the same time");
    } else if wanted.version != "any" {
        bail!("'version' cannot be checked: policy modules have had no version since semodule 2.4");
    } else if wanted.remove {
        return remove(machine, name);
    }
    let mut changes = Map::new();
    if wanted.install {
        let outcome = install(machine, name, wanted.source.as_ref().unwrap_or(name))?;
        if !outcome.changes.is_empty()
            && (machine.permit().is_none() || wanted.module_state.is_none())
        {
            return Ok(outcome);
        }
        changes = outcome.changes;
    }
    let is_enabled = selinux::module(name)?
        .ok_or_else(|| NotThereYet(format!("Module {name} is not available")))?;
    if is_enabled == wanted.module_state.is_none_or(|Switch(is_on)| is_on) {
        return Ok(Outcome::changed(
            format!("Module {name} is in the desired state"),
            changes,
        ));
    }
    let (option, done) = if is_enabled {
        ("--disable", "disabled")
    } else {
        ("--enable", "enabled")
    };
    changes.insert(name, done);
    change(
        machine,
        &["semodule", option, name],
        (&format!("Module {name}"), done),
        changes,
    )
}

fn module_in(file: &str) -> String {
    let name = Path::new(file)
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    name.split('.').next().unwrap_or_default().to_owned()
}

fn install(machine: &Machine, name: &str, file: &str) -> Result<Outcome> {
    if !Path::new(file).is_file() {
        bail!(NotThereYet(format!("There is no policy module at {file}")));
    }
    let rewritten = machine.planned_files().at(file.as_ref(), LastLink::Follow);
    if rewritten.is_none() && selinux::has_module_of(file.as_ref(), &module_in(file))? {
        return Ok(Outcome::unchanged(format!(
            "Module {name} is already installed"
        )));
    }
    change(
        machine,
        &["semodule", "--install", file],
        (&format!("Module {name}"), "installed"),
        map! { name => "installed" },
    )
}

fn remove(machine: &Machine, name: &str) -> Result<Outcome> {
    if selinux::module(name)?.is_none() {
        return Ok(Outcome::unchanged(format!(
            "Module {name} is not installed"
        )));
    }
    change(
        machine,
        &["semodule", "--remove", name],
        (&format!("Module {name}"), "removed"),
        map! { name => "removed" },
    )
}
