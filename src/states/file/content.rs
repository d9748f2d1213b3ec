//! What a managed file should hold, and whether it does.

use std::fs::{File, Metadata};
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::managed::ARGUMENTS;
use super::shown;
use crate::data::{Args, Map, Value, python};
use crate::engine::{Machine, Params, StateCall, Template};
use crate::modules::file::permissions::{mode_argument, show_mode};
use crate::modules::file::source;
use crate::modules::file::text::{DIFF_LIMIT, Encoding};
use crate::render::Environment;
use crate::system::checksum::Checksum;

pub const INLINE_ARGUMENTS: [&str; 3] = ["contents", "contents_pillar", "contents_grains"];

pub enum Content<'a> {
    InMemory(Vec<u8>),
    /// Streamed, and only when the file differs.
    Fetched {
        source: crate::system::source::FileSource<'a>,
        size: Option<u64>,
        demanded: Option<Checksum>,
    },
}

impl<'a> Content<'a> {
    /// From `contents`, `contents_pillar` or `contents_grains`.
    pub fn inline(machine: &Machine, params: &Params) -> Result<Option<Self>> {
        let Some(argument) = INLINE_ARGUMENTS
            .into_iter()
            .find(|name| params.get(name).is_some())
        else {
            return Ok(None);
        };
        let looked_up;
        let value = match argument.strip_prefix("contents_") {
            Some(store) => {
                looked_up = look_up(machine, params, argument, store)?;
                &looked_up
            }
            None => params.required(argument)?,
        };
        if !value.is_true() && !params.flag("allow_empty", true) {
            let origin = if argument == "contents" {
                "'contents'".to_owned()
            } else {
                format!("{argument} {}", params.required(argument)?)
            };
            bail!(
                "{origin} value would result in empty contents. Set allow_empty to True to allow the managed file to be empty."
            );
        }
        let mut text = match value {
            Value::Bytes(bytes) => match std::str::from_utf8(bytes) {
                Ok(text) => as_lines(&text.into())?,
                Err(_) if params.flag("template", false) => {
                    bail!("Binary contents cannot be a template")
                }
                Err(_) => return Ok(Some(Self::InMemory(bytes.clone()))),
            },
            value => as_lines(value)?,
        };
        if !params.flag("contents_newline", true) {
            text.truncate(text.trim_end_matches('\n').len());
        }
        if params.flag("template", false) {
            text = source::render(machine, params, &Template::Text(text), &Map::new())?;
        }
        Ok(Some(Self::InMemory(
            Encoding::from_params(params)?.encode(text)?,
        )))
    }

    /// `size` is the source's, where it is known.
    pub fn of_source(
        source: crate::system::source::FileSource<'a>,
        size: Option<u64>,
        call: &StateCall,
        path: &Path,
    ) -> Result<Self> {
        // As in Salt, what comes from the roots is not checked against `source_hash`.
        let demanded = if source.is_in_the_roots() {
            None
        } else {
            source.demanded_checksum(Some(path))?
        };
        if !call.params.flag("template", false) {
            return Ok(Self::Fetched {
                source,
                size,
                demanded,
            });
        }
        let text = source.render(
            &template_variables(call, path, &source.shown),
            demanded.as_ref(),
        )?;
        Ok(Self::InMemory(
            Encoding::from_params(&call.params)?.encode(text)?,
        ))
    }

    /// False also when only a download could tell.
    pub fn is_in(&self, path: &Path, metadata: &Metadata) -> Result<bool> {
        let is_same = match self {
            Self::InMemory(bytes) if bytes.len() as u64 != metadata.len() => Ok(false),
            Self::InMemory(bytes) => {
                let mut current = vec![0; bytes.len()];
                File::open(path)
                    .and_then(|mut file| file.read_exact(&mut current))
                    .map(|()| current == *bytes)
            }
            Self::Fetched {
                size: Some(size), ..
            } if *size != metadata.len() => Ok(false),
            Self::Fetched {
                demanded: Some(demanded),
                ..
            } => demanded.matches_file(path),
            Self::Fetched { source, .. } => source
                .checksum()?
                .map_or(Ok(false), |actual| actual.matches_file(path)),
        };
        is_same.with_context(|| format!("cannot read {}", path.display()))
    }

