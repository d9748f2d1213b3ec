//! Edits by regular expression and by marker: from a file's text to its new text.

use anyhow::{Context, Result, bail};

use super::text::{ending_of, lines, without_ending};
use crate::arguments;
use crate::data::Value;
use crate::data::arguments::{FromValue, Given, Truthy};
use crate::data::regex::{self, Regex, RegexFlags};

/// The argument `flags`: a number, a name or a list of names.
#[derive(Clone, Copy)]
pub struct PatternFlags(RegexFlags);

impl FromValue for PatternFlags {
    const TYPE_NAME: &'static str = "list";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        if let Value::Int(bits) = value {
            return Ok(Self(RegexFlags(
                u32::try_from(*bits).context("Invalid re flags")?,
            )));
        }
        let mut flags = RegexFlags::NONE;
        for name in Vec::<String>::from_value(name, value)? {
            flags = flags
                | RegexFlags::from_name(&name)
                    .with_context(|| format!("Invalid re flag given: {name}"))?;
        }
        Ok(Self(flags))
    }
}

pub fn flags_or_multiline(given: Option<PatternFlags>) -> RegexFlags {
    given.map_or(RegexFlags::MULTILINE, |flags| flags.0)
}

arguments! {
    pub struct Substitution {
        pattern: String,
        repl: Given,
        count: usize = 0usize,
        flags: Option<PatternFlags>,
        _bufsize: crate::data::arguments::Ignored,
        append_if_not_found: bool = false,
        prepend_if_not_found: bool = false,
        not_found_content: Option<String>,
    }
}

/// The arguments of `file.blockreplace`.
pub struct MarkedBlock<'a> {
    pub markers: (&'a str, &'a str),
    pub append_if_not_found: bool,
    pub prepend_if_not_found: bool,
    pub anchors: &'a BlockAnchors,
    /// Without it, one is added where the content has none.
    pub append_newline: Option<bool>,
}

arguments! {
    pub struct BlockAnchors {
        insert_before_match: Truthy<String>,
        insert_after_match: Truthy<String>,
    }
}

/// Salt searches a file's bytes, so `\w`, `\s` and case know only ASCII.
pub fn file_regex(pattern: &str, flags: RegexFlags) -> Result<Regex> {
    Regex::with_flags(pattern, flags | RegexFlags::ASCII)
}

pub fn search(text: &str, pattern: &str) -> Result<bool> {
    file_regex(pattern, RegexFlags::MULTILINE)?.is_found_in(text)
}

/// The chunks that `text` holds neither as they are nor as patterns. Salt reads each only as a
/// pattern, and so never finds one like `$PATH` again.
pub fn not_found<'a>(text: &str, chunks: &[&'a str]) -> Vec<&'a str> {
    if let [chunk] = chunks {
        let is_found = text.contains(chunk) || search(text, chunk).unwrap_or(false);
        return if is_found { Vec::new() } else { vec![chunk] };
    }
    // One search for them all is far cheaper than one for each. Groups would change their numbers.
    let can_join = chunks
        .iter()
        .all(|chunk| !chunk.contains(['(', ')', '[', '\\']));
    let either = || {
        chunks
            .iter()
            .map(|chunk| format!("{}|{chunk}", regex::escape(chunk)))
    };
    if chunks.is_empty()
        || (can_join && matches!(search(text, &Vec::from_iter(either()).join("|")), Ok(false)))
    {
        return chunks.to_vec();
    }
    let (first, second) = chunks.split_at(chunks.len() / 2);
    [not_found(text, first), not_found(text, second)].concat()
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

/// Where the file has a named encoding, the pattern is matched against its characters.
pub fn replace(
    text: &str,
    wanted: &Substitution,
    is_literal: bool,
    has_encoding: bool,
) -> Result<String> {
    let (appends, prepends) = (wanted.append_if_not_found, wanted.prepend_if_not_found);
    if appends && prepends {
        bail!("Only one of append and prepend_if_not_found is permitted");
    }
    let (pattern, flags, count) = (
        &wanted.pattern,
        flags_or_multiline(wanted.flags),
        wanted.count,
    );
    let compile = if has_encoding {
        Regex::with_flags
    } else {
        file_regex
    };
    let replacement = wanted
        .repl
        .0
        .as_ref()
        .context("'repl' is required")?
        .to_string();
    let template = if is_literal {
        replacement.replace('\\', "\\\\")
    } else {
        replacement.clone()
    };

    let (replaced, replacements) = compile(pattern, flags)?.replace(text, &template, count)?;
    if replacements > 0 || !(appends || prepends) {
        return Ok(replaced);
    }
    let addition = wanted.not_found_content.clone().unwrap_or(replacement);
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
pub fn replace_block(text: &str, content: &str, wanted: &MarkedBlock) -> Result<String> {
    let (before, after) = (
        &wanted.anchors.insert_before_match.0,
        &wanted.anchors.insert_after_match.0,
    );
    let places = [
        wanted.append_if_not_found,
        wanted.prepend_if_not_found,
        before.is_some(),
        after.is_some(),
    ];
    if places.into_iter().filter(|&is_given| is_given).count() > 1 {
        bail!(
            "Only one of append_if_not_found, prepend_if_not_found, insert_before_match, and insert_after_match is permitted"
        );
    }
    let ((start, end), ending) = (wanted.markers, ending_of(text));
    let mut body = content.replace("\r\n", "\n").replace('\n', ending);
    if wanted.append_newline.unwrap_or(!content.ends_with('\n')) {
        body.push_str(ending);
    }
    if let Some(refilled) = refill_blocks(text, (start, end), &body)? {
        return Ok(refilled);
    }

    let block = format!("{start}{ending}{body}{}{ending}", without_ending(end));
    let offset = match (before, after) {
        (Some(before), _) => {
            first_matching_line(text, &Regex::new(before)?)?.map(|line| line.start)
        }
        (_, Some(after)) => first_matching_line(text, &Regex::new(after)?)?.map(|line| line.end),
        _ if wanted.append_if_not_found => Some(text.len()),
        _ => wanted.prepend_if_not_found.then_some(0),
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

#[cfg(test)]
mod tests {
    #[test]
    fn a_chunk_is_found_as_text_or_as_a_pattern() {
        let chunks = ["new", "x=$PATH", "a.c", "*bad", "a.d", "(b)c", "other"];
        assert_eq!(
            super::not_found("export x=$PATH\nabc\n", &chunks),
            ["new", "*bad", "a.d", "other"]
        );
    }
}
