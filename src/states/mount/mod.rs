//! `mount.*`: file systems that are to be mounted, now and at boot.

mod drift;
mod fstab;

use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::data::Map;
use crate::engine::{Machine, Outcome, State, StateCall, Status};
use crate::map;
use crate::modules::mount::{Entry, mount_point, mounted_at, options, unmount};
use fstab::{Edit, Fstab};

pub const STATES: &[State] = &[
    State::host(
        "mount.mounted",
        "Mounts a file system and enters it in fstab.",
        "device fstype mkmnt opts dump pass_num config persist mount user match_on hidden_opts extra_mount_invisible_options \
         extra_mount_invisible_keys",
        mounted,
    )
    .unsupported("device_name_regex extra_mount_ignore_fs_keys extra_mount_translate_options bind_mount_copy_active_opts"),
    State::host("mount.unmounted", "Unmounts a file system.", "device config persist user", unmounted),
    State::host(
        "mount.fstab_present",
        "Enters a file system in fstab.",
        "fs_file fs_vfstype fs_mntops fs_freq fs_passno config mount match_on not_change",
        fstab::present,
    )
    .unsupported("mount_by"),
    State::host("mount.fstab_absent", "Takes a file system out of fstab.", "fs_file config", fstab::absent).unsupported("mount_by"),
];

/// Refuses an entry that fstab would not give back as it is.
fn check(entry: &Entry) -> Result<()> {
    if Entry::parse(&entry.line()).as_ref() != Some(entry) {
        bail!("the device, mount point and type must not be empty or start with '#'");
    }
    Ok(())
}

fn mounted(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let params = &call.params;
    let wanted = Entry {
        device: params.required_text("device")?,
        point: mount_point(&call.name),
        kind: params.required_text("fstype")?,
        options: options(params, "opts")?,
        dump: params.int("dump")?.unwrap_or(0),
        pass: params.int("pass_num")?.unwrap_or(0),
    };
    check(&wanted)?;
    let point = &wanted.point;
    let mut fstab = Fstab::read(params)?;
    let listed = fstab.entry_at(point);
    let edit = if params.flag("persist", true) {
        Some(fstab.set(&wanted, params)?)
    } else {
        None
    };

    let mut outcome = match mounted_at(point)? {
        _ if !params.flag("mount", true) => prepare_only(call, point)?,
        Some(active) => correct(call, &wanted, &active, listed.as_ref())?,
        None => mount(call, &wanted)?,
    };
    let (sentence, change) = match edit {
        _ if outcome.status != Status::Succeeded => return Ok(outcome),
        None => return Ok(outcome),
        Some(Edit::Present) if call.test => return Ok(outcome),
        Some(Edit::Present) => ("Entry already exists in the fstab.", None),
        Some(_) if call.test => {
            let comment = format!(
                "{}. The fstab entry of {point} must be written.",
                outcome.comment
            );
            return Ok(Outcome::would_change(comment, Map::new()));
        }
        Some(Edit::New) => ("Added new entry to the fstab.", Some("new")),
        Some(Edit::Changed) => ("Updated the entry in the fstab.", Some("update")),
    };
    if let Some(change) = change {
        if let Err(error) = fstab.write() {
            return Ok(Outcome::from(error).with_changes(outcome.changes));
        }
        outcome.changes.insert("persist", change);
    }
    outcome.comment += &format!(". {sentence}");
    Ok(outcome)
}

/// `mount: False` only makes the mount point.
fn prepare_only(call: &StateCall, point: &str) -> Result<Outcome> {
    if Path::new(point).exists() || !call.params.flag("mkmnt", false) {
        return Ok(Outcome::unchanged(format!("{point} not mounted")));
    }
    if call.test {
        return Ok(Outcome::would_change(
            format!("{point} would be created, but not mounted"),
            Map::new(),
        ));
    }
    std::fs::create_dir_all(point).with_context(|| format!("cannot create {point}"))?;
    Ok(Outcome::changed(
        format!("{point} was created, not mounted"),
        map! { "mkmnt" => point },
    ))
}

fn mount(call: &StateCall, wanted: &Entry) -> Result<Outcome> {
    let point = &wanted.point;
    let (exists, creates) = (Path::new(point).exists(), call.params.flag("mkmnt", false));
    if call.test {
        let fate = match (exists, creates) {
            (true, _) => "would be mounted",
            (false, true) => "would be created and mounted",
            (false, false) => "does not exist and would not be created",
        };
        return Ok(Outcome::would_change(format!("{point} {fate}"), Map::new()));
    }
    if !exists && !creates {
        bail!("Mount directory is not present");
    }
    wanted.mount(&[], &call.params)?;
    // With `nofail`, mount exits with 0 when the device is missing.
    mounted_at(point)?
        .with_context(|| format!("mount reported no error, and nothing is mounted at {point}"))?;
    Ok(Outcome::changed(
        "Target was successfully mounted",
        map! { "mount" => true },
    ))
}

/// Brings a mount that exists in line. `listed` is what fstab said about it before.
fn correct(
    call: &StateCall,
    wanted: &Entry,
    active: &Entry,
    listed: Option<&Entry>,
) -> Result<Outcome> {
    if !drift::is_same_source(wanted, active) {
        if call.test {
            let comment = format!(
                "An umount would have been forced because devices do not match.  Watched: {}",
                wanted.device
            );
            return Ok(Outcome::would_change(comment, Map::new()));
        }
        unmount(&wanted.point, &call.params).context("Unable to unmount")?;
        let mut outcome = mount(call, wanted).unwrap_or_else(Outcome::from);
        let reason = format!(
            "Forced unmount because devices don't match. Wanted: {}, current: {}",
            wanted.device, active.device
        );
        outcome.changes.insert("umount", reason);
        return Ok(outcome);
    }
    let missing = drift::missing_options(wanted, active, listed, &call.params)?;
    if missing.is_empty() {
        return Ok(Outcome::unchanged("Target was already mounted"));
    }
    let reason = format!("because options ({}) changed", missing.join(","));
    if call.test {
        return Ok(Outcome::would_change(
            format!("Remount would be forced {reason}"),
            Map::new(),
        ));
    }
    wanted.mount(
        &Vec::from_iter(
            ["remount"]
                .into_iter()
                .chain(missing.iter().map(String::as_str)),
        ),
        &call.params,
    )?;
    Ok(Outcome::changed(
        "Target was already mounted",
        map! { "umount" => format!("Forced remount {reason}") },
    ))
}

fn unmounted(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let (point, params) = (mount_point(&call.name), &call.params);
    let mut outcome = Outcome::unchanged("Target was already unmounted");
    if mounted_at(&point)?.is_some() {
        if call.test {
            return Ok(Outcome::would_change(
                format!("Mount point {point} is mounted but should not be"),
                Map::new(),
            ));
        }
        unmount(&point, params)?;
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
    if !params.flag("persist", false) {
        return Ok(outcome);
    }
    let mut fstab = Fstab::read(params)?;
    if !fstab.remove(&point, params.text("device")?.as_deref()) {
        outcome.comment += ". fstab entry not found";
        return Ok(outcome);
    }
    if call.test {
        let comment = format!(
            "Mount point {point} is unmounted but needs to be purged from {} to be made persistent",
            fstab.path
        );
        return Ok(Outcome::would_change(comment, Map::new()));
    }
    if let Err(error) = fstab.write() {
        return Ok(Outcome::from(error).with_changes(outcome.changes));
    }
    outcome.comment += ". Removed target from fstab";
    outcome.changes.insert("persist", "purged");
    Ok(outcome)
}
