//! One ordered value type, read and written as Salt reads and writes it.

mod args;
pub mod arguments;
pub mod encoding;
mod error;
pub mod harmless;
pub mod json;
pub mod limits;
mod map;
pub mod merge;
mod panics;
pub mod path;
pub mod python;
pub mod regex;
mod safe_text;
pub mod secrets;
pub mod spelling;
pub mod subnet;
pub mod text;
mod value;
pub mod wrap;
pub mod yaml;

pub use args::{Args, parse_word};
pub use error::ParseError;
pub use map::Map;
pub use panics::contain_panic;
pub use safe_text::SafeText;
pub use value::Value;
