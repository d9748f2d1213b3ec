//! The types that an argument can have.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use super::{Declared, Field, Params, Shape, flatten};
use crate::data::{Map, Value};

pub trait FromValue: Sized {
    /// For the reference pages.
    const TYPE_NAME: &'static str;
    /// Otherwise a null counts as not given.
    const READS_NULL: bool = false;

    /// The error names the argument.
    fn from_value(name: &str, value: &Value) -> Result<Self>;
}

impl<T: FromValue> Field for T {
    const SHAPE: Shape = Shape::Required {
        type_name: T::TYPE_NAME,
    };

    #[inline(never)]
    fn read(params: &Params, name: &str, _: &[Declared]) -> Result<Option<Self>> {
        let given = params.named.get(name);
        given
            .filter(|value| T::READS_NULL || !value.is_null())
            .map(|value| T::from_value(name, value))
            .transpose()
    }
}

impl<T: FromValue> Field for Option<T> {
    const SHAPE: Shape = Shape::Optional {
        type_name: T::TYPE_NAME,
        default: None,
    };

    #[inline(never)]
    fn read(params: &Params, name: &str, _: &[Declared]) -> Result<Option<Self>> {
        let given = params.named.get(name).filter(|value| !value.is_null());
        given
            .map(|value| T::from_value(name, value))
            .transpose()
            .map(Some)
    }
}

/// By Python's truth, as Salt reads its flags. A no in quotes is a no all the same: Salt would
/// delete files for `clean: "{{ False }}"`.
impl FromValue for bool {
    const TYPE_NAME: &'static str = "flag";
    const READS_NULL: bool = true;

    fn from_value(_: &str, value: &Value) -> Result<Self> {
        let is_no = |text: &str| {
            ["false", "no", "off"]
                .iter()
                .any(|no| no.eq_ignore_ascii_case(text))
        };
        Ok(value.is_true() && !value.as_str().is_some_and(is_no))
    }
}

impl FromValue for Value {
    const TYPE_NAME: &'static str = "any";
    const READS_NULL: bool = true;

    fn from_value(_: &str, value: &Value) -> Result<Self> {
        Ok(value.clone())
    }
}

impl FromValue for String {
    const TYPE_NAME: &'static str = "text";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        match value {
            Value::List(_) | Value::Map(_) => {
                bail!("'{name}' must be text, not a {}", value.type_name())
            }
            scalar => Ok(scalar.to_string()),
        }
    }
}

impl FromValue for PathBuf {
    const TYPE_NAME: &'static str = "path";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        String::from_value(name, value).map(Self::from)
    }
}

macro_rules! whole_numbers {
    ($($type:ty),*) => {$(
        impl FromValue for $type {
            const TYPE_NAME: &'static str = "number";

            fn from_value(name: &str, value: &Value) -> Result<Self> {
                let number = value.as_int().or_else(|| value.as_str()?.trim().parse().ok());
                let Some(number) = number else {
                    bail!("'{name}' must be a whole number, not '{value}'");
                };
                Self::try_from(number).map_err(|_| anyhow!("'{name}' cannot be {number}"))
            }
        }
    )*};
}

whole_numbers!(i64, u32, u64, usize);

impl FromValue for f64 {
    const TYPE_NAME: &'static str = "number";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let number = value.as_float();
        number
            .or_else(|| value.as_str()?.trim().parse().ok())
            .ok_or_else(|| anyhow!("'{name}' must be a number, not '{value}'"))
    }
}

impl FromValue for Duration {
    const TYPE_NAME: &'static str = "seconds";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let seconds = f64::from_value(name, value).ok();
        seconds
            .and_then(|seconds| Self::try_from_secs_f64(seconds).ok())
            .ok_or_else(|| anyhow!("'{name}' must be a number of seconds, not '{value}'"))
    }
}

impl FromValue for Map {
    const TYPE_NAME: &'static str = "mapping";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        match value {
            Value::Map(map) => Ok(map.clone()),
            other => bail!("'{name}' must be a mapping, not a {}", other.type_name()),
        }
    }
}

/// A single value stands for a list of one.
impl<T: FromValue> FromValue for Vec<T> {
    const TYPE_NAME: &'static str = "list";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let items = value.one_or_many().iter();
        items.map(|item| T::from_value(name, item)).collect()
    }
}

/// For an argument whose null means something else than its absence.
#[derive(Clone, Debug, Default)]
pub struct Given(pub Option<Value>);

impl Field for Given {
    const SHAPE: Shape = <Option<Value>>::SHAPE;

    #[inline(never)]
    fn read(params: &Params, name: &str, _: &[Declared]) -> Result<Option<Self>> {
        Ok(Some(Self(params.named.get(name).cloned())))
    }
}

/// Python's `*args`.
#[derive(Clone, Debug, Default)]
pub struct Rest(pub Vec<Value>);

impl Field for Rest {
    const SHAPE: Shape = Shape::Rest;

    fn read(params: &Params, _: &str, _: &[Declared]) -> Result<Option<Self>> {
        Ok(Some(Self(params.rest.clone())))
    }
}

/// Python's `**kwargs`: every argument that is not declared.
#[derive(Clone, Debug, Default)]
pub struct Keywords(pub Map);

impl Field for Keywords {
    const SHAPE: Shape = Shape::Keywords;

    #[inline(never)]
    fn read(params: &Params, _: &str, all: &[Declared]) -> Result<Option<Self>> {
        let declared = flatten(all);
        let is_declared = |key: &Value| {
            let mut named = declared.iter().filter(|argument| argument.is_named());
            named.any(|argument| key.as_str() == Some(argument.name))
        };
        let others = params.named.iter().filter(|(key, _)| !is_declared(key));
        Ok(Some(Self(others.collect())))
    }
}

macro_rules! markers {
    ($($(#[$meta:meta])* $name:ident = $shape:expr;)*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name;

        impl Field for $name {
            const SHAPE: Shape = $shape;

            fn read(_: &Params, _: &str, _: &[Declared]) -> Result<Option<Self>> {
                Ok(Some(Self))
            }
        }
    )*};
}

markers! {
    /// Keeps the place of a function's argument that has no effect, for those after it.
    Ignored = Shape::Ignored("");
    /// Gives its position to the argument of this name in a later group.
    DeclaredLater = Shape::DeclaredLater;
    /// The arguments after it cannot be given by position.
    KeywordsOnly = Shape::KeywordsOnly;
}
