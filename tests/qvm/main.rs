//! The `qvm` states and functions, run by `qubesctl` against the sandbox's qubesd.

#![allow(clippy::disallowed_methods, reason = "not a part of qubesctl")]

mod differences;
mod failures;
mod import;
mod programs;
mod pull;
mod qubesd;
mod recorded;
mod run;
#[path = "../support/sandbox.rs"]
mod sandbox;
mod selftest;
mod shutdown;
mod states;
mod typos;
mod whole;
