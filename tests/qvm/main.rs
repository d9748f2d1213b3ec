//! The `qvm` states and functions, run by `qubesctl` against the sandbox's qubesd.

#![allow(clippy::disallowed_methods, reason = "not a part of qubesctl")]

mod differences;
mod failures;
mod programs;
mod qubesd;
mod recorded;
mod run;
#[path = "../support/sandbox.rs"]
mod sandbox;
mod shutdown;
mod states;
mod typos;
mod whole;
