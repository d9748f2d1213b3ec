//! Putting back the settings that a failing state has written.

use anyhow::Result;

use super::Editor;
use crate::qubes::DeviceAssignment;

/// A setting with the value that it had.
pub(super) enum OldSetting {
    Property(String, Option<String>),
    Feature(String, Option<String>),
    Tag(String, bool),
    Firewall(Vec<String>),
    Device(DeviceAssignment, bool),
}

impl Editor {
    pub(super) fn note_overwritten(&self, old: OldSetting) {
        self.overwritten.borrow_mut().push(old);
    }

    pub fn settings_written(&self) -> usize {
        self.overwritten.borrow().len()
    }

    /// Undoes all but the first `kept` writes, newest first, since one may rest on another.
    pub fn restore_settings(&self, name: &str, kept: usize) -> Result<()> {
        let overwritten = self.overwritten.borrow_mut().split_off(kept);
        let restored = overwritten.into_iter().rev().try_for_each(|old| match old {
            OldSetting::Property(key, value) => self.set_property(name, &key, value.as_deref()),
            OldSetting::Feature(key, value) => self.set_feature(name, &key, value.as_deref()),
            OldSetting::Tag(tag, is_set) => self.set_tag(name, &tag, is_set),
            OldSetting::Firewall(rules) => self.set_firewall(name, rules),
            OldSetting::Device(device, is_assigned) => {
                self.set_assigned(&self.existing(name)?, &device, is_assigned)
            }
        });
        self.overwritten.borrow_mut().truncate(kept);
        restored
    }
}
