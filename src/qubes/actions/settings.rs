//! The properties that `qvm.prefs` sets, and that `qvm.present` and `qvm.clone` give a new qube.

use std::fmt::Display;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;

use super::QubeJob;
use super::pci::{self, PciDevices};
use super::step::refuse_near_miss;
use crate::data::arguments::Declared;
use crate::data::{Map, Value};
use crate::qubes::properties::{READ_ONLY, SETTABLE, stored_form, type_of};
use crate::qubes::{Property, PropertyType, Qube};

/// How a property that follows its default is written, both in a state and in a listing.
const DEFAULT: &str = "*default*";

/// The keys that the original knows, in the order in which it applies them. Trees rely on that order
/// (`virt_mode` comes before `pcidevs`), so other properties come after.
#[rustfmt::skip]
const ORDER: [&str; 28] = [
    "autostart", "debug", "default_user", "default_dispvm", "devices_denied", "management_dispvm", "guivm",
    "audiovm", "template_for_dispvms", "virt_mode", "label", "backup_timestamp", "include_in_backups",
    "installed_by_rpm", "ip", "kernel", "kernelopts", "mac", "maxmem", "memory", "netvm", "pci_strictreset",
    "pcidevs", "provides_network", "template", "qrexec_timeout", "updateable", "vcpus",
];

const OLD_NAMES: [(&str, &str); 2] = [
    ("last_backup", "backup_timestamp"),
    ("dispvm_allowed", "template_for_dispvms"),
];

pub(super) fn property_name(key: &str) -> String {
    let name = key.replace('-', "_");
    let old = OLD_NAMES.iter().find(|(old, _)| *old == name);
    old.map_or(name, |(_, new)| (*new).to_owned())
}

pub(super) fn rank(key: &str) -> usize {
    let position = ORDER.iter().position(|&known| known == key);
    position.unwrap_or(ORDER.len())
}

pub(super) fn line(key: &str, value: impl Display) -> String {
    format!("{key:<19}: {value}")
}

pub(super) fn shown(property: &Property) -> Value {
    match property.kind {
        _ if property.is_default => DEFAULT.into(),
        PropertyType::Bool => (property.value == "True").into(),
        PropertyType::Int => property.value.parse::<i64>().ok().into(),
        PropertyType::Qube if property.value.is_empty() => Value::Null,
        _ => property.value.as_str().into(),
    }
}

/// By their names in qubesd, in the order in which they are set.
pub(super) struct Settings(IndexMap<String, Value>);

impl Settings {
    /// `arguments` are the action's others, of which a key may be a misspelling.
    pub fn read(
        given: &Map,
        arguments: &[Declared],
        has_argument: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let named =
            |(key, value): (&Value, &Value)| (property_name(&key.to_string()), value.clone());
        let mut wanted: IndexMap<_, _> = given.iter().map(named).collect();
        wanted.sort_by(|one, _, other, _| rank(one).cmp(&rank(other)));

        let mut known = vec![pci::DEVICES, pci::STRICT_RESET, "flags"];
        known.extend(SETTABLE.iter().map(|(name, _)| *name));
        known.extend(OLD_NAMES.map(|(old, _)| old));
        known.extend(
            arguments
                .iter()
                .filter(|it| it.is_named())
                .map(|it| it.name),
        );
        for (key, value) in &wanted {
            ensure!(
                !READ_ONLY.contains(&key.as_str()),
                "the property '{key}' cannot be set"
            );
            match type_of(key) {
                Some(_) if value.as_str() == Some(DEFAULT) => {}
                Some(kind) => drop(stored_form(key, kind, value).with_context(|| cannot_set(key))?),
                None if [pci::DEVICES, pci::STRICT_RESET].contains(&key.as_str()) => {}
                None => refuse_near_miss(&no_property(key), key, &known, |meant| {
                    wanted.contains_key(&property_name(meant)) || has_argument(meant)
                })?,
            }
        }
        let settings = Self(wanted);
        settings.pci_devices()?;
        Ok(settings)
    }

