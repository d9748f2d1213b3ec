//! How Python prints values and takes text apart.

use std::cmp::Ordering;
use std::fmt::{self, Write};
use std::str::Chars;

use super::regex::{control_character, hex_escape, octal_escape};
use super::{Map, Value};

/// Prints as Python's `repr()`.
pub struct Repr<'a>(pub &'a Value);

impl fmt::Display for Repr<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Value::Null => out.write_str("None"),
            Value::Bool(flag) => out.write_str(if *flag { "True" } else { "False" }),
            Value::Int(number) => write!(out, "{number}"),
            Value::Float(number) => out.write_str(&float_repr(*number)),
            Value::Str(text) => out.write_str(&text_repr(text)),
            Value::Bytes(bytes) => out.write_str(&bytes_repr(bytes)),
            Value::List(items) => {
                out.write_char('[')?;
                for (index, item) in items.iter().enumerate() {
                    write!(out, "{}{}", comma(index), Repr(item))?;
                }
                out.write_char(']')
            }
            Value::Map(map) => {
                out.write_char('{')?;
                for (index, (key, value)) in map.iter().enumerate() {
                    write!(out, "{}{}: {}", comma(index), Repr(key), Repr(value))?;
                }
                out.write_char('}')
            }
        }
    }
}

/// What goes before the item at `index` of a printed list.
pub fn comma(index: usize) -> &'static str {
    if index == 0 { "" } else { ", " }
}

pub fn float_repr(number: f64) -> String {
    // Rust's debug form has the same digits, and turns to exponents at the same sizes.
    let text = format!("{number:?}");
    match text.split_once('e') {
        Some((digits, exponent)) => {
            format!(
                "{digits}e{:+03}",
                exponent.parse::<i32>().unwrap_or_default()
            )
        }
        None if number.is_nan() => "nan".to_owned(),
        None => text,
    }
}

pub fn text_repr(text: &str) -> String {
    quoted(text, is_printable)
}

pub fn bytes_repr(bytes: &[u8]) -> String {
    let text: String = bytes.iter().copied().map(char::from).collect();
    format!(
        "b{}",
        quoted(&text, |character| matches!(character, ' '..='~'))
    )
}

fn quoted(text: &str, is_printable: fn(char) -> bool) -> String {
    let quote = if text.contains('\'') && !text.contains('"') {
        '"'
    } else {
        '\''
    };
    let mut out = String::with_capacity(text.len() + 2);
    out.push(quote);
    for character in text.chars() {
        let code = u32::from(character);
        match character {
            '\n' | '\r' | '\t' | '\\' => out.extend(character.escape_default()),
            _ if character == quote => out.extend(['\\', quote]),
            _ if is_printable(character) => out.push(character),
            '\0'..='\u{ff}' => out += &format!("\\x{code:02x}"),
            '\u{100}'..='\u{ffff}' => out += &format!("\\u{code:04x}"),
            _ => out += &format!("\\U{code:08x}"),
        }
    }
    out.push(quote);
    out
}

pub fn is_printable(character: char) -> bool {
    if character.is_ascii() {
        return !character.is_ascii_control();
    }
    // Rust takes its table from Python's, but also escapes an accent that starts a string.
    format!("a{character}").escape_debug().count() == 2
}

/// The text of a string literal's body. `None` when an escape is cut short, or names a character.
pub fn unescape(body: &str) -> Option<String> {
    let mut text = String::with_capacity(body.len());
    let mut rest = body.chars();
    while let Some(character) = rest.next() {
        match character {
            '\\' => push_escape(&mut rest, &mut text)?,
            _ => text.push(character),
        }
    }
    Some(text)
}

fn push_escape(rest: &mut Chars, text: &mut String) -> Option<()> {
    if let Some(character) = octal_escape(rest, true) {
        text.push(character);
        return Some(());
    }
    match rest.next()? {
        '\n' => {}
        'N' if rest.as_str().starts_with('{') => return None,
        letter @ ('\\' | '\'' | '"') => text.push(letter),
        letter @ ('x' | 'u' | 'U') => text.push(hex_escape(letter, rest)?),
        letter => match control_character(letter) {
            Some(control) => text.push(control),
            None => text.extend(['\\', letter]),
        },
    }
    Some(())
}

/// Python's `str.isspace()` for one character.
pub fn is_space(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\x1c'..='\x1f')
}

fn is_line_break(character: char) -> bool {
    matches!(character, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Python's `str.splitlines()`.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    lines_with_ends(text).map(|line| line.trim_end_matches(is_line_break))
}

/// Python's `str.splitlines(True)`.
pub fn lines_with_ends(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = match text.match_indices(is_line_break).next() {
            Some((start, _)) if text[start..].starts_with("\r\n") => start + 2,
            Some((start, line_break)) => start + line_break.len(),
            None => text.len(),
        };
        let (line, rest) = text.split_at(end);
        text = rest;
        (!line.is_empty()).then_some(line)
    })
}

/// Python's `str.center()`.
pub fn center(text: &str, width: usize, fill: char) -> String {
    let margin = width.saturating_sub(text.chars().count());
    let left = margin / 2 + (margin & width & 1);
    let padding = |count| fill.to_string().repeat(count);
    format!("{}{text}{}", padding(left), padding(margin - left))
}

/// The entries in the order of Python's `sorted()`. Keys that Python cannot compare with each
/// other are in the order of their text.
pub fn sorted_entries(map: &Map) -> Vec<(&Value, &Value)> {
    let mut entries: Vec<_> = map.iter().collect();
    if map.keys().all(|key| key.as_float().is_some()) {
        entries.sort_by(|left, right| compare_numbers(left.0, right.0));
    } else if map.keys().all(|key| key.as_str().is_some()) {
        entries.sort_by_key(|(key, _)| key.as_str());
    } else {
        entries.sort_by_cached_key(|(key, _)| key.to_string());
    }
    entries
}

fn compare_numbers(left: &Value, right: &Value) -> Ordering {
    let number = |value: &Value| value.as_float().unwrap_or_default();
    number(left).total_cmp(&number(right))
}

/// Python's `posixpath.normpath()`.
pub fn normalize_path(path: &str) -> String {
    let root = match path.bytes().take_while(|&byte| byte == b'/').count() {
        0 => "",
        2 => "//",
        _ => "/",
    };
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match (part, parts.last()) {
            ("..", Some(&last)) if last != ".." => drop(parts.pop()),
            ("..", _) if !root.is_empty() => {}
            _ => parts.push(part),
        }
    }
    let normal = format!("{root}{}", parts.join("/"));
    if normal.is_empty() {
        ".".to_owned()
    } else {
        normal
    }
}
