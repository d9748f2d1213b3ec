//! Between a template's values and plain data, and from text to numbers.

use anyhow::{Result, bail, ensure};
use minijinja::Value;

use super::{Dict, DictKind, List, NONE, View, deeper, defined, text_bytes, view};
use crate::data::limits::MAX_TEXT_BYTES;
use crate::data::{self, Map};
use crate::render::jinja::run::spend_on_text;

pub fn from_data(value: &data::Value) -> Result<Value> {
    from_data_at(value, 0)
}

fn from_data_at(value: &data::Value, depth: usize) -> Result<Value> {
    Ok(match value {
        data::Value::Null => NONE.clone(),
        data::Value::Bool(flag) => (*flag).into(),
        data::Value::Int(number) => (*number).into(),
        data::Value::Float(number) => (*number).into(),
        data::Value::Str(text) => spend_on_text(text.len()).map(|()| text.into())?,
        data::Value::Bytes(bytes) => {
            spend_on_text(bytes.len())?;
            Value::from_bytes(bytes.clone())
        }
        data::Value::List(items) => {
            let depth = deeper(depth)?;
            List::list(
                items
                    .iter()
                    .map(|item| from_data_at(item, depth))
                    .collect::<Result<_>>()?,
            )?
        }
        data::Value::Map(map) => Value::from_object(Dict::from_map(map, depth)?),
    })
}

pub(super) fn key_from_data(key: &data::Value) -> Result<Value> {
    match key {
        data::Value::List(parts) => {
            List::tuple(parts.iter().map(from_data).collect::<Result<_>>()?)
        }
        scalar => from_data(scalar),
    }
}

impl Dict {
    pub fn from_map(map: &Map, depth: usize) -> Result<Self> {
        let depth = deeper(depth)?;
        let dict = Self::empty(if map.is_ordered() {
            DictKind::Ordered
        } else {
            DictKind::Plain
        });
        for (key, value) in map {
            dict.insert(key_from_data(key)?, from_data_at(value, depth)?)?;
        }
        Ok(dict)
    }
}

/// Tuples and sets become lists; a macro or module becomes its text.
pub fn to_data(value: &Value) -> Result<data::Value> {
    to_data_at(value, 0, &mut 0)
}

/// `bytes` is the size so far: one list can be in a value many times, and each time is copied.
fn to_data_at(value: &Value, depth: usize, bytes: &mut usize) -> Result<data::Value> {
    *bytes += size_of::<data::Value>() + text_bytes(value);
    spend_on_text(text_bytes(value))?;
    ensure!(
        *bytes <= MAX_TEXT_BYTES,
        "a value is larger than the limit of {MAX_TEXT_BYTES} bytes"
    );
    Ok(match view(defined(value)?) {
        View::None | View::Missing(_) => data::Value::Null,
        View::Bool(flag) => flag.into(),
        View::Int(number) => number.into(),
        View::Float(number) => number.into(),
        View::Text(text) => text.into(),
        View::Bytes(content) => data::Value::Bytes(content.to_vec()),
        View::List(list) => {
            let depth = deeper(depth)?;
            list.items()?
                .iter()
                .map(|item| to_data_at(item, depth, bytes))
                .collect::<Result<_>>()?
        }
        View::Dict(dict) => {
            let depth = deeper(depth)?;
            let mut map = if dict.kind == DictKind::Ordered {
                Map::ordered()
            } else {
                Map::new()
            };
            for (key, value) in dict.entries()? {
                map.insert(
                    to_data_at(&key, depth, bytes)?,
                    to_data_at(&value, depth, bytes)?,
                );
            }
            map.into()
        }
        View::Other => value.to_string().into(),
    })
}

/// Python allows one underscore between digits.
fn without_underscores(text: &str) -> Option<String> {
    let is_digit = |digit: char| digit.is_ascii_alphanumeric();
    let is_between_digits = |(place, _): (usize, &str)| {
        text[..place].ends_with(is_digit) && text[place + 1..].starts_with(is_digit)
    };
    text.match_indices('_')
        .all(is_between_digits)
        .then(|| text.replace('_', ""))
}

/// Python's `int(text, base)`, for numbers that fit in 64 bits.
pub fn parse_int(text: &str, base: u32) -> Option<i64> {
    let text = without_underscores(text.trim())?.to_lowercase();
    let (sign, digits) = text.split_at(usize::from(text.starts_with(['-', '+'])));
    let prefixed = [("0b", 2), ("0o", 8), ("0x", 16)]
        .into_iter()
        .find_map(|(prefix, radix)| {
            digits
                .strip_prefix(prefix)
                .filter(|_| base == 0 || base == radix)
                .zip(Some(radix))
        });
    let (digits, radix) = prefixed.unwrap_or((digits, if base == 0 { 10 } else { base }));
    let is_valid = (2..=36).contains(&radix) && !digits.starts_with(['-', '+']);
    is_valid.then(|| i64::from_str_radix(&format!("{sign}{digits}"), radix).ok())?
}

/// Python's `float(text)`.
pub fn parse_float(text: &str) -> Option<f64> {
    without_underscores(text.trim())?.parse().ok()
}

/// Salt's `to_num`.
pub fn number_or_text(text: &str) -> Result<Value> {
    match (parse_int(text, 10), parse_float(text)) {
        (Some(whole), _) => Ok(whole.into()),
        // Python would keep every digit.
        (_, Some(_)) if !text.contains(|mark: char| mark == '.' || mark.is_alphabetic()) => {
            bail!("{text:.80} does not fit in 64 bits")
        }
        (_, number) => Ok(number.map_or_else(|| text.into(), Value::from)),
    }
}

/// Python's `int(number)`.
pub fn truncated(number: f64) -> Result<Value> {
    ensure!(
        number.abs() < i64::MAX as f64,
        "{number} does not fit in 64 bits"
    );
    Ok((number as i64).into())
}
