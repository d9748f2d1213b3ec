//! Everything that qubesd stores about one qube. A clone is made from it, and a dry run edits it.

use indexmap::IndexMap;

use super::{Admin, AdminError, DeviceAssignment, Property, PropertyType, Qube, Volume};

/// What makes a qube itself, and so is not passed on to a copy.
const IDENTITY: [&str; 5] = ["name", "qid", "uuid", "dispid", "installed_by_rpm"];

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub qube: Qube,
    pub properties: IndexMap<String, Property>,
    pub features: IndexMap<String, String>,
    pub tags: Vec<String>,
    pub firewall: Vec<String>,
    pub devices: Vec<DeviceAssignment>,
    pub volumes: IndexMap<String, Volume>,
}

impl Admin {
    pub fn snapshot(&self, qube: Qube) -> Result<Snapshot, AdminError> {
        let name = qube.name.clone();
        let mut snapshot = Snapshot {
            properties: self.properties(&name)?,
            features: self.features(&name, |_| true)?,
            tags: self.tags(&name)?,
            firewall: Vec::new(),
            devices: Vec::new(),
            volumes: IndexMap::new(),
            qube,
        };
        if matches!(snapshot.qube.class.as_str(), "AdminVM" | "RemoteVM") {
            return Ok(snapshot);
        }
        snapshot.firewall = self.firewall(&name)?;
        for class in self.device_classes()? {
            snapshot
                .devices
                .extend(self.assignments(&snapshot.qube, &class)?);
        }
        for volume in self.volume_names(&name)? {
            let info = self.volume(&name, &volume)?;
            snapshot.volumes.insert(volume, info);
        }
        Ok(snapshot)
    }
}

impl Snapshot {
    /// What a halted copy under another name and class holds.
    pub fn into_copy(mut self, name: &str, class: &str) -> Self {
        self.qube.name = name.to_owned();
        self.qube.class = class.to_owned();
        self.qube.state = super::Power::Halted;
        for property in IDENTITY {
            self.unset(property);
        }
        self.tags.retain(|tag| !tag.starts_with("created-by-"));
        // The others are qubesd's own record of the source's preloaded disposables.
        self.features
            .retain(|name, _| !name.starts_with("preload-dispvm") || name == "preload-dispvm-max");
        self
    }

    /// Adds a property that follows its default, unless it is there.
    pub(super) fn declare(&mut self, name: &str, kind: PropertyType) {
        self.properties.entry(name.to_owned()).or_insert(Property {
            is_default: true,
            kind,
            value: String::new(),
        });
    }

    pub(super) fn set(&mut self, name: &str, value: &str) {
        if let Some(property) = self.properties.get_mut(name) {
            property.is_default = false;
            property.value = value.to_owned();
        }
    }

    /// Only qubesd knows the default's value, so it is left empty.
    pub(super) fn unset(&mut self, name: &str) {
        if let Some(property) = self.properties.get_mut(name) {
            property.is_default = true;
            property.value.clear();
        }
    }

    pub(super) fn set_tag(&mut self, tag: &str, is_set: bool) {
        self.tags.retain(|other| other != tag);
        self.tags.extend(is_set.then(|| tag.to_owned()));
        self.tags.sort();
    }

    pub fn property_value(&self, name: &str) -> Option<&str> {
        self.properties
            .get(name)
            .map(|property| property.value.as_str())
    }
}
