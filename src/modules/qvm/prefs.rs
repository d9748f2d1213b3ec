//! A qube's properties.

use std::net::Ipv6Addr;

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;

use super::{Action, Job, devices};
use crate::data::Value;
use crate::qubes::{Property, PropertyType, Qube};

pub const PREFS: Action = Action {
    arguments: "**",
    changes_key: Some("qvm.create"),
    ..Action::new("qvm.prefs", "Set a qube's properties, or list them", prefs)
};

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

type Properties = IndexMap<String, Property>;

fn prefs(job: &mut Job) -> Result<()> {
    let qube = job.qube()?;
    let properties = job.editor.properties(job.name)?;
    let mut asked = job.params.texts("get")?;
    asked.extend(job.params.rest.iter().map(ToString::to_string));
    let wanted = wanted(job)?;
    let action = job.params.text("action")?;
    if !asked.is_empty() || wanted.is_empty() || matches!(action.as_deref(), Some("get" | "gry")) {
        let keys = asked
            .iter()
            .map(|key| property_name(key))
            .chain(wanted.into_keys())
            .collect();
        return list(job, &qube, &properties, keys);
    }

    for (key, value) in &wanted {
        match (key.as_str(), properties.get(key)) {
            ("pcidevs", _) => {
                devices::add_pci(job, &qube, value, wanted.get("pci_strictreset").copied())?
            }
            ("pci_strictreset", _) if wanted.contains_key("pcidevs") => {}
            ("pci_strictreset", _) => devices::check_strict_reset(job, &qube, value)?,
            (_, Some(property)) if key != "name" => {
                set(job, key, property, value).with_context(|| format!("cannot set {key}"))?
            }
            // R4.2 lacks this one, and its `qvm.prefs` ignores it.
            _ if ORDER.contains(&key.as_str()) && key != "devices_denied" => {
                bail!(
                    "'{}' is of class {}, which has no property '{key}'",
                    job.name,
                    qube.class
                )
            }
            _ => job.warn(format!(
                "'{}' has no property '{key}' to set; it was ignored",
                job.name
            )),
        }
    }
    Ok(())
}

fn property_name(key: &str) -> String {
    match key.replace('-', "_").as_str() {
        "last_backup" => "backup_timestamp",
        "dispvm_allowed" => "template_for_dispvms",
        name => name,
    }
    .to_owned()
}

fn rank(key: &str) -> usize {
    ORDER
        .iter()
        .position(|&known| known == key)
        .unwrap_or(ORDER.len())
}

fn wanted<'a>(job: &Job<'a>) -> Result<IndexMap<String, &'a Value>> {
    let is_control = |key: &Value| matches!(key.as_str(), Some("get" | "set" | "action" | "flags"));
    let mut given: Vec<_> = job
        .params
        .named
        .iter()
        .filter(|(key, _)| !is_control(key))
        .collect();
    for item in job.params.list("set") {
        given.extend(
            item.as_map()
                .with_context(|| format!("'set' holds '{item}' instead of 'property: value'"))?,
        );
    }
    let mut wanted: IndexMap<_, _> = given
        .into_iter()
        .map(|(key, value)| (property_name(&key.to_string()), value))
        .collect();
    wanted.sort_by(|one, _, other, _| rank(one).cmp(&rank(other)));
    Ok(wanted)
}

pub(super) fn line(key: &str, value: impl std::fmt::Display) -> String {
    format!("{key:<19}: {value}")
}

fn list(job: &mut Job, qube: &Qube, properties: &Properties, mut keys: Vec<String>) -> Result<()> {
    if keys.is_empty() {
        keys.extend(properties.keys().cloned());
        if properties.contains_key("virt_mode") {
            keys.extend(["pci_strictreset".to_owned(), "pcidevs".to_owned()]);
        }
    }
    keys.sort_by_key(|key| rank(key));
    for key in &keys {
        match (key.as_str(), properties.get(key)) {
            (_, Some(property)) => job.say(line(key, shown(property))),
            ("pcidevs", _) => job.say(line(
                key,
                devices::ports(&devices::required_pci(job, qube)?),
            )),
            ("pci_strictreset", _) => job.say(line(
                key,
                Value::from(devices::all_reset_strictly(&devices::required_pci(
                    job, qube,
                )?)),
            )),
            _ => job.answer(false, line(key, "Invalid key!")),
        }
    }
    Ok(())
}

