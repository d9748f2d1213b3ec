//! What the states and functions that manage files share.

pub mod attributes;
pub mod disclosure;
pub mod document;
pub mod edit;
pub mod encoding;
pub mod find;
pub mod hosts;
pub mod ini;
pub mod line;
pub mod line_index;
pub mod mode;
pub mod patch;
pub mod permissions;
pub mod planned;
pub mod prune;
pub mod ssh;
pub mod text;
pub mod transfer;

use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::paths;
use crate::data::Value;
use crate::data::arguments::FromValue;

/// A path argument, which may start with `~`.
#[derive(Clone, Debug)]
pub struct HomePath {
    given: String,
    /// Expanded on first use: parsing does not look at the machine.
    expanded: std::cell::OnceCell<PathBuf>,
}

impl FromValue for HomePath {
    const TYPE_NAME: &'static str = "path";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        Ok(Self {
            given: String::from_value(name, value)?,
            expanded: Default::default(),
        })
    }
}

impl Deref for HomePath {
    type Target = Path;

    fn deref(&self) -> &Path {
        self.expanded
            .get_or_init(|| paths::expand_user(&self.given).into())
    }
}

impl HomePath {
    pub fn absolute(&self) -> Result<&Path> {
        ensure!(
            self.is_absolute(),
            "File path must be absolute: {}",
            self.display()
        );
        Ok(self)
    }
}

/// A path as `changes` shows it.
pub fn shown(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
