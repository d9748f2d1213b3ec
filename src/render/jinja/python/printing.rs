//! Python's `str()` and `repr()`, and what `{{ }}` prints.

use std::borrow::Cow;

use anyhow::Result;
use minijinja::Value;

use super::{Dict, DictKind, List, ListKind, View, check_size, deeper, defined, view};
use crate::data::python::{bytes_repr, comma, float_repr, text_repr};
use crate::data::yaml;

pub fn to_text(value: &Value) -> Result<Cow<'_, str>> {
    print(value, false)
}

/// Like `str()`, except that in a mapping Salt quotes text of several lines as YAML would.
pub fn to_output(value: &Value) -> Result<Cow<'_, str>> {
    print(value, true).inspect(|text| crate::render::hearing::note_printed(text))
}

pub fn to_repr(value: &Value) -> Result<String> {
    let mut printer = ValuePrinter {
        out: String::new(),
        is_output: false,
    };
    printer.value(value, 0)?;
    Ok(printer.out)
}

fn print(value: &Value, is_output: bool) -> Result<Cow<'_, str>> {
    match view(defined(value)?) {
        View::Text(text) => Ok(text.into()),
        View::Missing(_) => Ok("".into()),
        _ => {
            let mut printer = ValuePrinter {
                out: String::new(),
                is_output,
            };
            printer.value(value, 0)?;
            Ok(printer.out.into())
        }
    }
}

struct ValuePrinter {
    out: String,
    is_output: bool,
}

impl ValuePrinter {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        match view(value) {
            View::Missing(_) => self.out += "Undefined",
            View::None => self.out += "None",
            View::Bool(flag) => self.out += if flag { "True" } else { "False" },
            View::Int(number) => self.out += &number.to_string(),
            View::Float(number) => self.out += &float_repr(number),
            View::Text(text) => self.out += &text_repr(text),
            View::Bytes(bytes) => self.out += &bytes_repr(bytes),
            View::List(list) => self.list(list, deeper(depth)?)?,
            View::Dict(dict) => self.dict(dict, deeper(depth)?)?,
            View::Other => self.out += &value.to_string(),
        }
        check_size(self.out.len())
    }

    fn list(&mut self, list: &List, depth: usize) -> Result<()> {
        let (open, close) = match (list.kind, list.len()) {
            (ListKind::List | ListKind::Generator, _) => ("[".to_owned(), "]"),
            (ListKind::Tuple | ListKind::Group, 1) => ("(".to_owned(), ",)"),
            (ListKind::Tuple | ListKind::Group, _) => ("(".to_owned(), ")"),
            (ListKind::Set, 0) => ("set(".to_owned(), ")"),
            (ListKind::Set, _) => ("{".to_owned(), "}"),
            (ListKind::DictView(name), _) => (format!("{name}(["), "])"),
            (ListKind::Range { start, stop, step }, _) => {
                let step = if step == 1 {
                    String::new()
                } else {
                    format!(", {step}")
                };
                self.out += &format!("range({start}, {stop}{step})");
                return Ok(());
            }
        };
        self.out += &open;
        for (place, item) in list.items()?.iter().enumerate() {
            self.out += comma(place);
            self.value(item, depth)?;
        }
        self.out += close;
        Ok(())
    }

    fn dict(&mut self, dict: &Dict, depth: usize) -> Result<()> {
        let is_namespace = dict.kind == DictKind::Namespace;
        self.out += if is_namespace { "<Namespace {" } else { "{" };
        for (place, (key, value)) in dict.entries()?.iter().enumerate() {
            self.out += comma(place);
            self.value(key, depth)?;
            self.out += ": ";
            match view(value) {
                View::Text(text) if self.is_output && text.contains(['\n', '\r', '\t']) => {
                    self.out += &yaml::double_quoted(text, true)?;
                }
                View::Missing(_) if self.is_output && depth == 1 => self.out += &to_text(value)?,
                _ => self.value(value, depth)?,
            }
        }
        self.out += if is_namespace { "}>" } else { "}" };
        Ok(())
    }
}
