//! How a run ended for each qube, and the summary that people see of it.

use anyhow::Result;

use crate::dispatch::dom0::{Ending, QubeReport, bases_of};
use crate::output::{Line, Style};
use crate::qubes::{Admin, Power};

const WIDTH: usize = 79;
const LABEL_WIDTH: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Changed,
    Unchanged,
    Skipped,
    Failed,
    Cancelled,
}

#[derive(Default)]
pub struct Outcomes {
    verdicts: Vec<(String, Verdict)>,
    exit_code: u8,
}

impl Outcomes {
    pub fn add(&mut self, report: &QubeReport) {
        let verdict = match report.ending {
            Ending::Succeeded if report.changed > 0 => Verdict::Changed,
            Ending::Succeeded => Verdict::Unchanged,
            Ending::Skipped(_) => Verdict::Skipped,
            Ending::Failed(_) | Ending::NotFound => Verdict::Failed,
            Ending::Cancelled | Ending::HeldBack { .. } => Verdict::Cancelled,
        };
        self.verdicts.push((report.qube.clone(), verdict));
        self.exit_code = self.exit_code.max(report.ending.exit_code());
    }

    pub fn exit_code(&self) -> u8 {
        self.exit_code
    }

    pub fn has_changes(&self) -> bool {
        !self.with(Verdict::Changed).is_empty()
    }

    /// Sorted by name.
    pub fn with(&self, verdict: Verdict) -> Vec<String> {
        let mut qubes: Vec<_> = self
            .verdicts
            .iter()
            .filter(|(_, its)| *its == verdict)
            .map(|(qube, _)| qube.clone())
            .collect();
        qubes.sort();
        qubes
    }

    pub fn summary(&self, admin: &Admin, is_dry_run: bool) -> Vec<Line> {
        let changed = self.with(Verdict::Changed);
        // The summary is only a courtesy, so it does without this row if qubesd is gone.
        let stale = if is_dry_run {
            Vec::new()
        } else {
            running_on(admin, &changed).unwrap_or_default()
        };
        let rows = [
            (
                if is_dry_run {
                    "Would change"
                } else {
                    "Changed"
                },
                Style::Cyan,
                changed,
            ),
            ("Unchanged", Style::Green, self.with(Verdict::Unchanged)),
            ("Skipped", Style::Plain, self.with(Verdict::Skipped)),
            ("Cancelled", Style::Yellow, self.with(Verdict::Cancelled)),
            ("Failed", Style::Red, self.with(Verdict::Failed)),
            ("Need restart", Style::Yellow, stale),
        ];
        let mut lines = vec![Line {
            style: Style::Plain,
            text: String::new(),
        }];
        for (label, style, qubes) in rows {
            lines.extend(
                wrapped(&format!("{label} {}", qubes.len()), &qubes)
                    .map(|text| Line { style, text }),
            );
        }
        lines
    }
}

/// The running qubes that see a change to one of `templates` only after a restart.
fn running_on(admin: &Admin, templates: &[String]) -> Result<Vec<String>> {
    let mut stale = Vec::new();
    let all = if templates.is_empty() {
        Vec::new()
    } else {
        admin.list()?
    };
    let is_changed = |base: &String| {
        templates.contains(base)
            && all
                .iter()
                .any(|qube| qube.name == *base && qube.class == "TemplateVM")
    };
    for qube in all.iter().filter(|qube| qube.state == Power::Running) {
        if bases_of(admin, qube, &all)?.iter().any(is_changed) {
            stale.push(qube.name.clone());
        }
    }
    Ok(stale)
}

fn wrapped(label: &str, qubes: &[String]) -> impl Iterator<Item = String> + use<> {
    let mut lines: Vec<String> = Vec::new();
    for qube in qubes {
        match lines.last_mut() {
            Some(line) if line.len() + qube.len() < WIDTH => line.extend([" ", qube]),
            Some(_) => lines.push(format!("{:LABEL_WIDTH$} {qube}", "")),
            None => lines.push(format!("{label:LABEL_WIDTH$} {qube}")),
        }
    }
    lines.into_iter()
}
