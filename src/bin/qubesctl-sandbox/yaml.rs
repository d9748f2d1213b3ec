//! The sandbox's own YAML files.

use anyhow::Result;
use qubesctl::data::{text, yaml};
use serde::de::DeserializeOwned;

/// Reads a file as a tree's files are read; one that is empty or all comments gives the defaults.
pub fn parse<T: DeserializeOwned + Default>(bytes: impl AsRef<[u8]>) -> Result<T> {
    let text = text::decode(bytes.as_ref())?;
    let text = text::unix_newlines(&text);
    // This parser names the cause of a tab, a no-break space and the like.
    yaml::parse_document(&text)?;
    let parsed: Option<T> = serde_yaml::from_str(&text)?;
    Ok(parsed.unwrap_or_default())
}
