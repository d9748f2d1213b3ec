//! The outcomes of the files of one state, as one.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{clean, shown};
use crate::data::Map;
use crate::engine::{FilePreview, Machine, Outcome, Status};
use crate::map;

/// Of the new files of one state, a plan shows the text of this many.
const MOST_PREVIEWS: usize = 50;

#[derive(Default)]
pub struct CombinedOutcome {
    has_failed: bool,
    would_change: bool,
    is_unknown: bool,
    previews: Vec<FilePreview>,
    comments: Vec<String>,
    changes: Map,
}

impl CombinedOutcome {
    pub fn add(&mut self, path: &Path, outcome: Result<Outcome>) {
        let outcome = outcome.unwrap_or_else(Outcome::from);
        self.has_failed |= outcome.status == Status::Failed;
        self.would_change |= outcome.status == Status::WouldChange;
        self.is_unknown |= outcome.is_unknown;
        let room = MOST_PREVIEWS - self.previews.len();
        self.previews
            .extend(outcome.previews.into_iter().take(room));
        if outcome.status != Status::Succeeded {
            self.comments
                .push(format!("#### {} ####\n{}", path.display(), outcome.comment));
        }
        if !outcome.changes.is_empty() {
            self.changes.insert(shown(path), outcome.changes);
        }
    }

    pub fn clean(&mut self, machine: &Machine, strays: &[PathBuf]) -> Result<()> {
        if strays.is_empty() {
            return Ok(());
        }
        let Some(permit) = machine.permit() else {
            clean::note_removals(machine, strays);
            let listed = strays
                .iter()
                .map(|stray| shown(stray))
                .collect::<Vec<_>>()
                .join("\n");
            self.add(
                Path::new("removed"),
                Ok(Outcome::would_change(listed, map! {})),
            );
            return Ok(());
        };
        clean::remove_each(permit, clean::outermost(strays), &mut self.changes)
    }

    pub fn finish(self, root: &Path) -> Outcome {
        let comment = self.comments.join("\n\n").trim().to_owned();
        let is_unknown = self.is_unknown && !self.has_failed && self.changes.is_empty();
        let outcome = if self.has_failed {
            Outcome::failed(comment).with_changes(self.changes)
        } else if self.would_change {
            Outcome::would_change(comment, self.changes)
        } else if self.changes.is_empty() {
            Outcome::unchanged(format!(
                "The directory {} is in the correct state",
                root.display()
            ))
        } else {
            Outcome::changed(
                format!("Recursively updated {}", root.display()),
                self.changes,
            )
        };
        Outcome {
            is_unknown,
            previews: self.previews,
            ..outcome
        }
    }
}
