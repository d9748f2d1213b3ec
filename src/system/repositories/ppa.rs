//! Ubuntu's personal package archives. `add-apt-repository` knows their keys, and writes their files.

use anyhow::{Context, Result, ensure};

use super::apt::source_files;
use super::apt_entry::AptEntry;
use super::apt_file::SourcesFile;
use crate::system::Permit;
use crate::system::process::Program;

pub struct PersonalArchive(String);

impl PersonalArchive {
    /// `None` unless `name` is `ppa:OWNER/ARCHIVE`.
    pub fn named(name: &str) -> Result<Option<Self>> {
        let Some(path) = name.trim().strip_prefix("ppa:") else {
            return Ok(None);
        };
        let (owner, archive) = path.split_once('/').unwrap_or((path, "ppa"));
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-+.".contains(&byte);
        let is_word = |word: &str| !word.is_empty() && word.bytes().all(is_plain);
        ensure!(
            is_word(owner) && is_word(archive),
            "{name:?} is not a PPA; write OWNER/ARCHIVE"
        );
        Ok(Some(Self(format!("{owner}/{archive}"))))
    }

    pub(super) fn is(&self, entry: &AptEntry) -> bool {
        let hosts = ["ppa.launchpad.net", "ppa.launchpadcontent.net"];
        hosts
            .iter()
            .any(|host| entry.place() == format!("{host}/{}/ubuntu", self.0))
    }

    /// Its entry as a state would name it, if it has been added.
    pub fn entry(&self) -> Result<Option<String>> {
        let files = source_files()?;
        let entries = files.iter().flat_map(SourcesFile::entries);
        let own = entries.filter(|entry| self.is(entry) && entry.kind == "deb");
        Ok(own.min_by_key(|entry| entry.disabled).map(|mut entry| {
            entry
                .options
                .retain(|option| !option.starts_with("signed-by="));
            entry.to_string()
        }))
    }

    pub fn add(&self, permit: Permit) -> Result<String> {
        Program::new("add-apt-repository")
            .args(["--yes", "--no-update", &format!("ppa:{}", self.0)])
            .output(permit)?;
        self.entry()?.context("add-apt-repository wrote no entry")
    }
}
