//! One binary in three roles.
//!
//! ```text
//!  dom0                        management disposable        target qube
//!  orchestrator <-- frames --> controller                   agent
//!        \______ relays bytes between controller and agent without reading them ______/
//! ```
//!
//! `dom0/` runs in dom0, and `dom0/boundary.rs` is all of it that reads bytes from a qube.
//! `qube/` runs in disposables and targets, and `ssh/` reaches ordinary hosts.
//! The files here are what both must agree on.

pub mod dom0;
mod frames;
mod inquiries;
mod orders;
mod performed;
pub mod qube;
pub mod schedule;
pub mod ssh;
mod task;
mod tree_frames;

use crate::engine::Catalog;
use crate::{modules, states};
pub use frames::{Phase, Role};
pub use orders::UpdateOptions;
pub use performed::Performed;
pub use task::{Task, UsageError};

pub static CATALOG: Catalog = Catalog::new(modules::ALL, states::ALL);

/// Rendering recurses, and the limits on nesting assume a main thread's stack.
const STACK_SIZE: usize = 8 << 20;
