//! YAML 1.1 as Salt reads and writes it, on top of libyaml's events.

mod dump;
mod events;
mod load;
mod look_alikes;
mod scalar;
mod simple;

pub use dump::{Flow, YamlLayout, double_quoted, dump};
pub use load::{KeyLines, YamlDocument, parse, parse_document};
pub use scalar::resolve_plain;
