//! What the recorded cases cannot show of the file, command and archive states.

#![allow(clippy::disallowed_methods, reason = "not a part of qubesctl")]

#[path = "../support/sandbox.rs"]
mod sandbox;

mod archives;
mod downloads;
mod in_a_qube;
mod replacing;
mod restraint;
mod scratch;
mod server;

/// Says so when a test cannot run.
fn is_root() -> bool {
    let is_root = nix::unistd::geteuid().is_root();
    if !is_root {
        eprintln!("skipped: needs root");
    }
    is_root
}
