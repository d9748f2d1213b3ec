//! Filters that quote, encode, hash and draw at random.

use anyhow::{Context, Result, ensure};
use minijinja::Value;
use ring::hmac;

use super::lists::or_missing;
use crate::data::encoding::{base64_decode, base64_encode};
use crate::render::chance;
use crate::render::jinja::builtin::{Builtin, Call};
use crate::render::jinja::python::{self, List, View, from_data, items, to_text, view};
use crate::system::checksum::Algorithm;
use crate::system::random::Dice;

pub const FILTERS: &[Builtin] = &[
    Builtin("quote", "txt", |call| {
        Ok(shell_quote(if call.value().is_true() {
            call.text()?
        } else {
            ""
        })
        .into())
    }),
    Builtin("urlencode", "value", url_encode),
    Builtin("to_bytes", "s", |call| {
        Ok(Value::from_bytes(bytes(call, "s")?.to_vec()))
    }),
    Builtin("json_encode_list", "data", |call| {
        from_data(&encode_all(call.data()?))
    }),
    Builtin("base64_encode", "instr", |call| {
        Ok(base64_encode(bytes(call, "instr")?).into())
    }),
    Builtin("base64_decode", "instr", |call| {
        from_data(&base64_decode(bytes(call, "instr")?)?)
    }),
    Builtin("md5", "instr", digest),
    Builtin("sha1", "instr", digest),
    Builtin("sha256", "instr", digest),
    Builtin("sha512", "instr", digest),
    Builtin("hmac_compute", "string shared_secret", |call| {
        Ok(hex::encode(signature(call)?).into())
    }),
    Builtin("hmac", "string shared_secret challenge_hmac", |call| {
        Ok((base64_encode(&signature(call)?).as_bytes() == bytes(call, "challenge_hmac")?).into())
    }),
    Builtin("uuid", "val", |call| Ok(uuid(bytes(call, "val")?).into())),
    Builtin("random", "seq", |call| {
        Ok(or_missing(sample(call, 1)?.pop(), "random"))
    }),
    Builtin("random_shuffle", "value seed=", |call| {
        List::list(sample(call, usize::MAX)?)
    }),
    Builtin("random_sample", "value size seed=", |call| {
        let size = call.size_or("size", 0)?;
        ensure!(
            size <= python::length(call.value())?,
            "Sample larger than population"
        );
        List::list(sample(call, size)?)
    }),
    Builtin("random_str", "size", |call| {
        let size = call.size_or("size", 32)?;
        Ok(base64_encode(&chance::bytes(size)?)[..size].into())
    }),
    Builtin("random_hash", "size hash_type=", |call| {
        let largest = call.int("size")?.unwrap_or(9_999_999_999).unsigned_abs();
        let algorithm = Algorithm::named(call.text_or("hash_type", "md5")?)?;
        Ok(hex::encode(
            algorithm
                .of_bytes(chance::below(largest + 1)?.to_string().as_bytes())
                .digest,
        )
        .into())
    }),
];

fn bytes<'c>(call: &'c Call, name: &str) -> Result<&'c [u8]> {
    call.at(name)
        .as_bytes()
        .with_context(|| format!("{} needs text or bytes", call.name))
}

/// Python's `shlex.quote`, whose exact output ends up in files and comments.
fn shell_quote(text: &str) -> String {
    let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"_@%+=:,./-".contains(&byte);
    if !text.is_empty() && text.bytes().all(is_safe) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r#"'"'"'"#))
}

fn url_encode(call: &Call) -> Result<Value> {
    let quote = |value: &Value, is_query: bool| {
        let encode = |byte: u8| match byte {
            b'/' if !is_query => "/".to_owned(),
            b' ' if is_query => "+".to_owned(),
            _ if byte.is_ascii_alphanumeric() || b"_.-~".contains(&byte) => char::from(byte).into(),
            _ => format!("%{byte:02X}"),
        };
        anyhow::Ok(to_text(value)?.bytes().map(encode).collect::<String>())
    };
    let pairs = match view(call.value()) {
        View::Dict(dict) => dict.pairs()?,
        View::List(list) => list.items()?,
        _ => return Ok(quote(call.value(), false)?.into()),
    };
    let parameter = |pair: &Value| match items(pair)?.as_slice() {
        [name, value] => Ok(format!("{}={}", quote(name, true)?, quote(value, true)?)),
        _ => anyhow::bail!("urlencode needs a mapping or a list of pairs"),
    };
    python::join(pairs.iter().map(parameter), "&")
}

/// Turns every string in `value` into bytes.
fn encode_all(value: crate::data::Value) -> crate::data::Value {
    use crate::data::Value as Data;
    match value {
        Data::Str(text) => Data::Bytes(text.into_bytes()),
        Data::List(items) => items.into_iter().map(encode_all).collect(),
        Data::Map(map) => Data::Map(
            map.into_iter()
                .map(|(key, item)| (encode_all(key), encode_all(item)))
                .collect(),
        ),
        other => other,
    }
}

fn digest(call: &Call) -> Result<Value> {
    Ok(hex::encode(
        Algorithm::named(call.name)?
            .of_bytes(bytes(call, "instr")?)
            .digest,
    )
    .into())
}

fn signature(call: &Call) -> Result<Vec<u8>> {
    let key = hmac::Key::new(hmac::HMAC_SHA256, bytes(call, "shared_secret")?);
    Ok(hmac::sign(&key, bytes(call, "string")?).as_ref().to_vec())
}

/// A version 5 UUID in Salt's namespace.
fn uuid(name: &[u8]) -> String {
    const NAMESPACE: u128 = 0x9163_3ebf_1c86_5e33_935a_2806_1f4b_480e;
    let mut hash = Algorithm::Sha1
        .of_bytes(&[&NAMESPACE.to_be_bytes(), name].concat())
        .digest;
    hash[6] = hash[6] & 0x0f | 0x50;
    hash[8] = hash[8] & 0x3f | 0x80;
    [0..4, 4..6, 6..8, 8..10, 10..16]
        .map(|part| hex::encode(&hash[part]))
        .join("-")
}

/// Up to `size` of the items, in random order.
fn sample(call: &Call, size: usize) -> Result<Vec<Value>> {
    let seed = call.get("seed").map(|seed| seed.to_string().into());
    let items = call.items()?;
    let size = size.min(items.len());
    chance::noting(Dice::for_sampling(seed.as_ref())?).sample(items, size)
}
