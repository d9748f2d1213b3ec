//! The states that are mostly about fstab.

use anyhow::{Context, Result};

use crate::data::Map;
use crate::data::arguments::{CommaList, Truthy};
use crate::engine::{Machine, Outcome, StateCall};
use crate::system::mount::fstab::{Fstab, FstabEdit, MatchOn};
use crate::system::mount::{self, MountEntry, mount_point, mounted_at, swap};
use crate::system::process::NotThereYet;
use crate::{arguments, map};

arguments! {
    pub struct FstabLine {
        fs_file: String,
        mount_by: Truthy<String>,
        config: String = "/etc/fstab",
    }
}

impl FstabLine {
    fn device(&self, given: &str) -> Result<String> {
        let Some(tag) = &self.mount_by.0 else {
            return Ok(given.to_owned());
        };
        mount::device_by(given, tag).map_err(|error| NotThereYet(format!("{error:#}")).into())
    }
}

arguments! {
    pub struct FstabPresent {
        line: FstabLine,
        fs_vfstype: String,
        fs_mntops: CommaList = [],
        fs_freq: i64 = 0,
        fs_passno: i64 = 0,
        mount: bool = true,
        match_on: Option<MatchOn>,
        not_change: bool = false,
    }
}

pub fn present(machine: &Machine, call: &StateCall, arguments: FstabPresent) -> Result<Outcome> {
    let wanted = MountEntry {
        device: arguments.line.device(&call.name)?,
        point: mount_point(&arguments.line.fs_file),
        kind: arguments.fs_vfstype,
        options: mount::options(arguments.fs_mntops),
        dump: arguments.fs_freq,
        pass: arguments.fs_passno,
    };
    let mut fstab = Fstab::read(&arguments.line.config)?;
    let edit = fstab.set(
        &wanted,
        &arguments.match_on.unwrap_or_default(),
        arguments.not_change,
    )?;
    let (device, point, path) = (&wanted.device, &wanted.point, &fstab.path);
    let mounts = edit == FstabEdit::New
        && arguments.mount
        && wanted.kind != "swap"
        && mounted_at(point)?.is_none();
    let mounting = |verb: &str| {
        if mounts {
            format!("\n{verb} {device} on {point}")
        } else {
            String::new()
        }
    };
    let (planned, done, change) = match edit {
        FstabEdit::Present => {
            return Ok(Outcome::unchanged(format!(
                "{point} entry was already in {path}."
            )));
        }
        FstabEdit::New => ("written", "added", "new"),
        FstabEdit::Changed => ("updated", "updated", "change"),
    };
    let Some(permit) = machine.permit() else {
        let comment = format!(
            "{point} entry will be {planned} in {path}.{}",
            mounting("Will mount")
        );
        return Ok(Outcome::would_change(comment, Map::new()));
    };
    fstab.require_writable()?;
    // An entry that cannot be mounted could stop the next boot, so it is tried first.
    if mounts {
        wanted.mount(permit, &[], None)?;
    }
    fstab.write(permit)?;
    let comment = format!("{point} entry {done} in {path}.{}", mounting("Mounted"));
    Ok(Outcome::changed(comment, map! { "persist" => change }))
}

pub fn absent(machine: &Machine, call: &StateCall, line: FstabLine) -> Result<Outcome> {
    let (point, path) = (mount_point(&line.fs_file), &line.config);
    let mut fstab = Fstab::read(path)?;
    let by_tag = line
        .device(&call.name)
        .is_ok_and(|device| fstab.remove(&point, Some(&device)));
    if !(fstab.remove(&point, Some(&call.name)) || by_tag) {
        return Ok(Outcome::unchanged(format!(
            "{point} entry is already missing in {path}."
        )));
    }
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(
            format!("{point} entry will be removed from {path}."),
            Map::new(),
        ));
    };
    fstab.write(permit)?;
    Ok(Outcome::changed(
        format!("{point} entry removed from {path}."),
        map! { "persist" => "removed" },
    ))
}

arguments! {
    pub struct Swap {
        persist: bool = true,
        config: String = "/etc/fstab",
    }
}

pub fn swap(machine: &Machine, call: &StateCall, arguments: Swap) -> Result<Outcome> {
    let name = &call.name;
    let entry = MountEntry {
        device: name.clone(),
        point: "none".to_owned(),
        kind: "swap".to_owned(),
        options: vec!["defaults".to_owned()],
        ..MountEntry::default()
    };
    let mut fstab = Fstab::read(&arguments.config)?;
    // A line that is there keeps its options, such as a priority.
    let has_line = fstab
        .entries()
        .any(|line| line.device == *name && line.kind == "swap");
    let is_listed = !arguments.persist
        || has_line
        || fstab.set(&entry, &MatchOn::default(), false)? == FstabEdit::Present;
    let is_active = swap::facts(name)?.is_some();
    let permit = match (machine.permit(), is_active) {
        (_, true) if is_listed => {
            return Ok(Outcome::unchanged(format!("Swap {name} already active")));
        }
        (None, true) => {
            return Ok(Outcome::would_change(
                format!("Swap {name} is set to be added to the fstab"),
                Map::new(),
            ));
        }
        (None, false) => {
            return Ok(Outcome::would_change(
                format!("Swap {name} is set to be activated"),
                Map::new(),
            ));
        }
        (Some(permit), _) => permit,
    };
    if !is_listed {
        fstab.require_writable()?;
    }
    let mut outcome = Outcome::unchanged(format!("Swap {name} already active"));
    // What cannot be used stays out of fstab, where it would hold up the next boot.
    if !is_active {
        let failure = || format!("Swap {name} failed to activate");
        swap::switch_on(permit, name, None).with_context(failure)?;
        outcome = Outcome::changed(
            format!("Swap {name} activated"),
            swap::facts(name)?.with_context(failure)?,
        );
    }
    if !is_listed {
        if let Err(error) = fstab.write(permit) {
            return Ok(Outcome::from(error).with_changes(outcome.changes));
        }
        outcome.comment += ". Added new entry to the fstab.";
        outcome.changes.insert("persist", "new");
    }
    Ok(outcome)
}
