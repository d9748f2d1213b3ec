//! Keeping a large result within dom0's budget for a qube, so that its verdict still arrives.

use std::cell::Cell;

use crate::data::Value;
use crate::dispatch::frames::{LINE_OVERHEAD, MAX_ERROR_OUTPUT, OUTPUT_BUDGET};
use crate::engine::Outcome;
use crate::output::{Line, Style};

/// What is left of the budget when standard error has had its share.
const ALLOWANCE: usize = OUTPUT_BUDGET - MAX_ERROR_OUTPUT;
/// What output that has to be shortened is shortened to.
const SHORTENED_OUTPUT: usize = 4 << 20;
/// A state's heading and fields are indented less than this, and their long values no less.
const VALUE_INDENT: &str = "             ";
/// The longest text in a state's result that a disposable is expected to format.
const MAX_TEXT: usize = 8 << 20;

/// Counts what the controller has sent, as dom0 does.
#[derive(Default)]
pub struct Allowance(Cell<usize>);

impl Allowance {
    pub fn spend(&self, length: usize) {
        self.0.set(self.0.get() + length + LINE_OVERHEAD);
    }

    pub fn left(&self) -> usize {
        ALLOWANCE.saturating_sub(self.0.get())
    }

    /// Whether this could be sent and still leave room for states' progress and the result.
    pub fn can_spare(&self, length: usize) -> bool {
        self.left() > length + ALLOWANCE / 3
    }
}

/// Takes the middle out of the longest values, so that every state keeps its own lines. Returns
/// whether anything had to go.
pub fn fit(lines: &mut Vec<Line>, room: usize) -> bool {
    if cost(lines) <= room {
        return false;
    }
    let room = room.min(SHORTENED_OUTPUT);
    let is_value = |line: &Line| line.text.starts_with(VALUE_INDENT);
    let blocks = Vec::from_iter(lines.chunk_by(|_, next| is_value(next)));
    let costs = Vec::from_iter(blocks.iter().map(|block| cost(block)));
    let mut share = room;
    while share > 4096 && costs.iter().map(|cost| share.min(*cost)).sum::<usize>() > room / 2 {
        share /= 2;
    }
    let kept = Vec::from_iter(blocks.iter().flat_map(|block| ends(block, share)));
    // Other outputters have no such blocks, and a result can have too many.
    *lines = ends(&kept, room);
    true
}

fn cost(lines: &[Line]) -> usize {
    // One more, for the style.
    lines
        .iter()
        .map(|line| line.text.len() + LINE_OVERHEAD + 1)
        .sum()
}

/// The first and the last lines that fit in `room`, and one between that says so.
fn ends(lines: &[Line], room: usize) -> Vec<Line> {
    if cost(lines) <= room {
        return lines.to_vec();
    }
    let take = |lines: &mut dyn Iterator<Item = &Line>| {
        let mut left = (room / 2).saturating_sub(4 * LINE_OVERHEAD);
        let shortened = lines.map(|line| Line {
            style: line.style,
            text: shortened(&line.text, room / 4, " ").unwrap_or_else(|| line.text.clone()),
        });
        Vec::from_iter(shortened.map_while(|line| {
            left = left.checked_sub(cost(std::slice::from_ref(&line)))?;
            Some(line)
        }))
    };
    let mut kept = take(&mut lines.iter());
    let last = take(&mut lines[kept.len()..].iter().rev());
    let left_out = lines.len() - kept.len() - last.len();
    if left_out > 0 {
        kept.push(Line {
            style: Style::Yellow,
            text: format!("{VALUE_INDENT} [{left_out} lines are left out]"),
        });
    }
    kept.extend(last.into_iter().rev());
    kept
}

/// For a result that is too large even to be passed to the controller and formatted there.
pub fn fit_outcome(outcome: &mut Outcome) {
    let mut has_cut = fit_text(&mut outcome.comment);
    for value in outcome.changes.values_mut() {
        has_cut |= fit_value(value);
    }
    if has_cut {
        let warning = "the result was too long, and its middle is left out";
        outcome.warnings.push(warning.to_owned());
    }
}

fn fit_value(value: &mut Value) -> bool {
    let any = |has_cut: bool, value: &mut Value| fit_value(value) | has_cut;
    match value {
        Value::Str(text) => shortened_value(text)
            .map(|short| *value = short.into())
            .is_some(),
        Value::List(items) => items.iter_mut().fold(false, any),
        Value::Map(map) => map.values_mut().fold(false, any),
        _ => false,
    }
}

fn fit_text(text: &mut String) -> bool {
    shortened_value(text).map(|short| *text = short).is_some()
}

fn shortened_value(text: &str) -> Option<String> {
    shortened(text, MAX_TEXT / 32, "\n").filter(|_| text.len() > MAX_TEXT)
}

/// Its two ends, if it is longer than `most`.
fn shortened(text: &str, most: usize, separator: &str) -> Option<String> {
    (text.len() > most).then(|| {
        let head = &text[..text.floor_char_boundary(most / 2)];
        let tail = &text[text.ceil_char_boundary(text.len() - most / 2)..];
        let left_out = text.len() - head.len() - tail.len();
        format!("{head}{separator}[{left_out} bytes are left out]{separator}{tail}")
    })
}
