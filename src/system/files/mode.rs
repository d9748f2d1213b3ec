//! Modes as arguments give them, and as results show them.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use anyhow::{Context, Result};

use crate::data::Value;
use crate::data::arguments::{Declared, Field, FromValue, Params, Shape};

/// The digits are octal also in a number: YAML's `644` and `0644` both arrive as 644.
pub fn parse_mode(name: &str, value: &Value) -> Result<u32> {
    let text = value.to_string();
    let digits = text.trim_matches(['"', '\'']).trim_start_matches("0o");
    let mode = u32::from_str_radix(digits, 8)
        .ok()
        .filter(|mode| *mode <= 0o7777);
    mode.with_context(|| format!("'{name}' must be octal digits such as '0644', not '{value}'"))
}

/// A `mode` or `umask` argument.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FileMode(pub u32);

impl FromValue for FileMode {
    const TYPE_NAME: &'static str = "mode";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        parse_mode(name, value).map(Self)
    }
}

/// A mode that need not be given. Empty text is none, but 0 is one.
#[derive(Clone, Copy, Debug, Default)]
pub struct OptionalMode(pub Option<u32>);

impl Field for OptionalMode {
    const SHAPE: Shape = <Option<FileMode>>::SHAPE;

    fn read(params: &Params, name: &str, _: &[Declared]) -> Result<Option<Self>> {
        let given = params
            .named
            .get(name)
            .filter(|value| !value.is_null() && value.as_str() != Some(""));
        Ok(Some(Self(
            given.map(|value| parse_mode(name, value)).transpose()?,
        )))
    }
}

/// As [`OptionalMode`], or `keep` for the mode of the source.
#[derive(Clone, Copy, Debug, Default)]
pub struct ModeOrKeep {
    pub bits: Option<u32>,
    pub is_keep: bool,
}

impl Field for ModeOrKeep {
    const SHAPE: Shape = OptionalMode::SHAPE;

    fn read(params: &Params, name: &str, all: &[Declared]) -> Result<Option<Self>> {
        let word = params.named.get(name).and_then(Value::as_str);
        let is_keep = word.is_some_and(|word| word.eq_ignore_ascii_case("keep"));
        let bits = if is_keep {
            None
        } else {
            OptionalMode::read(params, name, all)?
        };
        Ok(Some(Self {
            bits: bits.and_then(|bits| bits.0),
            is_keep,
        }))
    }
}

pub fn mode_of(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

pub fn show_mode(mode: u32) -> String {
    format!("{mode:04o}")
}

/// For the directories above a file: whoever may use the file may enter them.
pub fn searchable(file_mode: u32) -> u32 {
    let classes = [0o700, 0o070, 0o007]
        .into_iter()
        .filter(|class| file_mode & class != 0);
    classes.fold(file_mode & 0o777, |mode, class| mode | (class & 0o111))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes_are_octal_in_every_spelling() {
        for given in [
            Value::Int(644),
            "644".into(),
            "0644".into(),
            "0o644".into(),
            "'0644'".into(),
        ] {
            assert_eq!(parse_mode("mode", &given).unwrap(), 0o644);
        }
        for given in [
            Value::Int(689),
            Value::Int(-1),
            "u+x".into(),
            "17777".into(),
        ] {
            assert!(parse_mode("mode", &given).is_err());
        }
    }
}
