//! Contents that a state gives itself, or names in pillar or grains.

use anyhow::{Context, Result, bail};

use super::content::{Content, ContentRendering};
use crate::arguments;
use crate::data::{Args, Map, Value, python};
use crate::engine::{Machine, Supplier, Template};
use crate::render::Environment;
use crate::system::files::disclosure::FileSecrecy;

arguments! {
    pub struct Inline {
        contents: Option<Value>,
        contents_pillar: Option<Value>,
        contents_grains: Option<Value>,
        contents_newline: bool = true,
        contents_delimiter: String = ":",
        allow_empty: bool = true,
    }
}

impl Inline {
    pub fn count(&self) -> usize {
        [&self.contents, &self.contents_pillar, &self.contents_grains]
            .into_iter()
            .flatten()
            .count()
    }

    /// `contents_grains` needs the `machine`.
    pub fn content<'a>(
        &self,
        supplier: &dyn Supplier,
        machine: Option<&Machine>,
        rendering: &ContentRendering,
    ) -> Result<Option<Content<'a>>> {
        let looked_up;
        let (value, origin) = match (&self.contents, &self.contents_pillar, &self.contents_grains) {
            (Some(value), ..) => (value, "'contents'".to_owned()),
            (_, Some(keys), _) => {
                looked_up = look_up(keys, |key| {
                    pillar_value(supplier, key, &self.contents_delimiter)
                })?;
                (&looked_up, format!("contents_pillar {keys}"))
            }
            (.., Some(keys)) => {
                let machine = machine.context("only the target has its grains")?;
                looked_up = look_up(keys, |key| {
                    grain_value(machine, key, &self.contents_delimiter)
                })?;
                (&looked_up, format!("contents_grains {keys}"))
            }
            _ => return Ok(None),
        };
        if !value.is_true() && !self.allow_empty {
            bail!(
                "{origin} value would result in empty contents. Set allow_empty to True to allow the managed file to be empty."
            );
        }
        // As in Salt, a null is no contents, and not the word "None".
        if value.is_null() {
            let warning = format!("{origin} has no value, so the file keeps what it holds");
            machine.inspect(|machine| machine.warn(warning));
            return Ok(None);
        }
        let secrecy = if self.contents_pillar.is_some() {
            FileSecrecy::FromPillar
        } else {
            FileSecrecy::Open
        };
        let is_template = rendering.templating.is_asked_for();
        let mut text = match value {
            Value::Bytes(bytes) => match std::str::from_utf8(bytes) {
                Ok(text) => as_lines(&text.into())?,
                Err(_) if is_template => bail!("Binary contents cannot be a template"),
                Err(_) => return Ok(Some(Content::in_memory(bytes.clone(), secrecy))),
            },
            value => as_lines(value)?,
        };
        if !self.contents_newline {
            text.truncate(text.trim_end_matches('\n').len());
        }
        if is_template {
            text = supplier.render(&Template::Text(text), &Map::new())?;
        }
        Ok(Some(Content::in_memory(
            rendering.encoding.chosen().encode(text)?,
            secrecy,
        )))
    }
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

/// The values of several keys are joined as lines.
fn look_up(keys: &Value, value_of: impl Fn(&str) -> Result<Value>) -> Result<Value> {
    let Value::List(keys) = keys else {
        return value_of(&keys.to_string());
    };
    let lines = keys.iter().map(|key| match value_of(&key.to_string())? {
        Value::Null => bail!("{key} has no value"),
        value => Ok(value.to_string()),
    });
    Ok(lines.collect::<Result<Vec<_>>>()?.join("\n").into())
}

pub fn pillar_value(supplier: &dyn Supplier, key: &str, delimiter: &str) -> Result<Value> {
    supplier
        .pillar_value(key, delimiter)?
        .with_context(|| format!("Pillar {key} does not exist"))
}

fn grain_value(machine: &Machine, key: &str, delimiter: &str) -> Result<Value> {
    let missing = Value::from("\0missing");
    let args = Args::new()
        .with(key)
        .with(&missing)
        .with_keyword("delimiter", delimiter);
    let value = Some(machine.call("grains.get", args)?).filter(|value| *value != missing);
    value.with_context(|| format!("Grain {key} does not exist"))
}
