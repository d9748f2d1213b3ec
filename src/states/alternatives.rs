//! `alternatives.*`: which of several programs a common name leads to.

use anyhow::{Context, Result, bail};

use crate::data::Map;
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::system::alternatives::{Alternative, update};
use crate::system::process::NotThereYet;
use crate::{arguments, map, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "alternatives.install", "Registers a path for a name.", AlternativeInstall, install),
    state!(Host, "alternatives.remove", "Unregisters a path.", AlternativeChoice, remove),
    state!(Host, "alternatives.set", "Chooses the path for a name.", AlternativeChoice, set),
    state!(Host, "alternatives.auto", "Lets priority choose the path.", (), auto),
];

arguments! {
    struct AlternativeInstall {
        link: String,
        path: String,
        priority: i64,
    }
}

arguments! {
    struct AlternativeChoice {
        path: String,
    }
}

fn install(machine: &Machine, call: &StateCall, arguments: AlternativeInstall) -> Result<Outcome> {
    let (
        name,
        AlternativeInstall {
            link,
            path,
            priority,
        },
    ) = (&call.name, arguments);
    if Alternative::read(name)?.priority(&path) == Some(priority) {
        return Ok(Outcome::unchanged(format!(
            "Alternative {path} for {name} is already registered"
        )));
    }
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(
            format!("Alternative will be set for {name} to {path} with priority {priority}"),
            Map::new(),
        ));
    };
    update(
        permit,
        &["--install", &link, name, &path, &priority.to_string()],
    )
    .with_context(|| format!("Alternative for {name} not installed"))?;
    let comment = match Alternative::read(name)?.current.as_ref() == Some(&path) {
        true => format!("Alternative for {name} set to path {path} with priority {priority}"),
        false => format!(
            "Alternative {path} for {name} registered with priority {priority} and not set to default"
        ),
    };
    Ok(Outcome::changed(
        comment,
        map! { "name" => name, "link" => link, "path" => path, "priority" => priority },
    ))
}

fn remove(
    machine: &Machine,
    call: &StateCall,
    AlternativeChoice { path }: AlternativeChoice,
) -> Result<Outcome> {
    let name = &call.name;
    let alternative = Alternative::read(name)?;
    if !alternative.offers(&path) {
        return Ok(Outcome::unchanged(match alternative.current {
            Some(current) => {
                format!(
                    "Alternative {path} for {name} is not registered; the name leads to {current}"
                )
            }
            None => format!("Alternative for {name} doesn't exist"),
        }));
    }
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(
            format!("Alternative for {name} will be removed"),
            Map::new(),
        ));
    };
    update(permit, &["--remove", name, &path])?;
    let current = Alternative::read(name)?.current;
    let fallback = current
        .as_ref()
        .map(|current| format!(". Falling back to path {current}"))
        .unwrap_or_default();
    Ok(Outcome::changed(
        format!("Alternative for {name} removed{fallback}"),
        map! { "path" => current },
    ))
}

fn set(
    machine: &Machine,
    call: &StateCall,
    AlternativeChoice { path }: AlternativeChoice,
) -> Result<Outcome> {
    let name = &call.name;
    let alternative = Alternative::read(name)?;
    if alternative.current.as_ref() == Some(&path) {
        return Ok(Outcome::unchanged(format!(
            "Alternative for {name} already set to {path}"
        )));
    }
    if !alternative.offers(&path) {
        bail!(NotThereYet(format!(
            "Alternative {path} for {name} doesn't exist"
        )));
    }
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(
            format!("Alternative for {name} will be set to path {path}"),
            Map::new(),
        ));
    };
    update(permit, &["--set", name, &path])?;
    Ok(Outcome::changed(
        format!("Alternative for {name} set to path {path}"),
        map! { "path" => path },
    ))
}

fn auto(machine: &Machine, call: &StateCall, (): ()) -> Result<Outcome> {
    let name = &call.name;
    if Alternative::read(name)?.is_automatic() {
        return Ok(Outcome::unchanged(format!("{name} already in auto mode")));
    }
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(
            format!("{name} will be put in auto mode"),
            Map::new(),
        ));
    };
    let said = update(permit, &["--auto", name])?;
    Ok(Outcome::changed(
        format!("{name} was put in auto mode"),
        map! { "result" => said },
    ))
}
