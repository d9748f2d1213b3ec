//! Filters about HTML and XML.

use anyhow::{Result, ensure};
use minijinja::Value;

use super::{links, xml};
use crate::render::jinja::builtin::{Builtin, Call};
use crate::render::jinja::python::{View, join, to_text, view};

pub const FILTERS: &[Builtin] = &[
    Builtin("safe", "value", |call| {
        Ok(Value::from_safe_string(call.printed()?.into()))
    }),
    Builtin("escape", "s", |call| escaped(call.value())),
    Builtin("forceescape", "value", |call| {
        escaped(&call.printed()?.into())
    }),
    Builtin("striptags", "value", strip_tags),
    Builtin("xmlattr", "d autospace=", attributes),
    Builtin("xml", "value", xml::document),
    Builtin(
        "urlize",
        "value trim_url_limit= nofollow= target= rel= extra_schemes=",
        links::urlize,
    ),
];

/// `&` comes first, so that no escape is escaped again.
const ESCAPES: [(&str, &str); 5] = [
    ("&", "&amp;"),
    ("<", "&lt;"),
    (">", "&gt;"),
    ("\"", "&#34;"),
    ("'", "&#39;"),
];

pub fn escaped(value: &Value) -> Result<Value> {
    if value.is_safe() {
        return Ok(value.clone());
    }
    let escape = |text: String, (special, escape)| text.replace::<&str>(special, escape);
    let text = ESCAPES.into_iter().fold(to_text(value)?.into(), escape);
    Ok(Value::from_safe_string(text))
}

fn attributes(call: &Call) -> Result<Value> {
    let mut attributes = Vec::new();
    for (name, value) in call.dict()?.entries()? {
        if !matches!(view(&value), View::None | View::Missing(_)) {
            let is_forbidden = |next: char| next.is_ascii_whitespace() || "/>=".contains(next);
            ensure!(
                !call.as_text(&name)?.contains(is_forbidden),
                "Invalid character in attribute name: '{name}'"
            );
            attributes.push((name, value));
        }
    }
    let space = (call.flag("autospace", true) && !attributes.is_empty()).then(String::new);
    let written = attributes
        .iter()
        .map(|(name, value)| Ok(format!("{}=\"{}\"", escaped(name)?, escaped(value)?)));
    join(space.map(Ok).into_iter().chain(written), " ")
}

fn strip_tags(call: &Call) -> Result<Value> {
    let text = without(&without(&call.printed()?, "<!--", "-->"), "<", ">");
    let words = text.split_whitespace().map(unescape);
    join(words, " ")
}

fn without(mut text: &str, start: &str, end: &str) -> String {
    let mut kept = String::new();
    while let Some((before, rest)) = text.split_once(start)
        && let Some((_, after)) = rest.split_once(end)
    {
        kept.push_str(before);
        text = after;
    }
    kept + text
}

fn unescape(text: &str) -> Result<String> {
    let mut pieces = text.split('&');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let Some((name, rest)) = piece.split_once(';') else {
            plain.extend(["&", piece]);
            continue;
        };
        let code = match name.to_lowercase().as_str() {
            "amp" => Some('&'.into()),
            "lt" => Some('<'.into()),
            "gt" => Some('>'.into()),
            "quot" => Some('"'.into()),
            "apos" => Some('\''.into()),
            "nbsp" => Some(0xa0),
            number => match number.strip_prefix("#x") {
                Some(digits) => u32::from_str_radix(digits, 16).ok(),
                None => number
                    .strip_prefix('#')
                    .and_then(|digits| digits.parse().ok()),
            },
        };
        let character = code.and_then(char::from_u32);
        ensure!(character.is_some(), "striptags does not know '&{name};'");
        plain.extend(character);
        plain.push_str(rest);
    }
    Ok(plain)
}
