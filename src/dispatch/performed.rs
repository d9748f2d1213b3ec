//! What the result of a task means.

use super::{Phase, Task};
use crate::data::Value;
use crate::engine::{Answer, Execution, RunReport, Session, StateReport, Vacancy};
use crate::output::{Change, changes_of};
use crate::system::Mode;

/// How much of the end of a text a failure's cause quotes. The log has all of it.
const CAUSE_LINES: usize = 4;

/// A task that ran to its end, well or badly.
pub struct Performed {
    pub execution: Execution,
    /// Dry also where only the machine's pillar asked for that.
    pub mode: Mode,
    /// How many states changed something, or would have.
    pub changed: u32,
    /// A highstate had no state to run. That is a failure only where no qube was chosen.
    pub has_nothing_to_do: bool,
    pub failure: Option<(Phase, String)>,
}

impl Performed {
    pub(super) fn of(task: &Task, session: &Session, mut execution: Execution) -> Self {
        if let Answer::Value(value) = &execution.answer {
            let says_false = |key| value.get(key).is_some_and(|flag| !flag.is_true());
            if execution.retcode == 0 && (says_false("result") || says_false("success")) {
                execution.retcode = 1;
            }
        }
        let report = execution.answer.report();
        let changed = report.map_or(0, |report| report.changed().count());
        Self {
            mode: report.map_or(session.mode(), |report| report.mode),
            changed: u32::try_from(changed).unwrap_or(u32::MAX),
            has_nothing_to_do: task.is_highstate()
                && report.is_some_and(|report| report.vacancy.is_some())
                && task.check_environment(session.files()).is_ok(),
            failure: (execution.retcode != 0).then(|| failure(task, &execution)),
            execution,
        }
    }

    pub fn changes(&self) -> Vec<Change> {
        changes_of(&self.execution.answer)
    }

    pub fn has_matched_no_top(&self) -> bool {
        let report = self.execution.answer.report();
        report.is_some_and(|report| report.vacancy == Some(Vacancy::NoTopMatches))
    }
}

fn failure(task: &Task, execution: &Execution) -> (Phase, String) {
    let cause = match &execution.answer {
        Answer::NotRun(errors) | Answer::NotShown(errors) => {
            return (Phase::Render, errors.first().cloned().unwrap_or_default());
        }
        Answer::States(report) => failed_states(report),
        Answer::Value(_) => None,
    };
    let by_code = || format!("{} failed with code {}", task.function, execution.retcode);
    (Phase::Apply, cause.unwrap_or_else(by_code))
}

fn failed_states(report: &RunReport) -> Option<String> {
    let first = report.failed().next()?;
    let id = match report.vacancy {
        Some(_) => first.reported_name().to_text(),
        None => first.id.as_str().into(),
    };
    Some(format!(
        "{} of {} states failed; the first is '{id}': {}",
        report.failed().count(),
        report.states.len(),
        why_failed(first),
    ))
}

/// The first line of a state's comment, and then what names the cause: the end of the comment, where
/// a package manager's error stands, and a command's exit code and last errors. Last comes the
/// state's place, unless the comment has one of its own.
fn why_failed(state: &StateReport) -> String {
    let lines_of = |text: &str| -> Vec<String> {
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        lines.map(str::to_owned).collect()
    };
    let keep_end = |lines: &mut Vec<String>, start: usize| {
        let end = lines.len().saturating_sub(CAUSE_LINES);
        if start < end {
            lines.splice(start..end, ["...".to_owned()]);
        }
    };
    let mut lines = lines_of(&state.outcome.comment);
    keep_end(&mut lines, 1);
    let has_place = lines.iter().any(|line| line.starts_with("at /"));
    let changes = &state.outcome.changes;
    let retcode = changes.get("retcode").and_then(Value::as_int);
    if let Some(code) = retcode.filter(|code| *code != 0) {
        lines.push(format!("it exited with {code}"));
        let start = lines.len();
        lines.extend(
            changes
                .get("stderr")
                .into_iter()
                .flat_map(|text| lines_of(&text.to_text())),
        );
        keep_end(&mut lines, start);
    }
    let place = state.place.location().filter(|_| !has_place);
    lines.extend(place.map(|place| format!("at {place}")));
    lines.join("\n")
}
