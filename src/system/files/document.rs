//! A text file that is read, edited in memory and written back.

use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::disclosure::FileSecrecy;
use super::encoding::TextEncoding;
use super::planned::{Planned, PlannedFiles, not_known_yet};
use super::text;
use super::transfer::copy_with_owner;
use crate::data::Value;
use crate::data::arguments::FromValue;
use crate::system::disk::{self, LastLink};
use crate::system::{Permit, atomic, paths};

/// An edit needs the file in memory several times over.
const SIZE_LIMIT: u64 = 256 << 20;

pub struct Document {
    pub path: PathBuf,
    pub text: String,
    pub exists: bool,
    pub secrecy: FileSecrecy,
    encoding: TextEncoding,
}

/// The `backup` argument of an edit: what is added to the name of a copy of the old file.
#[derive(Clone, Debug, Default)]
pub struct BackupSuffix(pub Option<String>);

impl FromValue for BackupSuffix {
    const TYPE_NAME: &'static str = "text";
    const READS_NULL: bool = true;

    fn from_value(_: &str, value: &Value) -> Result<Self> {
        Ok(Self(value.is_true().then(|| value.to_string())))
    }
}

impl From<&str> for BackupSuffix {
    fn from(suffix: &str) -> Self {
        Self(Some(suffix.to_owned()))
    }
}

impl Document {
    pub fn open(path: &Path, encoding: TextEncoding) -> Result<Self> {
        let document = Self::open_or_empty(path, encoding)?;
        if !document.exists {
            bail!("File not found: {}", path.display());
        }
        Ok(document)
    }

    /// A file that is missing is created when it is saved.
    pub fn open_or_empty(path: &Path, encoding: TextEncoding) -> Result<Self> {
        let found = match read_with_secrecy(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            read => Some(read.with_context(|| format!("cannot read {}", path.display()))?),
        };
        Self::of(
            path,
            found
                .as_ref()
                .map(|(bytes, secrecy)| (&bytes[..], *secrecy)),
            encoding,
        )
    }

    /// As the earlier states of a dry run would have left it.
    pub fn foresee(path: &Path, encoding: TextEncoding, planned: &PlannedFiles) -> Result<Self> {
        match planned.at(path, LastLink::Follow) {
            None => Self::open_or_empty(path, encoding),
            Some(Planned::Absent) => Self::of(path, None, encoding),
            Some(Planned::File {
                contents: Some(bytes),
                secrecy,
            }) => Self::of(path, Some((&bytes, secrecy)), encoding),
            Some(Planned::Directory) => bail!("{} would be a directory", path.display()),
            Some(_) => Err(not_known_yet(path)),
        }
    }

    fn of(
        path: &Path,
        found: Option<(&[u8], FileSecrecy)>,
        encoding: TextEncoding,
    ) -> Result<Self> {
        let (bytes, secrecy) =
            found.unwrap_or_else(|| (&[], FileSecrecy::of_mode(paths::masked(0o666))));
        if encoding.is_default() && text::is_binary(bytes) {
            bail!(
                "Cannot perform string replacements on a binary file: {}",
                path.display()
            );
        }
        let (text, encoding) = encoding.decode(bytes)?;
        Ok(Self {
            path: path.to_owned(),
            text,
            exists: found.is_some(),
            secrecy,
            encoding,
        })
    }

    /// What a dry run does instead of saving.
    pub fn plan(&self, planned: &PlannedFiles, text: &str) -> Result<()> {
        let bytes = self.encoding.encode(text.to_owned())?;
        planned.note_file(&self.path, Some(&bytes), self.secrecy);
        Ok(())
    }

    pub fn save(&self, permit: Permit, text: &str) -> Result<()> {
        let bytes = self.encoding.encode(text.to_owned())?;
        atomic::write(permit, &self.path, &bytes, paths::masked(0o666))
    }

    pub fn save_with_backup(
        &self,
        permit: Permit,
        text: &str,
        backup: &BackupSuffix,
    ) -> Result<()> {
        if let Some(suffix) = backup.0.as_ref().filter(|_| self.exists) {
            self.back_up(permit, suffix)?;
        }
        self.save(permit, text)
    }

    /// In place, so that what another program appends meanwhile is not lost.
    pub fn append(&self, permit: Permit, addition: &str) -> Result<()> {
        let encoding = if self.exists {
            self.encoding.unmarked()
        } else {
            self.encoding
        };
        disk::append(permit, &self.path, &encoding.encode(addition.to_owned())?)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Copies the file to its own name plus `suffix`. Beside a link, a link to that copy is made.
    fn back_up(&self, permit: Permit, suffix: &str) -> Result<()> {
        let suffixed =
            |path: &Path| PathBuf::from([path.as_os_str(), suffix.as_ref()].join("".as_ref()));
        let real = disk::resolve(&self.path)?;
        copy_with_owner(permit, &real, &suffixed(&real))?;
        if let Ok(target) = disk::read_link(&self.path)
            && !paths::is_present(&suffixed(&self.path))
        {
            disk::symlink(permit, suffixed(&target), suffixed(&self.path))?;
        }
        Ok(())
    }
}

pub fn read_whole(path: &Path) -> io::Result<Vec<u8>> {
    Ok(read_with_secrecy(path)?.0)
}

pub fn read_with_secrecy(path: &Path) -> io::Result<(Vec<u8>, FileSecrecy)> {
    let file = disk::open_to_read(path)?;
    let (found, mut bytes) = (file.metadata()?, Vec::new());
    if found.len() > SIZE_LIMIT
        || file.take(SIZE_LIMIT + 1).read_to_end(&mut bytes)? as u64 > SIZE_LIMIT
    {
        return Err(io::Error::other(format!(
            "it is larger than {} MiB",
            SIZE_LIMIT >> 20
        )));
    }
    Ok((bytes, FileSecrecy::of_mode(found.mode())))
}
