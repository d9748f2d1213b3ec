//! What qubesd knows of the qubes that last.

use anyhow::{Context, Result};
use indexmap::IndexMap;

use crate::qubes::{Admin, DOM0, Property, PropertyType, Qube, Snapshot, properties};

const STOCK_LABELS: [&str; 8] = [
    "red", "orange", "yellow", "green", "gray", "blue", "purple", "black",
];

pub struct MachineInventory {
    pub qubes: IndexMap<String, Snapshot>,
    /// The global properties that were chosen for this machine.
    pub globals: IndexMap<String, Property>,
    /// Those that Qubes does not ship, with their colours.
    pub labels: IndexMap<String, String>,
}

impl MachineInventory {
    pub fn read(admin: &Admin) -> Result<Self> {
        let mut qubes = IndexMap::new();
        for qube in admin.list()? {
            let name = qube.name.clone();
            if qube.class == "RemoteVM" {
                continue;
            }
            match admin.snapshot(qube) {
                Ok(found) if found.property_value("auto_cleanup") == Some("True") => {}
                Ok(found) => drop(qubes.insert(name, found)),
                // A disposable has ended meanwhile.
                Err(error) if error.is_no_such_qube() => {}
                Err(error) => return Err(error).with_context(|| format!("cannot read '{name}'")),
            }
        }
        let mut globals = admin.global_properties()?;
        globals.retain(|name, property| match name.as_str() {
            _ if property.is_default || name.starts_with("default_pool") => false,
            // An update of dom0 sets it.
            "default_kernel" => false,
            "default_guivm" | "default_audiovm" => property.value != DOM0,
            _ => true,
        });
        let mut labels = IndexMap::new();
        for label in admin.names(DOM0, "admin.label.List", "")? {
            if !STOCK_LABELS.contains(&label.as_str()) {
                let colour = admin.read(DOM0, "admin.label.Get", &label)?;
                labels.insert(label, colour.trim().to_owned());
            }
        }
        Ok(Self {
            qubes,
            globals,
            labels,
        })
    }

    pub fn listed(&self) -> Vec<Qube> {
        self.qubes.values().map(|it| it.qube.clone()).collect()
    }

    /// The qube whose settings this one starts with, if it is still there.
    pub fn model_of(&self, qube: &Snapshot) -> Option<&Snapshot> {
        let name = match qube.qube.class.as_str() {
            "DispVM" => qube.property_value("template"),
            "TemplateVM" | "StandaloneVM" => system_of(qube),
            _ => None,
        };
        self.qubes.get(name.filter(|name| *name != qube.qube.name)?)
    }
}

/// The template that `qvm-template` installed, and that this qube is or was copied from.
pub fn system_of(qube: &Snapshot) -> Option<&str> {
    let name = qube.features.get("template-name").map(String::as_str);
    name.filter(|name| crate::qubes::is_qube_name(name))
}

/// The properties that a state can set, whether they follow their default or not.
pub fn settable(qube: &Snapshot) -> impl Iterator<Item = (&str, &Property)> {
    const HISTORY: [&str; 3] = ["name", "backup_timestamp", "installed_by_rpm"];
    let all = qube.properties.iter().map(|(name, it)| (name.as_str(), it));
    all.filter(|(name, it)| {
        let has_no_number = it.kind == PropertyType::Int && !it.is_default && it.value.is_empty();
        !HISTORY.contains(name) && !properties::READ_ONLY.contains(name) && !has_no_number
    })
}

/// Without those that qubesd adds by itself.
pub fn own_tags(qube: &Snapshot) -> Vec<&str> {
    const AUTOMATIC: [&str; 5] = [
        "created-by-",
        "disp-created-by-",
        "guivm-",
        "audiovm-",
        "relayvm-",
    ];
    let tags = qube.tags.iter().map(String::as_str);
    tags.filter(|tag| !AUTOMATIC.iter().any(|start| tag.starts_with(start)))
        .collect()
}

/// Whether qubesd keeps this feature up to date by itself, so that no state should.
pub fn is_bookkeeping(feature: &str) -> bool {
    matches!(
        feature,
        "updates-available"
            | "last-update"
            | "last-updates-check"
            | "preload-dispvm"
            | "preload-dispvm-completed"
            | "preload-dispvm-in-progress"
    )
}
