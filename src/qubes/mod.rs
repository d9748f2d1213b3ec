//! The client of qubesd's Admin API.
//!
//! `socket` moves the bytes, `reply` parses them, and the other files give the calls names and types.
//! The `qvm` states are [`actions`] on an [`Editor`], which writes to qubesd or to a dry run's [`Plan`].

pub mod actions;
mod clone;
pub mod debug;
mod devices;
mod editor;
mod error;
mod events;
mod facts;
pub mod firewall;
mod foresight;
mod ledger;
mod plan;
mod power;
pub mod properties;
pub mod qrexec;
pub mod reply;
mod settings;
mod snapshot;
mod socket;
mod volumes;

pub use devices::{ANY_DEVICE, DeviceAssignment, PciDevice, REQUIRED, Release};
pub use editor::Editor;
pub use error::{AdminError, Cause};
pub use foresight::{Foresight, RemovedQube};
pub use ledger::{Ledger, TemplateMove};
pub use plan::Plan;
pub use reply::{Power, Property, PropertyType, Qube};
pub use snapshot::Snapshot;
pub use socket::Admin;
pub use volumes::Volume;

/// The destination of calls that concern no single qube.
pub const DOM0: &str = "dom0";

const NAME_RULE: &str =
    "a qube's name is a letter and up to 30 more letters, digits, '_', '-' or (from R4.3) '.'";

/// Whether qubesd could have a qube of this name.
pub fn is_qube_name(name: &str) -> bool {
    name.len() <= 31
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b"_-.".contains(&b))
}

pub fn check_name(name: &str) -> anyhow::Result<()> {
    anyhow::ensure!(is_qube_name(name), "{name:?} cannot be a name: {NAME_RULE}");
    Ok(())
}
