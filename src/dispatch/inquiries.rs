//! What a run has asked of the state roots. Each question is a number, which dom0 can match with
//! its own files without reading a path from a qube.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;

use super::frames::MAX_PAYLOAD;
use crate::tree::{Files, RootEntry, Sha256, normalise};

/// What one frame holds.
pub const MAX_INQUIRIES: usize = (MAX_PAYLOAD - 1) / 8;

/// The tops are read first, and only once. So a question that comes again is a state's.
#[derive(Clone, Copy, PartialEq)]
pub enum Question {
    Exists,
    Listing,
    ListingAgain,
    Content,
    ContentAgain,
}

impl Question {
    /// FNV-1a. Two questions with one number only make a qube depend on both answers.
    pub fn about(self, saltenv: &str, path: &str) -> u64 {
        let parts: [&[u8]; 4] = [&[self as u8], saltenv.as_bytes(), &[0], path.as_bytes()];
        let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        parts.into_iter().flatten().fold(0xcbf2_9ce4_8422_2325, mix)
    }
}

/// What a run that succeeded depends on, in its controller's words. They decide nothing but
/// whether `--changed` leaves out that same qube.
#[derive(Clone, Debug)]
pub struct Inquiries {
    /// No state and no template went by the outside or the clock.
    pub is_repeatable: bool,
    pub numbers: Vec<u64>,
}

pub struct TracedFiles<'a> {
    files: &'a dyn Files,
    asked: RefCell<BTreeSet<u64>>,
}

impl<'a> TracedFiles<'a> {
    pub fn new(files: &'a dyn Files) -> Self {
        Self {
            files,
            asked: RefCell::default(),
        }
    }

    pub fn asked(&self) -> BTreeSet<u64> {
        self.asked.borrow().clone()
    }

    fn note(&self, first: Question, again: Question, saltenv: &str, path: &str) {
        let (mut asked, path) = (self.asked.borrow_mut(), normalise(path).unwrap_or_default());
        if !asked.insert(first.about(saltenv, &path)) {
            asked.insert(again.about(saltenv, &path));
        }
    }
}

impl Files for TracedFiles<'_> {
    fn environments(&self) -> Vec<String> {
        self.files.environments()
    }

    fn stat(&self, saltenv: &str, path: &str) -> Result<Option<RootEntry>> {
        self.note(Question::Exists, Question::Exists, saltenv, path);
        self.files.stat(saltenv, path)
    }

    fn list(&self, saltenv: &str, directory: &str) -> Result<Vec<RootEntry>> {
        self.note(
            Question::Listing,
            Question::ListingAgain,
            saltenv,
            directory,
        );
        self.files.list(saltenv, directory)
    }

    fn copy_to(&self, saltenv: &str, path: &str, sink: &mut dyn Write) -> Result<()> {
        self.note(Question::Content, Question::ContentAgain, saltenv, path);
        self.files.copy_to(saltenv, path, sink)
    }

    fn digest(&self, saltenv: &str, path: &str) -> Result<Sha256> {
        self.note(Question::Content, Question::ContentAgain, saltenv, path);
        self.files.digest(saltenv, path)
    }

    fn origin(&self, saltenv: &str, path: &str) -> String {
        self.files.origin(saltenv, path)
    }
}
