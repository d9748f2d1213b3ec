//! Writes YAML through libyaml's emitter, as PyYAML does.

use anyhow::{Context, Result};
use libyaml_safer::{Emitter, Encoding, Event, MappingStyle, ScalarStyle, SequenceStyle};

use super::scalar::needs_quotes;
use crate::data::encoding::base64_lines;
use crate::data::python::{float_repr, sorted_entries};
use crate::data::wrap::check_margins;
use crate::data::{Value, contain_panic};

/// PyYAML's `default_flow_style`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flow {
    Never,
    Always,
    /// Only lists and mappings that hold nothing but scalars; PyYAML's `None`.
    Innermost,
}

impl Flow {
    pub fn from_option(default_flow_style: &Value) -> Self {
        match default_flow_style {
            Value::Null => Self::Innermost,
            flag if flag.is_true() => Self::Always,
            _ => Self::Never,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct YamlLayout {
    pub flow: Flow,
    /// An ordered map is never sorted.
    pub sort_keys: bool,
    pub allow_unicode: bool,
    pub indent: i32,
    pub width: i32,
}

/// Block style with sorted keys.
impl Default for YamlLayout {
    fn default() -> Self {
        Self {
            flow: Flow::Never,
            sort_keys: true,
            allow_unicode: true,
            indent: 2,
            width: 80,
        }
    }
}

/// One document, ending in a newline.
pub fn dump(value: &Value, layout: YamlLayout) -> Result<String> {
    check_margins(value, |_| layout.indent.clamp(2, 9) as usize)?;
    emit_document(layout, |emitter| emit(emitter, value, layout))
}

/// `text` in double quotes, on one line.
pub fn double_quoted(text: &str, allow_unicode: bool) -> Result<String> {
    let layout = YamlLayout {
        allow_unicode,
        width: i32::MAX,
        ..YamlLayout::default()
    };
    let scalar = Event::scalar(None, None, text, true, true, ScalarStyle::DoubleQuoted);
    Ok(emit_document(layout, |emitter| Ok(emitter.emit(scalar)?))?
        .trim_end()
        .to_owned())
}

fn emit_document(
    layout: YamlLayout,
    body: impl FnOnce(&mut Emitter) -> Result<()>,
) -> Result<String> {
    let mut bytes = Vec::new();
    let emitted = contain_panic(|| {
        let mut emitter = Emitter::new();
        emitter.set_output_string(&mut bytes);
        emitter.set_unicode(layout.allow_unicode);
        emitter.set_indent(layout.indent);
        emitter.set_width(layout.width);
        emitter.emit(Event::stream_start(Encoding::Utf8))?;
        emitter.emit(Event::document_start(None, &[], true))?;
        body(&mut emitter)?;
        emitter.emit(Event::document_end(true))?;
        emitter.emit(Event::stream_end())?;
        anyhow::Ok(())
    });
    emitted.context("the value cannot be written as YAML")??;
    Ok(String::from_utf8(bytes)?)
}

fn emit(emitter: &mut Emitter, value: &Value, layout: YamlLayout) -> Result<()> {
    let plain = |text: &str| Event::scalar(None, None, text, true, false, ScalarStyle::Plain);
    let last = match value {
        Value::Null => plain("null"),
        Value::Bool(flag) => plain(&flag.to_string()),
        Value::Int(number) => plain(&number.to_string()),
        Value::Float(number) => plain(&float_text(*number)),
        Value::Str(text) => Event::scalar(
            None,
            None,
            text,
            !needs_quotes(text),
            true,
            ScalarStyle::Plain,
        ),
        Value::Bytes(bytes) => {
            let text = base64_lines(bytes);
            let tag = Some("tag:yaml.org,2002:binary");
            Event::scalar(None, tag, &text, false, false, ScalarStyle::Literal)
        }
        Value::List(items) => {
            let flows = flows(layout, items.iter());
            let style = if flows {
                SequenceStyle::Flow
            } else {
                SequenceStyle::Block
            };
            emitter.emit(Event::sequence_start(None, None, true, style))?;
            items
                .iter()
                .try_for_each(|item| emit(emitter, item, layout))?;
            Event::sequence_end()
        }
        Value::Map(map) => {
            let flows = flows(layout, map.values());
            let style = if flows {
                MappingStyle::Flow
            } else {
                MappingStyle::Block
            };
            emitter.emit(Event::mapping_start(None, None, true, style))?;
            // PyYAML gives up sorting keys that Python cannot compare.
            let texts = map.keys().filter(|key| key.as_str().is_some()).count();
            let is_mixed = (1..map.len()).contains(&texts);
            let entries = if layout.sort_keys && !map.is_ordered() && !is_mixed {
                sorted_entries(map)
            } else {
                map.iter().collect()
            };
            for (key, item) in entries {
                emit(emitter, key, layout)?;
                emit(emitter, item, layout)?;
            }
            Event::mapping_end()
        }
    };
    Ok(emitter.emit(last)?)
}

fn flows<'a>(layout: YamlLayout, mut items: impl Iterator<Item = &'a Value>) -> bool {
    match layout.flow {
        Flow::Never => false,
        Flow::Always => true,
        Flow::Innermost => {
            !items.any(|item| matches!(item, Value::List(_) | Value::Map(_) | Value::Bytes(_)))
        }
    }
}

fn float_text(number: f64) -> String {
    let text = float_repr(number)
        .replace("nan", ".nan")
        .replace("inf", ".inf");
    // YAML 1.1 reads `1e+20` as text.
    if text.contains('.') {
        text
    } else {
        text.replace('e', ".0e")
    }
}
