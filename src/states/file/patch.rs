//! `file.patch`: a file, or the files of a directory, with a patch applied.

use anyhow::{Context, Result, bail};

use super::{preview, shown, target_of};
use crate::data::{Map, Value};
use crate::engine::{FilePreview, Machine, Outcome, StateCall};
use crate::system::disk::LastLink;
use crate::system::files::disclosure::Disclosure;
use crate::system::files::patch::{self, PatchOptions, PatchTrial, PatchedFile};
use crate::system::files::planned::Planned;
use crate::system::files::{HomePath, text};
use crate::system::source::{Fetching, FileSource, SourceHost, Templating};
use crate::system::{atomic, paths};
use crate::{arguments, map};

arguments! {
    pub struct Patch {
        source: Value,
        source_hash: Option<Value>,
        fetching: Fetching,
        templating: Templating,
        options: Option<PatchOptions>,
        strip: Option<usize>,
        reject_file: Option<HomePath>,
        show_changes: Disclosure,
    }
    ignored ["hash", "dry_run_first"] "Salt no longer uses it either";
}

pub fn patch(machine: &Machine, call: &StateCall, wanted: Patch) -> Result<Outcome> {
    let (path, planned) = (target_of(call, LastLink::Follow)?, machine.planned_files());
    if !planned.has(&path, LastLink::Follow)? {
        bail!("{} does not exist", path.display());
    }
    if let Some(rejects) = &wanted.reject_file
        && !paths::parent(rejects.absolute()?).is_dir()
    {
        bail!(
            "Parent directory for reject_file '{}' either does not exist, or is not a directory",
            rejects.display()
        );
    }
    let source = FileSource::choose(
        machine,
        &wanted.source,
        wanted.source_hash.as_ref(),
        &wanted.fetching,
    )?;
    source
        .require(&call.saltenv)
        .context("Unable to manage file")?;
    let demanded = if source.is_in_the_roots() {
        None
    } else {
        source.demanded_checksum(None)?
    };
    let text = match wanted.templating.is_asked_for() {
        true => source.render(&Map::new(), demanded.as_ref())?.into_bytes(),
        false => source.read(demanded.as_ref())?,
    };
    let mut options = wanted.options.unwrap_or_default();
    options.strip = options.strip.or(wanted.strip);
    let (ran, files) = match patch::try_patch(&path, &text, &options, &planned)? {
        PatchTrial::Applies(ran, files) => (ran, files),
        PatchTrial::AlreadyApplied => return Ok(Outcome::unchanged("Patch was already applied")),
        PatchTrial::Rejected(ran, rejects) => {
            let (hint, saved) = match wanted.reject_file.as_ref().zip(machine.permit()) {
                Some((file, permit)) => {
                    atomic::write(permit, file, &rejects, 0o600)?;
                    ("", format!("\nsaving rejects to file {}", file.display()))
                }
                None if wanted.reject_file.is_some() => ("", String::new()),
                None => (
                    " Run state again using the reject_file option to save rejects to a persistent file.",
                    String::new(),
                ),
            };
            bail!(
                "Patch would not apply cleanly, no changes made. Results of dry-run are below.{hint}\n\n{}{saved}",
                ran.stdout
            );
        }
    };
    let previews = files
        .iter()
        .map(|file| preview_of(file, wanted.show_changes))
        .collect();
    let changes = map! { "pid" => ran.pid, "retcode" => ran.retcode, "stdout" => ran.stdout, "stderr" => ran.stderr.trim_end() };
    let Some(permit) = machine.permit() else {
        for file in &files {
            match &file.new {
                Some(new) => planned.note_file(&file.path, Some(new), file.secrecy),
                None => planned.note(&file.path, Planned::Absent),
            }
        }
        return Ok(Outcome {
            previews,
            ..Outcome::would_change("The patch would be applied", changes)
        });
    };
    patch::commit(permit, &files).context("Failed to apply patch")?;
    Ok(Outcome {
        previews,
        ..Outcome::changed("Patch successfully applied", changes)
    })
}

fn preview_of(file: &PatchedFile, disclosure: Disclosure) -> FilePreview {
    let new = file.new.as_deref().unwrap_or_default();
    let Some(old) = &file.old else {
        return preview::of_new_file(&file.path, Some(new), file.secrecy, disclosure);
    };
    FilePreview {
        path: shown(&file.path),
        is_new: false,
        text: disclosure.show(file.secrecy, || {
            text::describe_replacement(old, new, ("", ""))
        }),
    }
}
