//! `file.*`, and what the file states share with it.

pub mod change;
mod find;
pub mod inspect;
pub mod source;

// TRANSITIONAL: import these from `system`.
pub use crate::system::files::{document, edit, line, permissions, text, transfer};
pub use crate::system::source::cache_directory;

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::engine::Params;
use crate::system::paths;

pub fn path_argument(params: &Params, name: &str) -> Result<PathBuf> {
    Ok(paths::expand_user(&params.required_text(name)?).into())
}

fn absolute_argument(params: &Params, name: &str) -> Result<PathBuf> {
    let path = path_argument(params, name)?;
    if !path.is_absolute() {
        bail!("File path must be absolute: {}", path.display());
    }
    Ok(path)
}
