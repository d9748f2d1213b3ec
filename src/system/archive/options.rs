//! What the arguments of a state or function ask of an archive.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::{Archive, ArchiveFormat, MemberSelection};
use crate::data::Value;
use crate::data::arguments::FromValue;
use crate::system::checksum::Checksum;
use crate::system::command::split_words;
use crate::system::files::planned::not_known_yet;
use crate::system::source::FileSource;
use crate::system::{disk, scratch};

impl Archive {
    /// One that is not on this machine, or that is to be checked, is read into a file with no name
    /// on the disk of `near`. What is checked is then what is unpacked.
    pub fn fetch(
        source: &FileSource,
        demanded: Option<&Checksum>,
        format: ArchiveFormat,
        password: Option<String>,
        near: &Path,
    ) -> Result<Self> {
        let file = match source.local_path() {
            Some(path) if source.planned().is_some() => return Err(not_known_yet(path)),
            Some(path) if demanded.is_none() && !source.is_signed() => disk::open_to_read(path)
                .with_context(|| format!("cannot read {}", path.display()))?,
            _ => {
                let mut file = scratch::large_file_near(near)?;
                source.copy_to(&mut file, demanded)?;
                source.verify(&file)?;
                file
            }
        };
        Ok(Self {
            file,
            format,
            password,
        })
    }
}

/// What the options of `tar` or `unzip` ask for. Neither program is run.
pub fn selection_from(options: &str, format: ArchiveFormat) -> Result<MemberSelection> {
    let mut selection = MemberSelection::default();
    let mut words = split_words(options)?.into_iter();
    while let Some(word) = words.next() {
        let (option, attached) = word
            .split_once('=')
            .map_or((&*word, None), |(option, value)| (option, Some(value)));
        let mut value = || {
            attached
                .map(str::to_owned)
                .or_else(|| words.next())
                .with_context(|| format!("{option} needs a value"))
        };
        let has_only = |letters: &str| {
            !option.starts_with("--") && word.chars().all(|letter| letters.contains(letter))
        };
        match (format, option) {
            (ArchiveFormat::Tar, "--strip-components" | "--strip") => {
                selection.stripped_components = value()?
                    .parse()
                    .with_context(|| format!("{option} needs a number"))?;
            }
            (ArchiveFormat::Tar, "--exclude") => selection.excluded.push(value()?),
            (ArchiveFormat::Zip, "-x") => selection.excluded.extend(words.by_ref()),
            (ArchiveFormat::Tar, "--no-same-permissions") => selection.obeys_umask = true,
            (ArchiveFormat::Tar, "--touch" | "-m") => selection.ignores_times = true,
            (ArchiveFormat::Tar, "--numeric-owner") => selection.has_numeric_owners = true,
            (ArchiveFormat::Tar, "--no-same-owner" | "-o") => selection.ignores_owners = true,
            // The compression is recognised, and the others say what happens anyway.
            (
                ArchiveFormat::Tar,
                "--gzip"
                | "--gunzip"
                | "--bzip2"
                | "--xz"
                | "--lzma"
                | "--zstd"
                | "--auto-compress"
                | "--extract"
                | "--verbose"
                | "--overwrite"
                | "--same-owner"
                | "--same-permissions"
                | "--preserve-permissions",
            ) => {}
            (ArchiveFormat::Tar, _) if has_only("-xvfzjJap") => {}
            (ArchiveFormat::Zip, _) if has_only("-oq") => {}
            _ => bail!("'{word}' in 'options' is not supported"),
        }
    }
    Ok(selection)
}

/// The argument `trim_output`: how many names a result lists.
pub struct NameLimit(pub usize);

impl FromValue for NameLimit {
    const TYPE_NAME: &'static str = "flag or number";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        match value {
            Value::Bool(_) | Value::Int(0) => Ok(value.is_true().into()),
            number => usize::from_value(name, number).map(Self),
        }
    }
}

impl From<bool> for NameLimit {
    fn from(trims: bool) -> Self {
        Self(if trims { 100 } else { usize::MAX })
    }
}
