//! The operating system, as every layer needs it.

pub mod atomic;
pub mod diff;
pub mod environment;
#[allow(unsafe_code)]
pub mod ffi;
pub mod glob;
pub mod paths;
mod pipes;
pub mod process;
