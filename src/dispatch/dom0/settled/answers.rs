//! What the state roots answer today to the questions that a run asked.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::fingerprint::Fingerprint;
use crate::dispatch::dom0::offer::OfferedRoots;
use crate::dispatch::inquiries::Question;
use crate::dispatch::schedule::locked;

pub struct RootAnswers {
    offered: Arc<OfferedRoots>,
    /// For each question, the numbers of the entries that answer it, and whether by their content.
    index: HashMap<u64, Vec<(u32, bool)>>,
    digests: Mutex<HashMap<u32, Vec<u8>>>,
}

impl RootAnswers {
    pub fn of(offered: Arc<OfferedRoots>) -> Self {
        let mut index = HashMap::<_, Vec<_>>::new();
        for (number, file) in (0..).zip(offered.entries()) {
            let path = file.entry.path.as_str();
            let mut add = |question: Question, path, is_content| {
                let answers = index
                    .entry(question.about(&file.saltenv, path))
                    .or_default();
                answers.push((number, is_content));
            };
            add(Question::Exists, path, false);
            add(Question::Content, path, true);
            add(Question::ContentAgain, path, true);
            let above = path.match_indices('/').map(|(end, _)| &path[..end]);
            for directory in above.chain([""]) {
                add(Question::Listing, directory, false);
                add(Question::ListingAgain, directory, false);
            }
        }
        Self {
            offered,
            index,
            digests: Mutex::default(),
        }
    }

    fn entries(&self, question: u64) -> &[(u32, bool)] {
        self.index.get(&question).map_or(&[], Vec::as_slice)
    }

    /// A size is left out: whoever compares sizes goes on to read the file.
    pub fn to(&self, question: u64) -> Result<String> {
        let mut answer = Fingerprint::default();
        for &(number, is_content) in self.entries(question) {
            let entry = &self.offered.entries()[number as usize].entry;
            answer.add(&(&entry.path, entry.kind, entry.mode, &entry.link_target))?;
            if is_content {
                answer.add(&self.digest(number)?)?;
            }
        }
        Ok(answer.finish())
    }

    fn digest(&self, number: u32) -> Result<Vec<u8>> {
        if let Some(known) = locked(&self.digests).get(&number) {
            return Ok(known.clone());
        }
        let digest = self.offered.file(number).map(|file| file.digest());
        let digest = digest.transpose()?.unwrap_or_default();
        locked(&self.digests).insert(number, digest.clone());
        Ok(digest)
    }

    /// The file, or for a listing the directory, that a question is about.
    pub fn subject(&self, question: u64) -> Option<String> {
        let (number, _) = self.entries(question).first()?;
        let file = &self.offered.entries()[*number as usize];
        let of_listing = [Question::Listing, Question::ListingAgain];
        let is_listed = |path: &str| {
            of_listing
                .iter()
                .any(|it| it.about(&file.saltenv, path) == question)
        };
        let mut above = Path::new(&file.entry.path)
            .ancestors()
            .filter_map(Path::to_str);
        Some(match above.find(|directory| is_listed(directory)) {
            Some(directory) => format!("the listing of salt://{directory}"),
            None => file.origin.clone(),
        })
    }

    /// Whether a file that was read may since have got another content.
    pub fn was_touched_since(&self, question: u64, time: SystemTime) -> bool {
        let is_old = |metadata: std::io::Result<std::fs::Metadata>| {
            metadata.is_ok_and(|it| {
                let changed = Duration::new(it.ctime().max(0) as u64, it.ctime_nsec() as u32);
                SystemTime::UNIX_EPOCH + changed < time
            })
        };
        let mut read = self
            .entries(question)
            .iter()
            .filter(|(_, is_content)| *is_content);
        read.any(|(number, _)| {
            let path = self.offered.path_of(*number);
            !path.is_some_and(|path| is_old(path.metadata()) && is_old(path.symlink_metadata()))
        })
    }
}
