//! The orchestrator: the role that runs in dom0.
//!
//! `order` takes a command through dom0 and the qubes. `job` tells the story of one machine from top to bottom; start there.

#![forbid(unsafe_code)]

mod bootstrap;
pub mod boundary;
mod claims;
mod concurrency;
mod conversation;
mod course;
mod disposable;
mod dom0_lock;
pub mod fetch;
pub mod interrupt;
mod job;
mod journal;
mod leftovers;
pub mod local;
mod log;
mod observer;
mod offer;
pub mod order;
mod power;
mod preparation;
mod probe;
mod relay;
mod report;
mod restoration;
mod root_volume;
mod selection;
pub mod selftest;
pub mod settled;
mod shared_directory;
mod started;
mod target;
pub mod update;
mod warnings;
mod watchdog;

pub use crate::data::SafeText;
pub(super) use bootstrap::needs_loader;
pub use concurrency::Concurrency;
pub(super) use conversation::{Links, PeerLink, Reached};
pub use dom0_lock::Dom0Lock;
pub(super) use job::{Job, Lease};
pub use job::{JobOptions, JobTarget, Jobs, Route};
pub use observer::Dom0Observer;
pub use order::{Conductor, RunOptions};
pub use power::{power_permit, shut_down, shutdown_limit};
pub(super) use preparation::Prepared;
pub use preparation::has_work;
pub use report::{Ending, Event, Failure, QubeReport, Reporter, RootNews};
pub use selection::{QubeSettings, Selection, bases_of};
pub use target::QubeTarget;
pub use warnings::QubeWarning;
pub(super) use watchdog::Patience;
