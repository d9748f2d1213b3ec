//! Filters that read, round and print numbers, truth values and times.

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use minijinja::Value;

use crate::render::jinja::builtin::{Builtin, Call};
use crate::render::jinja::python::{
    View, as_float, as_int, number_or_text, operators, parse_float, parse_int, truncated,
    type_name, view,
};
use crate::system::clock;

pub const FILTERS: &[Builtin] = &[
    Builtin("int", "value ?default= base=", |call| {
        let base = u32::try_from(call.int("base")?.unwrap_or(10)).unwrap_or(1);
        let exact = as_int(call.value()).or_else(|| parse_int(call.value().as_str()?, base));
        match (
            exact,
            read_float(call.value()).filter(|number| number.is_finite()),
        ) {
            (Some(number), _) => Ok(number.into()),
            (_, Some(number)) => truncated(number),
            _ => Ok(call.given("default").cloned().unwrap_or(0.into())),
        }
    }),
    Builtin("float", "value ?default=", |call| {
        Ok(read_float(call.value())
            .map(Value::from)
            .or(call.given("default").cloned())
            .unwrap_or(0.0.into()))
    }),
    Builtin("abs", "x", |call| operators::absolute(call.value())),
    Builtin("round", "value precision= method=", round),
    Builtin("filesizeformat", "value binary=", file_size),
    Builtin(
        "human_to_bytes",
        "size default_unit= handle_metric=",
        human_to_bytes,
    ),
    Builtin("to_num", "text", |call| {
        match (view(call.value()), as_int(call.value())) {
            (View::Text(text), _) => number_or_text(text),
            (_, Some(whole)) => Ok(whole.into()),
            _ => truncated(number(call)?),
        }
    }),
    Builtin("is_hex", "value", |call| {
        let text = call
            .value()
            .as_str()
            .unwrap_or_default()
            .trim()
            .to_lowercase();
        let digits = text.strip_prefix(['-', '+']).unwrap_or(&text);
        let bare = digits.strip_prefix("0x_").or(digits.strip_prefix("0x"));
        let is_hex =
            |group: &str| !group.is_empty() && group.bytes().all(|digit| digit.is_ascii_hexdigit());
        Ok(bare.unwrap_or(digits).split('_').all(is_hex).into())
    }),
    Builtin("to_bool", "?val", |call| {
        Ok(Value::from(match view(call.value()) {
            View::Text(text) => matches!(text.to_lowercase().as_str(), "yes" | "1" | "true"),
            View::List(_) | View::Dict(_) => {
                type_name(call.value()) != "tuple" && call.value().is_true()
            }
            _ => as_int(call.value()).is_some_and(|number| number > 0),
        }))
    }),
    Builtin("strftime", "date format=", format_time),
];

fn read_float(value: &Value) -> Option<f64> {
    as_float(value).or_else(|| parse_float(value.as_str()?))
}

fn number(call: &Call) -> Result<f64> {
    as_float(call.value()).with_context(|| {
        format!(
            "{} needs a number, not '{}'",
            call.name,
            type_name(call.value())
        )
    })
}

fn round(call: &Call) -> Result<Value> {
    let digits = call.int("precision")?.unwrap_or(0).clamp(-300, 300) as i32;
    let (number, scale) = (number(call)?, 10_f64.powi(digits));
    let to_even = || (number / 10_f64.powi(-digits)).round_ties_even() * 10_f64.powi(-digits);
    match (
        call.text_or("method", "common")?,
        as_int(call.value()),
        usize::try_from(digits),
    ) {
        ("ceil", ..) => Ok(((number * scale).ceil() / scale + 0.0).into()),
        ("floor", ..) => Ok(((number * scale).floor() / scale).into()),
        ("common", Some(whole), Ok(_)) => Ok(whole.into()),
        ("common", Some(_), Err(_)) => truncated(to_even()),
        // Printing rounds the exact value, as Python does; multiplying first would not.
        ("common", None, Ok(digits)) => Ok(format!("{number:.digits$}").parse::<f64>()?.into()),
        ("common", None, Err(_)) => Ok(to_even().into()),
        _ => bail!("method must be common, ceil or floor"),
    }
}

fn file_size(call: &Call) -> Result<Value> {
    let bytes = read_float(call.value()).context("filesizeformat needs a number")?;
    let (base, letters, unit) = match call.flag("binary", false) {
        true => (1024_f64, "KMGTPEZY", "iB"),
        false => (1000_f64, "kMGTPEZY", "B"),
    };
    let fitting = (1..)
        .zip(letters.chars())
        .filter(|(power, _)| bytes >= base.powi(*power))
        .last();
    Ok(Value::from(match fitting {
        Some((power, letter)) => format!("{:.1} {letter}{unit}", bytes / base.powi(power)),
        None if bytes == 1.0 => "1 Byte".to_owned(),
        None => format!("{} Bytes", bytes as i64),
    }))
}

fn human_to_bytes(call: &Call) -> Result<Value> {
    let text = call.printed()?.trim().to_lowercase();
    let unit = text.trim_start_matches(|digit| matches!(digit, '0'..='9' | '.'));
    let amount = text[..text.len() - unit.len()]
        .parse::<f64>()
        .unwrap_or(0.0);
    let unit = if unit.is_empty() {
        call.text_or("default_unit", "B")?
    } else {
        unit
    }
    .trim()
    .to_lowercase();
    let (letter, suffix) = unit.split_at_checked(1).unwrap_or(("?", ""));
    match ("bkmgtpezy".find(letter), suffix) {
        (Some(power @ 1..), "b") if call.flag("handle_metric", false) => {
            truncated(amount * 1000_f64.powi(power as i32))
        }
        (Some(power), "") | (Some(power @ 1..), "b" | "ib") => {
            truncated(amount * 1024_f64.powi(power as i32))
        }
        _ => Ok(0.into()),
    }
}

/// Takes `None` for now, or seconds since 1970.
fn format_time(call: &Call) -> Result<Value> {
    let moment = match read_float(call.value()) {
        Some(seconds) => Timestamp::from_microsecond((seconds * 1e6).round() as i64)?,
        None if call.value().is_none() => crate::render::chance::now(),
        None => bail!(
            "Unable to parse {}: give seconds since 1970, or None for now",
            call.printed()?
        ),
    };
    Ok(clock::strftime(call.text_or("format", "%Y-%m-%d")?, moment)?.into())
}
