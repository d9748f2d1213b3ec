//! Editing fstab, and the states that do only that.

use anyhow::{Result, bail};

use crate::data::Map;
use crate::engine::{Machine, Outcome, Params, StateCall};
use crate::map;
use crate::modules::mount::{Entry, fstab_path, mount_point, mounted_at, options};
use crate::system::config_file;

/// File systems whose device does not tell one mount from another.
const WITHOUT_OWN_DEVICE: &[&str] = &[
    "none",
    "tmpfs",
    "ramfs",
    "sysfs",
    "proc",
    "fusectl",
    "debugfs",
    "securityfs",
    "devtmpfs",
    "cgroup",
    "nfs",
    "nfs4",
    "glusterfs",
    "btrfs",
];

pub struct Fstab {
    pub path: String,
    lines: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Edit {
    Present,
    New,
    Changed,
}

impl Fstab {
    pub fn read(params: &Params) -> Result<Self> {
        let path = fstab_path(params)?;
        Ok(Self {
            lines: config_file::read_lines(&path)?,
            path,
        })
    }

    pub fn write(&self) -> Result<()> {
        config_file::write_lines(
            crate::system::Permit::unconverted(),
            &self.path,
            &self.lines,
        )
    }

    pub fn entry_at(&self, point: &str) -> Option<Entry> {
        self.lines
            .iter()
            .filter_map(|line| Entry::parse(line))
            .find(|entry| entry.point == point)
    }

    /// Puts `wanted` in the place of the entries that `match_on` picks, or at the end.
    pub fn set(&mut self, wanted: &Entry, params: &Params) -> Result<Edit> {
        let mut keys = params.texts("match_on")?;
        if keys.is_empty() || keys == ["auto"] {
            keys = vec![
                if WITHOUT_OWN_DEVICE.contains(&wanted.kind.as_str()) {
                    "name"
                } else {
                    "device"
                }
                .to_owned(),
            ];
        }
        if let Some(key) = keys
            .iter()
            .find(|key| !["name", "device", "fstype"].contains(&key.as_str()))
        {
            bail!("'match_on' may hold name, device and fstype, not '{key}'");
        }
        let is_picked = |entry: &Entry| {
            keys.iter().all(|key| match key.as_str() {
                "name" => entry.point == wanted.point,
                "device" => entry.device == wanted.device,
                _ => entry.kind == wanted.kind,
            })
        };
        let unordered = |mut entry: Entry| {
            entry.options.sort();
            entry
        };
        let mut edit = Edit::New;
        for line in &mut self.lines {
            let Some(entry) = Entry::parse(line).filter(is_picked) else {
                continue;
            };
            if unordered(entry) != unordered(wanted.clone()) && !params.flag("not_change", false) {
                *line = wanted.line();
                edit = Edit::Changed;
            } else if edit == Edit::New {
                edit = Edit::Present;
            }
        }
        self.lines
            .extend((edit == Edit::New).then(|| wanted.line()));
        Ok(edit)
    }

    /// Says if there was such an entry.
    pub fn remove(&mut self, point: &str, device: Option<&str>) -> bool {
        let is_picked = |entry: Entry| {
            entry.point == point && device.is_none_or(|device| device == entry.device)
        };
        self.lines
            .extract_if(.., |line| Entry::parse(line).is_some_and(is_picked))
            .count()
            > 0
    }
}

pub fn present(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let params = &call.params;
    let wanted = Entry {
        device: call.name.clone(),
        point: mount_point(&params.required_text("fs_file")?),
        kind: params.required_text("fs_vfstype")?,
        options: options(params, "fs_mntops")?,
        dump: params.int("fs_freq")?.unwrap_or(0),
        pass: params.int("fs_passno")?.unwrap_or(0),
    };
    super::check(&wanted)?;
    let mut fstab = Fstab::read(params)?;
    let edit = fstab.set(&wanted, params)?;
    let (device, point, path) = (&wanted.device, &wanted.point, &fstab.path);
    let mounts = edit == Edit::New && params.flag("mount", true) && mounted_at(point)?.is_none();
    let (planned, done, change) = match edit {
        Edit::Present => {
            return Ok(Outcome::unchanged(format!(
                "{point} entry was already in {path}."
            )));
        }
        Edit::New => ("written", "added", "new"),
        Edit::Changed => ("updated", "updated", "change"),
    };
    if call.test {
        let mounting = if mounts {
            format!("\nWill mount {device} on {point}")
        } else {
            String::new()
        };
        return Ok(Outcome::would_change(
            format!("{point} entry will be {planned} in {path}.{mounting}"),
            Map::new(),
        ));
    }
    // An entry that cannot be mounted could stop the next boot, so it is tried first.
    if mounts {
        wanted.mount(&[], params)?;
    }
    fstab.write()?;
    let mounting = if mounts {
        format!("\nMounted {device} on {point}")
    } else {
        String::new()
    };
    Ok(Outcome::changed(
        format!("{point} entry {done} in {path}.{mounting}"),
        map! { "persist" => change },
    ))
}

pub fn absent(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let point = mount_point(&call.params.required_text("fs_file")?);
    let mut fstab = Fstab::read(&call.params)?;
    if !fstab.remove(&point, Some(&call.name)) {
        return Ok(Outcome::unchanged(format!(
            "{point} entry is already missing in {}.",
            fstab.path
        )));
    }
    if call.test {
        return Ok(Outcome::would_change(
            format!("{point} entry will be removed from {}.", fstab.path),
            Map::new(),
        ));
    }
    fstab.write()?;
    Ok(Outcome::changed(
        format!("{point} entry removed from {}.", fstab.path),
        map! { "persist" => "removed" },
    ))
}
