//! Editing fstab.

use std::path::Path;

use anyhow::{Context, Result, bail};
use nix::unistd::{AccessFlags, access};

use super::MountEntry;
use crate::data::Value;
use crate::data::arguments::FromValue;
use crate::system::checksum::Algorithm;
use crate::system::{Permit, atomic, config_file, disk, paths};

/// File systems whose device does not tell one mount from another.
const WITHOUT_OWN_DEVICE: &[&str] = &[
    "none",
    "overlay",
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
    /// The files that keep shares' passwords out of it, each with its new text, or none to remove it.
    passwords: Vec<(String, Option<String>)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FstabEdit {
    Present,
    New,
    Changed,
}

/// The fields by which a line is taken for the entry of a state. With none, the type decides.
#[derive(Default)]
pub struct MatchOn(Vec<String>);

impl FromValue for MatchOn {
    const TYPE_NAME: &'static str = "list";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        const FIELDS: [&str; 6] = ["name", "device", "fstype", "opts", "dump", "pass_num"];
        let mut keys = Vec::<String>::from_value(name, value)?;
        keys.retain(|key| key != "auto");
        match keys.iter().find(|key| !FIELDS.contains(&key.as_str())) {
            Some(key) => bail!("'{name}' may hold {}, not '{key}'", FIELDS.join(", ")),
            None => Ok(Self(keys)),
        }
    }
}

impl MatchOn {
    fn picks(&self, entry: &MountEntry, wanted: &MountEntry) -> bool {
        let is_same = |key: &str| match key {
            "name" => entry.point == wanted.point,
            "device" => entry.device == wanted.device,
            "opts" => entry.options == wanted.options,
            "dump" => entry.dump == wanted.dump,
            "pass_num" => entry.pass == wanted.pass,
            _ => entry.kind == wanted.kind,
        };
        match self.0.as_slice() {
            [] if WITHOUT_OWN_DEVICE.contains(&wanted.kind.as_str()) => is_same("name"),
            // Of two devices for one mount point, the next boot would take the earlier line's.
            [] => {
                is_same("device")
                    || (is_same("name") && fills_at_boot(entry) && fills_at_boot(wanted))
            }
            keys => keys.iter().all(|key| is_same(key)),
        }
    }
}

fn fills_at_boot(entry: &MountEntry) -> bool {
    let is_automatic = entry.options.iter().all(|option| option != "noauto");
    entry.point.starts_with('/') && is_automatic && !entry.is_bind()
}

impl Fstab {
    pub fn read(path: &str) -> Result<Self> {
        Ok(Self {
            lines: config_file::read_lines(path)?,
            path: path.to_owned(),
            passwords: Vec::new(),
        })
    }

    /// To be asked before mounting, so that a state does not stop halfway.
    pub fn require_writable(&self) -> Result<()> {
        let path = Path::new(&self.path);
        let existing = if path.exists() {
            path
        } else {
            paths::nearest_directory(path)
        };
        access(existing, AccessFlags::W_OK).with_context(|| format!("cannot write {}", self.path))
    }

    pub fn write(&self, permit: Permit) -> Result<()> {
        for (file, text) in &self.passwords {
            if let Some(text) = text {
                disk::create_dir_all(permit, paths::parent(file.as_ref()), 0o700)?;
                atomic::write(permit, file.as_ref(), text.as_bytes(), 0o600)?;
            }
        }
        config_file::write_lines(permit, &self.path, &self.lines)?;
        for (file, _) in self.passwords.iter().filter(|(_, text)| text.is_none()) {
            disk::remove(permit, file)?;
        }
        Ok(())
    }

    fn password_file(&self, point: &str) -> String {
        let digest = Algorithm::Sha256.of_bytes(point.as_bytes()).hex();
        format!("{}.passwords/{digest:.16}", self.path)
    }

    /// Everybody can read fstab, so a share's password goes into a file of root's. Also says
    /// whether that file has to be written.
    fn without_password(&mut self, entry: &MountEntry) -> Result<(MountEntry, bool)> {
        let (mut listed, file, mut is_stale) =
            (entry.clone(), self.password_file(&entry.point), false);
        for option in &mut listed.options {
            if let Some(secret) = entry.password_in(option) {
                anyhow::ensure!(
                    !secret.contains('\n'),
                    "a password cannot hold a line break"
                );
                let text = format!("password={secret}\n");
                is_stale = config_file::read_bytes(file.as_ref())? != text.as_bytes();
                self.passwords.push((file.clone(), Some(text)));
                *option = format!("credentials={file}");
            }
        }
        Ok((listed, is_stale))
    }

    pub fn entries(&self) -> impl Iterator<Item = MountEntry> {
        self.lines.iter().filter_map(|line| MountEntry::parse(line))
    }

    pub fn entry_at(&self, point: &str) -> Option<MountEntry> {
        self.entries().find(|entry| entry.point == point)
    }

    /// Puts `wanted` in the place of the entries that `match_on` picks, or at the end.
    /// With `keeps_others`, one that is there stays as it is.
    pub fn set(
        &mut self,
        wanted: &MountEntry,
        match_on: &MatchOn,
        keeps_others: bool,
    ) -> Result<FstabEdit> {
        if MountEntry::parse(&wanted.line()).as_ref() != Some(wanted) {
            bail!("the device, mount point and type must not be empty or start with '#'");
        }
        let (wanted, has_new_password) = &self.without_password(wanted)?;
        let is_picked = |entry: &MountEntry| match_on.picks(entry, wanted);
        let unordered = |mut entry: MountEntry| {
            entry.options.sort();
            entry
        };
        let mut edit = FstabEdit::New;
        self.lines.retain_mut(|line| {
            let Some(entry) = MountEntry::parse(line).filter(is_picked) else {
                return true;
            };
            let is_first = edit == FstabEdit::New;
            let is_right = !has_new_password && unordered(entry) == unordered(wanted.clone());
            if keeps_others || (is_first && is_right) {
                edit = FstabEdit::Present;
                return true;
            }
            (*line, edit) = (wanted.line(), FstabEdit::Changed);
            is_first
        });
        self.lines
            .extend((edit == FstabEdit::New).then(|| wanted.line()));
        Ok(edit)
    }

    /// Says if there was such an entry.
    pub fn remove(&mut self, point: &str, device: Option<&str>) -> bool {
        let is_picked = |entry: MountEntry| {
            entry.point == point && device.is_none_or(|device| device == entry.device)
        };
        let removed = self
            .lines
            .extract_if(.., |line| MountEntry::parse(line).is_some_and(is_picked))
            .count();
        if self.entry_at(point).is_none() {
            self.passwords.push((self.password_file(point), None));
        }
        removed > 0
    }
}
