//! libyaml's events, with the faults of its Rust port worked around and its errors explained.

use std::cell::LazyCell;
use std::ops::RangeInclusive;

use libyaml_safer::{Error, ErrorKind, Event, EventData, Parser, ScalarStyle};

use super::look_alikes;
use crate::data::{ParseError, contain_panic};

/// Calls `visit` with each event and the line, from 1, on which it starts.
pub fn for_each(
    text: &str,
    mut visit: impl FnMut(EventData, u32) -> Result<(), ParseError>,
) -> Result<(), ParseError> {
    // The port panics on a block scalar that ends the input without a newline.
    let padded = (!text.ends_with('\n')).then(|| format!("{text}\n"));
    let mut input = padded.as_deref().unwrap_or(text).as_bytes();
    let added_line = padded
        .as_ref()
        .map(|padded| padded.matches('\n').count() as u64);
    let lines = LazyCell::new(|| Vec::from_iter(text.lines()));
    let mut line = 1;
    let parsed = contain_panic(|| {
        let mut parser = Parser::new();
        parser.set_input_string(&mut input);
        loop {
            let mut event = parser.parse().map_err(|error| explain(&error, text))?;
            if matches!(event.data, EventData::StreamEnd) {
                return Ok(());
            }
            if Some(event.end_mark.line) == added_line {
                drop_added_newline(&mut event, text);
            }
            line = u32::try_from(event.start_mark.line + 1).unwrap_or(u32::MAX);
            // Salt reads such a line as part of a name, which is never what was meant.
            if matches!(&event.data, EventData::Scalar { value, style: ScalarStyle::Plain, .. } if look_alikes::are_in(value))
                && let Some(fault) =
                    false_space(&lines, line as usize..=event.end_mark.line as usize + 1)
            {
                return Err(fault);
            }
            visit(event.data, line)?;
        }
    });
    // It also panics on `[!!str, x]`.
    let cause = "the YAML parser cannot read what follows, such as a tag just before a comma";
    parsed.unwrap_or_else(|| Err(ParseError::at(line, cause)))
}

fn drop_added_newline(event: &mut Event, text: &str) {
    let ends_in_blank_line = |text: &str| {
        text.rsplit('\n')
            .next()
            .is_some_and(|line| line.trim().is_empty())
    };
    if let EventData::Scalar { value, style, .. } = &mut event.data
        && matches!(style, ScalarStyle::Literal | ScalarStyle::Folded)
        && let Some(shorter) = value.strip_suffix('\n')
        && (!ends_in_blank_line(text) || ends_in_blank_line(shorter))
    {
        value.pop();
    }
}

fn explain(error: &Error, text: &str) -> ParseError {
    let Some(mark) = error
        .problem_mark()
        .filter(|_| error.kind() != ErrorKind::Reader)
    else {
        return forbidden_character(text).unwrap_or_else(|| ParseError::at(1, error.problem()));
    };
    let line = (mark.line as usize).min(text.lines().count().saturating_sub(1));
    let at_fault = text
        .lines()
        .nth(line)
        .and_then(|line| line.chars().nth(mark.column as usize));
    let problem = error.problem();
    let cause = match (at_fault, error.context()) {
        (Some('\t'), _) => format!("{problem}: a tab, where YAML allows only spaces"),
        (Some('`'), _) => format!("{problem}: a backtick; quote it, or remove the Markdown fence"),
        (_, Some(context)) => format!("{problem} {context}"),
        (_, None) => problem.to_owned(),
    };
    // The parser notices these only at the next line, or at the end of the file.
    let is_noticed_late =
        problem.starts_with("could not find") || problem.ends_with("end of stream");
    let start = error.context_mark().filter(|_| is_noticed_late);
    let line = start.map_or(line, |start| start.line as usize) + 1;
    // The parser trips over such a space in its own line or in the next.
    let lines: Vec<_> = text.lines().collect();
    false_space(&lines, line.saturating_sub(1)..=line)
        // Two files that were joined leave a byte order mark between them.
        .or_else(|| look_alikes::hidden_in(lines.get(line - 1)?.split(' ').next()?, line as u32))
        .unwrap_or_else(|| ParseError::at(line, cause))
}

fn false_space(lines: &[&str], mut numbers: RangeInclusive<usize>) -> Option<ParseError> {
    numbers.find_map(|number| look_alikes::false_space(lines.get(number.checked_sub(1)?)?, number))
}

fn forbidden_character(text: &str) -> Option<ParseError> {
    let is_forbidden =
        |character: &char| character.is_control() && !matches!(character, '\t' | '\r' | '\u{85}');
    text.lines().enumerate().find_map(|(index, line)| {
        let character = line.chars().find(is_forbidden)?;
        let hint = if character == '\0' {
            "; if the file is UTF-16, save it as UTF-8"
        } else {
            ""
        };
        let code = u32::from(character);
        let cause = format!("control character 0x{code:02x} is not allowed in YAML{hint}");
        Some(ParseError::at(index + 1, cause))
    })
}
