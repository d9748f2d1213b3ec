//! The type of a scalar: PyYAML's YAML 1.1 rules, with Salt's decimal reading of `0644`.

use crate::data::Value;
use crate::data::encoding::base64_bytes;
use crate::data::regex::{Regex, RegexFlags};

/// The value of an unquoted scalar, or `None` when it is text.
pub fn resolve_plain(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(true.into()),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Some(false.into())
        }
        _ if !text.starts_with(|first| matches!(first, '0'..='9' | '-' | '+' | '.')) => None,
        // A number beyond 64 bits stays text, so that no digit is lost.
        _ if is_integer(text) => integer(text).map(Value::Int),
        _ if is_float(text) => float(text).map(Value::Float),
        _ => None,
    }
}

/// Whether text must be quoted for PyYAML to read it back as text.
pub fn needs_quotes(text: &str) -> bool {
    resolve_plain(text).is_some() || is_integer(text) || matches!(text, "=" | "<<") || is_date(text)
}

/// The value of a scalar with a tag such as `!!str`, named without its `tag:yaml.org,2002:`.
pub fn resolve_tagged(tag: &str, text: &str) -> Result<Value, String> {
    let value = match tag {
        "str" | "python/unicode" | "timestamp" => Some(text.into()),
        "null" => Some(Value::Null),
        "bool" => resolve_plain(&text.to_lowercase()).filter(|flag| matches!(flag, Value::Bool(_))),
        "int" => integer(text).map(Value::Int),
        "float" => float(text).map(Value::Float),
        "binary" => base64_bytes(text.as_bytes()).ok().map(Value::Bytes),
        _ => {
            return Err(format!(
                "could not determine a constructor for the tag '{tag}'"
            ));
        }
    };
    value.ok_or_else(|| format!("'{text}' is not a valid !!{tag}"))
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['-', '+']).unwrap_or(text)
}

fn only_digits(text: &str, radix: u32) -> bool {
    text.chars()
        .all(|digit| digit == '_' || digit.is_digit(radix))
}

/// Digits, and then any number of `:59`.
fn is_decimal_or_base_60(text: &str) -> bool {
    let mut parts = text.split(':');
    let is_below_60 =
        |part: &str| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
    text.starts_with(|first: char| first.is_ascii_digit())
        && parts.next().is_some_and(|first| only_digits(first, 10))
        && parts.all(is_below_60)
}

/// The digits of an unsigned integer, and their radix.
fn split_radix(text: &str) -> (&str, u32) {
    let prefixed = [("0b", 2), ("0x", 16)]
        .into_iter()
        .find_map(|(prefix, radix)| {
            text.strip_prefix(prefix)
                .filter(|digits| !digits.is_empty())
                .zip(Some(radix))
        });
    prefixed.unwrap_or((text, if text.starts_with('0') { 8 } else { 10 }))
}

fn is_integer(text: &str) -> bool {
    match split_radix(unsigned(text)) {
        (digits, 10) => is_decimal_or_base_60(digits),
        (digits, radix) => only_digits(digits, radix),
    }
}

fn integer(text: &str) -> Option<i64> {
    let magnitude = unsigned(text).replace('_', "");
    let is_signed = text.starts_with(['-', '+']);
    let (digits, radix) = match split_radix(&magnitude) {
        // Salt strips leading zeros so that a file mode keeps its digits, but only when the zero
        // comes first, and PyYAML then finds any zero that an underscore had hidden.
        (digits, 8)
            if !is_signed
                && !text
                    .trim_start_matches('0')
                    .trim_start_matches('_')
                    .starts_with('0') =>
        {
            (digits, 10)
        }
        other => other,
    };
    let number = digits.split(':').try_fold(0_i128, |sum, part| {
        sum.checked_mul(60)?
            .checked_add(i128::from_str_radix(part, radix).ok()?)
    })?;
    i64::try_from(if text.starts_with('-') {
        -number
    } else {
        number
    })
    .ok()
}

fn is_float(text: &str) -> bool {
    let Some((whole, rest)) = unsigned(text).split_once('.') else {
        return false;
    };
    if matches!(unsigned(text), ".inf" | ".Inf" | ".INF")
        || matches!(text, ".nan" | ".NaN" | ".NAN")
    {
        return true;
    }
    let (fraction, exponent) = match rest.split_once(['e', 'E']) {
        Some((fraction, exponent)) if !whole.contains(':') => (fraction, Some(exponent)),
        _ => (rest, None),
    };
    let is_exponent = |exponent: &str| {
        let digits = exponent.strip_prefix(['-', '+']).unwrap_or_default();
        !digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_digit())
    };
    let starts_well = is_decimal_or_base_60(whole)
        || (text.starts_with('.') && fraction.starts_with(|first: char| first.is_ascii_digit()));
    starts_well && only_digits(fraction, 10) && exponent.is_none_or(is_exponent)
}

fn float(text: &str) -> Option<f64> {
    let magnitude = match unsigned(text).replace('_', "").to_lowercase().as_str() {
        ".inf" => f64::INFINITY,
        ".nan" => f64::NAN,
        digits => digits.split(':').try_fold(0.0, |sum, part| {
            Some(sum * 60.0 + part.parse::<f64>().ok()?)
        })?,
    };
    Some(if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    })
}

fn is_date(text: &str) -> bool {
    const DATE: &str = r"\d{4}-(\d\d-\d\d|\d\d?-\d\d?([Tt]|[ \t]+)\d\d?:\d\d:\d\d(\.\d*)?([ \t]*(Z|[-+]\d\d?(:\d\d)?))?)\Z";
    let starts_with_year = matches!(text.as_bytes(), [b'0'..=b'9', _, _, _, b'-', ..]);
    starts_with_year
        && Regex::with_flags(DATE, RegexFlags::ASCII)
            .and_then(|date| date.matches_start(text))
            .unwrap_or(true)
}
