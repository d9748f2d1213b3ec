//! How a run ended for each machine, and the summary that people see of it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::dispatch::dom0::{Ending, QubeReport, RootNews, bases_of};
use crate::output::{Line, Style};
use crate::qubes::{Admin, Power};

const WIDTH: usize = 79;
const LABEL_WIDTH: usize = 16;

/// From the mildest to the gravest. The history stores these names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MachineVerdict {
    Skipped,
    Unchanged,
    WouldChange,
    Changed,
    Cancelled,
    HeldBack,
    Failed,
}

impl MachineVerdict {
    pub fn of(report: &QubeReport) -> Self {
        match report.ending {
            Ending::Succeeded if report.changed > 0 && report.is_dry_run => Self::WouldChange,
            Ending::Succeeded if report.changed > 0 => Self::Changed,
            Ending::Succeeded => Self::Unchanged,
            Ending::Skipped(_) => Self::Skipped,
            Ending::Failed(_) | Ending::NotFound => Self::Failed,
            Ending::Cancelled => Self::Cancelled,
            Ending::HeldBack { .. } => Self::HeldBack,
        }
    }

    /// Nothing is left to retry.
    pub fn is_done(self) -> bool {
        self <= Self::Changed
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Skipped => "skipped",
            Self::Unchanged => "unchanged",
            Self::WouldChange => "would change",
            Self::Changed => "changed",
            Self::Cancelled => "cancelled",
            Self::HeldBack => "held back",
            Self::Failed => "failed",
        }
    }

    pub fn style(self) -> Style {
        match self {
            Self::Skipped => Style::Plain,
            Self::Unchanged => Style::Green,
            Self::WouldChange | Self::Changed => Style::Cyan,
            Self::Cancelled | Self::HeldBack => Style::Yellow,
            Self::Failed => Style::Red,
        }
    }
}

#[derive(Default)]
pub struct Outcomes {
    /// Steps can reach a qube several times.
    verdicts: Vec<(String, MachineVerdict)>,
    warned: BTreeSet<String>,
    roots: Vec<(String, RootNews)>,
    exit_code: u8,
}

impl Outcomes {
    pub fn add(&mut self, report: &QubeReport) {
        let verdict = MachineVerdict::of(report);
        self.verdicts.push((report.qube.clone(), verdict));
        if !report.warnings.is_empty() {
            self.warned.insert(report.qube.clone());
        }
        // A step decides for itself whether a failure counts, and then fails in dom0.
        if report.step.is_none() {
            self.exit_code = self.exit_code.max(report.ending.exit_code());
        }
    }

    pub fn add_root_news(&mut self, qube: &str, news: RootNews) {
        if matches!(news, RootNews::Restarted | RootNews::Moved) {
            let is_outdated = |news| matches!(news, RootNews::NeedsRestart | RootNews::WaitsToMove);
            (self.roots).retain(|(other, old)| other != qube || !is_outdated(*old));
        }
        self.roots.push((qube.to_owned(), news));
    }

    pub fn exit_code(&self) -> u8 {
        self.exit_code
    }

    pub fn has_changes(&self) -> bool {
        let changed = [MachineVerdict::WouldChange, MachineVerdict::Changed];
        (self.verdicts.iter()).any(|(_, verdict)| changed.contains(verdict))
    }

    /// Sorted by name.
    pub fn with(&self, verdict: MachineVerdict) -> Vec<String> {
        let those = self.verdicts.iter().filter(|(_, its)| *its == verdict);
        Vec::from_iter(BTreeSet::from_iter(those.map(|(qube, _)| qube.clone())))
    }

    /// For the updater: the running qubes that see a changed template only after a restart.
    pub fn find_those_to_restart(&mut self, admin: &Admin) -> Result<()> {
        let (all, mut templates) = (admin.list()?, self.with(MachineVerdict::Changed));
        templates.retain(|name| {
            all.iter()
                .any(|its| its.name == *name && its.class == "TemplateVM")
        });
        for qube in all.iter().filter(|qube| qube.state == Power::Running) {
            if (bases_of(admin, qube, &all)?.iter()).any(|base| templates.contains(base)) {
                self.add_root_news(&qube.name, RootNews::NeedsRestart);
            }
        }
        Ok(())
    }

