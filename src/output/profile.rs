//! Salt's `profile` outputter: a table of the states, the slowest last.

use super::{Page, Style};
use crate::data::python;
use crate::engine::{RunReport, StateReport, Timing};

const LABELS: [&str; 3] = ["name", "mod.fun", "duration (ms)"];

pub fn show(page: &mut Page, report: &RunReport) {
    let mut timed: Vec<_> = report.states.iter().map(row).collect();
    if timed.is_empty() {
        return;
    }
    let widest = timed
        .iter()
        .map(|row| row[2].len())
        .fold(LABELS[2].len(), usize::max);
    for row in &mut timed {
        row[2] = format!("{:>widest$}", row[2]);
    }
    timed.sort_by(|left, right| (&left[2], left).cmp(&(&right[2], right)));
    let rows: Vec<_> = std::iter::once(LABELS.map(str::to_owned))
        .chain(timed)
        .collect();

    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths = [0, 1, 2].map(|column| width(column).unwrap_or_default());
    let rule = format!("    {}", "-".repeat(widths.iter().sum::<usize>() + 10));
    page.push(Style::Plain, &rule);
    for row in &rows {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| python::center(cell, width, ' '));
        page.push(
            Style::Plain,
            &format!("    | {} |", cells.collect::<Vec<_>>().join(" | ")),
        );
        page.push(Style::Plain, &rule);
    }
}

fn row(state: &StateReport) -> [String; 3] {
    [
        shorten(&state.reported_name().to_text()),
        format!("{}.{}", state.module, state.function),
        format!("{:.4}", state.timing.map_or(-1.0, Timing::milliseconds)),
    ]
}

/// Salt cuts a name at 60 characters, wraps it at 50 and shows the first line.
fn shorten(name: &str) -> String {
    let length = |text: &str| text.chars().count();
    let name = match length(name) {
        ..=60 => name.to_owned(),
        _ => name.chars().take(57).chain("...".chars()).collect(),
    };
    let mut words = name.split('\n').next().unwrap_or_default().split(' ');
    let mut line = words.next().unwrap_or_default().to_owned();
    while let Some(word) = words
        .next()
        .filter(|word| length(&line) + length(word) < 50)
    {
        line.extend([" ", word]);
    }
    line
}
