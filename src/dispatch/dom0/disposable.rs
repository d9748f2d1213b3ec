//! The management disposable: new for each target, with no network and no way to start another.

use std::hash::{BuildHasher, RandomState};

use anyhow::{Context, Result, bail};

use super::claims::{Claim, ClaimRecord};
use super::log::LOG_DIRECTORY;
use super::power::power_permit;
use super::shared_directory::SharedDirectory;
use crate::qubes::{Admin, AdminError};

const PREFIX: &str = "disp-mgmt-";
const SUFFIX_DIGITS: usize = 8;

/// What Qubes, Xen and libvirt write for each qube and never remove: a directory, and the text
/// before and after the qube's name. Our names are random, so these would pile up.
const LOGS: [(&str, &str, &str); 9] = [
    (LOG_DIRECTORY, "qrexec.", ".log"),
    (LOG_DIRECTORY, "qrexec.", ".log.old"),
    (LOG_DIRECTORY, "qubesdb.", ".log"),
    (LOG_DIRECTORY, "guid.", ".log"),
    (LOG_DIRECTORY, "guid.", ".log.old"),
    (LOG_DIRECTORY, "vm-", ".log"),
    ("/var/log/xen/console", "guest-", ".log"),
    ("/var/log/xen/console", "guest-", "-dm.log"),
    ("/var/log/libvirt/libxl", "", ".log"),
];

/// Exists from before the qube does, so that whatever half of it was made can be removed.
pub struct Disposable {
    claim: Claim,
    /// `None` for a preloaded one, which qubesd has made already.
    to_create_from: Option<String>,
}

impl Disposable {
    pub fn reserve(admin: &Admin, target: &str) -> Result<Self> {
        let template = admin.property(target, "management_dispvm")?.value;
        if template.is_empty() {
            bail!(
                "the qube has no management_dispvm; run `qubesctl state.sls qvm.default-mgmt-dvm`, \
                 or set that property"
            );
        }
        if offers_preloaded(admin, &template)? {
            return Self::take_preloaded(admin, &template);
        }
        loop {
            let name = fresh_name(target);
            if admin.qube(&name)?.is_none()
                && let Some(claim) = Claim::try_take(&name)?
            {
                return Ok(Self {
                    claim,
                    to_create_from: Some(template),
                });
            }
        }
    }

    fn take_preloaded(admin: &Admin, template: &str) -> Result<Self> {
        let name = admin.create_disposable(power_permit(), template)?;
        let adopt = || {
            let claim =
                Claim::try_take(&name)?.with_context(|| format!("another run has {name}"))?;
            let uuid = admin.qube(&name)?.and_then(|qube| qube.uuid);
            claim.set_record(&ClaimRecord::Preloaded { uuid })?;
            Ok(Self {
                claim,
                to_create_from: None,
            })
        };
        adopt().inspect_err(|_| drop(remove(&Admin::new(), &name)))
    }

    pub fn name(&self) -> &str {
        self.claim.qube()
    }

    pub fn create(&self, admin: &Admin) -> Result<()> {
        let name = self.name();
        if let Some(template) = &self.to_create_from {
            let label = admin.property(template, "label")?.value;
            admin.create(power_permit(), "DispVM", name, &label, Some(template))?;
            admin.set_property(power_permit(), name, "auto_cleanup", "True")?;
            admin.set_feature(power_permit(), name, "gui", "")?;
        }
        admin.set_feature(power_permit(), name, "internal", "1")?;
        admin.set_property(power_permit(), name, "netvm", "")?;
        admin.set_property(power_permit(), name, "default_dispvm", "")?;
        Ok(())
    }

    pub fn remove(self, admin: &Admin) -> Result<()> {
        remove(admin, self.name())
            .with_context(|| format!("{} is left for the next run to remove", self.name()))?;
        self.claim.clear_record();
        Ok(())
    }
}

/// A preloaded disposable has booted already, so it is fit only if it never had a network.
fn offers_preloaded(admin: &Admin, template: &str) -> Result<bool> {
    let has_some = admin
        .feature(template, "preload-dispvm")?
        .is_some_and(|names| !names.is_empty());
    Ok(has_some && admin.property(template, "netvm")?.value.is_empty())
}

pub fn remove(admin: &Admin, name: &str) -> Result<(), AdminError> {
    match kill_or_remove(admin, name) {
        // A start that a killed run asked for has gone through meanwhile.
        Err(error) if error.is("QubesVMNotHaltedError") => kill_or_remove(admin, name),
        removed => removed,
    }?;
    remove_logs(name);
    Ok(())
}

pub fn remove_logs(name: &str) {
    for (directory, before, after) in LOGS {
        if let Ok(directory) = SharedDirectory::open(directory) {
            directory.remove(&format!("{before}{name}{after}"));
        }
    }
}

/// Disposables of ours, live or long gone, that have a log.
pub fn with_logs() -> Vec<String> {
    let (directory, before, after) = LOGS[0];
    let files = SharedDirectory::open(directory).and_then(|directory| directory.names());
    (files.unwrap_or_default().iter())
        .filter_map(|file| file.strip_prefix(before)?.strip_suffix(after))
        .filter(|name| is_our_name(name))
        .map(str::to_owned)
        .collect()
}

fn kill_or_remove(admin: &Admin, name: &str) -> Result<(), AdminError> {
    // Killing removes one that was started. One that never was needs Remove.
    let killed = admin.kill(power_permit(), name);
    if admin.qube(name)?.is_none() {
        return Ok(());
    }
    match admin.remove(power_permit(), name) {
        Err(error) if !error.is_no_such_qube() => Err(killed.err().unwrap_or(error)),
        _ => Ok(()),
    }
}

/// As much of the target's name as fits in 31 characters, and a random end.
fn fresh_name(target: &str) -> String {
    let random = RandomState::new().hash_one(target) as u32;
    format!("{PREFIX}{target:.12}_{random:0SUFFIX_DIGITS$x}")
}

/// Whether [`fresh_name`] could have made it. The original's `disp-mgmt-TARGET` is not ours.
pub fn is_our_name(name: &str) -> bool {
    let is_random = |suffix: &str| {
        suffix.len() == SUFFIX_DIGITS && suffix.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    name.starts_with(PREFIX)
        && name
            .rsplit_once('_')
            .is_some_and(|(_, suffix)| is_random(suffix))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::qubes::is_qube_name;

    #[test]
    fn names_are_valid_distinct_and_recognised() {
        let target = "abcdefghijklmnopqr-dm-and-longer";
        let (first, second) = (fresh_name(target), fresh_name(target));
        assert_ne!(first, second);
        assert!(is_qube_name(&first) && is_our_name(&first), "{first}");
        assert!(!is_our_name("disp-mgmt-work") && !is_our_name("work_0123abcd"));
    }
}