    fn pci_devices(&self) -> Result<PciDevices> {
        PciDevices::read(self.0.get(pci::DEVICES), self.0.get(pci::STRICT_RESET))
    }

    pub fn apply(&self, job: &mut QubeJob) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let (name, qube) = (job.name, job.qube()?);
        let properties = job.editor.properties(name)?;
        for (key, value) in &self.0 {
            match (key.as_str(), properties.get(key)) {
                (pci::STRICT_RESET, _) if self.0.contains_key(pci::DEVICES) => {}
                (pci::DEVICES | pci::STRICT_RESET, _) => self.pci_devices()?.apply(job, &qube)?,
                (_, Some(property)) if key != "name" => {
                    set(job, key, property, value).with_context(|| cannot_set(key))?
                }
                // R4.2 lacks this one, and its `qvm.prefs` ignores it.
                _ if ORDER.contains(&key.as_str()) && key != "devices_denied" => bail!(
                    "'{name}' is of class {}, which has no property '{key}'",
                    qube.class
                ),
                _ => job.warn(ignored(name, key)),
            }
        }
        Ok(())
    }

    /// For a qube that exists. Most properties are only its first values, but one that connects it
    /// to another qube must hold. Such a link is cut if none is wanted, and never made.
    pub fn hold_against(&self, job: &mut QubeJob, qube: &Qube) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let properties = job.editor.properties(&qube.name)?;
        for (key, value) in &self.0 {
            match properties.get(key).filter(|_| key != "name") {
                Some(_) if job.left_to_prefs.contains(key) => {}
                Some(current) if current.kind == PropertyType::Qube && key != "template" => {
                    match wanted(key, current, value)?.value {
                        same if same == current.value => {}
                        none if none.is_empty() => {
                            set(job, key, current, value).with_context(|| cannot_set(key))?
                        }
                        other => bail!(
                            "the {key} of '{}' is '{}', not '{other}'; to change it in a qube that exists, use qvm.prefs",
                            qube.name,
                            current.value
                        ),
                    }
                }
                Some(current) if wanted(key, current, value)?.value != current.value => {
                    job.warn(format!(
                        "the {key} of '{}' is '{}', not '{value}'; only qvm.prefs changes a qube that exists",
                        qube.name, current.value
                    ));
                }
                None if !ORDER.contains(&key.as_str()) => job.warn(ignored(&qube.name, key)),
                _ => {}
            }
        }
        Ok(())
    }
}

fn no_property(key: &str) -> String {
    format!("a qube has no property '{key}'")
}

fn ignored(qube: &str, key: &str) -> String {
    format!("'{qube}' has no property '{key}' to set; it was ignored")
}

fn cannot_set(key: &str) -> String {
    format!("cannot set {key}")
}

fn wanted(key: &str, current: &Property, value: &Value) -> Result<Property> {
    let is_default = value.as_str() == Some(DEFAULT);
    Ok(Property {
        is_default,
        kind: current.kind,
        value: match is_default {
            true => current.value.clone(),
            false => stored_form(key, current.kind, value)?,
        },
    })
}

fn set(job: &mut QubeJob, key: &str, current: &Property, value: &Value) -> Result<()> {
    let (name, wanted) = (job.name, wanted(key, current, value)?);
    if wanted == *current {
        job.skip(line(key, shown(current)));
        return Ok(());
    }
    let new = (!wanted.is_default).then_some(wanted.value.as_str());
    job.editor.set_property(name, key, new)?;
    job.changed(key, shown(current), shown(&wanted));
    if current.is_default {
        job.particular(&format!("default {key}"), &current.value);
    }
    if key == "template" && job.editor.defers_move(name) {
        let template = &wanted.value;
        job.say(format!(
            "'{name}' is to move to '{template}' once that has succeeded."
        ));
    }
    Ok(())
}
