//! A text file that is read, edited in memory and written back.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::text::{self, Encoding};
use super::transfer::{copy_file, owner_of};
use crate::data::Value;
use crate::data::arguments::Params;
use crate::system::atomic;
use crate::system::paths;

/// An edit needs the file in memory several times over.
const SIZE_LIMIT: u64 = 256 << 20;

pub struct Document {
    pub path: PathBuf,
    pub text: String,
    pub exists: bool,
    encoding: Encoding,
}

impl Document {
    pub fn open(path: &Path, params: &Params) -> Result<Self> {
        let document = Self::open_or_empty(path, params)?;
        if !document.exists {
            bail!("File not found: {}", path.display());
        }
        Ok(document)
    }

    /// Reads it in the call's `encoding`. A file that is missing is created when it is saved.
    pub fn open_or_empty(path: &Path, params: &Params) -> Result<Self> {
        let encoding = Encoding::from_params(params)?;
        let bytes = match read_whole(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            read => Some(read.with_context(|| format!("cannot read {}", path.display()))?),
        };
        if encoding.is_default() && bytes.as_deref().is_some_and(text::is_binary) {
            bail!(
                "Cannot perform string replacements on a binary file: {}",
                path.display()
            );
        }
        let (text, encoding) = encoding.decode(bytes.as_deref().unwrap_or_default())?;
        Ok(Self {
            path: path.to_owned(),
            text,
            exists: bytes.is_some(),
            encoding,
        })
    }

    pub fn save(&self, text: &str) -> Result<()> {
        atomic::write(
            crate::system::Permit::unconverted(),
            &self.path,
            &self.encoding.encode(text.to_owned())?,
            paths::masked(0o666),
        )
    }

    pub fn save_with_backup(&self, text: &str, suffix: Option<String>) -> Result<()> {
        if let Some(suffix) = suffix.filter(|_| self.exists) {
            self.back_up(&suffix)?;
        }
        self.save(text)
    }

    /// In place, so that what another program appends meanwhile is not lost.
    pub fn append(&self, addition: &str) -> Result<()> {
        let encoding = if self.text.is_empty() && !self.exists {
            self.encoding
        } else {
            self.encoding.unmarked()
        };
        let bytes = encoding.encode(addition.to_owned())?;
        let file = File::options().append(true).create(true).open(&self.path);
        let written = file.and_then(|mut file| file.write_all(&bytes));
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Copies the file to its own name plus `suffix`. Beside a link, a link to that copy is made.
    fn back_up(&self, suffix: &str) -> Result<()> {
        let suffixed =
            |path: &Path| PathBuf::from([path.as_os_str(), suffix.as_ref()].join("".as_ref()));
        let real = paths::resolve(&self.path);
        copy_with_owner(&real, &suffixed(&real))?;
        if let Ok(target) = fs::read_link(&self.path)
            && !paths::is_present(&suffixed(&self.path))
        {
            symlink(suffixed(&target), suffixed(&self.path))?;
        }
        Ok(())
    }
}

/// The `backup` argument of an edit; `.bak` unless it says otherwise.
pub fn backup_suffix(params: &Params) -> Option<String> {
    match params.named.get("backup") {
        None => Some(".bak".to_owned()),
        Some(given) => Some(given)
            .filter(|given| given.is_true())
            .map(Value::to_string),
    }
}

pub fn read_whole(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    if file.metadata()?.len() > SIZE_LIMIT
        || file.take(SIZE_LIMIT + 1).read_to_end(&mut bytes)? as u64 > SIZE_LIMIT
    {
        return Err(io::Error::other(format!(
            "it is larger than {} MiB",
            SIZE_LIMIT >> 20
        )));
    }
    Ok(bytes)
}

pub fn copy_with_owner(from: &Path, to: &Path) -> Result<()> {
    let copy = || copy_file(from, to, owner_of(&from.metadata()?).overrides());
    copy().with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}
