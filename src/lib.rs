//! The internals of `qubesctl`. The public interface is the command line, not this library.
//!
//! Imports point one way: `cli`, `dispatch`, `engine`, `extensions`, `tree`, `render`, `data`.
//! `states`, `modules` and `qubes` implement the traits of those layers, and `dispatch` wires them
//! together.

#![cfg_attr(test, allow(clippy::disallowed_methods))]

pub mod cli;
pub mod data;
pub mod dispatch;
pub mod engine;
pub mod extensions;
pub mod modules;
pub mod output;
pub mod qubes;
pub mod render;
pub mod states;
pub mod system;
pub mod tree;
