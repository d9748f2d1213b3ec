//! The orchestrator: the role that runs in dom0.
//!
//! `job` tells the story of one qube from top to bottom; start there.

#![forbid(unsafe_code)]

mod bootstrap;
pub mod boundary;
mod claims;
mod concurrency;
mod conversation;
mod disposable;
pub mod interrupt;
mod job;
mod journal;
mod leftovers;
pub mod local;
mod log;
mod observer;
mod offer;
mod preparation;
mod relay;
mod report;
mod run;
mod selection;
mod shared_directory;
mod target;
pub mod update;
mod warnings;
mod watchdog;

pub use crate::data::SafeText;
pub use concurrency::Concurrency;
pub use observer::Dom0Observer;
pub use report::{Ending, Event, Failure, QubeReport, Reporter, RootNews};
pub use run::{Route, Run, RunOptions};
pub use selection::{Selection, bases_of};
pub use warnings::QubeWarning;
