//! `temp.*`: temporary files and directories, which the caller removes.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::data::Value;
use crate::engine::{Function, Machine};
use crate::system::files::shown;
use crate::system::{Permit, disk};
use crate::{arguments, function};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "temp.dir", "Create a private temporary directory.", (name: TemporaryName), |machine| {
        name.create(machine, "temp.dir", |permit, path| disk::create_dir(permit, path, 0o700))
    }),
    function!(Host, "temp.file", "Create a private temporary file.", (name: TemporaryName), |machine| {
        name.create(machine, "temp.file", |permit, path| {
            disk::open(permit, path, File::options().write(true).create_new(true).mode(0o600)).map(drop)
        })
    }),
];

arguments! {
    struct TemporaryName {
        suffix: String = "",
        prefix: String = "tmp",
        parent: Option<PathBuf>,
    }
}

impl TemporaryName {
    /// A dry run gets a path too, so that the states which use it can be previewed.
    fn create(
        self,
        machine: &Machine,
        function: &str,
        make: fn(Permit, &Path) -> io::Result<()>,
    ) -> Result<Value> {
        let parent = std::path::absolute(self.parent.unwrap_or_else(std::env::temp_dir))?;
        let random = String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(8));
        let path = parent.join(format!("{}{random}{}", self.prefix, self.suffix));
        match machine.permit() {
            Some(permit) => make(permit, &path)
                .with_context(|| format!("cannot create anything in {}", parent.display()))?,
            None => drop(machine.hold(function)),
        }
        Ok(shown(&path).into())
    }
}
