//! Roots, tops, matchers, the preflight, limits and `explain`. What Salt can judge is in `tests/salt`.

#![allow(clippy::disallowed_methods, reason = "not a part of qubesctl")]

mod configuration;
mod cost;
mod drop_ins;
mod explain;
mod grains;
mod imports;
mod language;
mod layout;
mod limits;
mod matchers;
mod order;
mod preflight;
mod running;
#[path = "../support/sandbox.rs"]
mod sandbox;
mod scratch;
mod skipping;
mod sync;
mod tops;
mod variants;