fn set(job: &mut Job, key: &str, current: &Property, value: &Value) -> Result<()> {
    let wanted = match value.as_str() {
        Some(DEFAULT) => Property {
            is_default: true,
            ..current.clone()
        },
        _ => Property {
            is_default: false,
            kind: current.kind,
            value: stored_form(key, current.kind, value)?,
        },
    };
    if wanted == *current {
        job.skip(line(key, shown(current)));
        return Ok(());
    }
    if wanted.is_default {
        job.editor.reset_property(job.name, key)?;
    } else {
        job.editor.set_property(job.name, key, &wanted.value)?;
    }
    job.changed(key, shown(current), shown(&wanted));
    Ok(())
}

fn shown(property: &Property) -> Value {
    match property.kind {
        _ if property.is_default => DEFAULT.into(),
        PropertyType::Bool => (property.value == "True").into(),
        PropertyType::Int => property.value.parse::<i64>().ok().into(),
        PropertyType::Qube if property.value.is_empty() => Value::Null,
        _ => property.value.as_str().into(),
    }
}

/// A boolean in any spelling that qubesd accepts.
pub(super) fn boolean(text: &str) -> Result<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => bail!("'{text}' is neither true nor false"),
    }
}

/// The text that qubesd would hand back for this value, so that an equal value is seen as equal.
fn stored_form(key: &str, kind: PropertyType, value: &Value) -> Result<String> {
    let text = match value {
        Value::List(_) | Value::Map(_) => bail!("the value must not be a {}", value.type_name()),
        Value::Null => String::new(),
        scalar => scalar.to_string(),
    };
    Ok(match (kind, key) {
        (PropertyType::Bool, _) => Value::from(boolean(&text)?).to_string(),
        (PropertyType::Int, _) => text
            .trim()
            .parse::<i64>()
            .ok()
            .with_context(|| format!("'{text}' is not a whole number"))?
            .to_string(),
        (PropertyType::Qube, _) | (_, "devices_denied") if text == "none" => String::new(),
        (_, "virt_mode" | "mac") => text.to_ascii_lowercase(),
        (_, "ip6") => text
            .parse::<Ipv6Addr>()
            .map_or(text, |address| address.to_string()),
        (_, "devices_denied") => {
            // A sorted set of interface codes of seven characters each.
            let codes: std::collections::BTreeSet<_> = text.as_bytes().chunks(7).collect();
            String::from_utf8_lossy(&Vec::from_iter(codes).concat()).into_owned()
        }
        _ => text,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_take_the_form_that_qubesd_stores() {
        use PropertyType::{Bool, Int, Qube, Str};
        for (key, kind, given, stored) in [
            ("memory", Int, Value::from(" 600"), "600"),
            ("debug", Bool, Value::from("OFF"), "False"),
            ("debug", Bool, Value::from(1), "True"),
            ("netvm", Qube, Value::from("none"), ""),
            ("netvm", Qube, Value::from("None"), "None"),
            ("kernel", Str, Value::Null, ""),
            ("kernelopts", Str, Value::from("none"), "none"),
            ("virt_mode", Str, Value::from("HVM"), "hvm"),
            ("ip6", Str, Value::from("FD09:0::1"), "fd09::1"),
            (
                "devices_denied",
                Str,
                Value::from("u03****b******u03****"),
                "b******u03****",
            ),
        ] {
            assert_eq!(stored_form(key, kind, &given).unwrap(), stored, "{key}");
        }
        assert!(stored_form("memory", Int, &"lots".into()).is_err());
        assert!(stored_form("kernelopts", Str, &vec!["a"].into()).is_err());
    }
}
