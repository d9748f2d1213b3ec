//! The kinds of mount that a machine is made of. Each makes its own mount point.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::mount::{MsFlags, mount};

use crate::{layers, namespaces, sys};

/// Mounts overlays, each with a work directory of its own in a machine's scratch space.
pub struct Overlays {
    scratch: PathBuf,
    count: u32,
}

impl Overlays {
    pub fn new(scratch: &Path) -> Self {
        Self {
            scratch: scratch.to_owned(),
            count: 0,
        }
    }

    /// `lower` has the newest layer first; those that do not exist are left out.
    pub fn mount(&mut self, lower: &[PathBuf], upper: &Path, target: &Path) -> Result<()> {
        overlay(lower, upper, &self.new_directory()?, target)
    }

    /// Keeps what `directory` holds, but leaves only so much room for more.
    pub fn mount_nearly_full(&mut self, directory: &Path, free_kib: u64) -> Result<()> {
        const PAGE: usize = 4096;
        let disk = self.new_directory()?;
        // A size of zero would mean no limit, so there is one page more, and it is used up.
        tmpfs(
            &disk,
            &format!(
                "size={}",
                free_kib.saturating_mul(1024).saturating_add(PAGE as u64)
            ),
        )?;
        fs::write(disk.join("filler"), [1; PAGE])?;
        fs::create_dir_all(directory)?;
        overlay(
            &[directory.to_owned()],
            &disk.join("upper"),
            &disk,
            directory,
        )
    }

    fn new_directory(&mut self) -> Result<PathBuf> {
        self.count += 1;
        let directory = self.scratch.join(self.count.to_string());
        fs::create_dir(&directory)?;
        Ok(directory)
    }
}

fn overlay(lower: &[PathBuf], upper: &Path, scratch: &Path, target: &Path) -> Result<()> {
    let (work, empty) = (scratch.join("work"), scratch.join("empty"));
    fs::create_dir(&work)?;
    let mut lower: Vec<&PathBuf> = lower.iter().filter(|layer| layer.is_dir()).collect();
    if lower.is_empty() {
        fs::create_dir(&empty)?;
        lower.push(&empty);
    }
    if !upper.exists() {
        fs::create_dir_all(upper)?;
        layers::copy_permissions(&lower[0].metadata()?, upper)?;
    }
    let lower: Vec<String> = lower.into_iter().map(|layer| escaped(layer)).collect();
    // Plain layers can be stacked and merged later. `volatile` saves a sync of the whole disk.
    let features = if namespaces::is_rootless() {
        "userxattr"
    } else {
        "redirect_dir=off,metacopy=off"
    };
    let (lower, upper, work) = (lower.join(":"), escaped(upper), escaped(&work));
    special(
        "overlay",
        target,
        &format!("lowerdir={lower},upperdir={upper},workdir={work},index=off,volatile,{features}"),
    )
}

fn escaped(path: &Path) -> String {
    path.to_string_lossy()
        .replace('\\', "\\\\")
        .replace(':', "\\:")
        .replace(',', "\\,")
}

pub fn tmpfs(target: &Path, options: &str) -> Result<()> {
    special("tmpfs", target, options)
}

/// Mounts a file system that has no device.
pub fn special(kind: &str, target: &Path, options: &str) -> Result<()> {
    fs::create_dir_all(target)
        .and_then(|()| {
            Ok(mount(
                Some(kind),
                target,
                Some(kind),
                MsFlags::empty(),
                Some(options),
            )?)
        })
        .with_context(|| format!("cannot mount {kind} on {}", target.display()))
}

pub fn bind(source: &Path, target: &Path) -> Result<()> {
    let attempt = || -> Result<()> {
        if source.metadata()?.is_dir() {
            fs::create_dir_all(target)?;
        } else if !target.exists() {
            target.parent().map(fs::create_dir_all).transpose()?;
            fs::File::create(target)?;
        }
        Ok(mount(
            Some(source),
            target,
            None::<&str>,
            MsFlags::MS_BIND | MsFlags::MS_REC,
            None::<&str>,
        )?)
    };
    attempt().with_context(|| format!("cannot mount {} on {}", source.display(), target.display()))
}

pub fn bind_read_only(source: &Path, target: &Path) -> Result<()> {
    bind(source, target)?;
    sys::restrict_mount(target, libc::MOUNT_ATTR_RDONLY).with_context(|| {
        format!(
            "cannot make {} read-only (this needs Linux 5.12)",
            target.display()
        )
    })
}
