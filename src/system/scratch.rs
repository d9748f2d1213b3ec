//! Files of our own that vanish with their handle. A dry run may have them too.

#![expect(clippy::disallowed_methods, reason = "nothing here outlives the run")]

use std::io::Result;

use tempfile::{Builder, NamedTempFile, TempDir};

const PREFIX: &str = "qubesctl-";

/// Readable by us alone.
pub fn file() -> Result<NamedTempFile> {
    Builder::new().prefix(PREFIX).tempfile()
}

pub fn directory() -> Result<TempDir> {
    Builder::new().prefix(PREFIX).tempdir()
}
