//! `file.*`, and what the file states share with it.

pub mod change;
pub mod document;
pub mod edit;
mod find;
pub mod inspect;
pub mod line;
pub mod permissions;
pub mod source;
pub mod text;
pub mod transfer;

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::data::Value;
use crate::engine::{Machine, Params};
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

/// Salt's `cachedir`.
pub fn cache_directory(machine: &Machine) -> PathBuf {
    let configured = machine
        .config()
        .opts
        .get("cachedir")
        .and_then(Value::as_str);
    configured.unwrap_or("/var/cache/salt/minion").into()
}
