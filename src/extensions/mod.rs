//! A user's own `_modules`, `_states` and `_grains`, run by the host's `python3`.
//!
//! The controller reads their [`Sources`] from the roots on each run, and hands the host
//! those that it needs. The host's [`Interpreter`] starts `runner.py` when one of them is first needed.
//! An SLS that is written in Python is run by the controller's own `python3`.

mod interpreter;
mod needs;
mod process;
mod renderers;
mod sources;
mod wire;

pub use interpreter::{Definition, Interpreter, Inventory, Services};
pub use renderers::render;
pub use sources::{ModuleKind, Sources};
