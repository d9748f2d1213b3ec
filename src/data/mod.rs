//! One ordered value type, read and written as Salt reads and writes it.

mod args;
mod map;
mod value;

pub use args::Args;
pub use map::Map;
pub use value::Value;
