//! Filters that change and search text.

use anyhow::{Result, ensure};
use minijinja::Value;

use crate::data::python::{self as python_text, is_space};
use crate::data::regex::{self, Match, Regex, RegexFlags};
use crate::data::wrap::Wrapper;
use crate::render::jinja::builtin::{Builtin, Call};
use crate::render::jinja::python::text_methods::{self, capitalize, is_word_character};
use crate::render::jinja::python::{self, Dict, List, ListKind, NONE, View, join, to_text, view};
use crate::render::jinja::run::spend_on_text;
use crate::system::glob;

pub const FILTERS: &[Builtin] = &[
    Builtin("string", "value", |call| Ok(call.printed()?.into())),
    Builtin("lower", "s", |call| {
        Ok(call.printed()?.to_lowercase().into())
    }),
    Builtin("upper", "s", |call| {
        Ok(call.printed()?.to_uppercase().into())
    }),
    Builtin("capitalize", "s", |call| {
        Ok(capitalize(&call.printed()?).into())
    }),
    Builtin("title", "s", |call| {
        let ends_word = |next| is_space(next) || "-({[<".contains(next);
        Ok(call
            .printed()?
            .split_inclusive(ends_word)
            .map(capitalize)
            .collect::<String>()
            .into())
    }),
    Builtin("trim", "value chars=", text_methods::strip),
    Builtin("center", "value width=", |call| {
        Ok(python_text::center(&call.printed()?, call.size_or("width", 80)?, ' ').into())
    }),
    Builtin("replace", "s old new count=", |call| {
        let (old, new) = (to_text(call.at("old"))?, to_text(call.at("new"))?);
        text_methods::replace(&call.printed()?, &old, &new, call.int("count")?)
    }),
    Builtin("format", "value *args **kwargs", |call| {
        let values = match call.extra.keyword.is_empty() {
            true => List::tuple(call.extra.positional.clone())?,
            false => Dict::of(call.extra.keyword.clone())?,
        };
        python::percent_format(&call.printed()?, &values)
    }),
    Builtin("indent", "s width= first= blank=", indent),
    Builtin("truncate", "s length= killwords= end= leeway=", truncate),
    Builtin(
        "wordwrap",
        "s width= break_long_words= wrapstring= break_on_hyphens=",
        word_wrap,
    ),
    Builtin("wordcount", "s", |call| {
        let text = call.printed()?;
        Ok(text
            .split(|next| !is_word_character(next))
            .filter(|word| !word.is_empty())
            .count()
            .into())
    }),
    Builtin("skip", "?data", |_| Ok("".into())),
    Builtin("contains_whitespace", "text", |call| {
        Ok(call.text()?.contains(is_space).into())
    }),
    Builtin("to_snake_case", "camel_input", |call| {
        Ok(snake_case(call.text()?).into())
    }),
    Builtin("to_camelcase", "snake_input uppercamel=", |call| {
        let keeps_case = |place| place == 0 && !call.flag("uppercamel", false);
        let words = call.text()?.split('_').enumerate();
        join(
            words.map(|(place, word)| {
                Ok(if keeps_case(place) {
                    word.to_owned()
                } else {
                    capitalize(word)
                })
            }),
            "",
        )
    }),
    Builtin("regex_escape", "value", |call| {
        Ok(regex::escape(call.text()?).into())
    }),
    Builtin("regex_search", "txt rgx ignorecase= multiline=", |call| {
        groups(regex_of(call)?.search(call.text()?)?)
    }),
    Builtin("regex_match", "txt rgx ignorecase= multiline=", |call| {
        groups(regex_of(call)?.match_start(call.text()?)?)
    }),
    Builtin(
        "regex_replace",
        "txt rgx val ignorecase= multiline=",
        |call| {
            Ok(regex_of(call)?
                .replace(call.text()?, call.text_at("val")?, 0)?
                .0
                .into())
        },
    ),
    Builtin(
        "check_whitelist_blacklist",
        "value whitelist= blacklist=",
        |call| {
            let is_allowed = is_listed(call, "whitelist")?.unwrap_or(true);
            Ok((is_allowed && is_listed(call, "blacklist")? != Some(true)).into())
        },
    ),
];

