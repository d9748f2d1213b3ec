//! Python's values, operators and methods, over minijinja's value type.

mod access;
mod collection_methods;
mod comparing;
mod containers;
mod convert;
pub mod derived;
mod dict;
mod formatting;
mod lent;
mod missing;
pub mod operators;
mod printing;
pub mod text_methods;

use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use minijinja::Value;
use minijinja::value::ValueKind;

use crate::data::limits::{MAX_NESTING, MAX_TEXT_BYTES};
pub use access::{
    assign, attribute, attribute_alone, call, call_builtin_method, call_method, item, place_of,
    slice,
};
pub use collection_methods::entries_given;
pub use comparing::{contains, equal, is_less, is_same, sort_by_keys, without_repeats};
pub use containers::{List, ListKind, discard};
pub use convert::{from_data, number_or_text, parse_float, parse_int, to_data, truncated};
pub use dict::{Dict, DictKind};
pub use formatting::percent_format;
pub use lent::LentMap;
pub use missing::{Missing, defined};
pub use printing::{to_output, to_repr, to_text};
pub use text_methods::{is_lower, is_upper};

pub static NONE: LazyLock<Value> = LazyLock::new(|| Value::from(()));

/// A value as one of Python's types.
#[derive(Clone, Copy)]
pub enum View<'a> {
    Missing(&'a Missing),
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
    List(&'a List),
    Dict(&'a Dict),
    /// A macro, module, loop or function.
    Other,
}

pub fn view(value: &Value) -> View<'_> {
    let found = match value.kind() {
        ValueKind::None => Some(View::None),
        ValueKind::Bool => Some(View::Bool(value.is_true())),
        ValueKind::Number if value.is_integer() => value.as_i64().map(View::Int),
        ValueKind::Number => f64::try_from(value.clone()).ok().map(View::Float),
        ValueKind::String => value.as_str().map(View::Text),
        ValueKind::Bytes => value.as_bytes().map(View::Bytes),
        _ => (value.downcast_object_ref().map(View::List))
            .or_else(|| value.downcast_object_ref().map(View::Dict))
            .or_else(|| value.downcast_object_ref().map(View::Missing)),
    };
    found.unwrap_or(View::Other)
}

pub fn type_name(value: &Value) -> &'static str {
    match view(value) {
        View::Missing(_) => "Undefined",
        View::None => "NoneType",
        View::Bool(_) => "bool",
        View::Int(_) => "int",
        View::Float(_) => "float",
        View::Text(_) => "str",
        View::Bytes(_) => "bytes",
        View::List(list) => list.kind.name(),
        View::Dict(dict) if dict.kind == DictKind::Namespace => "Namespace",
        View::Dict(_) => "dict",
        View::Other => "object",
    }
}

pub fn is_true(value: &Value) -> Result<bool> {
    Ok(defined(value)?.is_true())
}

pub fn as_int(value: &Value) -> Option<i64> {
    match view(value) {
        View::Bool(flag) => Some(flag.into()),
        View::Int(number) => Some(number),
        _ => None,
    }
}

pub fn as_float(value: &Value) -> Option<f64> {
    match view(value) {
        View::Float(number) => Some(number),
        _ => as_int(value).map(|number| number as f64),
    }
}

pub fn require_text<'a>(value: &'a Value, needed_by: &str) -> Result<&'a str> {
    match view(defined(value)?) {
        View::Text(text) => Ok(text),
        _ => bail!("{needed_by} needs text, not '{}'", type_name(value)),
    }
}

/// What a `for` loop over the value would see.
pub fn items(value: &Value) -> Result<Vec<Value>> {
    match view(defined(value)?) {
        View::Missing(_) => Ok(Vec::new()),
        View::List(list) => list.items(),
        View::Dict(dict) => Ok(dict.entries()?.into_iter().map(|(key, _)| key).collect()),
        View::Text(text) => List::make_room(0, text.chars().count())
            .map(|()| text.chars().map(Value::from).collect()),
        View::Bytes(bytes) => List::make_room(0, bytes.len())
            .map(|()| bytes.iter().copied().map(Value::from).collect()),
        _ => bail!("'{}' object is not iterable", type_name(value)),
    }
}

pub fn length(value: &Value) -> Result<usize> {
    Ok(match view(defined(value)?) {
        View::Missing(_) => 0,
        View::Text(text) => text.chars().count(),
        View::Bytes(bytes) => bytes.len(),
        View::List(list) => list.len(),
        View::Dict(dict) => dict.len(),
        _ => bail!("object of type '{}' has no len()", type_name(value)),
    })
}

/// The size of text or bytes; 0 for anything else.
pub fn text_bytes(value: &Value) -> usize {
    value.as_bytes().map_or(0, <[u8]>::len)
}

/// To be called before a string of `bytes` is built.
pub fn check_size(bytes: usize) -> Result<()> {
    ensure!(
        bytes <= MAX_TEXT_BYTES,
        "a string grows past the limit of {MAX_TEXT_BYTES} bytes"
    );
    Ok(())
}

/// The depth of the values inside one at `depth`. Every recursive walk goes through this, which
/// is what stops a list that contains itself.
pub fn deeper(depth: usize) -> Result<usize> {
    ensure!(
        depth < MAX_NESTING,
        "a value contains itself, or is nested deeper than the limit of {MAX_NESTING} levels"
    );
    Ok(depth + 1)
}

/// Python's `separator.join(parts)`.
pub fn join<T: AsRef<str>>(
    parts: impl IntoIterator<Item = Result<T>>,
    separator: &str,
) -> Result<Value> {
    let mut joined = String::new();
    for (place, part) in parts.into_iter().enumerate() {
        joined.extend([if place > 0 { separator } else { "" }, part?.as_ref()]);
        check_size(joined.len())?;
    }
    Ok(joined.into())
}
