//! The sandbox's own YAML files.

use serde::de::DeserializeOwned;

/// Reads a file as editors save it; one that is empty or all comments gives the defaults.
pub fn parse<T: DeserializeOwned + Default>(text: &str) -> serde_yaml::Result<T> {
    let parsed: Option<T> = serde_yaml::from_str(text.trim_start_matches('\u{feff}'))?;
    Ok(parsed.unwrap_or_default())
}
