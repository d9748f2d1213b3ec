//! Which package lists a call works with: the system's, or in a dry run a copy of its own.
//!
//! Even a query makes apt and dnf write caches and logs, so a dry run points them at the copy.

#![expect(
    clippy::disallowed_methods,
    reason = "it writes only below its scratch directory"
)]

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::system::{Permit, Purpose, scratch};

/// What one run knows about the package lists.
#[derive(Default)]
pub struct PackageLists {
    are_fresh: Cell<bool>,
    is_copy_fresh: Cell<bool>,
    copy: RefCell<Option<TempDir>>,
    /// dnf repositories that could not be reached, and that ask to be skipped then.
    pub(super) left_out: RefCell<BTreeSet<String>>,
}

impl PackageLists {
    /// To be called when the repositories have changed.
    pub fn forget(&self) {
        self.are_fresh.set(false);
        self.is_copy_fresh.set(false);
        self.copy.take();
        self.left_out.take();
    }
}

/// One call's way to the lists, and its warnings.
#[derive(Clone)]
pub(super) struct ListAccess {
    permit: Option<Permit>,
    pub lists: Rc<PackageLists>,
    warnings: Rc<RefCell<Vec<String>>>,
}

impl ListAccess {
    pub fn new(permit: Option<Permit>, lists: Rc<PackageLists>) -> Self {
        Self {
            permit,
            lists,
            warnings: Rc::default(),
        }
    }

    pub fn is_dry(&self) -> bool {
        self.permit.is_none()
    }

    /// For a refresh, which in a dry run goes into the copy.
    pub fn purpose(&self) -> Purpose {
        self.permit.map_or(Purpose::Look, Purpose::Change)
    }

    pub fn are_fresh(&self) -> bool {
        self.lists.are_fresh.get() || (self.is_dry() && self.lists.is_copy_fresh.get())
    }

    pub fn note_refresh(&self) {
        if self.is_dry() {
            self.lists.is_copy_fresh.set(true);
        } else {
            self.lists.are_fresh.set(true);
            self.lists.copy.take();
        }
    }

    pub fn warn(&self, warning: String) {
        let mut warnings = self.warnings.borrow_mut();
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub fn take_warnings(&self) -> Vec<String> {
        self.warnings.take()
    }

    /// `None` in a real run.
    pub fn private_directory(&self) -> Result<Option<PrivateDirectory>> {
        if !self.is_dry() {
            return Ok(None);
        }
        let mut copy = self.lists.copy.borrow_mut();
        let directory = match copy.take() {
            Some(directory) => directory,
            None => {
                // The lists are too large for a qube's /tmp, which is in memory.
                let made = scratch::directory_in("/var/tmp").or_else(|_| scratch::directory())?;
                // apt and pacman download as users of their own.
                fs::set_permissions(made.path(), Permissions::from_mode(0o755))?;
                made
            }
        };
        Ok(Some(PrivateDirectory(copy.insert(directory).path().into())))
    }
}

/// It lasts as long as the run. Each method makes its entry once, and returns the path.
pub(super) struct PrivateDirectory(pub PathBuf);

impl PrivateDirectory {
    pub fn file(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.0.join(name);
        fs::write(&path, text)?;
        Ok(path)
    }

    pub fn link(&self, name: &str, target: &str) -> Result<()> {
        let path = self.0.join(name);
        if !path.is_symlink() {
            std::os::unix::fs::symlink(target, path)?;
        }
        Ok(())
    }

    /// The files keep their times, by which the managers fetch only what is new.
    pub fn copy_of(&self, name: &str, original: &str) -> Result<PathBuf> {
        let copy = self.0.join(name);
        if !copy.exists()
            && let Err(error) = copy_lists(Path::new(original), &copy)
        {
            let _ = fs::remove_dir_all(&copy);
            return Err(error).with_context(|| format!("cannot copy {original} for the dry run"));
        }
        Ok(copy)
    }
}

fn copy_lists(original: &Path, copy: &Path) -> Result<()> {
    fs::create_dir(copy)?;
    let is_wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        !["packages", "partial", "lock"].contains(&&*name) && !name.ends_with(".pid")
    };
    let entries = WalkDir::new(original).min_depth(1).into_iter();
    // What cannot be read is fetched again.
    for entry in entries.filter_entry(is_wanted).flatten() {
        let target = copy.join(entry.path().strip_prefix(original)?);
        if entry.file_type().is_dir() {
            fs::create_dir(&target)?;
        } else if entry.path().is_file() {
            fs::copy(entry.path(), &target)?;
            File::open(&target)?.set_modified(entry.path().metadata()?.modified()?)?;
        }
    }
    Ok(())
}
