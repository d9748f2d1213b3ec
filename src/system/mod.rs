//! The operating system, as every layer needs it.

pub mod atomic;
#[allow(unsafe_code)]
pub mod ffi;
pub mod glob;
pub mod process;
