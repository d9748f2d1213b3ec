//! The operating system, as every layer needs it.

pub mod accounts;
pub mod alternatives;
pub mod archive;
pub mod atomic;
pub mod checksum;
pub mod clock;
pub mod command;
pub mod config_file;
pub mod cron;
pub mod debconf;
pub mod diff;
pub mod disk;
pub mod download;
pub mod environment;
#[allow(unsafe_code)]
pub mod ffi;
pub mod files;
pub mod firewall;
pub mod gem;
pub mod git;
pub mod glob;
pub mod keyring;
pub mod kmod;
pub mod locale;
pub mod mount;
pub mod npm;
pub mod packages;
pub mod paths;
mod permit;
pub mod pip;
mod pipes;
pub mod process;
pub mod random;
pub mod repositories;
pub mod running_as;
pub mod schedule;
pub mod scratch;
pub mod selinux;
pub mod serializer;
pub mod shield;
pub mod source;
mod staged;
pub mod sysctl;
pub mod systemd;
pub mod timezone;

pub use permit::{Mode, Permit, Purpose};
