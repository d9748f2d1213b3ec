//! The simulated Qubes host, tested through its command line.

mod packages;
#[path = "../support/sandbox.rs"]
mod sandbox;