    pub fn summary(&self) -> Vec<Line> {
        let verdicts = self.verdicts.iter().map(|(qube, its)| (&**qube, *its));
        [verdict_rows("", verdicts), self.other_rows()].concat()
    }

    /// Under a short plan, which has named every machine with something to say.
    pub fn short_summary(&self) -> Vec<Line> {
        let gravest = gravest(self.verdicts.iter().map(|(qube, its)| (&**qube, *its)));
        let skipped = gravest
            .values()
            .filter(|its| **its == MachineVerdict::Skipped)
            .count();
        let is_listed =
            |verdict: MachineVerdict| verdict == MachineVerdict::Unchanged || !verdict.is_done();
        let mut lines = verdict_rows("", gravest.into_iter().filter(|(_, its)| is_listed(*its)));
        lines.extend((skipped > 0).then(|| Line::new(Style::Plain, format!("Skipped {skipped}"))));
        [lines, self.other_rows()].concat()
    }

    fn other_rows(&self) -> Vec<Line> {
        let warned = self.warned.iter().map(String::as_str).collect();
        let mut lines = row("", "Warnings", Style::Yellow, warned);
        lines.extend(self.root_row("Stale root", Style::Yellow, RootNews::Stale));
        lines.extend(self.root_row("Moved", Style::Cyan, RootNews::Moved));
        lines.extend(self.root_row("Restarted", Style::Cyan, RootNews::Restarted));
        lines.extend(self.left_to_do());
        lines
    }

    /// The rows that a pipe gets too.
    pub fn left_to_do(&self) -> Vec<Line> {
        let mut lines = self.root_row("Wait to move", Style::Yellow, RootNews::WaitsToMove);
        lines.extend(self.root_row("Need restart", Style::Yellow, RootNews::NeedsRestart));
        lines
    }

    pub fn with_root_news(&self, news: RootNews) -> Vec<&str> {
        let those = self.roots.iter().filter(|(_, its)| *its == news);
        Vec::from_iter(BTreeSet::from_iter(those.map(|(qube, _)| qube.as_str())))
    }

    fn root_row(&self, label: &str, style: Style, news: RootNews) -> Vec<Line> {
        row("", label, style, self.with_root_news(news))
    }
}

fn gravest<'a>(
    verdicts: impl Iterator<Item = (&'a str, MachineVerdict)>,
) -> BTreeMap<&'a str, MachineVerdict> {
    let mut gravest = BTreeMap::new();
    for (machine, verdict) in verdicts {
        let known = gravest.entry(machine).or_insert(verdict);
        *known = verdict.max(*known);
    }
    gravest
}

/// A machine stands in one row, that of its gravest verdict.
pub fn verdict_rows<'a>(
    indent: &str,
    verdicts: impl Iterator<Item = (&'a str, MachineVerdict)>,
) -> Vec<Line> {
    let gravest = gravest(verdicts);
    let rows = [
        ("Changed", MachineVerdict::Changed),
        ("Would change", MachineVerdict::WouldChange),
        ("Unchanged", MachineVerdict::Unchanged),
        ("Skipped", MachineVerdict::Skipped),
        ("Cancelled", MachineVerdict::Cancelled),
        ("Held back", MachineVerdict::HeldBack),
        ("Failed", MachineVerdict::Failed),
    ];
    let lines = rows.into_iter().flat_map(|(label, verdict)| {
        let those = gravest.iter().filter(|(_, its)| **its == verdict);
        let names = those.map(|(name, _)| *name).collect();
        row(indent, label, verdict.style(), names)
    });
    lines.collect()
}

/// `Failed 2   vault work`, wrapped; nothing if there are no names.
pub fn row(indent: &str, label: &str, style: Style, names: Vec<&str>) -> Vec<Line> {
    let label = format!("{label} {}", names.len());
    let mut lines: Vec<String> = Vec::new();
    for name in names {
        match lines.last_mut() {
            Some(line) if line.len() + name.len() < WIDTH => line.extend([" ", name]),
            Some(_) => lines.push(format!("{indent}{:LABEL_WIDTH$} {name}", "")),
            None => lines.push(format!("{indent}{label:LABEL_WIDTH$} {name}")),
        }
    }
    Vec::from_iter(lines.into_iter().map(|text| Line::new(style, text)))
}
