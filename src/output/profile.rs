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

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::engine::Vacancy;
    use crate::system::Mode;

    fn state(module: &str, function: &str, name: &str, micros: u64) -> StateReport {
        let mut state = RunReport::vacant(Mode::Real, Vacancy::NoStates)
            .states
            .remove(0);
        (state.module, state.function) = (module.into(), function.into());
        state.outcome.name = Some(name.into());
        state.timing = Some(Timing {
            started: jiff::Timestamp::UNIX_EPOCH,
            took: Duration::from_micros(micros),
        });
        state
    }

    /// The rows are those that Salt 3007.16 prints for the same results.
    #[test]
    fn the_slowest_comes_last_and_a_long_name_is_cut() {
        let long = "a name of many words that goes on for more than the fifty columns allowed";
        let report = RunReport {
            mode: Mode::Real,
            states: vec![
                state("file", "managed", "/etc/b", 120_500),
                state("cmd", "run", "a", 3_250),
                state("test", "nop", long, 100),
            ],
            vacancy: None,
        };
        let mut lines = Vec::new();
        let mut keep = |line| lines.push(line);
        let mut page = Page::new(&mut keep);
        show(&mut page, &report);
        let rule = format!("    {}", "-".repeat(82));
        let rows = [
            "    |                       name                      |   mod.fun    | duration (ms) |",
            "    | a name of many words that goes on for more than |   test.nop   |        0.1000 |",
            "    |                        a                        |   cmd.run    |        3.2500 |",
            "    |                      /etc/b                     | file.managed |      120.5000 |",
        ];
        let expected = [&*rule]
            .into_iter()
            .chain(rows.into_iter().flat_map(|row| [row, &rule]));
        page.finish();
        assert_eq!(
            Vec::from_iter(lines.iter().map(|line| &*line.text)),
            Vec::from_iter(expected)
        );
    }
}
