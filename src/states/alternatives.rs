//! `alternatives.*`: which of several programs a common name leads to.

use anyhow::{Context, Result, bail};

use crate::data::Map;
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::map;
use crate::modules::alternatives::{Alternative, update};

pub const STATES: &[State] = &[
    State::host(
        "alternatives.install",
        "Registers a path for a name.",
        "link path priority",
        install,
    ),
    State::host("alternatives.remove", "Unregisters a path.", "path", remove),
    State::host(
        "alternatives.set",
        "Chooses the path for a name.",
        "path",
        set,
    ),
    State::host(
        "alternatives.auto",
        "Lets priority choose the path.",
        "",
        auto,
    ),
];

fn install(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let (name, link, path) = (
        &call.name,
        call.params.required_text("link")?,
        call.params.required_text("path")?,
    );
    let priority = call
        .params
        .int("priority")?
        .context("'priority' is required")?;
    if Alternative::read(name)?.offers(&path) {
        return Ok(Outcome::unchanged(format!(
            "Alternative {path} for {name} is already registered"
        )));
    }
    if call.test {
        return Ok(Outcome::would_change(
            format!("Alternative will be set for {name} to {path} with priority {priority}"),
            Map::new(),
        ));
    }
    let installing = update(&["--install", &link, name, &path, &priority.to_string()]);
    installing
        .output(crate::system::Permit::unconverted())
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

fn remove(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let (name, path) = (&call.name, call.params.required_text("path")?);
    let alternative = Alternative::read(name)?;
    if !alternative.offers(&path) {
        return Ok(Outcome::unchanged(match alternative.current {
            Some(current) => {
                format!("Alternative for {name} is set to it's default path {current}")
            }
            None => format!("Alternative for {name} doesn't exist"),
        }));
    }
    if call.test {
        return Ok(Outcome::would_change(
            format!("Alternative for {name} will be removed"),
            Map::new(),
        ));
    }
    update(&["--remove", name, &path]).output(crate::system::Permit::unconverted())?;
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

fn set(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let (name, path) = (&call.name, call.params.required_text("path")?);
    let alternative = Alternative::read(name)?;
    if alternative.current.as_ref() == Some(&path) {
        return Ok(Outcome::unchanged(format!(
            "Alternative for {name} already set to {path}"
        )));
    }
    if !alternative.offers(&path) {
        bail!("Alternative {path} for {name} doesn't exist");
    }
    if call.test {
        return Ok(Outcome::would_change(
            format!("Alternative for {name} will be set to path {path}"),
            Map::new(),
        ));
    }
    update(&["--set", name, &path]).output(crate::system::Permit::unconverted())?;
    Ok(Outcome::changed(
        format!("Alternative for {name} set to path {path}"),
        map! { "path" => path },
    ))
}

fn auto(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let name = &call.name;
    if Alternative::read(name)?.is_automatic() {
        return Ok(Outcome::unchanged(format!("{name} already in auto mode")));
    }
    if call.test {
        return Ok(Outcome::would_change(
            format!("{name} will be put in auto mode"),
            Map::new(),
        ));
    }
    let said = update(&["--auto", name]).output(crate::system::Permit::unconverted())?;
    Ok(Outcome::changed("", map! { "result" => said.trim_end() }))
}
