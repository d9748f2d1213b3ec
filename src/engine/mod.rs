//! From SLS files to ordered states, and running them on a host.
//!
//! A [`Session`] is the controller's side: it renders, compiles and orders. A [`Host`] runs one
//! function or state when told, and gives it a [`Machine`] to work with.

mod catalog;
pub mod check;
mod compile;
mod context;
mod declared_files;
mod fault;
mod host;
pub mod keywords;
mod local_host;
mod machine;
mod no_files;
mod observer;
mod outcome;
mod own_modules;
mod package_host;
mod reach;
mod repeatability;
mod report;
mod run;
mod run_arguments;
mod session;
mod source_host;
mod step_scope;
mod supplier;

pub use crate::data::arguments::Params;
pub use catalog::{Catalog, Function, FunctionBody, SourceRendering, State, StateBody};
pub use compile::{High, Loader, Low};
pub use context::RunContext;
pub use declared_files::DeclaredFiles;
pub use fault::{Fault, Place, SlsFile};
pub use host::{AbsentHost, FunctionCall, Host, Returned, StateCall};
pub use local_host::LocalHost;
pub use machine::Machine;
pub use observer::{Observer, Unobserved};
pub use outcome::{FilePreview, Outcome, Status};
pub use reach::{Batch, Reach, Step, StepEnding, StepTarget, StepVerdict};
pub use report::{Answer, Execution, RunReport, StateReport, Timing, Vacancy};
pub use run::{REQUIRED_FILES, StateRun, WATCHED_CHANGES};
pub use run_arguments::{RunArguments, asks_for_dry_run, mode_asked_by};
pub use session::{CallError, PillarSource, Session, Setting};
pub use step_scope::{StepScope, StepStates};
pub use supplier::{Supplier, Template};
