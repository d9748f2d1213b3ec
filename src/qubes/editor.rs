//! Reading and changing qubes, for real or as a dry run.
//!
//! States have no other way to qubesd, and every write here chooses between qubesd and the plan.
//! That is why a dry run cannot write.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Context, Result};
use indexmap::IndexMap;

use super::error::none_if;
use super::{
    Admin, AdminError, Assignment, PciDevice, Plan, Power, Property, PropertyType, Qube, Snapshot,
    Volume,
};

pub struct Editor {
    pub(super) admin: Admin,
    plan: Option<Rc<Plan>>,
}

/// Reading.
impl Editor {
    /// With a plan, this is a dry run.
    pub fn new(admin: Admin, plan: Option<Rc<Plan>>) -> Self {
        Self { admin, plan }
    }

    pub fn is_dry_run(&self) -> bool {
        self.plan.is_some()
    }

    fn read<T>(
        &self,
        name: &str,
        planned: impl FnOnce(&Snapshot) -> T,
        real: impl FnOnce(&Admin) -> Result<T, AdminError>,
    ) -> Result<T> {
        let plan = self.plan.as_ref().map(|plan| plan.0.borrow());
        match plan.as_ref().and_then(|qubes| qubes.get(name)) {
            Some(snapshot) => snapshot
                .as_ref()
                .map(planned)
                .with_context(|| no_such_qube(name)),
            None => Ok(real(&self.admin)?),
        }
    }

    pub fn qube(&self, name: &str) -> Result<Option<Qube>> {
        if self
            .plan
            .as_ref()
            .is_some_and(|plan| matches!(plan.0.borrow().get(name), Some(None)))
        {
            return Ok(None);
        }
        self.read(
            name,
            |planned| Some(planned.qube.clone()),
            |admin| admin.qube(name),
        )
    }

    pub fn existing(&self, name: &str) -> Result<Qube> {
        self.qube(name)?.with_context(|| no_such_qube(name))
    }

    pub(super) fn snapshot(&self, name: &str) -> Result<Snapshot> {
        let qube = self.existing(name)?;
        self.read(name, Snapshot::clone, |admin| admin.snapshot(qube))
    }

    pub fn properties(&self, name: &str) -> Result<IndexMap<String, Property>> {
        self.read(
            name,
            |planned| planned.properties.clone(),
            |admin| admin.properties(name),
        )
    }

    /// The settings that name this qube, such as `template of work`. They keep it from being removed.
    pub fn uses_of(&self, qube: &str) -> Result<Vec<String>> {
        let mut others: BTreeSet<_> = self.admin.list()?.into_iter().map(|it| it.name).collect();
        if let Some(plan) = &self.plan {
            plan.amend_names(&mut others);
        }
        others.remove(qube);

        let naming_it = |mut properties: IndexMap<String, Property>| {
            properties.retain(|_, it| {
                it.kind == PropertyType::Qube && !it.is_default && it.value == qube
            });
            properties.into_keys()
        };
        let globals = naming_it(self.admin.global_properties()?);
        let mut uses: Vec<_> = globals.map(|name| format!("the global {name}")).collect();
        for other in others {
            let names = naming_it(self.properties(&other)?);
            uses.extend(names.map(|name| format!("{name} of {other}")));
        }
        Ok(uses)
    }

