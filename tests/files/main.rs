//! What the recorded cases cannot show of the file, command and archive states.

#![allow(clippy::disallowed_methods, reason = "not a part of qubesctl")]

#[path = "../support/sandbox.rs"]
mod sandbox;

mod archives;
mod downloads;
mod foresight;
mod full_disk;
mod in_a_qube;
mod links;
mod replacing;
mod restraint;
mod scratch;
mod secrecy;
mod server;
mod signatures;
mod sources;
mod sparing;
mod trips;
