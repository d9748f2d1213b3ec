//! `ini.*`: options and sections of INI files.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::file::preview;
use crate::data::arguments::FromValue;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::system::files::disclosure::Disclosure;
use crate::system::files::ini::{Ini, IniFormat, TOP, conceal, transition};
use crate::system::paths;
use crate::system::source::SourceHost;
use crate::{arguments, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "ini.options_present", "These options, with these values.", OptionsPresent, options_present),
    state!(Host, "ini.options_absent", "None of these options.", Options, options_absent),
    state!(Host, "ini.sections_present", "These sections, be they empty.", Sections, sections_present),
    state!(Host, "ini.sections_absent", "None of these sections.", Sections, sections_absent),
];

arguments! {
    struct IniFile {
        format: IniFormat,
        no_spaces: bool = false,
        show_changes: Disclosure,
    }
}

arguments! {
    struct Options {
        sections: Option<Map>,
        file: IniFile,
    }
}

arguments! {
    struct OptionsPresent {
        options: Options,
        strict: bool = false,
    }
}

arguments! {
    struct Sections {
        sections: Option<SectionNames>,
        file: IniFile,
    }
}

/// A list, or the keys of a mapping.
#[derive(Default)]
struct SectionNames(Vec<String>);

impl FromValue for SectionNames {
    const TYPE_NAME: &'static str = "list";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        match value {
            Value::Map(sections) => Ok(Self(sections.keys().map(Value::to_string).collect())),
            other => Vec::from_value(name, other).map(Self),
        }
    }
}

impl IniFile {
    fn settle(
        &self,
        machine: &Machine,
        call: &StateCall,
        edit: impl FnOnce(&mut Ini) -> Result<Map>,
    ) -> Result<Outcome> {
        let planned = machine.planned_files();
        let mut ini = Ini::open(
            paths::expand_user(&call.name).as_ref(),
            &self.format,
            &planned,
        )?;
        let mut changes = edit(&mut ini)?;
        let (Some(edited), document) = (ini.edited(!self.no_spaces), &ini.document) else {
            return Ok(Outcome::unchanged("No anomaly detected"));
        };
        if let Some(stand_in) = self.show_changes.stand_in(document.secrecy) {
            changes
                .values_mut()
                .for_each(|change| conceal(change, stand_in));
        }
        let Some(permit) = machine.permit() else {
            document.plan(&planned, &edited)?;
            // As in Salt, a dry run has its findings in the comment.
            let lines = changes
                .iter()
                .map(|(name, change)| format!("Would change {name}: {change}"));
            return Ok(Outcome {
                previews: vec![preview::of_edit(document, &edited, self.show_changes)],
                ..Outcome::would_change(Vec::from_iter(lines).join("\n"), Map::new())
            });
        };
        document.save(permit, &edited)?;
        Ok(Outcome::changed("Changes take effect", changes))
    }
}

fn options_present(machine: &Machine, call: &StateCall, asked: OptionsPresent) -> Result<Outcome> {
    let wanted = asked.options.sections.unwrap_or_default();
    asked.options.file.settle(machine, call, |ini| {
        let before = (asked.strict && !wanted.is_empty()).then(|| ini.to_map());
        let mut changes = ini.update(&wanted)?;
        if let Some(before) = before {
            remove_others(ini, &before, &wanted, &mut changes);
        }
        Ok(changes)
    })
}

fn remove_others(ini: &mut Ini, before: &Map, wanted: &Map, changes: &mut Map) {
    // YAML may have made a number of a name.
    let wanted: HashMap<_, _> = wanted
        .iter()
        .map(|entry| (entry.0.to_string(), entry))
        .collect();
    for (name, old) in before {
        let name = name.to_string();
        match (old.as_map(), wanted.get(&name).copied()) {
            (Some(options), Some((section, Value::Map(kept)))) => {
                let kept: HashSet<_> = kept.keys().map(Value::to_string).collect();
                for key in options
                    .keys()
                    .map(Value::to_string)
                    .filter(|key| !kept.contains(key))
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
fn options_absent(machine: &Machine, call: &StateCall, asked: Options) -> Result<Outcome> {
    asked.file.settle(machine, call, |ini| {
        let mut changes = Map::new();
        for (name, keys) in asked.sections.iter().flatten() {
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

fn sections_present(machine: &Machine, call: &StateCall, asked: Sections) -> Result<Outcome> {
    let wanted = asked
        .sections
        .unwrap_or_default()
        .0
        .into_iter()
        .map(|name| (name, Map::new()))
        .collect();
    asked.file.settle(machine, call, |ini| ini.update(&wanted))
}

fn sections_absent(machine: &Machine, call: &StateCall, asked: Sections) -> Result<Outcome> {
    let unwanted = asked.sections.unwrap_or_default().0;
    asked.file.settle(machine, call, |ini| {
        Ok(unwanted
            .iter()
            .filter_map(|name| Some((name, ini.remove_section(name)?)))
            .collect())
    })
}
