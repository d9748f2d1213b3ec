//! `qubesctl history [ID]`

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::command_line::Breadth;
use super::record::{MachineRecord, RunRecord, Starter};
use super::store;
use crate::cli::commands::{Subcommand, no_flags};
use crate::cli::flags::Flags;
use crate::cli::{document, summary};
use crate::output::{Line, Style};
use crate::qubes::{DOM0, is_qube_name};
use crate::system::{clock, glob};

pub const COMMAND: Subcommand = Subcommand {
    form: "history [ID]",
    summary: "List past runs, or show what one of them changed",
    flags: no_flags,
    run: |_, flags, _| run(flags),
};

fn run(flags: &Flags) -> Result<u8> {
    let selection = flags.selection();
    let only_targets = selection.classes.is_empty()
        && selection.tags.is_empty()
        && selection.based_on.is_empty()
        && selection.exclude.is_empty();
    if flags.arguments().len() > 1 || !only_targets {
        return document::usage_error("the form is `qubesctl history [--targets NAMES] [ID]`");
    }
    let mut runs = store::read_all()?;
    runs.retain(|run| run.header.command.breadth() != Breadth::Look);
    if let [id] = flags.arguments() {
        runs = vec![take(runs, id)?];
    }
    if !selection.targets.is_empty() {
        // By name alone: the qube may be long gone.
        let is_chosen = |name: &str| (selection.targets.iter()).any(|its| glob::matches(its, name));
        for run in &mut runs {
            run.verdicts.retain_mut(|its| {
                is_chosen(&its.machine) || (its.machine == DOM0 && keep_those_of(its, &is_chosen))
            });
            run.planned.retain(|name| is_chosen(name));
        }
        runs.retain(|run| !run.verdicts.is_empty() || !run.planned.is_empty());
    }
    let shows_changes = !flags.arguments().is_empty() || !selection.targets.is_empty();
    let as_lines = || {
        let blocks = Vec::from_iter(runs.iter().map(|run| lines_of(run, shows_changes)));
        match blocks.is_empty() {
            true => vec![Line::new(Style::Plain, "There is no such run on record.")],
            false => blocks.join(&Line::new(Style::Plain, "")),
        }
    };
    let as_json = || json!({ "version": 1, "runs": Vec::from_iter(runs.iter().map(json_of)) });
    document::print(flags, as_lines, as_json)
}

/// Narrows dom0's record to what it did to some qubes. Returns whether it did anything to them.
fn keep_those_of(dom0: &mut MachineRecord, is_chosen: &dyn Fn(&str) -> bool) -> bool {
    // As in `~ work netvm: a -> b`, `+ qube work (AppVM)` and `> in work: true`.
    let is_of_chosen = |change: &String| match Vec::from_iter(change.split(' '))[..] {
        [_, "qube" | "template" | "in", qube, ..] | ["+" | "-" | "~", qube, _, ..] => {
            is_qube_name(qube.trim_end_matches(':')) && is_chosen(qube.trim_end_matches(':'))
        }
        _ => false,
    };
    dom0.changes.retain(is_of_chosen);
    dom0.warnings.clear();
    !dom0.changes.is_empty()
}

fn take(mut runs: Vec<RunRecord>, id: &str) -> Result<RunRecord> {
    if id != "last" {
        runs.retain(|run| run.header.id.starts_with(id));
        if runs.len() > 1 {
            bail!("the IDs of {} runs begin with '{id}'", runs.len());
        }
    }
    match runs.pop() {
        Some(run) => Ok(run),
        None => bail!("there is no run '{id}'; `qubesctl history` lists them"),
    }
}

fn lines_of(run: &RunRecord, shows_changes: bool) -> Vec<Line> {
    let header = &run.header;
    let (style, result) = match run.end {
        Some(end) if end.exit_code == 0 => (Style::Green, "ok".to_owned()),
        Some(end) => (Style::Red, format!("exit code {}", end.exit_code)),
        None => (Style::Yellow, state_of(run).to_owned()),
    };
    let mut title = format!("{}  {}  {result}", header.id, time(header.began_ms));
    if let Some(tree) = &header.tree {
        title += &format!("  tree {}", tree.digest);
        for commit in tree.commits.values() {
            title += &format!("  git {commit:.7}");
        }
    }
    let remark = match (header.starter, &header.retry_of) {
        (Starter::AnotherRun, _) => "  (started by a state)".to_owned(),
        (_, Some(first)) => format!("  (retries {first})"),
        _ => String::new(),
    };
    let mut lines = vec![
        Line::new(style, title),
        Line::new(Style::Plain, format!("  {}{remark}", header.command)),
    ];
    if shows_changes {
        lines.extend(run.verdicts.iter().flat_map(details_of));
    } else {
        let verdicts = (run.verdicts.iter()).map(|its| (its.machine.as_str(), its.verdict));
        lines.extend(summary::verdict_rows("  ", verdicts));
    }
    let row = summary::row("  ", "No verdict", Style::Yellow, without_verdict(run));
    lines.extend(row);
    lines
}

fn details_of(record: &MachineRecord) -> Vec<Line> {
    let step = record.step.as_ref().map(|step| format!(" in step {step}"));
    let (name, style) = (record.verdict.name(), record.verdict.style());
    let title = format!("  {}: {name}{}", record.machine, step.unwrap_or_default());
    let mut lines = vec![Line::new(style, title)];
    let mut add = |style, text: &str| lines.push(Line::new(style, format!("    {text}")));
    (record.changes.iter()).for_each(|change| add(Style::Plain, change));
    if record.changed > 0 && (record.changes.is_empty() || record.is_cut) {
        let text = format!("{} states changed; not all are on record", record.changed);
        add(Style::Plain, &text);
    }
    record.cause.iter().for_each(|line| add(style, line));
    (record.warnings.iter()).for_each(|text| add(Style::Yellow, &format!("warning: {text}")));
    lines
}

fn json_of(run: &RunRecord) -> Value {
    let header = &run.header;
    json!({
        "id": header.id,
        "time": exact_time(header.began_ms),
        "command": header.command.to_string(),
        "started_by": header.starter,
        "retry_of": header.retry_of,
        "tree": header.tree,
        "state": state_of(run),
        "exit_code": run.end.map(|end| end.exit_code),
        "machines": run.verdicts,
        "without_verdict": without_verdict(run),
    })
}

fn state_of(run: &RunRecord) -> &'static str {
    match run.end {
        Some(_) => "ended",
        None if run.is_running => "running",
        None => "killed",
    }
}

fn without_verdict(run: &RunRecord) -> Vec<&str> {
    let planned = run.planned.iter().map(String::as_str);
    (planned.filter(|name| run.verdicts.iter().all(|its| its.machine != *name))).collect()
}

pub fn time(milliseconds: i64) -> String {
    let time = Timestamp::from_millisecond(milliseconds).unwrap_or_default();
    let local = clock::local_zone().to_datetime(time);
    local.strftime("%F %H:%M").to_string()
}

pub fn exact_time(milliseconds: i64) -> String {
    let time = Timestamp::from_millisecond(milliseconds).unwrap_or_default();
    format!("{time:.3}")
}
