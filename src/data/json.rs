//! JSON as Python's `json` module reads and writes it.

use super::limits::check_document;
use super::python::{bytes_repr, float_repr, sorted_entries};
use super::wrap::check_margins;
use super::{ParseError, Value};

pub fn parse(text: &str) -> Result<Value, ParseError> {
    check_size(text)?;
    let parsed = serde_json::from_str(text).map_err(|error| {
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        ParseError::at(error.line(), format!("invalid JSON: {cause}"))
    })?;
    Ok(convert(parsed))
}

/// Counts before anything is built. Each value but the first follows one of `[{,:`.
fn check_size(text: &str) -> Result<(), ParseError> {
    let (mut line, mut depth, mut values) = (1, 0_usize, 0);
    let (mut is_in_text, mut bytes) = (false, text.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\n' => line += 1,
            b'"' => is_in_text = !is_in_text,
            b'\\' if is_in_text => drop(bytes.next()),
            _ if is_in_text => {}
            b'[' | b'{' => (depth, values) = (depth + 1, values + 1),
            b']' | b'}' => depth = depth.saturating_sub(1),
            b',' | b':' => values += 1,
            _ => {}
        }
        check_document(depth, values).map_err(|cause| ParseError::at(line, cause))?;
    }
    Ok(())
}

fn convert(json: serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => flag.into(),
        Json::Number(number) => number.as_i64().map_or(number.as_f64().into(), Value::Int),
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(convert).collect(),
        Json::Object(entries) => Value::Map(
            entries
                .into_iter()
                .map(|(key, value)| (key, convert(value)))
                .collect(),
        ),
    }
}

/// The options of `json.dumps`. The default is Salt's: one line, keys in their order, UTF-8.
#[derive(Clone, Copy, Debug, Default)]
pub struct JsonLayout<'a> {
    pub indent: Option<usize>,
    pub sort_keys: bool,
    pub ensure_ascii: bool,
    /// What follows an item and what follows a key.
    pub separators: Option<(&'a str, &'a str)>,
}

/// More is never meant, and would multiply the size of the text.
const WIDEST_INDENT: usize = 64;

/// For a layout that a tree has chosen.
pub fn dump_within_limit(value: &Value, layout: JsonLayout) -> anyhow::Result<String> {
    check_margins(value, |_| layout.indent.unwrap_or(0).min(WIDEST_INDENT))?;
    Ok(dump(value, layout))
}

pub fn dump(value: &Value, layout: JsonLayout) -> String {
    let comma = if layout.indent.is_some() { "," } else { ", " };
    let (comma, colon) = layout.separators.unwrap_or((comma, ": "));
    let mut writer = Writer {
        out: String::new(),
        layout,
        comma,
        colon,
    };
    writer.value(value, 0);
    writer.out
}

struct Writer<'a> {
    out: String,
    layout: JsonLayout<'a>,
    comma: &'a str,
    colon: &'a str,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value, depth: usize) {
        match value {
            Value::Null => self.out.push_str("null"),
            Value::Bool(flag) => self.out += &flag.to_string(),
            Value::Int(number) => self.out += &number.to_string(),
            Value::Float(number) => {
                self.out += &float_repr(*number)
                    .replace("nan", "NaN")
                    .replace("inf", "Infinity");
            }
            Value::Str(text) => self.text(text),
            Value::Bytes(bytes) => self.text(&bytes_repr(bytes)),
            Value::List(items) => {
                self.collection(['[', ']'], items.iter().map(|item| (None, item)), depth);
            }
            Value::Map(map) => {
                let entries = if self.layout.sort_keys {
                    sorted_entries(map)
                } else {
                    map.iter().collect()
                };
                let entries = entries.into_iter().map(|(key, item)| (Some(key), item));
                self.collection(['{', '}'], entries, depth);
            }
        }
    }

    fn collection<'v>(
        &mut self,
        [open, close]: [char; 2],
        entries: impl ExactSizeIterator<Item = (Option<&'v Value>, &'v Value)>,
        depth: usize,
    ) {
        let is_empty = entries.len() == 0;
        self.out.push(open);
        for (index, (key, item)) in entries.enumerate() {
            if index > 0 {
                self.out.push_str(self.comma);
            }
            self.new_line(depth + 1);
            if let Some(key) = key {
                match key {
                    Value::Str(text) => self.text(text),
                    other => self.text(&dump(other, JsonLayout::default())),
                }
                self.out.push_str(self.colon);
            }
            self.value(item, depth + 1);
        }
        if !is_empty {
            self.new_line(depth);
        }
        self.out.push(close);
    }

    fn new_line(&mut self, depth: usize) {
        if let Some(indent) = self.layout.indent {
            self.out.push('\n');
            self.out
                .extend(std::iter::repeat_n(' ', indent.min(WIDEST_INDENT) * depth));
        }
    }

    fn text(&mut self, text: &str) {
        self.out.push('"');
        for character in text.chars() {
            match character {
                '"' | '\\' | '\n' | '\r' | '\t' => self.out.extend(character.escape_default()),
                '\x08' => self.out.push_str("\\b"),
                '\x0c' => self.out.push_str("\\f"),
                _ if character < ' ' || (character > '~' && self.layout.ensure_ascii) => {
                    for unit in character.encode_utf16(&mut [0; 2]) {
                        self.out += &format!("\\u{unit:04x}");
                    }
                }
                _ => self.out.push(character),
            }
        }
        self.out.push('"');
    }
}
