//! The client of qubesd's Admin API.
//!
//! `socket` moves the bytes, `reply` parses them, and the other files give the calls names and types.

mod error;
mod power;
pub mod reply;
mod settings;
mod socket;
mod volumes;

pub use error::{AdminError, Cause};
pub use reply::{Power, Property, PropertyType, Qube};
pub use socket::Admin;
pub use volumes::Volume;

/// The destination of calls that concern no single qube.
pub const DOM0: &str = "dom0";

/// Whether qubesd could have a qube of this name.
pub fn is_qube_name(name: &str) -> bool {
    name.len() <= 31
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b"_-.".contains(&b))
}
