//! Changing a qube's settings.

use anyhow::{Result, anyhow};

use super::undo::OldSetting;
use super::{Editor, predict};
use crate::qubes::{AdminError, DeviceAssignment, Qube, Snapshot, TemplateMove};

/// Writes `new`, and returns the old value. qubesd stores some values and then refuses them, and the next run would take such a
/// value for the desired state. So after a refusal the old one is put back.
fn write_or_restore<T: PartialEq>(
    new: &T,
    read: impl Fn() -> Result<T, AdminError>,
    write: impl Fn(&T) -> Result<(), AdminError>,
) -> Result<T> {
    let old = read()?;
    let Err(refusal) = write(new) else {
        return Ok(old);
    };
    let restore = || {
        if read()? == old {
            return Ok("");
        }
        // The old value may be one that is stored and refused, too.
        let _ = write(&old);
        Ok::<_, AdminError>(match read()? == old {
            true => "; qubesd had stored it all the same, so that was undone",
            false => "; qubesd has stored it all the same, and that could not be undone",
        })
    };
    let sequel = restore().unwrap_or("; qubesd may have stored it all the same");
    Err(anyhow!("{refusal}{sequel}"))
}

impl Editor {
    /// `None` makes the property follow its default.
    pub fn set_property(&self, name: &str, property: &str, value: Option<&str>) -> Result<()> {
        let planned = |planned: &mut Snapshot| {
            self.check_property(planned, property, value)?;
            match value {
                Some(value) => planned.set(property, value),
                None => planned.unset(property),
            }
            self.follow_up(planned, property)
        };
        self.write(name, planned, |admin, permit| {
            if let Some(to) = value.filter(|_| property == "template" && self.defers_move(name)) {
                let old = self.properties(name)?.swap_remove(property);
                self.defer_move(name, admin.property(name, property)?.value, to);
                self.note_overwritten(OldSetting::Property(
                    property.into(),
                    old.map(|it| it.value),
                ));
                return Ok(());
            }
            let read = || {
                let found = admin.property(name, property)?;
                Ok((!found.is_default).then_some(found.value))
            };
            let write = |value: &Option<String>| match value {
                Some(value) => admin.set_property(permit, name, property, value),
                None => admin.reset_property(permit, name, property),
            };
            let old = write_or_restore(&value.map(str::to_owned), read, write)?;
            self.note_overwritten(OldSetting::Property(property.into(), old));
            Ok(())
        })
    }

    /// Whether a change of this qube's template is left to the run's caller.
    pub fn defers_move(&self, name: &str) -> bool {
        let deferred = self.deferred.borrow();
        let is_planned = self.in_plan(|plan| Some(plan.get(name)?.is_new));
        deferred.is_wanted && !deferred.new_qubes.contains(name) && is_planned != Some(true)
    }

    fn defer_move(&self, name: &str, from: String, to: &str) {
        let moves = &mut self.deferred.borrow_mut().moves;
        moves.retain(|earlier| earlier.qube != name);
        moves.extend((from != to).then(|| TemplateMove {
            qube: name.to_owned(),
            from,
            to: to.to_owned(),
        }));
    }

    /// `None` removes the feature.
    pub fn set_feature(&self, name: &str, feature: &str, value: Option<&str>) -> Result<()> {
        let planned = |planned: &mut Snapshot| {
            match value {
                Some(value) => {
                    predict::check_feature(&planned.qube, feature, value)?;
                    planned.features.insert(feature.into(), value.into())
                }
                None => planned.features.shift_remove(feature),
            };
            Ok(())
        };
        self.write(name, planned, |admin, permit| {
            let write = |value: &Option<String>| match value {
                Some(value) => admin.set_feature(permit, name, feature, value),
                None => admin.remove_feature(permit, name, feature),
            };
            let read = || admin.feature(name, feature);
            let old = write_or_restore(&value.map(str::to_owned), read, write)?;
            self.note_overwritten(OldSetting::Feature(feature.into(), old));
            Ok(())
        })
    }

    pub fn set_tag(&self, name: &str, tag: &str, is_set: bool) -> Result<()> {
        let planned = |planned: &mut Snapshot| {
            planned.set_tag(tag, is_set);
            Ok(())
        };
        self.write(name, planned, |admin, permit| {
            let read = || Ok(admin.tags(name)?.iter().any(|other| other == tag));
            let old = write_or_restore(&is_set, read, |&is_set| match is_set {
                true => admin.add_tag(permit, name, tag),
                false => admin.remove_tag(permit, name, tag),
            })?;
            self.note_overwritten(OldSetting::Tag(tag.into(), old));
            Ok(())
        })
    }

    pub fn set_firewall(&self, name: &str, rules: Vec<String>) -> Result<()> {
        let planned = |planned: &mut Snapshot| {
            planned.firewall.clone_from(&rules);
            Ok(())
        };
        self.write(name, planned, |admin, permit| {
            let write = |rules: &Vec<String>| admin.set_firewall(permit, name, rules);
            let old = write_or_restore(&rules, || admin.firewall(name), write)?;
            self.note_overwritten(OldSetting::Firewall(old));
            Ok(())
        })
    }

    pub fn set_assigned(
        &self,
        qube: &Qube,
        device: &DeviceAssignment,
        is_assigned: bool,
    ) -> Result<()> {
        let planned = |planned: &mut Snapshot| {
            planned.devices.retain(|other| other != device);
            if is_assigned {
                self.check_device(qube, device)?;
                planned.devices.push(device.clone());
            }
            Ok(())
        };
        self.write(&qube.name, planned, |admin, permit| {
            let read = || Ok(admin.assignments(qube, &device.class)?.contains(device));
            let old = write_or_restore(&is_assigned, read, |&is_assigned| match is_assigned {
                true => admin.assign(permit, qube, device),
                false => admin.unassign(permit, qube, device),
            })?;
            self.note_overwritten(OldSetting::Device(device.clone(), old));
            Ok(())
        })
    }

    /// The volume may have grown also after a failure. Shrinking it again could destroy its files.
    pub fn resize_volume(&self, name: &str, volume: &str, bytes: u64) -> Result<()> {
        let planned = |planned: &mut Snapshot| {
            if let Some(volume) = planned.volumes.get_mut(volume) {
                volume.size = bytes;
            }
            Ok(())
        };
        self.write(name, planned, |admin, permit| {
            Ok(admin.resize_volume(permit, name, volume, bytes)?)
        })
    }
}