/// From the arguments `rgx`, `ignorecase` and `multiline`.
pub fn regex_of(call: &Call) -> Result<Regex> {
    let flag = |name, flag| {
        if call.flag(name, false) {
            flag
        } else {
            RegexFlags::NONE
        }
    };
    let flags =
        flag("ignorecase", RegexFlags::IGNORECASE) | flag("multiline", RegexFlags::MULTILINE);
    Regex::with_flags(call.text_at("rgx")?, flags)
}

fn groups(found: Option<Match>) -> Result<Value> {
    match found {
        None => Ok(NONE.clone()),
        Some(found) if found.groups().is_empty() => {
            List::collect(ListKind::Tuple, [found.as_str()])
        }
        Some(found) => {
            spend_on_text(found.groups().into_iter().flatten().map(str::len).sum())?;
            List::collect(ListKind::Tuple, found.groups())
        }
    }
}

/// Whether a glob or regular expression of the list matches; `None` when there is no list.
fn is_listed(call: &Call, list: &str) -> Result<Option<bool>> {
    let patterns = match view(call.at(list)) {
        _ if !call.flag(list, false) => return Ok(None),
        View::Text(_) => vec![call.at(list).clone()],
        _ => python::items(call.at(list))?,
    };
    let text = call.printed()?;
    for pattern in &patterns {
        let pattern = call.as_text(pattern)?;
        // A glob need not be a valid regular expression.
        let whole = Regex::new(&format!(r"\A{pattern}\Z")).ok();
        if glob::matches(pattern, &text)
            || whole.map_or(Ok(false), |whole| whole.matches_start(&text))?
        {
            return Ok(Some(true));
        }
    }
    Ok(Some(false))
}

fn indent(call: &Call) -> Result<Value> {
    let margin = match view(call.at("width")) {
        View::Text(margin) => margin.to_owned(),
        _ => " ".repeat(call.size_or("width", 4)?),
    };
    let text = format!("{}\n", call.text()?);
    let indented = python_text::lines(&text).enumerate().map(|(place, line)| {
        let is_indented = match place {
            0 => call.flag("first", false),
            _ => !line.is_empty() || call.flag("blank", false),
        };
        Ok(if is_indented {
            format!("{margin}{line}")
        } else {
            line.to_owned()
        })
    });
    join(indented, "\n")
}

fn truncate(call: &Call) -> Result<Value> {
    let (text, end, length) = (
        call.text()?,
        call.text_or("end", "...")?,
        call.size_or("length", 255)?,
    );
    let end_length = end.chars().count();
    ensure!(
        length >= end_length,
        "expected length >= {end_length}, got {length}"
    );
    if text.chars().count() <= length + call.size_or("leeway", 5)? {
        return Ok(text.into());
    }
    let cut: String = text.chars().take(length - end_length).collect();
    let whole_words = cut
        .rsplit_once(' ')
        .filter(|_| !call.flag("killwords", false));
    Ok(format!(
        "{}{end}",
        whole_words.map_or(cut.as_str(), |(words, _)| words)
    )
    .into())
}

fn word_wrap(call: &Call) -> Result<Value> {
    let wrapper = Wrapper {
        width: call.size_or("width", 79)?,
        break_long_words: call.flag("break_long_words", true),
        break_on_hyphens: call.flag("break_on_hyphens", true),
    };
    let lines = python_text::lines(call.text()?).flat_map(|paragraph| {
        let mut lines = wrapper.wrap(paragraph);
        lines.resize(lines.len().max(1), String::new());
        lines
    });
    join(lines.map(Ok), call.text_or("wrapstring", "\n")?)
}

fn snake_case(text: &str) -> String {
    let letters: Vec<char> = text.chars().collect();
    let is_lower_at = |place: usize| {
        letters
            .get(place)
            .is_some_and(|letter| letter.is_lowercase())
    };
    let mut snake = String::new();
    for (place, letter) in letters.iter().enumerate() {
        if place > 0 && letter.is_uppercase() && (is_lower_at(place - 1) || is_lower_at(place + 1))
        {
            snake.push('_');
        }
        snake.extend(letter.to_lowercase());
    }
    snake
}
