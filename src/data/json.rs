//! JSON as Python's `json` module reads and writes it.

use super::python::{bytes_repr, float_repr, sorted_entries};
use super::{ParseError, Value};

pub fn parse(text: &str) -> Result<Value, ParseError> {
    let parsed = serde_json::from_str(text).map_err(|error| {
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        ParseError::at(error.line(), format!("invalid JSON: {cause}"))
    })?;
    Ok(convert(parsed))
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
pub struct Layout<'a> {
    pub indent: Option<usize>,
    pub sort_keys: bool,
    pub ensure_ascii: bool,
    /// What follows an item and what follows a key.
    pub separators: Option<(&'a str, &'a str)>,
}

pub fn dump(value: &Value, layout: Layout) -> String {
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
    layout: Layout<'a>,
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
                    other => self.text(&dump(other, Layout::default())),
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
        /// More is never meant, and would multiply the size of the text.
        const WIDEST_INDENT: usize = 64;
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