    pub fn features(
        &self,
        name: &str,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<IndexMap<String, String>> {
        let mut features = self.read(
            name,
            |planned| planned.features.clone(),
            |admin| admin.features(name, &wanted),
        )?;
        features.retain(|feature, _| wanted(feature));
        Ok(features)
    }

    pub fn tags(&self, name: &str) -> Result<Vec<String>> {
        self.read(
            name,
            |planned| planned.tags.clone(),
            |admin| admin.tags(name),
        )
    }

    pub fn firewall(&self, name: &str) -> Result<Vec<String>> {
        self.read(
            name,
            |planned| planned.firewall.clone(),
            |admin| admin.firewall(name),
        )
    }

    pub fn device_classes(&self) -> Result<Vec<String>> {
        Ok(self.admin.device_classes()?)
    }

    pub fn pci_devices(&self) -> Result<Vec<PciDevice>> {
        Ok(self.admin.pci_devices()?)
    }

    pub fn assignments(&self, qube: &Qube, class: &str) -> Result<Vec<Assignment>> {
        let planned = |planned: &Snapshot| {
            planned
                .devices
                .iter()
                .filter(|device| device.class == class)
                .cloned()
                .collect()
        };
        self.read(&qube.name, planned, |admin| admin.assignments(qube, class))
    }

    pub fn volume_names(&self, name: &str) -> Result<Vec<String>> {
        self.read(
            name,
            |planned| planned.volumes.keys().cloned().collect(),
            |admin| admin.volume_names(name),
        )
    }

    pub fn volume(&self, name: &str, volume: &str) -> Result<Volume> {
        self.read(
            name,
            |planned| planned.volumes.get(volume).cloned(),
            |admin| admin.volume(name, volume).map(Some),
        )?
        .with_context(|| format!("'{name}' has no volume '{volume}'"))
    }
}

/// Writing.
impl Editor {
    fn write(
        &self,
        name: &str,
        planned: impl FnOnce(&mut Snapshot),
        real: impl FnOnce(&Admin) -> Result<(), AdminError>,
    ) -> Result<()> {
        let Some(plan) = &self.plan else {
            return Ok(real(&self.admin)?);
        };
        let mut snapshot = self.snapshot(name)?;
        planned(&mut snapshot);
        plan.put(snapshot);
        Ok(())
    }

    pub fn create(
        &self,
        class: &str,
        name: &str,
        label: &str,
        template: Option<&str>,
    ) -> Result<()> {
        match &self.plan {
            Some(plan) => plan.put(self.predict_new_qube(class, name, label, template)?),
            None => self.admin.create(
                crate::system::Permit::unconverted(),
                class,
                name,
                label,
                template,
            )?,
        }
        Ok(())
    }

    /// Copies a qube with its disks.
    pub fn clone_qube(&self, source: &Qube, name: &str) -> Result<()> {
        self.copy(
            &source.name,
            self.snapshot(&source.name)?.into_copy(name, &source.class),
        )
    }

    /// A standalone is a copy of a template without its private volume.
    pub fn create_standalone(&self, template: &str, name: &str) -> Result<()> {
        let mut copy = self.snapshot(template)?.into_copy(name, "StandaloneVM");
        copy.properties.shift_remove("template");
        if !self.is_dry_run() {
            copy.volumes.shift_remove("private");
        }
        self.copy(template, copy)
    }

    fn copy(&self, source: &str, mut copy: Snapshot) -> Result<()> {
        let Some(plan) = &self.plan else {
            return self
                .admin
                .create_copy(crate::system::Permit::unconverted(), source, &copy);
        };
        super::check_name(&copy.qube.name)?;
        copy.add_tag("created-by-dom0");
        plan.put(copy);
        Ok(())
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        if let Some(plan) = &self.plan {
            plan.0.borrow_mut().insert(name.to_owned(), None);
            return Ok(());
        }
        // A disposable is gone once it has stopped.
        match none_if(
            self.admin
                .remove(crate::system::Permit::unconverted(), name),
            "QubesVMNotFoundError",
        ) {
            Err(error) if error.is("QubesVMInUseError") => match self.uses_of(name) {
                Ok(uses) if !uses.is_empty() => {
                    anyhow::bail!("'{name}' is in use as {}", uses.join(", "))
                }
                _ => Err(error.into()),
            },
            other => Ok(other.map(drop)?),
        }
    }

    pub fn set_property(&self, name: &str, property: &str, value: &str) -> Result<()> {
        let Some(plan) = &self.plan else {
            return Ok(self.admin.set_property(
                crate::system::Permit::unconverted(),
                name,
                property,
                value,
            )?);
        };
        let mut snapshot = self.snapshot(name)?;
        self.check_property(&snapshot, property, value)?;
        snapshot.set(property, value);
        plan.put(snapshot);
        Ok(())
    }

