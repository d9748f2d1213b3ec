//! The methods of strings.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use minijinja::Value;

use super::access::pick;
use super::formatting::{brace_format, pad};
use super::{List, ListKind, View, check_size, items, join, view};
use crate::data::python::{self, is_space};
use crate::render::jinja::builtin::{Builtin, Call, JinjaArguments};

pub const TEXT: &[Builtin] = &[
    Builtin("split", "self sep= maxsplit=", split),
    Builtin("rsplit", "self sep= maxsplit=", split),
    Builtin("splitlines", "self keepends=", |call| {
        match call.flag("keepends", false) {
            true => List::collect(ListKind::List, python::lines_with_ends(call.text()?)),
            false => List::collect(ListKind::List, python::lines(call.text()?)),
        }
    }),
    Builtin("partition", "self sep", partition),
    Builtin("rpartition", "self sep", partition),
    Builtin("join", "self iterable", |call| {
        join(
            items(call.at("iterable"))?
                .iter()
                .map(|item| call.as_text(item)),
            call.text()?,
        )
    }),
    Builtin("startswith", "self affix start= end=", |call| {
        has_affix(call, |text, affix| text.starts_with(affix))
    }),
    Builtin("endswith", "self affix start= end=", |call| {
        has_affix(call, |text, affix| text.ends_with(affix))
    }),
    Builtin("removeprefix", "self prefix", |call| {
        Ok(call
            .text()?
            .strip_prefix(call.text_at("prefix")?)
            .unwrap_or(call.text()?)
            .into())
    }),
    Builtin("removesuffix", "self suffix", |call| {
        Ok(call
            .text()?
            .strip_suffix(call.text_at("suffix")?)
            .unwrap_or(call.text()?)
            .into())
    }),
    Builtin("strip", "self chars=", strip),
    Builtin("lstrip", "self chars=", strip),
    Builtin("rstrip", "self chars=", strip),
    Builtin("replace", "self old new count=", |call| {
        replace(
            call.text()?,
            call.text_at("old")?,
            call.text_at("new")?,
            call.int("count")?,
        )
    }),
    Builtin("format", "self *args **kwargs", |call| {
        brace_format(call.text()?, &call.extra)
    }),
    Builtin("format_map", "self mapping", |call| {
        let entries = call.as_dict(call.at("mapping"))?.entries()?.into_iter();
        let named = entries.filter_map(|(key, value)| Some((key.as_str()?.to_owned(), value)));
        let arguments = JinjaArguments {
            positional: Vec::new(),
            keyword: named.collect(),
        };
        brace_format(call.text()?, &arguments)
    }),
    Builtin("find", "self sub start= end=", find),
    Builtin("rfind", "self sub start= end=", find),
    Builtin("index", "self sub start= end=", find),
    Builtin("rindex", "self sub start= end=", find),
    Builtin("count", "self sub start= end=", |call| {
        Ok(window(call)?.matches(call.text_at("sub")?).count().into())
    }),
    Builtin("lower", "self", |call| {
        Ok(call.text()?.to_lowercase().into())
    }),
    Builtin("casefold", "self", |call| {
        Ok(call.text()?.to_uppercase().to_lowercase().into())
    }),
    Builtin("upper", "self", |call| {
        Ok(call.text()?.to_uppercase().into())
    }),
    Builtin("capitalize", "self", |call| {
        Ok(capitalize(call.text()?).into())
    }),
    Builtin("title", "self", |call| Ok(title(call.text()?).into())),
    Builtin("swapcase", "self", |call| {
        Ok(call
            .text()?
            .chars()
            .map(swap_case)
            .collect::<String>()
            .into())
    }),
    Builtin("center", "self width fillchar=", justify),
    Builtin("ljust", "self width fillchar=", justify),
    Builtin("rjust", "self width fillchar=", justify),
    Builtin("zfill", "self width", |call| {
        let text = call.text()?;
        let (sign, digits) = text.split_at(usize::from(text.starts_with(['-', '+'])));
        let zeros = "0".repeat(
            call.size_or("width", 0)?
                .saturating_sub(text.chars().count()),
        );
        Ok([sign, &zeros, digits].concat().into())
    }),
    Builtin("expandtabs", "self tabsize=", expand_tabs),
    Builtin("encode", "self encoding= errors=", |call| {
        require_utf8(call, call.text()?.as_bytes())?;
        Ok(Value::from_bytes(call.text()?.into()))
    }),
    Builtin("isalnum", "self", |call| {
        consists_of(call, char::is_alphanumeric)
    }),
    Builtin("isalpha", "self", |call| {
        consists_of(call, char::is_alphabetic)
    }),
    Builtin("isdecimal", "self", |call| {
        consists_of(call, |digit| digit.is_ascii_digit())
    }),
    Builtin("isdigit", "self", |call| {
        consists_of(call, |digit| digit.is_ascii_digit())
    }),
    Builtin("isnumeric", "self", |call| {
        consists_of(call, char::is_numeric)
    }),
    Builtin("isspace", "self", |call| consists_of(call, is_space)),
    Builtin("isascii", "self", |call| Ok(call.text()?.is_ascii().into())),
    Builtin("isprintable", "self", |call| {
        Ok(call.text()?.chars().all(python::is_printable).into())
    }),
    Builtin("islower", "self", |call| Ok(is_lower(call.text()?).into())),
    Builtin("isupper", "self", |call| Ok(is_upper(call.text()?).into())),
    Builtin("istitle", "self", |call| {
        Ok(
            (call.text()?.contains(char::is_uppercase) && title(call.text()?) == call.text()?)
                .into(),
        )
    }),
    Builtin("isidentifier", "self", |call| {
        match call.text()?.starts_with(char::is_numeric) {
            true => Ok(false.into()),
            false => consists_of(call, is_word_character),
        }
    }),
];

