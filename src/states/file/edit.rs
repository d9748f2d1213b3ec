//! The states that edit a file which is already there.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::append::source_texts;
use super::managed::Managed;
use super::{shown, target_of};
use crate::data::{Value, regex};
use crate::engine::{Machine, Outcome, StateCall, Status};
use crate::map;
use crate::modules::file::document::{Document, backup_suffix};
use crate::modules::file::{edit, line, text};

pub const REPLACE: &str = "pattern repl count flags bufsize append_if_not_found prepend_if_not_found not_found_content \
    backup show_changes ignore_if_missing backslash_literal encoding";
pub const LINE: &str = "content match mode location before after indent show_changes backup quiet create user group file_mode";
pub const BLOCK: &str = "marker_start marker_end content source source_hash sources source_hashes template context defaults \
    append_if_not_found prepend_if_not_found insert_before_match insert_after_match append_newline backup show_changes";
pub const COMMENT: &str = "regex char backup ignore_missing encoding encoding_errors";

const UNCHANGED: &str = "No changes needed to be made";

fn existing(path: PathBuf, call: &StateCall) -> Result<Document> {
    if !path.exists() {
        bail!("{}: file not found", path.display());
    }
    Document::open(&path, &call.params)
}

fn conclude(
    document: &Document,
    edited: &str,
    backup: Option<String>,
    preview: &str,
    call: &StateCall,
) -> Result<Outcome> {
    if edited == document.text {
        return Ok(Outcome::unchanged(UNCHANGED));
    }
    let diff: Value = if call.params.flag("show_changes", true) {
        text::diff(&document.text, edited).into()
    } else {
        true.into()
    };
    if call.test {
        return Ok(Outcome::would_change(preview, map! { "diff" => diff }));
    }
    document.save_with_backup(edited, backup)?;
    Ok(Outcome::changed(
        "Changes were made",
        map! { "diff" => diff },
    ))
}

pub fn replace(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let (params, path) = (&call.params, target_of(call)?);
    if params.flag("ignore_if_missing", false) && !path.exists() {
        return Ok(Outcome::unchanged(UNCHANGED));
    }
    let document = existing(path, call)?;
    let edited = edit::replace(&document.text, params)?;
    conclude(
        &document,
        &edited,
        backup_suffix(params),
        "Changes would have been made",
        call,
    )
}

pub fn blockreplace(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let (params, document) = (&call.params, existing(target_of(call)?, call)?);
    let content =
        params.text("content")?.unwrap_or_default() + &source_texts(machine, call)?.concat();
    let edited = edit::replace_block(&document.text, &content, params)
        .context("Encountered error managing block")?;
    conclude(
        &document,
        &edited,
        backup_suffix(params),
        "Changes would be made",
        call,
    )
}

pub fn line(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let (params, path) = (&call.params, target_of(call)?);
    let file = Managed::new(machine, call, path.clone(), "file_mode")?;
    let document = if params.flag("create", false) {
        Document::open_or_empty(&path, params)?
    } else {
        existing(path, call)?
    };
    let edited = line::edit(&document.text, params)?;
    let prepared = match file.keep_contents()? {
        Some(outcome) => outcome,
        None => file.settle(None)?,
    };
    let outcome = conclude(
        &document,
        &edited,
        line::backup_suffix(params),
        "Changes would be made",
        call,
    )?;
    // Salt says nothing of a new owner or mode. That alone must not pass for no change.
    Ok(match prepared.status {
        _ if !outcome.changes.is_empty() || prepared.changes.is_empty() => outcome,
        Status::Succeeded => Outcome::changed("Changes were made", prepared.changes),
        _ => prepared,
    })
}

/// The file, the pattern and the comment mark.
fn comment_arguments(call: &StateCall) -> Result<(Document, String, String)> {
    let mark = call.params.text("char")?.unwrap_or_else(|| "#".to_owned());
    Ok((
        existing(target_of(call)?, call)?,
        call.params.required_text("regex")?,
        mark,
    ))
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

pub fn comment(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let (document, pattern, mark) = comment_arguments(call)?;
    let (bare, escaped) = (unanchored(&pattern), regex::escape(&mark));
    let commented = format!("{escaped}{bare}");
    if edit::search(&document.text, &format!(r"^(?!\s*{escaped})\s*{bare}"))? {
        let edited = edit::comment(&document.text, &pattern, &mark)?;
        if edited != document.text {
            return conclude_comments(&document, &edited, "Commented lines successfully", call);
        }
        if !edit::search(&document.text, &commented)? {
            bail!("Expected commented lines not found");
        }
    }
    if edit::search(&document.text, &commented)? {
        Ok(Outcome::unchanged("Pattern already commented"))
    } else if call.params.flag("ignore_missing", false) {
        Ok(Outcome::unchanged(
            "Pattern not found and ignore_missing set to True",
        ))
    } else {
        bail!("{bare}: Pattern not found")
    }
}

pub fn uncomment(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let (document, pattern, mark) = comment_arguments(call)?;
    let bare = pattern.trim_start_matches('^');
    let edited = edit::uncomment(&document.text, &pattern, &mark)?;
    if edited != document.text {
        conclude_comments(&document, &edited, "Uncommented lines successfully", call)
    } else if edit::search(
        &document.text.replace("\r\n", "\n"),
        &format!("^[ \t]*{bare}"),
    )? {
        Ok(Outcome::unchanged("Pattern already uncommented"))
    } else {
        bail!("{pattern}: Pattern not found")
    }
}

fn conclude_comments(
    document: &Document,
    edited: &str,
    done: &str,
    call: &StateCall,
) -> Result<Outcome> {
    let name = shown(&document.path);
    if call.test {
        return Ok(Outcome::would_change(
            format!("File {name} is set to be updated"),
            map! { name => "updated" },
        ));
    }
    document.save_with_backup(edited, backup_suffix(&call.params))?;
    Ok(Outcome::changed(
        done,
        map! { "diff" => text::diff(&document.text, edited) },
    ))
}
