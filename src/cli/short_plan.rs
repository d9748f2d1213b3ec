//! What `plan` and `apply` print: each machine's changes, and one line of totals.

use super::summary::MachineVerdict;
use super::verdict_lines;
use crate::dispatch::dom0::{Ending, QubeReport};
use crate::output::{Change, ChangeKind, Line, Style};
use crate::qubes::DOM0;

const WIDTH: usize = 79;

/// Machines of which the same is to be said.
struct PlanBlock<'a> {
    reports: Vec<&'a QubeReport>,
    /// What follows the names.
    heading: Line,
    body: Vec<Line>,
}

/// With `has_summary`, a machine with nothing to say is left to the summary. A pipe gets its line.
pub fn lines(reports: &[QubeReport], has_summary: bool) -> Vec<Line> {
    let mut blocks: Vec<PlanBlock> = Vec::new();
    // dom0's failure has already named the qubes that it held back.
    let is_said = |ending: &_| matches!(ending, Ending::HeldBack { by } if by == DOM0);
    for report in reports.iter().filter(|report| !is_said(&report.ending)) {
        let (heading, body) = (heading(report), body(report));
        let lists_changes = matches!(report.ending, Ending::Succeeded) && report.changed > 0;
        if has_summary && body.is_empty() && is_unremarkable(report) {
            continue;
        }
        let is_alike = |block: &&mut PlanBlock| {
            block.heading == heading && block.body == body && block.reports[0].step == report.step
        };
        match blocks
            .iter_mut()
            .find(is_alike)
            .filter(|_| has_summary || lists_changes)
        {
            Some(block) => block.reports.push(report),
            None => blocks.push(PlanBlock {
                reports: vec![report],
                heading,
                body,
            }),
        }
    }
    let mut lines = Vec::new();
    for block in blocks {
        let names = Vec::from_iter(block.reports.iter().map(|report| report.qube.as_str()));
        lines.extend(titled(&names, &block.heading));
        lines.extend(block.body);
    }
    lines
}

/// A qube that could not be looked at is remarkable, even if it was only skipped.
fn is_unremarkable(report: &QubeReport) -> bool {
    let is_skipped_as = |reason| report.ending.is_skipped_as(reason);
    let is_clean = MachineVerdict::of(report) == MachineVerdict::Unchanged && !report.is_unseen;
    is_clean || is_skipped_as(&Ending::NOTHING_TO_DO) || is_skipped_as(&Ending::UNCHANGED)
}

fn heading(report: &QubeReport) -> Line {
    let mut heading = match &report.ending {
        Ending::Succeeded if report.changed > 0 => Line::new(Style::Plain, ""),
        Ending::Succeeded if report.is_unseen => Line::new(Style::Yellow, ""),
        _ => verdict_lines::verdict(report),
    };
    let remarks = [
        report
            .step
            .as_ref()
            .map(|step| format!("(in step {})", super::console::without_controls(step))),
        report
            .is_unseen
            .then(|| "(does not exist yet, so it was not looked at)".to_owned()),
    ];
    let parts = [heading.text]
        .into_iter()
        .chain(remarks.into_iter().flatten());
    heading.text = Vec::from_iter(parts.filter(|part| !part.is_empty())).join(" ");
    heading
}

fn titled(names: &[&str], heading: &Line) -> Vec<Line> {
    let mut lines: Vec<String> = Vec::new();
    for name in names {
        match lines.last_mut() {
            Some(line) if line.len() + name.len() + 3 <= WIDTH => line.extend([", ", name]),
            Some(line) => {
                line.push(',');
                lines.push((*name).to_owned());
            }
            None => lines.push((*name).to_owned()),
        }
    }
    if let Some(last) = lines.last_mut() {
        *last = format!("{last}: {}", heading.text).trim_end().to_owned();
    }
    Vec::from_iter(lines.into_iter().map(|text| Line::new(heading.style, text)))
}

fn body(report: &QubeReport) -> Vec<Line> {
    let mut lines = verdict_lines::causes(&report.ending);
    // The cause has just named the first.
    let first_failed = report
        .changes
        .iter()
        .position(|its| its.kind == ChangeKind::Failed);
    let said = first_failed.filter(|_| {
        verdict_lines::failures(&report.ending)
            .iter()
            .any(|its| its.is_of_task)
    });
    let changes = report.changes.iter().enumerate();
    lines.extend(
        changes
            .filter(|(place, _)| Some(*place) != said)
            .flat_map(|(_, change)| lines_of(change)),
    );
    lines.extend(verdict_lines::warnings(report));
    lines
}

/// The mark is indented too: only dom0's own lines begin in the first column.
fn lines_of(change: &Change) -> Vec<Line> {
    let style = match change.kind {
        ChangeKind::Remove | ChangeKind::Failed => Style::Red,
        _ if change.is_sensitive => Style::Yellow,
        ChangeKind::Unknown => Style::Yellow,
        ChangeKind::Add => Style::Green,
        ChangeKind::Modify | ChangeKind::Run => Style::Cyan,
    };
    let mark = if change.is_sensitive { '!' } else { ' ' };
    let details = change.details.iter().map(|line| {
        let style = match line.as_str().as_bytes().first() {
            Some(b'+') => Style::Green,
            Some(b'-') => Style::Red,
            _ => Style::Plain,
        };
        Line::new(style, format!("       {line}"))
    });
    let first = Line::new(style, format!(" {mark} {change}"));
    [first].into_iter().chain(details).collect()
}

pub fn count(reports: &[QubeReport], is_wanted: impl Fn(&Change) -> bool) -> usize {
    let changes = reports.iter().flat_map(|report| &report.changes);
    changes.filter(|change| is_wanted(change)).count()
}

fn machines(count: usize) -> String {
    format!("{count} machine{}", if count == 1 { "" } else { "s" })
}

/// `None` if nothing changes and nothing has failed.
pub fn totals(reports: &[QubeReport], is_plan: bool) -> Option<Line> {
    let is_dry = is_plan || reports.iter().all(|report| report.is_dry_run);
    let verbs = match is_dry {
        true => [
            "to add",
            "to change",
            "to remove",
            "to run",
            "unknown",
            "failing",
        ],
        false => ["added", "changed", "removed", "run", "unknown", "failed"],
    };
    let counts = ChangeKind::ALL.map(|kind| count(reports, |change| change.kind == kind));
    let parts = counts.iter().zip(verbs).filter(|(count, _)| **count > 0);
    let mut parts = Vec::from_iter(parts.map(|(count, verb)| format!("{count} {verb}")));
    let sensitive = count(reports, |change| change.is_sensitive);
    parts.extend((sensitive > 0).then(|| format!("{sensitive} marked !")));
    let unfinished = reports
        .iter()
        .filter(|report| !MachineVerdict::of(report).is_done());
    let unfinished = unfinished.count();
    parts.extend((unfinished > 0).then(|| format!("ERROR on {}", machines(unfinished))));
    let style = if unfinished > 0 {
        Style::Red
    } else {
        Style::Plain
    };
    let label = if is_dry { "Plan" } else { "Applied" };
    (!parts.is_empty()).then(|| Line::new(style, format!("{label}: {}", parts.join(", "))))
}
