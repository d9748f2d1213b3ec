//! A machine's verdict in the original's words, with the causes and warnings that go under it.

use crate::dispatch::dom0::{Ending, Failure, QubeReport};
use crate::output::{Line, Style};

/// What follows `NAME: `.
pub fn verdict(report: &QubeReport) -> Line {
    match &report.ending {
        Ending::Succeeded => Line::new(Style::Green, "OK"),
        Ending::Skipped(reason) => Line::new(Style::Plain, format!("SKIP ({reason})")),
        Ending::NotFound => Line::new(Style::Red, "ERROR (vm not found)"),
        Ending::Cancelled => Line::new(Style::Yellow, "ERROR (cancelled)"),
        Ending::HeldBack { by } => Line::new(
            Style::Yellow,
            format!("ERROR (held back, since {by} failed)"),
        ),
        Ending::Failed(_) => {
            let text = match &report.log_path {
                Some(log) => {
                    let code = report.ending.exit_code();
                    format!("ERROR (exit code {code}, details in {})", log.display())
                }
                None if report.qube == crate::qubes::DOM0 => "ERROR".to_owned(),
                None => format!("ERROR (exit code {})", report.ending.exit_code()),
            };
            Line::new(Style::Red, text)
        }
    }
}

pub fn causes(ending: &Ending) -> Vec<Line> {
    let lines = failures(ending).iter().flat_map(of_failure);
    Vec::from_iter(lines.map(|line| Line::new(Style::Red, format!("  {line}"))))
}

pub fn failures(ending: &Ending) -> &[Failure] {
    match ending {
        Ending::Failed(failures) => failures,
        _ => &[],
    }
}

pub fn of_failure(failure: &Failure) -> impl Iterator<Item = String> {
    (failure.cause.iter().enumerate()).map(|(index, line)| match index {
        0 => format!("{}: {line}", failure.phase.name()),
        _ => format!("  {line}"),
    })
}

pub fn warnings(report: &QubeReport) -> Vec<Line> {
    let line = |warning| Line::new(Style::Yellow, format!("  warning: {warning}"));
    report.warnings.iter().map(line).collect()
}
