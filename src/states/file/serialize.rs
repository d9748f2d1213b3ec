//! `file.serialize`: data written as YAML, JSON or the like.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::content::Content;
use super::inline::pillar_value;
use super::managed::not_created;
use super::name_of;
use super::writing::{ManagedFile, Writing};
use crate::data::arguments::FromValue;
use crate::data::{Map, Value, merge};
use crate::engine::{Machine, Outcome, StateCall, Status};
use crate::system::files::disclosure::FileSecrecy;
use crate::system::files::document::Document;
use crate::system::files::encoding::{EncodingArguments, TextEncoding};
use crate::system::files::mode::ModeOrKeep;
use crate::system::serializer::{Serializer, plist};
use crate::system::source::SourceHost;
use crate::{arguments, map};

arguments! {
    pub struct Serialize {
        dataset: Option<Value>,
        dataset_pillar: Option<String>,
        serializer: Option<String>,
        formatter: Option<String>,
        serializer_opts: Vec<Map> = [],
        deserializer_opts: Vec<Map> = [],
        merge_if_exists: bool = false,
        mode: ModeOrKeep,
        create: bool = true,
        encoding: EncodingArguments,
        writing: Writing,
    }
}

pub fn serialize(machine: &Machine, call: &StateCall, wanted: Serialize) -> Result<Outcome> {
    let path = name_of(call)?;
    if !wanted.create
        && let Some(outcome) = not_created(machine, &path)?
    {
        return Ok(outcome);
    }
    let format = serializer(&wanted)?;
    if !wanted.merge_if_exists && !wanted.deserializer_opts.is_empty() {
        machine.warn(
            "The 'deserializer_opts' option is ignored unless merge_if_exists is set to True.",
        );
    }
    let (mut data, mut secrecy) = dataset(machine, &wanted)?;
    let file = ManagedFile::new(machine, &wanted.writing, path.clone(), wanted.mode)?;
    let mut merged_changes = None;
    if wanted.merge_if_exists
        && let Some((existing, of_file)) = read(machine, format, &path, &wanted)?
    {
        secrecy = secrecy.max(of_file).max(
            wanted
                .mode
                .bits
                .map_or(FileSecrecy::Open, FileSecrecy::of_mode),
        );
        let (Value::Map(existing), Value::Map(additions)) = (existing, data) else {
            bail!("merge_if_exists needs a mapping, both in the file and in the dataset");
        };
        let mut merged = existing.clone();
        merge::update(&mut merged, additions, false);
        if merged == existing {
            let repaired = file
                .keep_contents()?
                .filter(|outcome| !outcome.changes.is_empty());
            return Ok(repaired.unwrap_or_else(|| {
                Outcome::unchanged(format!(
                    "The file {} is in the correct state",
                    path.display()
                ))
            }));
        }
        merged_changes = Some(differences(&existing, &merged));
        data = merged.into();
    }
    let bytes = write(format, &data, &wanted)?;
    let mut outcome = file.settle(Some(&Content::in_memory(bytes, secrecy)))?;
    if outcome.status == Status::WouldChange {
        outcome.comment = format!(
            "Dataset will be serialized and stored into {}",
            path.display()
        );
    }
    if let Some(changes) =
        merged_changes.filter(|_| wanted.writing.show_changes.stand_in(secrecy).is_none())
    {
        outcome.changes.insert("diff", changes);
    }
    Ok(outcome)
}

fn dataset(machine: &Machine, wanted: &Serialize) -> Result<(Value, FileSecrecy)> {
    match (&wanted.dataset, &wanted.dataset_pillar) {
        (Some(_), Some(_)) => bail!("Only one of 'dataset' and 'dataset_pillar' is permitted"),
        (Some(data), None) => Ok((data.clone(), FileSecrecy::Open)),
        (None, Some(key)) => match pillar_value(machine.supplier(), key, ":")? {
            Value::Null => bail!("Pillar {key} does not exist"),
            data => Ok((data, FileSecrecy::FromPillar)),
        },
        (None, None) => bail!("Neither 'dataset' nor 'dataset_pillar' was defined"),
    }
}

/// The keys that a merge added or changed, each with its old and new value.
fn differences(old: &Map, new: &Map) -> Map {
    let changed = new
        .iter()
        .filter(|(key, value)| old.lookup(key) != Some(value));
    let described = changed.map(|(key, value)| match (old.lookup(key), value) {
        (Some(Value::Map(old)), Value::Map(new)) => (key, differences(old, new)),
        (old, new) => (
            key,
            map! { "new" => new, "old" => old.cloned().unwrap_or("<_null_>".into()) },
        ),
    });
    described.collect()
}

fn serializer(wanted: &Serialize) -> Result<Serializer> {
    let name = match (wanted.serializer.as_ref(), wanted.formatter.as_ref()) {
        (Some(_), Some(_)) => bail!("Only one of serializer and formatter are allowed"),
        (serializer, formatter) => serializer.or(formatter).map(|name| name.to_lowercase()),
    };
    Serializer::named(name.as_deref().unwrap_or("yaml"))
}

/// `None` when the file is missing or holds nothing.
fn read(
    machine: &Machine,
    format: Serializer,
    path: &Path,
    wanted: &Serialize,
) -> Result<Option<(Value, FileSecrecy)>> {
    // A plist may be binary, and Latin-1 has a letter for each byte.
    let encoding = match format {
        Serializer::Plist => TextEncoding::from_value("encoding", &"latin1".into())?,
        _ => wanted.encoding.chosen(),
    };
    let document = Document::foresee(path, encoding, &machine.planned_files())?;
    if document.text.trim().is_empty() {
        return Ok(None);
    }
    let options = wanted.deserializer_opts.iter().flatten().collect();
    let data = match format {
        Serializer::Plist => plist::parse(encoding.encode(document.text)?, &options),
        _ => format.parse_with(&document.text, &options),
    };
    let data =
        data.with_context(|| format!("Failed to deserialize existing data in {}", path.display()))?;
    Ok((!data.is_null()).then_some((data, document.secrecy)))
}

fn write(format: Serializer, data: &Value, wanted: &Serialize) -> Result<Vec<u8>> {
    let mut options = match format {
        Serializer::Yaml => {
            map! { "default_flow_style" => false, "allow_unicode" => wanted.encoding.encoding.is_some() }
        }
        Serializer::Json => {
            map! { "indent" => 2, "separators" => vec![",", ": "], "sort_keys" => true }
        }
        _ => Map::new(),
    };
    options.extend(wanted.serializer_opts.iter().flatten());
    match format {
        Serializer::Plist => plist::write(data, &options),
        _ => wanted
            .encoding
            .chosen()
            .encode(format.write(data, &options)? + "\n"),
    }
}
