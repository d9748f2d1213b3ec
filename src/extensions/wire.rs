//! Values as they travel to and from `runner.py`: JSON, in which an object of one key stands for
//! what JSON lacks. A mapping is a flat list of keys and values, since keys need not be text.

use anyhow::{Context, Result, bail};
use serde_json::{Value as Json, json};

use crate::data::{Map, Value};

pub fn encode(value: &Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Bool(flag) => json!(flag),
        Value::Int(number) => json!(number),
        Value::Float(number) => json!({ "float": format!("{number:?}") }),
        Value::Str(text) => json!(text),
        Value::Bytes(bytes) => json!({ "bytes": hex::encode(bytes) }),
        Value::List(items) => items.iter().map(encode).collect(),
        Value::Map(map) => {
            let flat = map.iter().flat_map(|(key, item)| [key, item]);
            json!({ "dict": flat.map(encode).collect::<Json>() })
        }
    }
}

pub fn decode(json: Json) -> Result<Value> {
    Ok(match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => flag.into(),
        Json::Number(number) => number.as_i64().map_or(number.as_f64().into(), Value::Int),
        Json::String(text) => text.into(),
        Json::Array(items) => Value::List(items.into_iter().map(decode).collect::<Result<_>>()?),
        Json::Object(object) => {
            let (tag, content) = object.into_iter().next().context("a value has no tag")?;
            match (tag.as_str(), decode(content)?) {
                ("float", Value::Str(digits)) => Value::Float(digits.parse()?),
                ("bytes", Value::Str(digits)) => Value::Bytes(hex::decode(digits)?),
                ("dict", Value::List(flat)) => {
                    let mut flat = flat.into_iter();
                    let pairs = std::iter::from_fn(|| flat.next().zip(flat.next()));
                    pairs.collect::<Map>().into()
                }
                _ => bail!("a value has the unknown tag '{tag}'"),
            }
        }
    })
}
