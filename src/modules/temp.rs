//! `temp.*`: temporary files and directories, which the caller removes.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::Builder;

use crate::data::Value;
use crate::engine::{Function, Params};

const SIGNATURE: &str = "suffix=, prefix=, parent=";

pub const FUNCTIONS: &[Function] = &[
    Function::host(
        "temp.dir",
        SIGNATURE,
        "Create a private temporary directory.",
        |_, params| {
            create(params, |builder, parent| {
                Ok(builder
                    .permissions(Permissions::from_mode(0o700))
                    .tempdir_in(parent)?
                    .keep())
            })
        },
    ),
    Function::host(
        "temp.file",
        SIGNATURE,
        "Create a private temporary file.",
        |_, params| {
            create(params, |builder, parent| {
                Ok(builder.tempfile_in(parent)?.into_temp_path().keep()?)
            })
        },
    ),
];

fn create(params: &Params, make: fn(&mut Builder, &Path) -> Result<PathBuf>) -> Result<Value> {
    let prefix = params.text("prefix")?.unwrap_or_else(|| "tmp".to_owned());
    let suffix = params.text("suffix")?.unwrap_or_default();
    let parent = params
        .text("parent")?
        .map_or_else(std::env::temp_dir, PathBuf::from);
    let made = make(
        Builder::new().prefix(&prefix).suffix(&suffix).rand_bytes(8),
        &parent,
    );
    Ok(made
        .with_context(|| format!("cannot create anything in {}", parent.display()))?
        .to_string_lossy()
        .as_ref()
        .into())
}
