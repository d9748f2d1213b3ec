//! Python's `textwrap.wrap` and `pprint.pformat`.

use anyhow::{Result, ensure};

use super::Value;
use super::limits::MAX_TEXT_BYTES;
use super::python::{Repr, sorted_entries};

#[derive(Clone, Copy)]
pub struct Wrapper {
    pub width: usize,
    pub break_long_words: bool,
    pub break_on_hyphens: bool,
}

impl Wrapper {
    pub fn new(width: usize) -> Self {
        Self {
            width,
            break_long_words: true,
            break_on_hyphens: true,
        }
    }

    /// Line breaks in `text` count as spaces.
    pub fn wrap(self, text: &str) -> Vec<String> {
        let width = self.width.max(1);
        let spaced = |character: char| {
            if character.is_ascii_whitespace() {
                ' '
            } else {
                character
            }
        };
        let text: Vec<char> = text.chars().map(spaced).collect();
        let mut chunks = self.chunks(&text);
        chunks.reverse();
        let mut lines = Vec::new();
        while !chunks.is_empty() {
            if !lines.is_empty() {
                chunks.pop_if(|chunk| chunk.starts_with(&[' ']));
            }
            let mut line: Vec<char> = Vec::new();
            while let Some(chunk) = chunks.pop_if(|chunk| line.len() + chunk.len() <= width) {
                line.extend(chunk);
            }
            if let Some(long) = chunks.pop_if(|chunk| chunk.len() > width) {
                let (head, tail) = long.split_at(self.cut(long, width - line.len(), &line));
                line.extend(head);
                chunks.extend((!tail.is_empty()).then_some(tail));
            }
            let line = String::from_iter(line).trim_end_matches(' ').to_owned();
            lines.extend((!line.is_empty()).then_some(line));
        }
        lines
    }

    /// How much of a word that is wider than any line goes on this one.
    fn cut(self, word: &[char], room: usize, line: &[char]) -> usize {
        if !self.break_long_words {
            return if line.is_empty() { word.len() } else { 0 };
        }
        let hyphen = word
            .iter()
            .take(room)
            .rposition(|&character| character == '-');
        match hyphen {
            Some(hyphen) if self.break_on_hyphens && word[..hyphen].iter().any(|&c| c != '-') => {
                hyphen + 1
            }
            _ => room,
        }
    }

    /// Words, runs of spaces, and the parts of hyphenated words.
    fn chunks(self, text: &[char]) -> Vec<&[char]> {
        let is_letter = |character: &char| character.is_alphabetic() || *character == '_';
        let ends_chunk = |end: usize| match text.split_at(end) {
            (_, []) => true,
            ([.., last], [next, ..]) if (*last == ' ') != (*next == ' ') => true,
            (
                [.., before, '-', last, '-'] | [.., before, last, '-'],
                [next, '-', after, ..] | [next, after, ..],
            ) => self.break_on_hyphens && [before, last, next, after].into_iter().all(is_letter),
            _ => false,
        };
        let mut start = 0;
        let ends = (1..=text.len()).filter(|&end| ends_chunk(end));
        ends.map(|end| &text[std::mem::replace(&mut start, end)..end])
            .collect()
    }
}

/// Python's `pprint.pformat`, except that a long string is never split over lines.
pub fn pretty(value: &Value) -> Result<String> {
    check_margins(value, |key| {
        key.map_or(1, |key| Repr(key).to_string().len() + 3)
    })?;
    Ok(lay_out(&with_sorted_keys(value), 0, 0))
}

/// Indentation multiplies the size of a value that is both deep and long. `step` is what one
/// level adds to the margin, under a key or in a list.
pub fn check_margins(value: &Value, step: impl Fn(Option<&Value>) -> usize) -> Result<()> {
    fn margins(value: &Value, margin: usize, step: &dyn Fn(Option<&Value>) -> usize) -> usize {
        let below = |key, item| margins(item, margin + step(key), step);
        match value {
            Value::List(items) => items.iter().map(|item| margin + below(None, item)).sum(),
            Value::Map(map) => map
                .iter()
                .map(|(key, item)| margin + below(Some(key), item))
                .sum(),
            _ => 0,
        }
    }
    ensure!(
        margins(value, 0, &step) <= MAX_TEXT_BYTES,
        "the indentation alone is larger than the limit of {MAX_TEXT_BYTES} bytes"
    );
    Ok(())
}

fn with_sorted_keys(value: &Value) -> Value {
    match value {
        Value::List(items) => items.iter().map(with_sorted_keys).collect(),
        Value::Map(map) => {
            let entries = sorted_entries(map).into_iter();
            Value::Map(
                entries
                    .map(|(key, value)| (key, with_sorted_keys(value)))
                    .collect(),
            )
        }
        scalar => scalar.clone(),
    }
}

/// `trailing` counts the brackets and the comma that will follow on the last line.
fn lay_out(value: &Value, indent: usize, trailing: usize) -> String {
    const WIDTH: usize = 80;
    let flat = Repr(value).to_string();
    if indent + flat.chars().count() + trailing <= WIDTH {
        return flat;
    }
    let (open, close, items): (_, _, Vec<(String, &Value)>) = match value {
        Value::List(items) => (
            '[',
            ']',
            items.iter().map(|item| (String::new(), item)).collect(),
        ),
        Value::Map(map) => {
            let labelled = map
                .iter()
                .map(|(key, item)| (format!("{}: ", Repr(key)), item));
            ('{', '}', labelled.collect())
        }
        _ => return flat,
    };
    let lines = items.iter().enumerate().map(|(index, (label, item))| {
        let trailing = if index + 1 == items.len() {
            trailing + 1
        } else {
            1
        };
        format!(
            "{label}{}",
            lay_out(item, indent + 1 + label.chars().count(), trailing)
        )
    });
    let separator = format!(",\n{}", " ".repeat(indent + 1));
    format!(
        "{open}{}{close}",
        lines.collect::<Vec<_>>().join(&separator)
    )
}
