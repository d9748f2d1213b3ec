//! `mount.*`: file systems that are to be mounted, now and at boot.

mod fstab;

use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::data::Map;
use crate::data::arguments::{CommaList, Truthy};
use crate::data::regex::Regex;
use crate::engine::{Machine, Outcome, State, StateCall, Status};
use crate::system::mount::drift::{self, Rewording};
use crate::system::mount::fstab::{Fstab, FstabEdit, MatchOn};
use crate::system::mount::{self, MountEntry, mount_point, mounted_at, unmount};
use crate::system::{Permit, disk};
use crate::{arguments, map, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "mount.mounted", "Mounts a file system and enters it in fstab.", Mounted, mounted),
    state!(Host, "mount.unmounted", "Unmounts a file system.", Unmounted, unmounted),
    state!(Host, "mount.swap", "Swaps to a device or file, and enters it in fstab.", fstab::Swap, fstab::swap),
    state!(Host, "mount.fstab_present", "Enters a file system in fstab.", fstab::FstabPresent, fstab::present),
    state!(Host, "mount.fstab_absent", "Takes a file system out of fstab.", fstab::FstabLine, fstab::absent),
];

arguments! {
    struct Mounted {
        device: String,
        fstype: String,
        opts: CommaList = [],
        dump: i64 = 0,
        pass_num: i64 = 0,
        mkmnt: bool = false,
        mount: bool = true,
        persist: bool = true,
        config: String = "/etc/fstab",
        user: Truthy<String>,
        match_on: Option<MatchOn>,
        device_name_regex: Vec<String> = [],
        rewording: Rewording,
    }
    ignored ["bind_mount_copy_active_opts"] "a bind mount inherits its source's options, and is never remounted for them";
}

arguments! {
    struct Unmounted {
        device: Option<String>,
        persist: bool = false,
        config: String = "/etc/fstab",
        user: Truthy<String>,
    }
}

fn would(comment: String) -> Result<Outcome> {
    Ok(Outcome::would_change(comment, Map::new()))
}

fn mounted(machine: &Machine, call: &StateCall, mut arguments: Mounted) -> Result<Outcome> {
    let wanted = MountEntry {
        device: arguments.device.clone(),
        point: mount_point(&call.name),
        kind: arguments.fstype.clone(),
        options: mount::options(arguments.opts.clone()),
        dump: arguments.dump,
        pass: arguments.pass_num,
    };
    let (point, permit) = (&wanted.point, machine.permit());
    let mut fstab = Fstab::read(&arguments.config)?;
    let listed = fstab.entry_at(point);
    let edit = fstab.set(
        &wanted,
        &arguments.match_on.take().unwrap_or_default(),
        false,
    )?;
    if arguments.persist && edit != FstabEdit::Present && permit.is_some() {
        fstab.require_writable()?;
    }

    let mut outcome = match mounted_at(point)? {
        _ if !arguments.mount => arguments.prepare_only(permit, point)?,
        Some(active) if !arguments.is_same_source(&wanted, &active)? => {
            arguments.replace(permit, &wanted, &active)?
        }
        Some(active) => arguments.correct(permit, &wanted, &active, listed.as_ref())?,
        None => arguments.mount_afresh(permit, &wanted)?,
    };
    let (permit, sentence, change) = match (edit, permit) {
        _ if outcome.status != Status::Succeeded || !arguments.persist => return Ok(outcome),
        (FstabEdit::Present, _) => {
            outcome.comment += ". Entry already exists in the fstab.";
            return Ok(outcome);
        }
        (_, None) => {
            return would(format!(
                "{}. The fstab entry of {point} must be written.",
                outcome.comment
            ));
        }
        (FstabEdit::New, Some(permit)) => (permit, "Added new entry to the fstab.", "new"),
        (FstabEdit::Changed, Some(permit)) => (permit, "Updated the entry in the fstab.", "update"),
    };
    if let Err(error) = fstab.write(permit) {
        return Ok(Outcome::from(error).with_changes(outcome.changes));
    }
    outcome.changes.insert("persist", change);
    outcome.comment += &format!(". {sentence}");
    Ok(outcome)
}

impl Mounted {
    fn is_same_source(&self, wanted: &MountEntry, active: &MountEntry) -> Result<bool> {
        for pattern in &self.device_name_regex {
            if Regex::new(pattern)?.matches_start(&active.device)? {
                return Ok(true);
            }
        }
        Ok(drift::is_same_source(wanted, active))
    }

