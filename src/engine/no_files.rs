//! Roots with nothing in them, for a template that the target wrote.

use std::io::Write;

use anyhow::{Result, bail};

use crate::tree::{Files, RootEntry, Sha256};

pub(super) struct NoFiles;

impl NoFiles {
    fn refuse<T>() -> Result<T> {
        bail!("a template that comes from the target cannot read the state roots")
    }
}

impl Files for NoFiles {
    fn environments(&self) -> Vec<String> {
        Vec::new()
    }

    fn stat(&self, _: &str, _: &str) -> Result<Option<RootEntry>> {
        Self::refuse()
    }

    fn list(&self, _: &str, _: &str) -> Result<Vec<RootEntry>> {
        Self::refuse()
    }

    fn copy_to(&self, _: &str, _: &str, _: &mut dyn Write) -> Result<()> {
        Self::refuse()
    }

    fn digest(&self, _: &str, _: &str) -> Result<Sha256> {
        Self::refuse()
    }

    fn origin(&self, _: &str, path: &str) -> String {
        path.to_owned()
    }
}
