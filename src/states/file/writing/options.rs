//! The arguments that the states which write whole files share, and the steps that they ask for.

use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::data::arguments::Truthy;
use crate::data::{Map, Value};
use crate::engine::Machine;
use crate::system::command::{CommandLine, CommandOptions, split_words};
use crate::system::disk::{self, LastLink};
use crate::system::files::attributes::{InodeFlags, SelinuxLabel};
use crate::system::files::disclosure::Disclosure;
use crate::system::files::mode::{ModeOrKeep, OptionalMode, show_mode};
use crate::system::files::permissions::{Ownership, Permissions};
use crate::system::files::shown;
use crate::system::files::transfer::copy_with_owner;
use crate::system::source::cache_directory;
use crate::system::{Permit, paths, scratch};
use crate::{arguments, map};

arguments! {
    pub struct Writing {
        ownership: Ownership,
        makedirs: bool = false,
        dir_mode: OptionalMode,
        follow_symlinks: bool = true,
        attrs: Option<InodeFlags>,
        selinux: Truthy<SelinuxLabel>,
        backup: Truthy<Value>,
        show_changes: Disclosure,
        check_cmd: Vec<String> = [],
        tmp_dir: Truthy<PathBuf>,
        tmp_ext: String = "",
    }
}

impl Writing {
    /// What Salt shows a template of the state itself.
    pub fn template_variables(&self, path: &Path, mode: ModeOrKeep) -> Map {
        map! {
            "name" => shown(path),
            "user" => self.ownership.user.as_ref(),
            "group" => self.ownership.group.as_ref(),
            "mode" => mode.bits.map(show_mode),
        }
    }

    pub(super) fn obfuscation(&self, machine: &Machine) -> Option<&'static str> {
        machine
            .config()
            .flag("obfuscate_templates")
            .then_some("<Obfuscated Template>")
    }

    pub(super) fn attribute_differences(&self, path: &Path, current: &Metadata) -> Result<Map> {
        let mut changes = Map::new();
        if let Some(flags) = self.attrs.as_ref().filter(|_| current.is_file()) {
            changes.extend(flags.difference(path)?.map(|change| ("attrs", change)));
        }
        if let Some(label) = self.selinux.0.as_ref().filter(|_| current.is_file()) {
            changes.extend(label.difference(path)?.map(|change| ("selinux", change)));
        }
        Ok(changes)
    }

    /// Returns the changes.
    pub(super) fn set_attributes(&self, permit: Permit, path: &Path) -> Result<Map> {
        if self.attrs.is_none() && self.selinux.0.is_none() {
            return Ok(Map::new());
        }
        let changes = self.attribute_differences(path, &path.symlink_metadata()?)?;
        if let Some(label) = self
            .selinux
            .0
            .as_ref()
            .filter(|_| changes.contains("selinux"))
        {
            self.unlocked(permit, path, || label.apply(permit, path))?;
        }
        if let Some(flags) = self.attrs.as_ref().filter(|_| changes.contains("attrs")) {
            flags.apply(permit, path)?;
        }
        Ok(changes)
    }

    /// A state that manages `attrs` may change a file that it has made immutable.
    pub(super) fn unlocked(
        &self,
        permit: Permit,
        path: &Path,
        change: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        match self.attrs.is_some() && !path.is_symlink() {
            true => InodeFlags::lifted_for(permit, path, change),
            false => change(),
        }
    }

    /// `check_cmd` judges a copy, with the final owner and mode, before anything is replaced.
    pub(super) fn run_check(
        &self,
        permit: Permit,
        staged: &Path,
        permissions: &Permissions,
    ) -> Result<()> {
        for command in self.check_cmd.iter().filter(|command| !command.is_empty()) {
            let directory = self.tmp_dir.0.clone().unwrap_or_else(std::env::temp_dir);
            let mut copy =
                scratch::file_in(disk::real_path(directory, LastLink::Follow)?, &self.tmp_ext)?;
            io::copy(&mut disk::open_to_read(staged)?, &mut copy)?;
            permissions.apply(permit, copy.path(), &copy.as_file().metadata()?)?;
            let copy = copy.into_temp_path();
            let mut words = split_words(command)?;
            words.push(shown(&copy));
            let ran = CommandLine::Words(words).run(permit, &CommandOptions::default())?;
            if ran.has_failed() {
                let said = ["check_cmd execution failed", &ran.stdout, &ran.stderr];
                bail!(
                    "{}",
                    Vec::from_iter(said.into_iter().filter(|text| !text.is_empty())).join("\n")
                );
            }
        }
        Ok(())
    }

    /// `backup: minion` keeps the old file below the cache directory, under Salt's name for it.
    pub(super) fn back_up(&self, permit: Permit, machine: &Machine, path: &Path) -> Result<()> {
        let wanted = self
            .backup
            .0
            .as_ref()
            .or(machine.config().opts.get("backup_mode"));
        if !matches!(wanted.and_then(Value::as_str), Some("minion" | "both")) {
            return Ok(());
        }
        let store = cache_directory(machine).join("file_backup");
        let stamp = jiff::ZonedDateTime::now()
            .strftime("%a_%b_%d_%H:%M:%S_%6f_%Y")
            .to_string();
        let copy = PathBuf::from(format!(
            "{}{}_{stamp}",
            store.display(),
            paths::normalize(path).display()
        ));
        Permissions::default().create_directories(permit, paths::parent(&store))?;
        // The original's directory may have been all that kept it secret.
        Permissions::default()
            .with_mode(Some(0o700))
            .create_directories(permit, paths::parent(&copy))?;
        copy_with_owner(permit, path, &copy)
    }
}
