//! A qube's volumes and their revisions.

use super::reply::{Malformed, field};
use super::{Admin, AdminError, Qube};
use crate::system::Permit;

#[derive(Clone, Debug)]
pub struct Volume {
    pub pool: String,
    /// In bytes.
    pub size: u64,
    /// Its content outlives a shutdown.
    pub save_on_stop: bool,
    /// It starts as a copy of the template's each time.
    pub snap_on_start: bool,
    pub writable: bool,
    pub revisions_to_keep: i64,
}

impl Qube {
    /// Whether its removal loses data.
    pub fn has_own_disks(&self) -> bool {
        !matches!(self.class.as_str(), "DispVM" | "RemoteVM")
    }
}

impl Admin {
    pub fn volume_names(&self, qube: &str) -> Result<Vec<String>, AdminError> {
        self.names(qube, "admin.vm.volume.List", "")
    }

    pub fn volume(&self, qube: &str, volume: &str) -> Result<Volume, AdminError> {
        let parse = |data: &str| {
            Some(Volume {
                pool: field(data, "pool")?.to_owned(),
                size: field(data, "size")?.parse().ok()?,
                save_on_stop: field(data, "save_on_stop")? == "True",
                snap_on_start: field(data, "snap_on_start")? == "True",
                writable: field(data, "rw")? == "True",
                revisions_to_keep: field(data, "revisions_to_keep")?.parse().ok()?,
            })
        };
        self.query(qube, "admin.vm.volume.Info", volume, |data| {
            parse(data).ok_or(Malformed("a volume lacks a field"))
        })
    }

    /// Some pools shrink a volume without complaint, which destroys its file system: compare the sizes first.
    pub fn resize_volume(
        &self,
        permit: Permit,
        qube: &str,
        volume: &str,
        bytes: u64,
    ) -> Result<(), AdminError> {
        self.call(
            permit,
            qube,
            "admin.vm.volume.Resize",
            volume,
            bytes.to_string(),
        )
        .map(drop)
    }

    /// The revisions that a volume can be reverted to, oldest first.
    pub fn volume_snapshots(&self, qube: &str, volume: &str) -> Result<Vec<String>, AdminError> {
        self.names(qube, "admin.vm.volume.ListSnapshots", volume)
    }

    /// Reverts a volume of a halted qube.
    pub fn revert_volume(
        &self,
        permit: Permit,
        qube: &str,
        volume: &str,
        revision: &str,
    ) -> Result<(), AdminError> {
        self.call(permit, qube, "admin.vm.volume.Revert", volume, revision)
            .map(drop)
    }
}
