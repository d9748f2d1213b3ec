//! A qube's tags.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::job::only_lists;
use super::{Action, BareWords, QubeJob};
use crate::arguments;
use crate::data::arguments::Given;

arguments! {
    pub struct Tags {
        add: Option<Vec<String>>,
        present: Option<Vec<String>>,
        del: Option<Vec<String>>,
        absent: Option<Vec<String>>,
        list: Given,
    }
}

impl Tags {
    fn only_lists(&self) -> Result<bool> {
        let verbs = [&self.add, &self.present, &self.del, &self.absent];
        only_lists(&self.list, verbs.iter().any(|tags| tags.is_some()))
    }

    fn added(&self) -> impl Iterator<Item = &String> {
        self.add.iter().chain(&self.present).flatten()
    }
}

impl Action for Tags {
    const NAME: &str = "qvm.tags";
    const SUMMARY: &str = "Add or remove a qube's tags, or list them";
    const BARE_WORDS: BareWords = BareWords::VerbFirst;
    type Flags = ();

    fn check(&self) -> Result<()> {
        for tag in self.added() {
            let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
            ensure!(
                !tag.is_empty() && tag.bytes().all(allowed),
                "the tag '{tag}' may hold only letters, digits, '_' and '-'"
            );
        }
        self.only_lists().map(drop)
    }

    fn perform(&self, (): &(), job: &mut QubeJob) -> Result<()> {
        job.qube()?;
        let old = job.editor.tags(job.name)?;
        if self.only_lists()? {
            job.say(old.join("\n"));
            return Ok(());
        }
        let removed: Vec<_> = self.del.iter().chain(&self.absent).flatten().collect();
        let mut new = BTreeSet::from_iter(&old);
        for tag in self.added().chain(removed.iter().copied()) {
            let is_wanted = !removed.contains(&tag);
            if new.contains(tag) == is_wanted {
                continue;
            }
            job.editor.set_tag(job.name, tag, is_wanted)?;
            if !new.remove(tag) {
                new.insert(tag);
            }
            job.record("old", old.clone());
            job.record("new", Vec::from_iter(new.iter().copied()));
        }
        if new.into_iter().eq(&old) {
            job.skip(format!("All requested tags already set: {}", old.join(",")));
        }
        Ok(())
    }
}