pub const BYTES: &[Builtin] = &[
    Builtin("decode", "self encoding= errors=", |call| {
        let bytes = call.value().as_bytes().unwrap_or_default();
        require_utf8(call, bytes)?;
        Ok(std::str::from_utf8(bytes)?.into())
    }),
    Builtin("hex", "self", |call| {
        Ok(hex::encode(call.value().as_bytes().unwrap_or_default()).into())
    }),
];

pub fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

pub fn is_lower(text: &str) -> bool {
    text.contains(char::is_lowercase) && !text.contains(char::is_uppercase)
}

pub fn is_upper(text: &str) -> bool {
    text.contains(char::is_uppercase) && !text.contains(char::is_lowercase)
}

pub fn capitalize(text: &str) -> String {
    let mut rest = text.chars();
    let first: String = rest
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .collect();
    first + &rest.as_str().to_lowercase()
}

fn title(text: &str) -> String {
    text.split_inclusive(|next: char| !next.is_alphabetic())
        .map(capitalize)
        .collect()
}

fn swap_case(letter: char) -> String {
    if letter.is_lowercase() {
        letter.to_uppercase().collect()
    } else {
        letter.to_lowercase().collect()
    }
}

fn consists_of(call: &Call, is_allowed: fn(char) -> bool) -> Result<Value> {
    Ok((!call.text()?.is_empty() && call.text()?.chars().all(is_allowed)).into())
}

fn require_utf8(call: &Call, content: &[u8]) -> Result<()> {
    let encoding = call.text_or("encoding", "utf-8")?.to_lowercase();
    let agrees = content.is_ascii() && matches!(encoding.as_str(), "ascii" | "latin-1" | "latin1");
    ensure!(
        agrees || encoding.replace(['-', '_'], "") == "utf8",
        "{} supports only UTF-8",
        call.name
    );
    Ok(())
}

/// Also the `trim` filter, which strips both ends.
pub fn strip(call: &Call) -> Result<Value> {
    let chosen = call
        .get("chars")
        .map(|chars| call.as_text(chars))
        .transpose()?
        .map(|chars| BTreeSet::from_iter(chars.chars()));
    let is_stripped = |character| match &chosen {
        Some(chosen) => chosen.contains(&character),
        None => is_space(character),
    };
    let text = call.printed()?;
    Ok(Value::from(match call.name {
        "lstrip" => text.trim_start_matches(is_stripped),
        "rstrip" => text.trim_end_matches(is_stripped),
        _ => text.trim_matches(is_stripped),
    }))
}

pub fn replace(text: &str, old: &str, new: &str, count: Option<i64>) -> Result<Value> {
    let most = count
        .and_then(|count| usize::try_from(count).ok())
        .unwrap_or(usize::MAX);
    check_size(
        text.matches(old)
            .take(most)
            .count()
            .saturating_mul(new.len()),
    )?;
    Ok(text.replacen(old, new, most).into())
}

