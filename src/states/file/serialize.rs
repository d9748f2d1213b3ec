//! `file.serialize`: data written as YAML or JSON.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::content::Content;
use super::managed::{Managed, not_created};
use super::target_of;
use crate::data::{Args, Map, Value, json, merge, yaml};
use crate::engine::{Machine, Outcome, Params, StateCall, Status};
use crate::map;
use crate::modules::file::document::Document;
use crate::modules::file::text::Encoding;
use crate::render::Environment;

pub const ARGUMENTS: &str = "dataset dataset_pillar serializer formatter serializer_opts merge_if_exists user group mode \
    makedirs create backup show_changes encoding encoding_errors check_cmd tmp_dir tmp_ext";

pub const UNSUPPORTED: &str = "deserializer_opts";

#[derive(Clone, Copy)]
enum Format {
    Yaml,
    Json,
}

pub fn serialize(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let (params, path) = (&call.params, target_of(call)?);
    if !params.flag("create", true) && !path.is_file() {
        return Ok(not_created(&path));
    }
    let format = Format::from_params(params)?;
    let mut data = dataset(machine, params)?;
    let file = Managed::new(machine, call, path.clone(), "mode")?;
    let mut merged_changes = None;
    if params.flag("merge_if_exists", false)
        && let Some(existing) = format.read(&path, params)?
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
    let bytes = Encoding::from_params(params)?.encode(format.write(&data, params)?)?;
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

impl Format {
    fn from_params(params: &Params) -> Result<Self> {
        let name = match (params.text("serializer")?, params.text("formatter")?) {
            (Some(_), Some(_)) => bail!("Only one of serializer and formatter are allowed"),
            (serializer, formatter) => serializer.or(formatter).map(|name| name.to_lowercase()),
        };
        match name.as_deref() {
            None | Some("yaml") => Ok(Self::Yaml),
            Some("json") => Ok(Self::Json),
            Some(other) => bail!("The {other} serializer is not supported; yaml and json are"),
        }
    }

    /// `None` when the file is missing or holds nothing.
    fn read(self, path: &Path, params: &Params) -> Result<Option<Value>> {
        let text = Document::open_or_empty(path, params)?.text;
        if text.trim().is_empty() {
            return Ok(None);
        }
        let parsed = match self {
            Self::Yaml => yaml::parse(&text),
            Self::Json => json::parse(&text),
        };
        let data = parsed.with_context(|| {
            format!("Failed to deserialize existing data in {}", path.display())
        })?;
        Ok(Some(data).filter(|data| !data.is_null()))
    }

    fn write(self, data: &Value, params: &Params) -> Result<String> {
        let mut options = Params::default();
        for entry in params.list("serializer_opts") {
            options.named.extend(
                entry
                    .as_map()
                    .context("'serializer_opts' must be a list of options with their values")?,
            );
        }
        let known: &[&str] = match self {
            Self::Yaml => &[
                "default_flow_style",
                "indent",
                "width",
                "allow_unicode",
                "sort_keys",
                "explicit_start",
            ],
            Self::Json => &["indent", "sort_keys", "ensure_ascii", "separators"],
        };
        if let Some(other) = options
            .named
            .keys()
            .find(|name| !name.as_str().is_some_and(|name| known.contains(&name)))
        {
            bail!(
                "The serializer option '{other}' is not supported; {} are",
                known.join(", ")
            );
        }
        let text = match self {
            Self::Yaml => write_yaml(data, &options)?,
            Self::Json => write_json(data, &options, params.get("encoding").is_none())?,
        };
        Ok(text + "\n")
    }
}

fn write_yaml(data: &Value, options: &Params) -> Result<String> {
    let defaults = yaml::Layout::default();
    let number = |name, default| {
        Ok::<_, anyhow::Error>(
            options
                .int(name)?
                .map(i32::try_from)
                .transpose()?
                .unwrap_or(default),
        )
    };
    let layout = yaml::Layout {
        flow: options
            .named
            .get("default_flow_style")
            .map_or(defaults.flow, yaml::Flow::from_option),
        sort_keys: options.flag("sort_keys", true),
        allow_unicode: options.flag("allow_unicode", true),
        indent: number("indent", defaults.indent)?,
        width: number("width", defaults.width)?,
    };
    let text = yaml::dump(data, layout)?;
    let start = if options.flag("explicit_start", false) {
        "---\n"
    } else {
        ""
    };
    let body = text
        .strip_suffix("\n...\n")
        .or(text.strip_suffix('\n'))
        .unwrap_or(&text);
    Ok(format!("{start}{body}"))
}

fn write_json(data: &Value, options: &Params, is_ascii: bool) -> Result<String> {
    const WIDEST_INDENT: i64 = 64;
    let indent = if options.named.contains("indent") {
        options.int("indent")?
    } else {
        Some(2)
    };
    let separators = options.texts("separators")?;
    let layout = json::Layout {
        indent: indent.and_then(|indent| usize::try_from(indent.clamp(0, WIDEST_INDENT)).ok()),
        sort_keys: options.flag("sort_keys", true),
        ensure_ascii: options.flag("ensure_ascii", is_ascii),
        separators: Some(match &separators[..] {
            [] => (",", ": "),
            [comma, colon] => (comma, colon),
            _ => bail!("'separators' must be a list of two texts"),
        }),
    };
    Ok(json::dump(data, layout))
}
