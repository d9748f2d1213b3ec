//! Removing directories that are empty.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::shown;
use crate::data::{Map, Value};
use crate::system::Permit;
use crate::system::disk::{self, LastLink};
use crate::{arguments, map};

arguments! {
    pub struct Pruning {
        recurse: bool = false,
        older_than: Option<u32>,
    }
}

#[derive(Default)]
pub struct Pruned {
    pub deleted: Vec<PathBuf>,
    /// Each with the cause.
    pub kept: Vec<(PathBuf, String)>,
}

impl Pruning {
    /// From the inside out. Without a permit, it only tells what would happen.
    pub fn run(&self, permit: Option<Permit>, top: &Path) -> Result<Pruned> {
        let days = self.older_than.filter(|&days| days > 0);
        let newest = days.map(|days| jiff::Timestamp::now().as_second() - i64::from(days) * 86_400);
        let mut paths = vec![top.to_owned()];
        paths.extend(disk::below(top, (!self.recurse).then_some(1))?);
        let (mut pruned, mut holders, mut emptied) =
            (Pruned::default(), HashSet::new(), HashSet::new());
        for path in paths.iter().rev() {
            let found = disk::look(path, LastLink::Keep)?;
            // Removing what a directory holds makes it new.
            let is_due = found.is_some_and(|found| {
                (found.is_dir() || path == top)
                    && newest.is_none_or(|newest| {
                        found.mtime() < newest && !emptied.contains(path.as_path())
                    })
            });
            if is_due && (self.recurse || path == top) {
                let removed = match permit {
                    _ if holders.contains(path.as_path()) => {
                        Err(nix::errno::Errno::ENOTEMPTY.into())
                    }
                    Some(permit) => disk::remove_dir(permit, path),
                    None => Ok(()),
                };
                match removed {
                    Ok(()) => {
                        pruned.deleted.push(path.clone());
                        emptied.extend(path.parent());
                        continue;
                    }
                    Err(cause) => pruned.kept.push((path.clone(), cause.to_string())),
                }
            }
            holders.extend(path.parent());
        }
        Ok(pruned)
    }
}

impl Pruned {
    pub fn to_map(&self) -> Map {
        let errors = self
            .kept
            .iter()
            .map(|(path, cause)| vec![shown(path), cause.clone()]);
        map! {
            "deleted" => Value::from_iter(self.deleted.iter().map(|path| shown(path))),
            "errors" => Value::from_iter(errors),
        }
    }
}
