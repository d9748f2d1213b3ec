//! The Qubes OS releases that the sandbox can stand in for.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Release {
    R42,
    #[default]
    R43,
}

impl Release {
    /// The release of the dom0 that this process runs in.
    pub fn of_dom0() -> Self {
        let text = std::fs::read_to_string(crate::paths::inside::RELEASE).unwrap_or_default();
        text.split_whitespace()
            .find_map(|word| word.parse().ok())
            .unwrap_or_default()
    }

    pub fn pick<T>(self, r42: T, r43: T) -> T {
        match self {
            Self::R42 => r42,
            Self::R43 => r43,
        }
    }
}

impl FromStr for Release {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim_start_matches(['R', 'r']) {
            "4.2" => Ok(Self::R42),
            "4.3" => Ok(Self::R43),
            _ => Err(format!("release {text:?} is neither 4.2 nor 4.3")),
        }
    }
}

impl TryFrom<String> for Release {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Release> for String {
    fn from(release: Release) -> Self {
        release.to_string()
    }
}

impl fmt::Display for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.pick("4.2", "4.3"))
    }
}
