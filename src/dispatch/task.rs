//! The command to run, and what its result means. dom0 and controllers share it.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::Phase;
use crate::data::spelling::nearest;
use crate::data::{Args, Map, Value};
use crate::engine::{Execution, Session, Status};
use crate::modules::state::{NO_STATES_TAG, NO_TOP_MATCH};
use crate::output::{self, Line};
use crate::tree::Files;

/// How much of the end of a text a failure's cause quotes. The log has all of it.
const CAUSE_LINES: usize = 4;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub function: String,
    pub args: Args,
    /// `--out`
    pub outputter: Option<String>,
}

/// A task that ran to its end, well or badly.
pub struct Performed {
    pub execution: Execution,
    /// How many states changed something, or would have.
    pub changed: u32,
    /// A highstate had no state to run. That is a failure only where no qube was chosen.
    pub has_nothing_to_do: bool,
    pub failure: Option<(Phase, String)>,
}

impl Performed {
    pub fn has_matched_no_top(&self) -> bool {
        let result = self.execution.value.get(NO_STATES_TAG);
        result.and_then(|result| result.get("comment")?.as_str()) == Some(NO_TOP_MATCH)
    }
}

impl Task {
    /// Whether the top files decide what runs.
    pub fn is_highstate(&self) -> bool {
        let names_sls = self
            .args
            .positional
            .first()
            .or(self.args.keyword.get("mods"))
            .is_some_and(Value::is_true);
        self.function == "state.highstate" || (self.function == "state.apply" && !names_sls)
    }

    pub fn is_dry_run(&self) -> bool {
        let test = self.args.keyword.get("test").or(self.test_by_position());
        self.function == "state.test"
            || test.is_some_and(|test| !matches!(test, Value::Null | Value::Bool(false)))
    }

    /// As in Salt, `state.sls a b` is a dry run of `a`, which is hardly what was meant.
    pub fn test_by_position(&self) -> Option<&Value> {
        match self.function.as_str() {
            "state.highstate" => self.args.positional.first(),
            "state.sls" => self.args.positional.get(1),
            _ => None,
        }
    }

    /// A keyword such as `tset`, which Salt ignores, so that the run is a real one.
    pub fn misspelt_test(&self) -> Option<String> {
        const APPLYING: [&str; 3] = ["state.apply", "state.highstate", "state.sls"];
        let mut keywords = self.args.keyword.keys().map(Value::to_string);
        keywords
            .find(|keyword| nearest(keyword, ["test"]).is_some())
            .filter(|_| APPLYING.contains(&self.function.as_str()) && !self.is_dry_run())
    }

    /// A misspelt `saltenv=` matches nothing either, and must not pass for having nothing to do.
    pub fn check_environment(&self, files: &dyn Files) -> Result<()> {
        match self.keyword_text("saltenv") {
            Some(name)
                if !files.environments().contains(&name) && files.list(&name, "")?.is_empty() =>
            {
                bail!("there is no environment '{name}'")
            }
            _ => Ok(()),
        }
    }

    /// Only states are rendered before something is applied.
    pub fn first_phase(&self) -> Phase {
        if self.function.starts_with("state.") {
            Phase::Render
        } else {
            Phase::Apply
        }
    }

    pub fn keyword_text(&self, name: &str) -> Option<String> {
        self.args
            .keyword
            .get(name)
            .filter(|value| !value.is_null())
            .map(Value::to_string)
    }

    pub fn perform(&self, session: &Session) -> Result<Performed> {
        let mut execution = session.execute(&self.function, self.args.clone())?;
        let says_false = |key| execution.value.get(key).is_some_and(|flag| !flag.is_true());
        if execution.retcode == 0 && (says_false("result") || says_false("success")) {
            execution.retcode = 1;
        }
        let changes = |state: &&Value| {
            state.get("changes").is_some_and(Value::is_true)
                || Status::WouldChange.is_result_of(state)
        };
        Ok(Performed {
            changed: u32::try_from(states(&execution).filter(changes).count()).unwrap_or(u32::MAX),
            has_nothing_to_do: self.is_highstate()
                && execution.value.get(NO_STATES_TAG).is_some()
                && self.check_environment(session.files()).is_ok(),
            failure: (execution.retcode != 0).then(|| self.failure(&execution)),
            execution,
        })
    }

    pub fn format(&self, host: &str, execution: &Execution, opts: &Map) -> Result<Vec<Line>> {
        let usual = if execution.is_state_run {
            "highstate"
        } else {
            "nested"
        };
        let configured = opts.get("output").and_then(Value::as_str);
        // As in Salt, `highstate`, which a stock dom0 configures, leaves the choice to the function.
        let chosen = self.outputter.as_deref().or(configured);
        let outputter = chosen.filter(|name| *name != "highstate").unwrap_or(usual);
        output::format(outputter, host, &execution.value, opts)
    }

    fn failure(&self, execution: &Execution) -> (Phase, String) {
        if self.first_phase() == Phase::Render
            && let Some([first_error, ..]) = execution.value.as_list()
        {
            return (Phase::Render, first_error.to_string());
        }
        let has_failed = |state: &&Value| Status::Failed.is_result_of(state);
        let failed: Vec<_> = states(execution).filter(has_failed).collect();
        let cause = match failed.first() {
            Some(first) => format!(
                "{} of {} states failed; the first is '{}': {}",
                failed.len(),
                states(execution).count(),
                first
                    .get("__id__")
                    .or(first.get("name"))
                    .unwrap_or(&Value::Null),
                why_failed(first, execution.place_of_failure.as_deref()),
            ),
            None => format!("{} failed with code {}", self.function, execution.retcode),
        };
        (Phase::Apply, cause)
    }
}

fn states(execution: &Execution) -> impl Iterator<Item = &Value> {
    let results = execution.value.as_map().filter(|_| execution.is_state_run);
    results.into_iter().flat_map(Map::values)
}

/// The first line of a state's comment, and then what names the cause: the end of the comment, where
/// a package manager's error stands, and a command's exit code and last errors. Last comes the
/// state's place, unless the comment has one of its own.
fn why_failed(state: &Value, place: Option<&str>) -> String {
    let lines_of = |text: Option<&Value>| -> Vec<String> {
        let text = text.map(Value::to_string).unwrap_or_default();
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        lines.map(str::to_owned).collect()
    };
    let keep_end = |lines: &mut Vec<String>, start: usize| {
        let end = lines.len().saturating_sub(CAUSE_LINES);
        if start < end {
            lines.splice(start..end, ["...".to_owned()]);
        }
    };
    let mut lines = lines_of(state.get("comment"));
    keep_end(&mut lines, 1);
    let place = place.filter(|_| !lines.iter().any(|line| line.starts_with("at /")));
    let change = |key| state.get("changes")?.get(key);
    if let Some(code) = change("retcode")
        .and_then(Value::as_int)
        .filter(|code| *code != 0)
    {
        lines.push(format!("it exited with {code}"));
        let start = lines.len();
        lines.extend(lines_of(change("stderr")));
        keep_end(&mut lines, start);
    }
    lines.extend(place.map(|place| format!("at {place}")));
    lines.join("\n")
}
