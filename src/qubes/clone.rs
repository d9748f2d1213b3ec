//! Cloning. The Admin API has no call for it: the client creates a qube and copies everything over.

use super::error::none_if;
use super::{Admin, AdminError, PropertyType, Release, Snapshot};
use crate::system::Permit;

impl Admin {
    /// Creates a blank qube with the name, class, label, template and pools of `copy`.
    pub(super) fn create_like(&self, permit: Permit, copy: &Snapshot) -> Result<(), AdminError> {
        self.create_in_pools(
            permit,
            &copy.qube.class,
            &copy.qube.name,
            copy.property_value("label").unwrap_or_default(),
            copy.property_value("template"),
            &self.unusual_pools(copy)?,
        )
    }

    /// The volumes that are not in their default pool, each with its pool.
    fn unusual_pools<'a>(&self, copy: &'a Snapshot) -> Result<Vec<(&'a str, &'a str)>, AdminError> {
        let globals = self.global_properties()?;
        let own = copy
            .volumes
            .iter()
            .filter(|(_, volume)| volume.writable && !volume.snap_on_start);
        let unusual = own.filter(|(name, volume)| {
            globals
                .get(&format!("default_pool_{name}"))
                .is_some_and(|default| default.value != volume.pool)
        });
        Ok(unusual
            .map(|(name, volume)| (name.as_str(), volume.pool.as_str()))
            .collect())
    }

    /// Gives that qube the settings of `copy` and the disks of `source`.
    pub(super) fn fill_copy(
        &self,
        permit: Permit,
        source: &str,
        copy: &Snapshot,
    ) -> Result<(), AdminError> {
        let name = &copy.qube.name;
        for (key, property) in &copy.properties {
            let unset_number = property.kind == PropertyType::Int && property.value.is_empty();
            if !(property.is_default || unset_number || key == "template" || key == "label") {
                // A standalone lacks some properties of the template that it is made from.
                none_if(
                    self.set_property(permit, name, key, &property.value),
                    "QubesNoSuchPropertyError",
                )?;
            }
        }
        for tag in &copy.tags {
            self.add_tag(permit, name, tag)?;
        }
        for (key, value) in &copy.features {
            self.set_feature(permit, name, key, value)?;
        }
        if copy.qube.release() == Release::R4_3 {
            let notes = self.read(source, "admin.vm.notes.Get", "")?;
            if !notes.is_empty() {
                self.call(permit, name, "admin.vm.notes.Set", "", notes)?;
            }
        }
        self.set_firewall(permit, name, &copy.firewall)?;
        for volume in copy.volumes.keys() {
            if self.volume(name, volume)?.save_on_stop {
                let token = self.call(permit, source, "admin.vm.volume.CloneFrom", volume, "")?;
                self.call(permit, name, "admin.vm.volume.CloneTo", volume, token)?;
            }
        }
        copy.devices
            .iter()
            .try_for_each(|device| self.assign(permit, &copy.qube, device))
    }
}