    /// `mount: False` only makes the mount point.
    fn prepare_only(&self, permit: Option<Permit>, point: &str) -> Result<Outcome> {
        if Path::new(point).exists() || !self.mkmnt {
            return Ok(Outcome::unchanged(format!("{point} not mounted")));
        }
        let Some(permit) = permit else {
            return would(format!("{point} would be created, but not mounted"));
        };
        disk::create_dir_all(permit, point, 0o777)
            .with_context(|| format!("cannot create {point}"))?;
        Ok(Outcome::changed(
            format!("{point} was created, not mounted"),
            map! { "mkmnt" => point },
        ))
    }

    fn mount_afresh(&self, permit: Option<Permit>, wanted: &MountEntry) -> Result<Outcome> {
        let point = &wanted.point;
        let permit = match (permit, Path::new(point).exists(), self.mkmnt) {
            (None, true, _) => return would(format!("{point} would be mounted")),
            (None, false, true) => return would(format!("{point} would be created and mounted")),
            (None, false, false) => {
                return Ok(Outcome::unknown(format!(
                    "{point} does not exist, and is mounted only if an earlier state creates it"
                )));
            }
            (Some(_), false, false) => bail!("Mount directory is not present"),
            (Some(permit), ..) => permit,
        };
        wanted.require_device()?;
        self.prepare_only(Some(permit), point).map(drop)?;
        wanted.mount(permit, &[], self.user.0.as_deref())?;
        // With `nofail`, mount exits with 0 when the device is missing.
        mounted_at(point)?.with_context(|| {
            format!("mount reported no error, and nothing is mounted at {point}")
        })?;
        Ok(Outcome::changed(
            "Target was successfully mounted",
            map! { "mount" => true },
        ))
    }

    fn replace(
        &self,
        permit: Option<Permit>,
        wanted: &MountEntry,
        active: &MountEntry,
    ) -> Result<Outcome> {
        let device = &wanted.device;
        let Some(permit) = permit else {
            return would(format!(
                "An umount would have been forced because devices do not match.  Watched: {device}"
            ));
        };
        wanted.require_device()?;
        unmount(permit, &wanted.point, self.user.0.as_deref()).context("Unable to unmount")?;
        let mut outcome = self
            .mount_afresh(Some(permit), wanted)
            .unwrap_or_else(Outcome::from);
        let reason = format!(
            "Forced unmount because devices don't match. Wanted: {device}, current: {}",
            active.device
        );
        outcome.changes.insert("umount", reason);
        Ok(outcome)
    }

    /// Brings the options of a mount in line. `listed` is what fstab said about it before.
    fn correct(
        &self,
        permit: Option<Permit>,
        wanted: &MountEntry,
        active: &MountEntry,
        listed: Option<&MountEntry>,
    ) -> Result<Outcome> {
        let missing = drift::missing_options(wanted, active, listed, &self.rewording)?;
        if missing.is_empty() {
            return Ok(Outcome::unchanged("Target was already mounted"));
        }
        let reason = format!("because options ({}) changed", missing.join(","));
        let Some(permit) = permit else {
            return would(format!("Remount would be forced {reason}"));
        };
        let extra = Vec::from_iter(
            ["remount"]
                .into_iter()
                .chain(missing.iter().map(String::as_str)),
        );
        wanted.mount(permit, &extra, self.user.0.as_deref())?;
        Ok(Outcome::changed(
            "Target was remounted",
            map! { "umount" => format!("Forced remount {reason}") },
        ))
    }
}

fn unmounted(machine: &Machine, call: &StateCall, arguments: Unmounted) -> Result<Outcome> {
    let point = mount_point(&call.name);
    let mut fstab = Fstab::read(&arguments.config)?;
    let purges = arguments.persist && fstab.remove(&point, arguments.device.as_deref());
    let permit = match (machine.permit(), mounted_at(&point)?.is_some()) {
        (_, false) if !purges => return Ok(Outcome::unchanged("Target was already unmounted")),
        (None, true) => return would(format!("Mount point {point} is mounted but should not be")),
        (None, false) => {
            let path = &fstab.path;
            return would(format!(
                "Mount point {point} is unmounted but needs to be purged from {path} to be made persistent"
            ));
        }
        (Some(permit), _) => permit,
    };
    if purges {
        fstab.require_writable()?;
    }
    let mut outcome = Outcome::unchanged("Target was already unmounted");
    if mounted_at(&point)?.is_some() {
        unmount(permit, &point, arguments.user.0.as_deref())?;
        outcome = Outcome::changed(
            "Target was successfully unmounted",
            map! { "umount" => true },
        );
        if mounted_at(&point)?.is_some() {
            return Ok(
                Outcome::failed(format!("Another file system is still mounted at {point}"))
                    .with_changes(outcome.changes),
            );
        }
    }
    if purges {
        if let Err(error) = fstab.write(permit) {
            return Ok(Outcome::from(error).with_changes(outcome.changes));
        }
        outcome.comment += ". Removed target from fstab";
        outcome.changes.insert("persist", "purged");
    }
    Ok(outcome)
}
