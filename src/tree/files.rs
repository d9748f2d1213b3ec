//! Reading the roots, whether they are on this machine or in dom0 at the end of a stream.

use std::io::Write;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::tops::TopCache;
use crate::data::limits::MAX_TEXT_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum EntryKind {
    File,
    Directory,
    /// A link that leads nowhere, which `file.recurse` may still copy as a link.
    DanglingLink,
    /// A link to a device, or to what is not served. Only a listing has it, for the same reason.
    BareLink,
}

/// Links are followed: all but `link_target` describes what a link leads to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RootEntry {
    /// Relative to the roots, with no leading slash.
    pub path: String,
    pub kind: EntryKind,
    pub size: u64,
    pub mode: u32,
    pub link_target: Option<String>,
    /// Salt's list of links lacks one that does.
    pub leaves_root: bool,
}

pub type Sha256 = [u8; 32];

/// Of several roots in one environment, the first that has a path supplies it.
pub trait Files {
    /// In the order in which they are configured.
    fn environments(&self) -> Vec<String>;

    fn stat(&self, saltenv: &str, path: &str) -> Result<Option<RootEntry>>;

    /// Everything below `directory` (empty for the top), in byte order of the paths.
    fn list(&self, saltenv: &str, directory: &str) -> Result<Vec<RootEntry>>;

    /// Streams a file that [`Files::stat`] found.
    fn copy_to(&self, saltenv: &str, path: &str, sink: &mut dyn Write) -> Result<()>;

    fn digest(&self, saltenv: &str, path: &str) -> Result<Sha256>;

    /// How messages name the file: its path in dom0.
    fn origin(&self, saltenv: &str, path: &str) -> String;

    /// Where top files are kept from one qube to the next.
    fn top_cache(&self) -> Option<&TopCache> {
        None
    }

    fn is_file(&self, saltenv: &str, path: &str) -> Result<bool> {
        let entry = self.stat(saltenv, path)?;
        Ok(entry.is_some_and(|entry| entry.kind == EntryKind::File))
    }

    /// A whole file, such as a template; `None` when there is none.
    fn read(&self, saltenv: &str, path: &str) -> Result<Option<Vec<u8>>> {
        match self.stat(saltenv, path)? {
            Some(entry) if entry.kind == EntryKind::File => {
                ensure!(
                    entry.size <= MAX_TEXT_BYTES as u64,
                    "{}: the file is larger than the limit of {MAX_TEXT_BYTES} bytes",
                    self.origin(saltenv, path)
                );
                let mut bytes = Vec::new();
                self.copy_to(saltenv, path, &mut bytes)?;
                Ok(Some(bytes))
            }
            _ => Ok(None),
        }
    }
}
