//! The `configparser` and `keyvalue` serializers, whose values are all text.

use anyhow::{Context, Result, ensure};

use crate::arguments;
use crate::data::{Map, ParseError, Value};
use crate::system::config_file::one_line;

arguments! {
    pub struct KeyValueOptions {
        separator: String = "=",
        line_ending: String = "\n",
        quoting: Option<bool>,
    }
}

impl KeyValueOptions {
    pub fn write(&self, data: &Value) -> Result<String> {
        let pair = |item: &Value| match item.as_list()? {
            [key, value] => Some((key.clone(), value.clone())),
            _ => None,
        };
        let pairs: Option<Vec<_>> = match data {
            Value::Map(map) => Some(map.clone().into_iter().collect()),
            other => other
                .as_list()
                .and_then(|items| items.iter().map(pair).collect()),
        };
        let mut lines = Vec::new();
        for (key, value) in
            pairs.context("The keyvalue serializer needs a mapping, or a list of pairs")?
        {
            let value = match (value.to_string(), self.quoting) {
                (value, Some(true)) => quoted(&value),
                (value, _) => value,
            };
            let line = format!("{key}{}{value}", self.separator);
            one_line("A key with its value", &line)
                .ok()
                .with_context(|| format!("'{key}' and its value must fit on one line"))?;
            lines.push(line);
        }
        Ok(lines.join(&self.line_ending))
    }

    pub fn parse(&self, text: &str) -> Result<Value, ParseError> {
        let mut data = Map::new();
        for (number, line) in (1u32..).zip(text.lines()) {
            let pair = line.split_once(&self.separator);
            let (key, value) = pair
                .ok_or_else(|| ParseError::at(number, format!("it has no '{}'", self.separator)))?;
            let bare = ['"', '\'']
                .into_iter()
                .find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
            data.insert(
                key,
                bare.filter(|_| self.quoting == Some(false))
                    .unwrap_or(value),
            );
        }
        Ok(data.into())
    }
}

/// As Python's `shlex.quote`.
fn quoted(text: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_@%+=:,./-".contains(letter);
    match !text.is_empty() && text.chars().all(is_plain) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r#"'"'"'"#)),
    }
}

pub fn write_sections(data: &Value, mut defaults: Map) -> Result<String> {
    const NEEDS: &str = "The configparser serializer needs a mapping of sections, each a mapping";
    let mut data = data.as_map().context(NEEDS)?.clone();
    if !defaults.is_empty() {
        defaults = lowered(&defaults);
        defaults.extend(
            data.get("DEFAULT")
                .map(|own| own.as_map().map(lowered).context(NEEDS))
                .transpose()?
                .unwrap_or_default(),
        );
        data.insert("DEFAULT", defaults);
    }
    let mut sections = Vec::from_iter(&data);
    sections.sort_by_key(|(name, _)| name.as_str() != Some("DEFAULT"));
    let mut text = String::new();
    for (name, options) in sections {
        text += &format!("[{}]\n", one_line("A section's name", &name.to_string())?);
        for (key, value) in options.as_map().context(NEEDS)? {
            let key = key.to_string().to_lowercase();
            ensure!(
                !key.contains(['=', ':']),
                "'{key}' cannot be the key of an option"
            );
            text += &format!(
                "{} = {}\n",
                one_line("A key", &key)?,
                value.to_string().replace('\n', "\n\t")
            );
        }
        text.push('\n');
    }
    Ok(text)
}

pub fn parse_sections(text: &str) -> Result<Value, ParseError> {
    let mut sections: Vec<(&str, Vec<(String, String)>)> = Vec::new();
    let mut indentation = 0;
    for (number, line) in (1u32..).zip(text.lines()) {
        let (content, depth) = (line.trim(), line.len() - line.trim_start().len());
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        }
        let last = sections
            .last_mut()
            .and_then(|(_, options)| options.last_mut());
        if let Some((_, value)) = last.filter(|_| depth > indentation) {
            *value += &format!("\n{content}");
            continue;
        }
        indentation = depth;
        let heading = content
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'));
        match (heading, content.split_once(['=', ':']), sections.last_mut()) {
            (Some(name), ..) => sections.push((name, Vec::new())),
            (_, Some((key, value)), Some((_, options))) => {
                options.push((key.trim().to_lowercase(), value.trim().to_owned()))
            }
            _ => {
                return Err(ParseError::at(
                    number,
                    "it is neither a heading nor an option of a section",
                ));
            }
        }
    }
    Ok(Map::from_iter(
        sections
            .into_iter()
            .map(|(name, options)| (name, Map::from_iter(options))),
    )
    .into())
}

fn lowered(options: &Map) -> Map {
    let lower = |(key, value): (&Value, &Value)| (key.to_text().to_lowercase(), value.to_string());
    options.iter().map(lower).collect()
}

/// As Python reads them: each section has the options of `DEFAULT`, and `%(name)s` is replaced.
pub fn resolved(sections: &Value, defaults: &Map) -> Value {
    let named = sections.as_map().into_iter().flatten();
    let named = named.filter(|(name, _)| name.as_str() != Some("DEFAULT"));
    let resolve = |own: &Value| {
        let mut options = lowered(defaults);
        let layers = [sections.get("DEFAULT"), Some(own)].into_iter().flatten();
        options.extend(layers.filter_map(Value::as_map).flatten());
        let filled = |value: &Value| filled(&value.to_text(), &options, &mut 100);
        Map::from_iter(options.iter().map(|(key, value)| (key, filled(value))))
    };
    Map::from_iter(named.map(|(name, own)| (name, resolve(own)))).into()
}

/// A reference to nothing stays as it is, and so do those beyond `budget`, which ends a circle.
fn filled(mut text: &str, options: &Map, budget: &mut u32) -> String {
    let mut done = String::new();
    while let Some((before, rest)) = text.split_once('%') {
        done += before;
        let reference = rest
            .strip_prefix('(')
            .and_then(|rest| rest.split_once(")s"));
        let found =
            reference.and_then(|(name, rest)| Some((options.get(&name.to_lowercase())?, rest)));
        if let Some((value, rest)) = found.filter(|_| *budget > 0) {
            *budget -= 1;
            done += &filled(&value.to_text(), options, budget);
            text = rest;
        } else {
            done.push('%');
            text = rest.strip_prefix('%').unwrap_or(rest);
        }
    }
    done + text
}