    /// Whether fetching it can fail for a reason that a dry run should report.
    pub fn needs_trying(&self) -> bool {
        matches!(self, Self::Fetched { source, demanded, .. } if source.is_on_the_web() || demanded.is_some())
    }

    pub fn is_unknown_until_fetched(&self) -> bool {
        matches!(self, Self::Fetched { source, demanded: None, .. } if source.is_on_the_web())
    }

    /// Returns the start of what it wrote: enough for a diff.
    pub fn write_to(&self, sink: &mut dyn Write) -> Result<Vec<u8>> {
        let mut sampled = Sampled {
            sink,
            start: Vec::new(),
        };
        match self {
            Self::InMemory(bytes) => sampled.write_all(bytes)?,
            Self::Fetched {
                source, demanded, ..
            } => source.copy_to(&mut sampled, demanded.as_ref())?,
        }
        Ok(sampled.start)
    }
}

/// As much of a file as a diff needs.
pub fn start_of(path: &Path) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(DIFF_LIMIT as u64 + 1).read_to_end(&mut start));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(start)
}

/// Text, or a list of lines, with every line ended by `\n`.
fn as_lines(value: &Value) -> Result<String> {
    let parts = value.as_list().unwrap_or(std::slice::from_ref(value));
    if parts.is_empty() {
        bail!(
            "Contents specified by contents/contents_pillar/contents_grains is not a string or list of strings, \
             and is not binary data. SLS is likely malformed."
        );
    }
    let mut text = String::new();
    for part in parts {
        text.extend(python::lines(&part.to_text()).flat_map(|line| [line, "\n"]));
    }
    Ok(text)
}

/// `store` is `pillar` or `grains`. The values of several keys are joined as lines.
fn look_up(machine: &Machine, params: &Params, argument: &str, store: &str) -> Result<Value> {
    let missing = Value::from("\0missing");
    let delimiter = params
        .text("contents_delimiter")?
        .unwrap_or_else(|| ":".to_owned());
    let mut values = Vec::new();
    for key in params.texts(argument)? {
        let args = Args::new()
            .with(&key)
            .with(&missing)
            .with_keyword("delimiter", &delimiter);
        let value = machine.call(&format!("{store}.get"), args)?;
        if value == missing {
            bail!(
                "{} {key} does not exist",
                if store == "pillar" { "Pillar" } else { "Grain" }
            );
        }
        values.push(value);
    }
    Ok(match params.required(argument)? {
        Value::List(_) => values
            .iter()
            .map(Value::to_string)
            .collect::<Vec<_>>()
            .join("\n")
            .into(),
        _ => values.pop().unwrap_or_default(),
    })
}

/// What Salt shows a template of the state itself.
fn template_variables(call: &StateCall, path: &Path, source: &str) -> Map {
    let params = &call.params;
    let mut variables = params.named.clone();
    variables.retain(|name, _| !ARGUMENTS.split(' ').any(|own| name.as_str() == Some(own)));
    variables.insert("name", shown(path));
    variables.insert("source", source);
    variables.insert("user", params.get("user"));
    variables.insert("group", params.get("group"));
    let mode = ["mode", "file_mode"]
        .into_iter()
        .find_map(|name| mode_argument(params, name).ok()?);
    variables.insert("mode", mode.map(show_mode));
    variables
}

struct Sampled<'a> {
    sink: &'a mut dyn Write,
    start: Vec<u8>,
}

impl Write for Sampled<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.sink.write_all(bytes)?;
        let room = DIFF_LIMIT + 1 - self.start.len();
        self.start
            .extend_from_slice(&bytes[..bytes.len().min(room)]);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}
