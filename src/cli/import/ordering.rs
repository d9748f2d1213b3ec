//! An order in which the qubes can be made.

use std::collections::BTreeSet;

use super::inventory::{MachineInventory, settable};
use crate::qubes::{DOM0, PropertyType, Snapshot};

/// Each qube comes after those that it names. Where two name each other, the one that it is made
/// from and its netvm come first, and the caller sets the rest later.
pub fn in_order<'a>(inventory: &'a MachineInventory, chosen: &[&str]) -> Vec<&'a Snapshot> {
    let mut waiting = Vec::from_iter(chosen.iter().filter_map(|name| inventory.qubes.get(*name)));
    waiting.sort_by_key(|it| (rank(it), it.qube.name.clone()));
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let unmade = BTreeSet::from_iter(waiting.iter().map(|it| it.qube.name.as_str()));
        let is_ready = |qube: &Snapshot, needs: &[&str]| {
            let is_met =
                |name: &&str| [DOM0, &qube.qube.name].contains(name) || !unmade.contains(name);
            needs.iter().all(is_met)
        };
        let next = [3, 2, 1].into_iter().find_map(|levels| {
            let mut qubes = waiting.iter();
            qubes.position(|qube| is_ready(qube, &needs(inventory, qube)[..levels].concat()))
        });
        ordered.push(waiting.remove(next.unwrap_or(0)));
    }
    ordered
}

fn rank(qube: &Snapshot) -> u8 {
    match qube.qube.class.as_str() {
        "TemplateVM" => 0,
        "AdminVM" => 3,
        _ if qube.property_value("provides_network") == Some("True") => 1,
        _ => 2,
    }
}

/// The qubes that it names, from those that it cannot do without to those that can wait.
fn needs<'a>(inventory: &'a MachineInventory, qube: &'a Snapshot) -> [Vec<&'a str>; 3] {
    let model = inventory.model_of(qube).map(|it| it.qube.name.as_str());
    let origins = model.into_iter().chain(qube.property_value("template"));
    let pinned = settable(qube).filter(|(_, it)| it.kind == PropertyType::Qube && !it.is_default);
    let backends = qube.devices.iter().map(|device| device.backend.as_str());
    [
        origins.collect(),
        qube.property_value("netvm").into_iter().collect(),
        pinned
            .map(|(_, it)| it.value.as_str())
            .chain(backends)
            .collect(),
    ]
}
