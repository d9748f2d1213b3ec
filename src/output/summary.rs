//! The counts that end the `highstate` outputter's report.

use super::highstate::HighstateOptions;
use super::{Page, Style};
use crate::data::python::float_repr;
use crate::engine::{StateReport, Status, Timing};

/// `warned` counts the states whose warnings were shown in full.
pub fn show(
    page: &mut Page,
    host: &str,
    states: &[StateReport],
    warned: usize,
    options: &HighstateOptions,
) {
    let count = |result| {
        states
            .iter()
            .filter(|state| state.outcome.status == result)
            .count()
    };
    let (succeeded, failed, pending) = (
        count(Status::Succeeded),
        count(Status::Failed),
        count(Status::WouldChange),
    );
    let changed = states
        .iter()
        .filter(|state| !state.outcome.changes.is_empty())
        .count();

    let largest = succeeded.max(failed).max(pending).max(warned);
    let digits = if states.is_empty() {
        0
    } else {
        largest.to_string().len()
    };
    let width = "Succeeded: ".len() + digits;
    let rule = "-".repeat(width);
    let row = |label: &str, value: String| {
        format!(
            "{label}: {value:>0$}",
            width.saturating_sub(label.len() + 2)
        )
    };

    let notes = [("unchanged", pending), ("changed", changed)].into_iter();
    let notes = notes
        .filter(|(_, count)| *count > 0)
        .map(|(label, count)| format!("{label}={count}"));
    let notes = notes.collect::<Vec<_>>().join(", ");
    let notes = if notes.is_empty() {
        notes
    } else {
        format!(" ({notes})")
    };
    let failure_style = if failed > 0 { Style::Red } else { Style::Cyan };

    page.push(Style::Cyan, &format!("\nSummary for {host}\n{rule}"));
    page.push(
        Style::Green,
        &(row("Succeeded", (succeeded + pending).to_string()) + &notes),
    );
    page.push(failure_style, &row("Failed", failed.to_string()));
    if options.shows_percentages && !states.is_empty() {
        let share =
            |count: usize| float_repr((count as f64 * 1e4 / states.len() as f64).round() / 100.0);
        page.push(Style::Green, &row("Success %", share(succeeded + pending)));
        page.push(failure_style, &row("Failure %", share(failed)));
    }
    if warned > 0 {
        page.push(Style::Red, &row("Warnings", warned.to_string()));
    }
    page.push(
        Style::Cyan,
        &format!("{rule}\nTotal states run: {:>1$}", states.len(), width - 7),
    );
    if options.shows_times {
        let total = states.iter().fold(0.0, |sum, state| {
            sum + state.timing.map_or(0.0, Timing::milliseconds)
        });
        let (total, unit) = if total > 999.0 {
            (total / 1000.0, "s")
        } else {
            (total, "ms")
        };
        page.push(
            Style::Cyan,
            &format!("Total run time: {total:>0$.3} {unit}", width - 5),
        );
    }
}
