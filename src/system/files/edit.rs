//! Edits by regular expression and by marker: from a file's text to its new text.

use anyhow::{Context, Result, bail};

use super::text::{ending_of, lines, without_ending};
use crate::data::Value;
use crate::data::arguments::Params;
use crate::data::regex::{self, Flags, Regex};

/// A number, a name or a list of names; `MULTILINE` by default.
pub fn flags(params: &Params) -> Result<Flags> {
    match params.get("flags") {
        None => Ok(Flags::MULTILINE),
        Some(Value::Int(bits)) => Ok(Flags(u32::try_from(*bits).context("Invalid re flags")?)),
        Some(_) => params
            .texts("flags")?
            .iter()
            .try_fold(Flags::NONE, |flags, name| {
                Ok(flags
                    | Flags::from_name(name)
                        .with_context(|| format!("Invalid re flag given: {name}"))?)
            }),
    }
}

/// Salt searches a file's bytes, so `\w`, `\s` and case know only ASCII.
pub fn file_regex(pattern: &str, flags: Flags) -> Result<Regex> {
    Regex::with_flags(pattern, flags | Flags::ASCII)
}

pub fn search(text: &str, pattern: &str) -> Result<bool> {
    file_regex(pattern, Flags::MULTILINE)?.is_found_in(text)
}

/// `text` with `addition` after it, starting on a line of its own.
pub fn appended(text: &str, addition: &str) -> String {
    let gap = if text.is_empty() || text.ends_with('\n') {
        ""
    } else {
        ending_of(text)
    };
    format!("{text}{gap}{addition}")
}

pub fn replace(text: &str, params: &Params) -> Result<String> {
    let (appends, prepends) = (
        params.flag("append_if_not_found", false),
        params.flag("prepend_if_not_found", false),
    );
    if appends && prepends {
        bail!("Only one of append and prepend_if_not_found is permitted");
    }
    let (pattern, flags) = (params.required_text("pattern")?, flags(params)?);
    let compile = if params.get("encoding").is_some() {
        Regex::with_flags
    } else {
        file_regex
    };
    let replacement = params
        .named
        .get("repl")
        .context("'repl' is required")?
        .to_string();
    let is_literal = params.flag("backslash_literal", false);
    let template = if is_literal {
        replacement.replace('\\', "\\\\")
    } else {
        replacement.clone()
    };
    let count = usize::try_from(params.int("count")?.unwrap_or(0))
        .context("'count' must not be negative")?;

    let (replaced, replacements) = compile(&pattern, flags)?.replace(text, &template, count)?;
    if replacements > 0 || !(appends || prepends) {
        return Ok(replaced);
    }
    let addition = params.text("not_found_content")?.unwrap_or(replacement);
    if compile(&format!("^{}(?:$|\r\n)", regex::escape(&addition)), flags)?.is_found_in(text)? {
        return Ok(replaced);
    }
    let addition = addition + ending_of(text);
    Ok(if prepends {
        addition + text
    } else {
        appended(text, &addition)
    })
}

/// Puts `mark` before each line that starts with a match.
pub fn comment(text: &str, pattern: &str, mark: &str) -> Result<String> {
    rewrite_lines(text, &Regex::new(pattern)?, |line| format!("{mark}{line}"))
}

/// Takes `mark` from each line in which a match follows it.
pub fn uncomment(text: &str, pattern: &str, mark: &str) -> Result<String> {
    let commented = Regex::new(&format!(
        r"^{}\s*(?:{})",
        regex::escape(mark),
        pattern.trim_start_matches('^')
    ))?;
    rewrite_lines(text, &commented, |line| {
        line.trim_start_matches(|letter| mark.contains(letter))
            .to_owned()
    })
}

fn rewrite_lines(text: &str, chosen: &Regex, rewrite: impl Fn(&str) -> String) -> Result<String> {
    let rewritten = lines(text).into_iter().map(|line| {
        let is_chosen = chosen.matches_start(line)?
            || (line.ends_with("\r\n") && chosen.matches_start(without_ending(line))?);
        Ok(if is_chosen {
            rewrite(line)
        } else {
            line.to_owned()
        })
    });
    rewritten.collect()
}

/// Puts `content` between every pair of markers, or adds a pair where the call says.
pub fn replace_block(text: &str, content: &str, params: &Params) -> Result<String> {
    let places = [
        "append_if_not_found",
        "prepend_if_not_found",
        "insert_before_match",
        "insert_after_match",
    ];
    let places: Vec<&str> = places
        .into_iter()
        .filter(|name| params.flag(name, false))
        .collect();
    if places.len() > 1 {
        bail!(
            "Only one of append_if_not_found, prepend_if_not_found, insert_before_match, and insert_after_match is permitted"
        );
    }
    let start = params
        .text("marker_start")?
        .unwrap_or_else(|| "#-- start managed zone --".to_owned());
    let end = params
        .text("marker_end")?
        .unwrap_or_else(|| "#-- end managed zone --".to_owned());
    let ending = ending_of(text);
    let mut body = content.replace("\r\n", "\n").replace('\n', ending);
    if params
        .get("append_newline")
        .map_or(!content.ends_with('\n'), Value::is_true)
    {
        body.push_str(ending);
    }
    if let Some(refilled) = refill_blocks(text, (&start, &end), &body)? {
        return Ok(refilled);
    }

    let block = format!("{start}{ending}{body}{}{ending}", without_ending(&end));
    let offset = match places.first().copied() {
        Some("append_if_not_found") => Some(text.len()),
        Some("prepend_if_not_found") => Some(0),
        Some(place) => {
            let line = first_matching_line(text, &Regex::new(&params.required_text(place)?)?)?;
            line.map(|line| {
                if place == "insert_after_match" {
                    line.end
                } else {
                    line.start
                }
            })
        }
        None => None,
    };
    let (before, after) =
        text.split_at(offset.context("Cannot edit marked block. Markers were not found in file.")?);
    Ok(appended(before, &block) + after)
}

/// `None` when the text has no block.
fn refill_blocks(text: &str, (start, end): (&str, &str), body: &str) -> Result<Option<String>> {
    let mut refilled = String::with_capacity(text.len() + body.len());
    let (mut is_inside, mut has_block) = (false, false);
    for line in lines(text) {
        if line.contains(start) || !is_inside {
            is_inside = line.contains(start);
            refilled.push_str(line);
        } else if let Some(marker) = line.find(end) {
            (is_inside, has_block) = (false, true);
            refilled.extend([body, without_ending(&line[marker..]), ending_of(text)]);
        }
    }
    if is_inside {
        bail!("Unterminated marked block. End of file reached before marker_end.");
    }
    Ok(has_block.then_some(refilled))
}

fn first_matching_line(text: &str, wanted: &Regex) -> Result<Option<std::ops::Range<usize>>> {
    let mut start = 0;
    for line in lines(text) {
        if wanted.is_found_in(line)? {
            return Ok(Some(start..start + line.len()));
        }
        start += line.len();
    }
    Ok(None)
}
