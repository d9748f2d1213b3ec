//! `ini.*`: options and sections of INI files.

use anyhow::Result;

use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::modules::ini::{Ini, TOP, transition};
use crate::system::paths;

const ARGUMENTS: &str = "sections separator encoding";

pub const STATES: &[State] = &[
    State::host(
        "ini.options_present",
        "These options, with these values.",
        "sections separator encoding strict no_spaces",
        options_present,
    ),
    State::host(
        "ini.options_absent",
        "None of these options.",
        ARGUMENTS,
        options_absent,
    ),
    State::host(
        "ini.sections_present",
        "These sections, be they empty.",
        ARGUMENTS,
        sections_present,
    ),
    State::host(
        "ini.sections_absent",
        "None of these sections.",
        ARGUMENTS,
        sections_absent,
    ),
];

fn settle(call: &StateCall, edit: impl FnOnce(&mut Ini) -> Result<Map>) -> Result<Outcome> {
    let mut ini = Ini::open(paths::expand_user(&call.name).as_ref(), &call.params)?;
    let changes = edit(&mut ini)?;
    Ok(if changes.is_empty() {
        Outcome::unchanged("No anomaly detected")
    } else if call.test {
        // As in Salt, a dry run has its findings in the comment.
        let lines = changes
            .iter()
            .map(|(name, change)| format!("Would change {name}: {change}"));
        Outcome::would_change(Vec::from_iter(lines).join("\n"), Map::new())
    } else {
        ini.save()?;
        Outcome::changed("Changes take effect", changes)
    })
}

fn options_present(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let wanted = call.params.map("sections")?.cloned().unwrap_or_default();
    settle(call, |ini| {
        let before = ini.to_map();
        let mut changes = ini.update(&wanted)?;
        if call.params.flag("strict", false) && !wanted.is_empty() {
            remove_others(ini, &before, &wanted, &mut changes);
        }
        Ok(changes)
    })
}

fn remove_others(ini: &mut Ini, before: &Map, wanted: &Map, changes: &mut Map) {
    // YAML may have made a number of a name.
    fn find<'a>(map: &'a Map, name: &str) -> Option<(&'a Value, &'a Value)> {
        map.iter().find(|(key, _)| key.to_string() == name)
    }
    for (name, old) in before {
        let name = name.to_string();
        match (old.as_map(), find(wanted, &name)) {
            (Some(options), Some((section, Value::Map(kept)))) => {
                for key in options
                    .keys()
                    .map(Value::to_string)
                    .filter(|key| find(kept, key).is_none())
                {
                    let removal = transition(ini.remove_option(&name, &key), Value::Null);
                    if let Value::Map(inner) = changes.entry(section).or_insert(Map::new().into()) {
                        inner.insert(key, removal);
                    }
                }
            }
            (Some(_), None) => {
                drop(changes.insert(&name, transition(ini.remove_section(&name), Value::Null)))
            }
            (None, None) => drop(changes.insert(
                &name,
                transition(ini.remove_option(TOP, &name), Value::Null),
            )),
            (_, Some(_)) => {}
        }
    }
}

/// A section lists its keys; a name with no list is an option at the top.
fn options_absent(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let unwanted = call.params.map("sections")?;
    settle(call, |ini| {
        let mut changes = Map::new();
        for (name, keys) in unwanted.into_iter().flatten() {
            let keys: Vec<&Value> = match keys {
                Value::List(keys) => keys.iter().collect(),
                Value::Map(options) => options.keys().collect(),
                _ => {
                    changes.extend(
                        ini.remove_option(TOP, &name.to_string())
                            .map(|value| (name, value)),
                    );
                    continue;
                }
            };
            let section = match name.to_string() {
                section if name.is_null() || section == "DEFAULT_IMPLICIT" => TOP.to_owned(),
                section => section,
            };
            let removed = keys
                .into_iter()
                .filter_map(|key| Some((key, ini.remove_option(&section, &key.to_string())?)));
            changes.extend(
                Some(Map::from_iter(removed))
                    .filter(|removed| !removed.is_empty())
                    .map(|removed| (name, removed)),
            );
        }
        Ok(changes)
    })
}

/// A list, or the keys of a mapping.
fn section_names(call: &StateCall) -> Result<Vec<String>> {
    match call.params.get("sections") {
        Some(Value::Map(sections)) => Ok(sections.keys().map(Value::to_string).collect()),
        _ => call.params.texts("sections"),
    }
}

fn sections_present(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let wanted = section_names(call)?
        .into_iter()
        .map(|name| (name, Map::new()))
        .collect();
    settle(call, |ini| ini.update(&wanted))
}

fn sections_absent(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let unwanted = section_names(call)?;
    settle(call, |ini| {
        Ok(unwanted
            .iter()
            .filter_map(|name| Some((name, ini.remove_section(name)?)))
            .collect())
    })
}
