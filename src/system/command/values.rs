//! The types of a command's options.

use anyhow::{Context, Result, anyhow, bail};

use crate::data::Value;
use crate::data::arguments::{CommaList, FromValue};

#[derive(Clone)]
pub struct Variables(pub Vec<(String, String)>);

impl FromValue for Variables {
    const TYPE_NAME: &'static str = "mapping";

    fn from_value(_: &str, value: &Value) -> Result<Self> {
        let text = |value: &Value| match value {
            Value::Null => String::new(),
            value => value.to_string(),
        };
        let mut variables = Vec::new();
        for entry in value.one_or_many().iter().filter(|entry| entry.is_true()) {
            let entries = entry
                .as_map()
                .context("Invalidly-formatted 'env' parameter. See documentation.")?;
            variables.extend(
                entries
                    .iter()
                    .map(|(name, value)| (name.to_string(), text(value))),
            );
        }
        Ok(Self(variables))
    }
}

#[derive(Clone, Copy)]
pub struct Umask(pub Option<u32>);

impl FromValue for Umask {
    const TYPE_NAME: &'static str = "octal digits";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let text = value.to_string();
        let digits = text.trim_matches(['"', '\'']).trim_start_matches("0o");
        match u32::from_str_radix(digits, 8) {
            Ok(mask) if mask <= 0o7777 => Ok(Self(Some(mask))),
            _ if text.is_empty() => Ok(Self(None)),
            _ => bail!("'{name}' must be octal digits such as '022', not '{value}'"),
        }
    }
}

#[derive(Clone)]
pub struct ExitCodes(pub Vec<i32>);

impl FromValue for ExitCodes {
    const TYPE_NAME: &'static str = "list";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let codes = CommaList::from_value(name, value)?.0;
        let parsed: Result<_, _> = codes.iter().map(|code| code.parse()).collect();
        parsed
            .map(Self)
            .map_err(|_| anyhow!("{name} must be a list of integers"))
    }
}

/// A list, whose items may hold commas, or one text with commas between the items.
#[derive(Clone)]
pub struct Phrases(pub Vec<String>);

impl FromValue for Phrases {
    const TYPE_NAME: &'static str = "list";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        Ok(Self(match value {
            Value::Str(_) => CommaList::from_value(name, value)?.0,
            _ => value.one_or_many().iter().map(Value::to_string).collect(),
        }))
    }
}
