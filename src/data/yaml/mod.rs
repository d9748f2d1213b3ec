//! YAML 1.1 as Salt reads and writes it, on top of libyaml's events.

mod dump;
mod events;
mod load;
mod scalar;

pub use dump::{Flow, Layout, double_quoted, dump};
pub use load::{Document, KeyLines, parse, parse_document};
pub use scalar::resolve_plain;
