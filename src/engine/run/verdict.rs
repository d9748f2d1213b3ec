//! Whether a state runs, given how the states that it depends on turned out.

use super::graph::RequisiteKind;
use super::record::Record;
use crate::engine::Status;

/// How the states of one group turned out.
#[derive(Default)]
pub struct Tally {
    pub failed: Vec<usize>,
    /// Those that changed something, or would, and did not fail.
    pub changed: Vec<usize>,
    size: usize,
    succeeded: usize,
    would_change: usize,
    /// Those that were called and did not fail.
    passed: usize,
}

impl Tally {
    pub fn count(&mut self, state: usize, record: &Record) {
        self.size += 1;
        match record.outcome.status {
            Status::Failed => return self.failed.push(state),
            Status::Succeeded => self.succeeded += 1,
            Status::WouldChange => self.would_change += 1,
        }
        self.passed += usize::from(record.ran);
        if !record.outcome.changes.is_empty() {
            self.changed.push(state);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Run,
    /// Run, and react to `watch` if that changes nothing.
    RunAndReact,
    RequisiteFailed,
    NothingWillChange,
    NothingFailed,
    NothingChanged,
}

/// Salt's rules, including which requisite wins when they disagree.
pub fn decide(tallies: &[(RequisiteKind, &Tally)]) -> Verdict {
    let any = |kinds: &[RequisiteKind], test: fn(&Tally) -> bool| {
        tallies
            .iter()
            .any(|(kind, tally)| kinds.contains(kind) && test(tally))
    };
    let failed = |tally: &Tally| !tally.failed.is_empty();
    let changed = |tally: &Tally| !tally.changed.is_empty();
    let succeeded = |tally: &Tally| tally.succeeded > 0;
    let none_passed = |kind| any(&[kind], failed) && !any(&[kind], |tally| tally.passed > 0);
    let all_succeeded =
        |kind| any(&[kind], succeeded) && !any(&[kind], |tally| tally.succeeded < tally.size);

    if any(
        &[
            RequisiteKind::Require,
            RequisiteKind::Watch,
            RequisiteKind::Prereq,
            RequisiteKind::Prerequired,
        ],
        failed,
    ) || none_passed(RequisiteKind::RequireAny)
        || none_passed(RequisiteKind::WatchAny)
    {
        return Verdict::RequisiteFailed;
    }
    if any(&[RequisiteKind::Prereq], succeeded) {
        let is_needed = any(&[RequisiteKind::Prereq], |tally| tally.would_change > 0);
        return if is_needed {
            Verdict::Run
        } else {
            Verdict::NothingWillChange
        };
    }
    let onchanges = [RequisiteKind::OnChanges, RequisiteKind::OnChangesAny];
    let is_triggered = any(&onchanges, changed);
    let nothing_failed = all_succeeded(RequisiteKind::OnFail)
        || all_succeeded(RequisiteKind::OnFailAny)
        || any(&[RequisiteKind::OnFailAll], succeeded);
    if nothing_failed && !is_triggered {
        Verdict::NothingFailed
    } else if any(&onchanges, |tally| tally.size > 0) && !is_triggered {
        Verdict::NothingChanged
    } else if any(&[RequisiteKind::Watch, RequisiteKind::WatchAny], changed) {
        Verdict::RunAndReact
    } else if nothing_failed {
        Verdict::NothingFailed
    } else {
        Verdict::Run
    }
}