    pub fn reset_property(&self, name: &str, property: &str) -> Result<()> {
        self.write(
            name,
            |planned| planned.unset(property),
            |admin| admin.reset_property(crate::system::Permit::unconverted(), name, property),
        )
    }

    /// `None` removes the feature.
    pub fn set_feature(&self, name: &str, feature: &str, value: Option<&str>) -> Result<()> {
        match value {
            Some(value) => self.write(
                name,
                |planned| {
                    drop(
                        planned
                            .features
                            .insert(feature.to_owned(), value.to_owned()),
                    )
                },
                |admin| {
                    admin.set_feature(crate::system::Permit::unconverted(), name, feature, value)
                },
            ),
            None => self.write(
                name,
                |planned| drop(planned.features.shift_remove(feature)),
                |admin| admin.remove_feature(crate::system::Permit::unconverted(), name, feature),
            ),
        }
    }

    pub fn add_tag(&self, name: &str, tag: &str) -> Result<()> {
        self.write(
            name,
            |planned| planned.add_tag(tag),
            |admin| admin.add_tag(crate::system::Permit::unconverted(), name, tag),
        )
    }

    pub fn remove_tag(&self, name: &str, tag: &str) -> Result<()> {
        self.write(
            name,
            |planned| planned.tags.retain(|other| other != tag),
            |admin| admin.remove_tag(crate::system::Permit::unconverted(), name, tag),
        )
    }

    pub fn set_firewall(&self, name: &str, rules: &[String]) -> Result<()> {
        self.write(
            name,
            |planned| planned.firewall = rules.to_vec(),
            |admin| admin.set_firewall(crate::system::Permit::unconverted(), name, rules),
        )
    }

    pub fn assign(&self, qube: &Qube, device: &Assignment) -> Result<()> {
        if self.is_dry_run() {
            self.check_device(qube, device)?;
        }
        self.write(
            &qube.name,
            |planned| planned.devices.push(device.clone()),
            |admin| admin.assign(crate::system::Permit::unconverted(), qube, device),
        )
    }

    pub fn unassign(&self, qube: &Qube, device: &Assignment) -> Result<()> {
        self.write(
            &qube.name,
            |planned| planned.devices.retain(|other| other != device),
            |admin| admin.unassign(crate::system::Permit::unconverted(), qube, device),
        )
    }

    pub fn resize_volume(&self, name: &str, volume: &str, bytes: u64) -> Result<()> {
        let planned = |planned: &mut Snapshot| {
            drop(
                planned
                    .volumes
                    .entry(volume.to_owned())
                    .and_modify(|it| it.size = bytes),
            )
        };
        self.write(name, planned, |admin| {
            admin.resize_volume(crate::system::Permit::unconverted(), name, volume, bytes)
        })
    }

    fn switch(
        &self,
        name: &str,
        to: Power,
        real: impl FnOnce(&Admin, crate::system::Permit, &str) -> Result<(), AdminError>,
    ) -> Result<()> {
        self.write(
            name,
            |planned| planned.qube.state = to,
            |admin| real(admin, crate::system::Permit::unconverted(), name),
        )
    }

    pub fn start(&self, name: &str) -> Result<()> {
        self.switch(name, Power::Running, Admin::start)
    }

    pub fn pause(&self, name: &str) -> Result<()> {
        self.switch(name, Power::Paused, Admin::pause)
    }

    pub fn unpause(&self, name: &str) -> Result<()> {
        self.switch(name, Power::Running, Admin::unpause)
    }

    pub fn kill(&self, name: &str) -> Result<()> {
        self.switch(name, Power::Halted, Admin::kill)
    }

    /// Waits for as long as the qube's `shutdown_timeout` says.
    pub fn shutdown(&self, name: &str, force: bool) -> Result<()> {
        self.switch(name, Power::Halted, |admin, _, name| {
            admin.shutdown(
                crate::system::Permit::unconverted(),
                name,
                force,
                admin.shutdown_timeout(name)?,
            )
        })
    }
}

fn no_such_qube(name: &str) -> String {
    format!("there is no qube named '{}'", name.escape_debug())
}
