//! `file.comment` and `file.uncomment`.

use anyhow::{Result, bail};

use super::edit::existing;
use super::{preview, shown, target_of};
use crate::data::regex;
use crate::engine::{Machine, Outcome, StateCall};
use crate::system::disk::LastLink;
use crate::system::files::disclosure::Disclosure;
use crate::system::files::document::{BackupSuffix, Document};
use crate::system::files::edit;
use crate::system::files::encoding::EncodingArguments;
use crate::system::source::SourceHost;
use crate::{arguments, map};

arguments! {
    pub struct CommentMarking {
        regex: String,
        char: String = "#",
        backup: BackupSuffix = ".bak",
        encoding: EncodingArguments,
        show_changes: Disclosure,
    }
}

arguments! {
    pub struct Comment {
        marking: CommentMarking,
        ignore_missing: bool = false,
    }
}

pub fn comment(machine: &Machine, call: &StateCall, wanted: Comment) -> Result<Outcome> {
    let (marking, document) = (&wanted.marking, wanted.marking.open(machine, call)?);
    let (bare, escaped) = (unanchored(&marking.regex), regex::escape(&marking.char));
    let commented = format!("{escaped}{bare}");
    if edit::search(&document.text, &format!(r"^(?!\s*{escaped})\s*{bare}"))? {
        let edited = edit::comment(&document.text, &marking.regex, &marking.char)?;
        if edited != document.text {
            return marking.conclude(machine, &document, &edited, "Commented lines successfully");
        }
        if !edit::search(&document.text, &commented)? {
            bail!("Expected commented lines not found");
        }
    }
    if edit::search(&document.text, &commented)? {
        Ok(Outcome::unchanged("Pattern already commented"))
    } else if wanted.ignore_missing {
        Ok(Outcome::unchanged(
            "Pattern not found and ignore_missing set to True",
        ))
    } else {
        bail!("{bare}: Pattern not found")
    }
}

pub fn uncomment(machine: &Machine, call: &StateCall, marking: CommentMarking) -> Result<Outcome> {
    let (document, pattern) = (marking.open(machine, call)?, &marking.regex);
    let bare = pattern.trim_start_matches('^');
    let edited = edit::uncomment(&document.text, pattern, &marking.char)?;
    if edited != document.text {
        marking.conclude(
            machine,
            &document,
            &edited,
            "Uncommented lines successfully",
        )
    } else if edit::search(
        &document.text.replace("\r\n", "\n"),
        &format!("^[ \t]*{bare}"),
    )? {
        Ok(Outcome::unchanged("Pattern already uncommented"))
    } else {
        bail!("{pattern}: Pattern not found")
    }
}

impl CommentMarking {
    fn open(&self, machine: &Machine, call: &StateCall) -> Result<Document> {
        existing(
            machine,
            &target_of(call, LastLink::Follow)?,
            self.encoding.chosen(),
        )
    }

    fn conclude(
        &self,
        machine: &Machine,
        document: &Document,
        edited: &str,
        done: &str,
    ) -> Result<Outcome> {
        let (name, preview) = (
            shown(&document.path),
            preview::of_edit(document, edited, self.show_changes),
        );
        let Some(permit) = machine.permit() else {
            document.plan(&machine.planned_files(), edited)?;
            return Ok(Outcome {
                previews: vec![preview],
                ..Outcome::would_change(
                    format!("File {name} is set to be updated"),
                    map! { name => "updated" },
                )
            });
        };
        document.save_with_backup(permit, edited, &self.backup)?;
        Ok(Outcome::changed(done, map! { "diff" => preview.text }))
    }
}

/// Without leading flags, `^` and `$`.
fn unanchored(pattern: &str) -> &str {
    let flagged = ["(?i)", "(?L)", "(?m)", "(?s)", "(?u)", "(?x)"]
        .into_iter()
        .find_map(|flag| pattern.strip_prefix(flag));
    let pattern = flagged.unwrap_or(pattern);
    let pattern = pattern.strip_prefix('^').unwrap_or(pattern);
    pattern
        .strip_suffix('$')
        .filter(|rest| !rest.ends_with('\\'))
        .unwrap_or(pattern)
}