fn split(call: &Call) -> Result<Value> {
    let splits = call
        .int("maxsplit")?
        .and_then(|splits| usize::try_from(splits).ok());
    let most = splits.map_or(usize::MAX, |splits| splits.saturating_add(1));
    let is_from_right = call.name == "rsplit";
    let mut rest = call.text()?;
    let parts = match call
        .get("sep")
        .map(|separator| call.as_text(separator))
        .transpose()?
    {
        Some("") => bail!("empty separator"),
        Some(separator) if is_from_right => {
            List::collect(ListKind::List, rest.rsplitn(most, separator))?
        }
        Some(separator) => List::collect(ListKind::List, rest.splitn(most, separator))?,
        None => {
            let words =
                (1..=most).map_while(|number| next_word(&mut rest, is_from_right, number == most));
            List::collect(ListKind::List, words)?
        }
    };
    if let View::List(parts) = view(&parts)
        && is_from_right
    {
        parts.lock().reverse();
    }
    Ok(parts)
}

/// Takes a word off one end of `rest`. The last one allowed is all that is left.
fn next_word<'t>(rest: &mut &'t str, is_from_right: bool, is_last: bool) -> Option<&'t str> {
    let (text, split) = if is_from_right {
        let text = rest.trim_end_matches(is_space);
        (
            text,
            text.rsplit_once(is_space).map(|(left, word)| (word, left)),
        )
    } else {
        let text = rest.trim_start_matches(is_space);
        (text, text.split_once(is_space))
    };
    let (word, left) = split.filter(|_| !is_last).unwrap_or((text, ""));
    *rest = left;
    (!word.is_empty()).then_some(word)
}

fn partition(call: &Call) -> Result<Value> {
    let (text, separator) = (call.text()?, call.text_at("sep")?);
    ensure!(!separator.is_empty(), "empty separator");
    let around = |(before, after)| [before, separator, after];
    let parts = match call.name {
        "rpartition" => text.rsplit_once(separator).map_or(["", "", text], around),
        _ => text.split_once(separator).map_or([text, "", ""], around),
    };
    List::collect(ListKind::Tuple, parts)
}

/// The text between the `start` and `end` arguments.
fn window(call: &Call) -> Result<String> {
    let characters: Vec<char> = call.text()?.chars().collect();
    Ok(String::from_iter(pick(
        &characters,
        call.int("start")?,
        call.int("end")?,
        1,
    )))
}

fn has_affix(call: &Call, has: fn(&str, &str) -> bool) -> Result<Value> {
    let affixes = match view(call.at("affix")) {
        View::List(tuple) if tuple.kind == ListKind::Tuple => tuple.items()?,
        _ => vec![call.at("affix").clone()],
    };
    let text = window(call)?;
    for affix in &affixes {
        if has(&text, call.as_text(affix)?) {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

fn find(call: &Call) -> Result<Value> {
    let (text, wanted) = (window(call)?, call.text_at("sub")?);
    let skipped = match call.int("start")?.unwrap_or(0) {
        from_end @ ..0 => (from_end + call.text()?.chars().count() as i64).max(0),
        start => start,
    };
    let offset = if call.name.starts_with('r') {
        text.rfind(wanted)
    } else {
        text.find(wanted)
    };
    let place = offset.map(|offset| skipped.saturating_add(text[..offset].chars().count() as i64));
    let not_found = call.name.ends_with("find").then_some(-1);
    Ok(place.or(not_found).context("substring not found")?.into())
}

fn justify(call: &Call) -> Result<Value> {
    let (text, width) = (call.text()?, call.size_or("width", 0)?);
    let fill: char = call
        .text_or("fillchar", " ")?
        .parse()
        .context("the fill must be one character")?;
    Ok(Value::from(match call.name {
        "ljust" => pad(text, width, fill, '<'),
        "rjust" => pad(text, width, fill, '>'),
        _ => python::center(text, width, fill),
    }))
}

fn expand_tabs(call: &Call) -> Result<Value> {
    let stop = call.size_or("tabsize", 8)?;
    let mut column = 0;
    let expand = |character| {
        let piece = match character {
            '\t' => " ".repeat(usize::checked_rem(column, stop).map_or(0, |past| stop - past)),
            _ => character.to_string(),
        };
        column = if matches!(character, '\n' | '\r') {
            0
        } else {
            column + piece.chars().count()
        };
        Ok(piece)
    };
    join(call.text()?.chars().map(expand), "")
}
