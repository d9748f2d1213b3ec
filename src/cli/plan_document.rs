//! `plan --out json`, and the same for `apply`: one document for all machines.
//!
//! dom0 builds it from checked frames. It parses no JSON that a qube made.

use serde_json::{Value, json};

use super::summary::{MachineVerdict, Outcomes};
use super::{events, history, short_plan, verdict_lines};
use crate::data::SafeText;
use crate::dispatch::dom0::{Ending, QubeReport, RootNews};
use crate::output::{Change, ChangeKind};

/// Raised when a field changes its meaning or goes.
const VERSION: u32 = 1;

pub fn of(reports: &[QubeReport], outcomes: &Outcomes, exit_code: u8) -> Value {
    let total = |kind: ChangeKind| {
        let count = short_plan::count(reports, |change| change.kind == kind);
        (kind.name(), count)
    };
    json!({
        "version": VERSION,
        "run": history::run_id(),
        "exit_code": exit_code,
        "totals": Value::from_iter(ChangeKind::ALL.map(total)),
        "machines": Value::from_iter(reports.iter().map(machine)),
        "need_restart": outcomes.with_root_news(RootNews::NeedsRestart),
        "wait_to_move": outcomes.with_root_news(RootNews::WaitsToMove),
    })
}

fn machine(report: &QubeReport) -> Value {
    let reason = match &report.ending {
        Ending::Skipped(reason) => Some(reason.to_string()),
        Ending::NotFound => Some("vm not found".to_owned()),
        Ending::HeldBack { by } => Some(format!("{by} failed")),
        Ending::Succeeded | Ending::Failed(_) | Ending::Cancelled => None,
    };
    json!({
        "name": report.qube,
        "verdict": MachineVerdict::of(report),
        "reason": reason,
        "step": report.step,
        "exists": !report.is_unseen && !matches!(report.ending, Ending::NotFound),
        "failures": events::failures_as_json(verdict_lines::failures(&report.ending)),
        "warnings": Value::from_iter(report.warnings.iter().map(ToString::to_string)),
        "changes": Value::from_iter(report.changes.iter().map(change)),
    })
}

fn change(change: &Change) -> Value {
    json!({
        "action": change.kind.name(),
        "sensitive": change.is_sensitive,
        "summary": change.summary.as_str(),
        "details": Value::from_iter(change.details.iter().map(SafeText::as_str)),
        "state": change.state.as_str(),
        "function": change.function.as_str(),
        "place": change.place.as_str(),
    })
}
