//! `file.serialize`: data written as YAML or JSON.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::content::Content;
use super::managed::{Managed, not_created};
use super::target_of;
use crate::data::{Args, Map, Value, merge};
use crate::engine::{Machine, Outcome, Params, StateCall, Status};
use crate::map;
use crate::modules::file::document::Document;
use crate::modules::file::text::Encoding;
use crate::render::Environment;
use crate::system::serializer::Serializer;

pub const ARGUMENTS: &str = "dataset dataset_pillar serializer formatter serializer_opts merge_if_exists user group mode \
    makedirs create backup show_changes encoding encoding_errors check_cmd tmp_dir tmp_ext";

pub const UNSUPPORTED: &str = "deserializer_opts";

pub fn serialize(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let (params, path) = (&call.params, target_of(call)?);
    if !params.flag("create", true) && !path.is_file() {
        return Ok(not_created(&path));
    }
    let format = serializer(params)?;
    let mut data = dataset(machine, params)?;
    let file = Managed::new(machine, call, path.clone(), "mode")?;
    let mut merged_changes = None;
    if params.flag("merge_if_exists", false)
        && let Some(existing) = read(format, &path, params)?
    {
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
    let bytes = Encoding::from_params(params)?.encode(write(format, &data, params)?)?;
    let mut outcome = file.settle(Some(&Content::InMemory(bytes)))?;
    if outcome.status == Status::WouldChange {
        outcome.comment = format!(
            "Dataset will be serialized and stored into {}",
            path.display()
        );
    }
    if let Some(changes) = merged_changes.filter(|_| params.flag("show_changes", true)) {
        outcome.changes.insert("diff", changes);
    }
    Ok(outcome)
}

fn dataset(machine: &Machine, params: &Params) -> Result<Value> {
    match (params.get("dataset"), params.get("dataset_pillar")) {
        (Some(_), Some(_)) => bail!("Only one of 'dataset' and 'dataset_pillar' is permitted"),
        (Some(data), None) => Ok(data.clone()),
        (None, Some(key)) => {
            let data = machine.call("pillar.get", Args::new().with(key).with(Value::Null))?;
            Some(data)
                .filter(|data| !data.is_null())
                .with_context(|| format!("Pillar {key} does not exist"))
        }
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

fn serializer(params: &Params) -> Result<Serializer> {
    let name = match (params.text("serializer")?, params.text("formatter")?) {
        (Some(_), Some(_)) => bail!("Only one of serializer and formatter are allowed"),
        (serializer, formatter) => serializer.or(formatter).map(|name| name.to_lowercase()),
    };
    Serializer::named(name.as_deref().unwrap_or("yaml"))
}

/// `None` when the file is missing or holds nothing.
fn read(format: Serializer, path: &Path, params: &Params) -> Result<Option<Value>> {
    let text = Document::open_or_empty(path, params)?.text;
    if text.trim().is_empty() {
        return Ok(None);
    }
    let data = format
        .parse(&text)
        .with_context(|| format!("Failed to deserialize existing data in {}", path.display()))?;
    Ok(Some(data).filter(|data| !data.is_null()))
}

fn write(format: Serializer, data: &Value, params: &Params) -> Result<String> {
    let mut options = match format {
        Serializer::Yaml => {
            map! { "default_flow_style" => false, "allow_unicode" => params.flag("encoding", false) }
        }
        Serializer::Json => map! {
            "indent" => 2,
            "separators" => vec![",", ": "],
            "sort_keys" => true,
        },
    };
    for entry in params.list("serializer_opts") {
        options.extend(
            entry
                .as_map()
                .context("'serializer_opts' must be a list of options with their values")?,
        );
    }
    Ok(format.write(data, &options)? + "\n")
}
