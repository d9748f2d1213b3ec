//! The machine's package manager for one call, and when it refreshes.

use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::apt::Apt;
use super::dnf::Dnf;
use super::lists::ListAccess;
use super::pacman::Pacman;
use super::{ManagerOptions, PackageLists, PackageManager};
use crate::data::{Map, Value};
use crate::system::{Permit, shield};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Debian,
    RedHat,
    Arch,
}

impl Family {
    pub fn of(grains: &Map) -> Result<Self> {
        match grain(grains, "os_family").as_str() {
            "Debian" => Ok(Self::Debian),
            "RedHat" => Ok(Self::RedHat),
            "Arch" => Ok(Self::Arch),
            other => bail!(
                "packages are managed on the Debian, RedHat and Arch families, not on '{other}'"
            ),
        }
    }
}

pub(super) fn grain(grains: &Map, name: &str) -> String {
    grains.get(name).map(Value::to_string).unwrap_or_default()
}

pub(super) fn is_dom0(grains: &Map) -> bool {
    grain(grains, "virtual").eq_ignore_ascii_case("qubes")
        || grain(grains, "virtual_subtype").eq_ignore_ascii_case("xen dom0")
}

pub struct Packages {
    pub family: Family,
    pub manager: Box<dyn PackageManager>,
    pub options: ManagerOptions,
    pub(super) access: ListAccess,
    has_refreshed: Cell<bool>,
}

impl Packages {
    /// Without a permit, it works on a copy of the package lists.
    pub fn new(
        grains: &Map,
        lists: Rc<PackageLists>,
        permit: Option<Permit>,
        options: ManagerOptions,
    ) -> Result<Self> {
        let (family, access) = (Family::of(grains)?, ListAccess::new(permit, lists));
        let manager: Box<dyn PackageManager> = match (family, access.clone()) {
            (Family::Debian, access) => Box::new(Apt {
                architecture: grain(grains, "osarch"),
                access,
            }),
            (Family::RedHat, access) => Box::new(Dnf {
                in_dom0: is_dom0(grains),
                access,
            }),
            (Family::Arch, access) => Box::new(Pacman { access }),
        };
        Ok(Self {
            family,
            manager,
            options,
            access,
            has_refreshed: false.into(),
        })
    }

    pub fn warn(&self, warning: String) {
        self.access.warn(warning);
    }

    pub fn take_warnings(&self) -> Vec<String> {
        self.access.take_warnings()
    }

    /// It happens once for a call, however often it is asked for.
    pub fn refresh(&self) -> Result<()> {
        let valid_for = Duration::from_secs(self.options.cache_valid_time.unwrap_or(0));
        let lists = Path::new("/var/lib/apt/lists").metadata();
        let changed = lists.and_then(|lists| lists.modified());
        let is_valid = changed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < valid_for));
        if is_valid || self.has_refreshed.get() {
            return Ok(());
        }
        shield::safe_to_stop(|| self.manager.refresh(&self.options))
            .context("Problem encountered refreshing the package lists")?;
        self.has_refreshed.set(true);
        self.access.note_refresh();
        Ok(())
    }

    /// Refreshes as the `refresh` argument says, or else as `default` does.
    pub fn refresh_if_asked(&self, default: bool) -> Result<()> {
        match self.options.refresh.unwrap_or(default) {
            true => self.refresh(),
            false => Ok(()),
        }
    }

    /// Without a `refresh` argument, the first state of a run that needs the lists refreshes them.
    pub fn refresh_once(&self) -> Result<()> {
        self.refresh_if_asked(!self.access.are_fresh())
    }
}
