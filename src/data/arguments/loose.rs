//! Argument types for what Salt reads loosely.

use anyhow::Result;

use super::{Declared, Field, FromValue, Params, Shape};
use crate::data::Value;

/// Names as a list, or in one text with commas.
#[derive(Clone, Debug, Default)]
pub struct CommaList(pub Vec<String>);

impl FromValue for CommaList {
    const TYPE_NAME: &'static str = "list";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let texts = Vec::<String>::from_value(name, value)?;
        let names = texts.iter().flat_map(|text| text.split(',')).map(str::trim);
        Ok(Self(
            names
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect(),
        ))
    }
}

/// So that a declaration can say `= []`.
impl From<[String; 0]> for CommaList {
    fn from(_: [String; 0]) -> Self {
        Self::default()
    }
}

/// Like an `Option`, where an empty text, `False` and 0 count as not given too.
#[derive(Clone, Debug)]
pub struct Truthy<T>(pub Option<T>);

impl<T> Default for Truthy<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: FromValue> Field for Truthy<T> {
    const SHAPE: Shape = <Option<T>>::SHAPE;

    #[inline(never)]
    fn read(params: &Params, name: &str, _: &[Declared]) -> Result<Option<Self>> {
        let given = params.named.get(name).filter(|value| value.is_true());
        let parsed = given.map(|value| T::from_value(name, value)).transpose()?;
        Ok(Some(Self(parsed)))
    }
}
