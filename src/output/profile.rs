//! Salt's `profile` outputter: a table of the states, the slowest last.

use super::{Page, Style};
use crate::data::{Map, Value, python};

const LABELS: [&str; 3] = ["name", "mod.fun", "duration (ms)"];

pub fn show(page: &mut Page, results: &Value) {
    let entries = results.as_map().into_iter().flat_map(Map::iter);
    let mut timed: Vec<_> = entries
        .map(|(key, result)| row(&key.to_string(), result))
        .collect();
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

fn row(key: &str, result: &Value) -> [String; 3] {
    let module = key.split("_|-").next().unwrap_or_default();
    let function = key.rsplit("_|-").next().unwrap_or_default();
    let name = match result {
        Value::Map(result) => result
            .get("name")
            .or(result.get("__id__"))
            .map_or("<>".to_owned(), Value::to_string),
        _ => key.to_owned(),
    };
    let duration = result
        .get("duration")
        .and_then(Value::as_float)
        .unwrap_or(-1.0);
    [
        shorten(&name),
        format!("{module}.{function}"),
        format!("{duration:.4}"),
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
