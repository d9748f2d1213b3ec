//! This machine as `qubesctl-sandbox init --host` reads it.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::inventory::{MachineInventory, is_bookkeeping, own_tags, settable};
use super::ordering;
use super::settings::is_private;
use crate::data::{self, yaml::YamlLayout};
use crate::qubes::{DOM0, Property, PropertyType, Release, Snapshot};

const HEADING: &str = "\
# Written by `qubesctl import --host-file`: the settings of a machine, but not its files.
# Make a host from it with `qubesctl-sandbox init DIRECTORY --host FILE`.
";

pub fn write(inventory: &MachineInventory) -> Result<String> {
    let names = Vec::from_iter(inventory.qubes.keys().map(String::as_str));
    let ordered = ordering::in_order(inventory, &names);
    let qubes = ordered
        .iter()
        .map(|it| (it.qube.name.clone(), describe(it)));
    let is_old = ordered.iter().any(|it| it.qube.release() == Release::R4_2);
    let globals = inventory.globals.iter();
    let host = without_empty(json!({
        "release": if is_old { "4.2" } else { "4.3" },
        "stock": false,
        "labels": inventory.labels,
        "properties": Map::from_iter(globals.map(|(name, it)| (name.clone(), typed(it)))),
        "qubes": Map::from_iter(qubes),
    }));
    let layout = YamlLayout {
        sort_keys: false,
        allow_unicode: false,
        ..YamlLayout::default()
    };
    // Our own writer also quotes what only YAML 1.1 takes for another type, such as `yes`.
    let host = data::json::parse(&host.to_string())?;
    Ok(HEADING.to_owned() + &data::yaml::dump(&host, layout)?)
}

fn describe(qube: &Snapshot) -> Value {
    let properties = settable(qube)
        .filter(|(name, it)| !it.is_default && !matches!(*name, "template" | "label"))
        .map(|(name, it)| (name.to_owned(), typed(it)));
    let features = qube
        .features
        .iter()
        .filter(|(name, _)| !is_bookkeeping(name))
        .map(|(name, value)| {
            (
                name,
                if is_private(name, value) {
                    "left out"
                } else {
                    value
                },
            )
        });
    let volumes = qube.volumes.iter().filter(|(_, it)| it.save_on_stop);
    let devices = qube.devices.iter().map(|it| {
        without_empty(json!({
            "class": it.class,
            "backend": it.backend,
            "port": it.port,
            "device_id": it.device_id,
            "mode": it.mode,
            "options": it.options,
        }))
    });
    without_empty(json!({
        "class": (qube.qube.name != DOM0).then_some(&qube.qube.class),
        "template": qube.property_value("template"),
        "label": qube.property_value("label"),
        "properties": Map::from_iter(properties),
        "features": Map::from_iter(features.map(|(name, value)| (name.clone(), json!(value)))),
        "tags": own_tags(qube),
        "firewall": (qube.firewall != ["action=accept"]).then_some(&qube.firewall),
        "volumes": Map::from_iter(volumes.map(|(name, it)| (name.clone(), json!(it.size)))),
        "devices": Vec::from_iter(devices),
    }))
}

fn typed(property: &Property) -> Value {
    match (property.kind, property.value.parse::<i64>()) {
        (PropertyType::Bool, _) => json!(property.value == "True"),
        (PropertyType::Int, Ok(number)) => json!(number),
        (PropertyType::Qube, _) if property.value.is_empty() => Value::Null,
        _ => json!(property.value),
    }
}

fn without_empty(mut mapping: Value) -> Value {
    if let Value::Object(entries) = &mut mapping {
        entries.retain(|_, value| ![Value::Null, json!([]), json!({})].contains(value));
    }
    mapping
}
