//! `file.managed` and `file.decode`: one file with the right contents, owner and mode.

use std::path::Path;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::cached::{Cached, cached, not_cached};
use super::content::{Content, ContentRendering};
use super::inline::{Inline, pillar_value};
use super::writing::{ManagedFile, Writing};
use super::{name_of, target_of};
use crate::data::arguments::{Arguments, Truthy};
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, StateCall, Status};
use crate::system::checksum::Algorithm;
use crate::system::disk::LastLink;
use crate::system::files::disclosure::FileSecrecy;
use crate::system::files::mode::ModeOrKeep;
use crate::system::files::planned::PathKind;
use crate::system::source::{Fetching, FileSource, Signing, SourceHost};
use crate::{arguments, map};

arguments! {
    pub struct ManagedArguments {
        source: Truthy<Value>,
        source_hash: Option<Value>,
        fetching: Fetching,
        signing: Signing,
        inline: Inline,
        rendering: ContentRendering,
        mode: ModeOrKeep,
        create: bool = true,
        replace: bool = true,
        writing: Writing,
        keep_source: Option<bool>,
    }
    ignored ["win_owner", "win_perms", "win_deny_perms", "win_inheritance", "win_perms_reset"] "it is for Windows";
}

pub fn managed(machine: &Machine, call: &StateCall, wanted: ManagedArguments) -> Result<Outcome> {
    let path = name_of(call)?;
    wanted.check_combination()?;
    let inline = wanted
        .inline
        .content(machine.supplier(), Some(machine), &wanted.rendering)?;
    if !wanted.create
        && let Some(outcome) = not_created(machine, &path)?
    {
        return Ok(outcome);
    }
    let mut file = ManagedFile::new(machine, &wanted.writing, path, wanted.mode)?;
    file.is_copy = wanted.source.0.is_some();
    if (!wanted.replace || (inline.is_none() && !file.is_copy))
        && let Some(outcome) = file.keep_contents()?
    {
        return Ok(outcome);
    }
    let signed = |content| Content::signed(content, machine, &wanted.fetching, &wanted.signing);
    let Some(source) = &wanted.source.0 else {
        return file.settle(inline.map(signed).as_ref());
    };
    let chosen = FileSource::choose(
        machine,
        source,
        wanted.source_hash.as_ref(),
        &wanted.fetching,
    );
    let content = chosen.and_then(|source| {
        let found = source.require(&call.saltenv)?;
        file.follow_source_mode(found.mode);
        let variables = || wanted.writing.template_variables(&file.path, wanted.mode);
        Content::of_source(
            source.signing(&wanted.signing),
            found.size,
            &file.path,
            &wanted.rendering,
            variables,
        )
    });
    // A dry run of Salt gives the cause alone.
    let content = match machine.permit() {
        None => content?,
        Some(_) => content.context("Unable to manage file")?,
    };
    let mut outcome = file.settle(Some(&signed(content)))?;
    if let (Some(keeps), Value::Str(url), Some(_)) = (wanted.keep_source, source, machine.permit())
        && outcome.status == Status::Succeeded
    {
        let mut of_source = call.clone();
        of_source.name.clone_from(url);
        let kept = match keeps {
            true => Cached::parse(&call.params).and_then(|how| cached(machine, &of_source, how)),
            false => not_cached(machine, &of_source, ()),
        };
        outcome
            .warnings
            .extend(kept.err().map(|error| format!("keep_source: {error:#}")));
    }
    Ok(outcome)
}

/// For `create: False`; `None` when the file is there.
pub fn not_created(machine: &Machine, path: &Path) -> Result<Option<Outcome>> {
    let planned = machine.planned_files();
    if planned.has(path, LastLink::Follow)?
        && planned.kind(path, LastLink::Follow)? == Some(PathKind::File)
    {
        return Ok(None);
    }
    let comment = format!(
        "File {} is not present and is not set for creation",
        path.display()
    );
    Ok(Some(Outcome::unchanged(comment)))
}

impl ManagedArguments {
    pub fn check_combination(&self) -> Result<()> {
        const INLINE: &str = "'contents', 'contents_pillar', or 'contents_grains'";
        match self.inline.count() {
            1.. if self.source.0.is_some() => {
                bail!("'source' cannot be used in combination with {INLINE}")
            }
            1.. if self.mode.is_keep => {
                bail!("Mode preservation cannot be used in combination with {INLINE}")
            }
            2.. => bail!(
                "Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted"
            ),
            _ => self.signing.require_a_use(),
        }
    }
}

arguments! {
    pub struct Decode {
        encoded_data: Truthy<String>,
        contents_pillar: Truthy<String>,
        encoding_type: String = "base64",
        checksum: String = "md5",
    }
}

pub fn decode(machine: &Machine, call: &StateCall, wanted: Decode) -> Result<Outcome> {
    let (path, algorithm) = (
        target_of(call, LastLink::Follow)?,
        Algorithm::named(&wanted.checksum)?,
    );
    if wanted.encoding_type != "base64" {
        bail!(
            "'encoding_type' must be base64, not '{}'",
            wanted.encoding_type
        );
    }
    let (encoded, secrecy) = match (wanted.encoded_data.0, wanted.contents_pillar.0) {
        (Some(data), None) => (data, FileSecrecy::Open),
        (None, Some(key)) => (
            pillar_value(machine.supplier(), &key, ":")?.to_string(),
            FileSecrecy::FromPillar,
        ),
        _ => bail!("Specify either the 'encoded_data' or 'contents_pillar' argument."),
    };
    let bytes = BASE64_STANDARD.decode(String::from_iter(encoded.split_whitespace()));
    // The library's message would quote a part of a secret.
    let bytes = bytes.ok().context("The contents are not base64")?;
    let (old, new) = (
        algorithm.of_file(&path).ok().map(|old| old.hex()),
        algorithm.of_bytes(&bytes).hex(),
    );
    let writing = Writing::parse(&Map::new().into())?;
    let file = ManagedFile::new(machine, &writing, path, ModeOrKeep::default())?;
    let settled = file.settle(Some(&Content::in_memory(bytes, secrecy)))?;
    let outcome = match machine.permit() {
        _ if settled.changes.is_empty() => Outcome::unchanged("File is in the correct state."),
        None if old.is_none() => Outcome::would_change("File is set to be updated.", Map::new()),
        None => Outcome::would_change(
            "File is set to be updated.",
            map! { "old" => old, "new" => new },
        ),
        Some(_) => Outcome::changed("File was updated.", map! { "old" => old, "new" => new }),
    };
    Ok(Outcome {
        previews: settled.previews,
        ..outcome
    })
}
