//! `status` for people, and for programs.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{HostStatus, MachineStatus, UndeclaredLeftover};
use crate::cli::history::exact_time;
use crate::cli::summary;
use crate::output::{Line, MadeThing, Style};

const WIDTH: usize = 79;

pub(super) fn lines(status: &HostStatus) -> Vec<Line> {
    // A qube that has no states, and never had, has nothing to put in the table.
    let (listed, others): (Vec<_>, Vec<_>) = (status.machines.iter())
        .partition(|it| it.has_states || it.last_run.is_some() || it.needs_restart);
    let width = listed.iter().map(|it| it.name.len()).fold(4, usize::max);
    let mut lines = Vec::new();
    if !listed.is_empty() {
        let heading = format!(
            "{:width$}  {:17}  {:9}  SINCE THEN",
            "QUBE", "LAST RUN", "VERDICT"
        );
        lines.push(Line::new(Style::Plain, heading));
    }
    lines.extend(listed.iter().flat_map(|machine| row(machine, width)));

    let names = |these: &mut dyn Iterator<Item = &MachineStatus>| {
        Vec::from_iter(these.map(|machine| machine.name.clone()))
    };
    let quiet = names(&mut others.into_iter().filter(|it| it.is_mentioned));
    let unmentioned = names(&mut status.machines.iter().filter(|it| !it.is_mentioned));
    let rows = [("No states", quiet), ("Not in tree", unmentioned)]
        .into_iter()
        .flat_map(|(label, names)| {
            summary::row(
                "",
                label,
                Style::Plain,
                names.iter().map(String::as_str).collect(),
            )
        });
    add_section(&mut lines, rows.collect());
    add_section(&mut lines, leftover_lines(&status.leftovers));
    if let Some(fault) = &status.fault {
        let text =
            format!("dom0's states have a fault, so what they declare is not known:\n{fault}");
        add_section(
            &mut lines,
            text.lines()
                .map(|line| Line::new(Style::Red, line))
                .collect(),
        );
    }
    lines
}

fn add_section(lines: &mut Vec<Line>, section: Vec<Line>) {
    if !lines.is_empty() && !section.is_empty() {
        lines.push(Line::new(Style::Plain, ""));
    }
    lines.extend(section);
}

fn row(machine: &MachineStatus, width: usize) -> Vec<Line> {
    let (run, verdict) = match &machine.last_run {
        Some(run) => (
            format!("{} {}", run.id, age(run.began_ms)),
            run.verdict.name(),
        ),
        None => ("none on record".to_owned(), ""),
    };
    let mut notes = Vec::new();
    let is_older = |id: &&String| machine.last_run.as_ref().is_none_or(|run| run.id != **id);
    notes.extend(
        (machine.failed_run.iter().filter(is_older)).map(|id| format!("left to do from run {id}")),
    );
    notes.extend(machine.change.clone());
    notes.extend(machine.needs_restart.then(|| "needs a restart".to_owned()));
    let style = match &machine.last_run {
        _ if machine.failed_run.is_some() => Style::Red,
        Some(run) if !run.verdict.is_done() => Style::Red,
        Some(_) if notes.is_empty() => Style::Green,
        _ => Style::Yellow,
    };
    if notes.is_empty() && machine.is_settled {
        notes.push("settled".to_owned());
    }
    let start = format!("{:width$}  {run:17}  {verdict:9}  ", machine.name);
    let mut lines = vec![start.clone() + notes.first().map_or("", String::as_str)];
    for note in notes.iter().skip(1) {
        match lines.last_mut() {
            Some(line) if line.len() + note.len() + 2 <= WIDTH => line.extend(["; ", note]),
            _ => lines.push(format!("{:1$}{note}", "", start.len())),
        }
    }
    lines
        .iter()
        .map(|text| Line::new(style, text.trim_end()))
        .collect()
}

fn age(then_ms: i64) -> String {
    match (Timestamp::now().as_millisecond() - then_ms) / 60_000 {
        ..1 => "just now".to_owned(),
        minutes @ ..100 => format!("{minutes}m ago"),
        minutes @ ..2880 => format!("{}h ago", minutes / 60),
        minutes => format!("{}d ago", minutes / 1440),
    }
}

/// Valid as an SLS, so that it can be pasted.
fn leftover_lines(leftovers: &[UndeclaredLeftover]) -> Vec<Line> {
    let heading =
        "The tree made these, and no longer declares them. These states would remove them:";
    let heading = heading
        .split_inclusive(". ")
        .map(|text| Line::new(Style::Yellow, text.trim_end()));
    let entries = leftovers.iter().flat_map(|leftover| {
        let (what, state) = describe(&leftover.thing);
        let remark = format!("  # {what}, made by {}", leftover.sls).replace('\n', "?");
        [remark, format!("  {state}")].map(|text| Line::new(Style::Plain, text))
    });
    heading
        .filter(|_| !leftovers.is_empty())
        .chain(entries)
        .collect()
}

pub(super) fn json(status: &HostStatus) -> Value {
    let machine = |machine: &MachineStatus| {
        let last_run = machine.last_run.as_ref().map(
            |run| json!({ "id": run.id, "time": exact_time(run.began_ms), "verdict": run.verdict }),
        );
        json!({
            "name": machine.name,
            "last_run": last_run,
            "changed_since": machine.change,
            "settled": machine.is_settled,
            "failed_run": machine.failed_run,
            "needs_restart": machine.needs_restart,
            "has_states": machine.has_states,
            "in_tree": machine.is_mentioned,
        })
    };
    let leftover = |leftover: &UndeclaredLeftover| {
        let mut fields = json!(leftover.thing);
        fields["sls"] = leftover.sls.as_str().into();
        fields["removed_by"] = describe(&leftover.thing).1.into();
        fields
    };
    json!({
        "version": 1,
        "machines": Value::from_iter(status.machines.iter().map(machine)),
        "leftovers": Value::from_iter(status.leftovers.iter().map(leftover)),
        "fault": status.fault,
    })
}

/// In words, and as the state that would remove it.
fn describe(thing: &MadeThing) -> (String, String) {
    // JSON's quoting is YAML's too.
    let quoted = |text: &str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_./-".contains(c);
        match text.chars().all(is_plain) && crate::data::parse_word(text).as_str() == Some(text) {
            true => text.to_owned(),
            false => serde_json::Value::from(text).to_string(),
        }
    };
    let with = |state: &str, qube: &str, verb: &str, name: &str| {
        let id = quoted(&format!("{qube}-without-{name}"));
        format!(
            "{id}: {{{state}: [name: {}, {verb}: [{}]]}}",
            quoted(qube),
            quoted(name)
        )
    };
    match thing {
        MadeThing::Qube { qube } => (
            format!("qube {qube}"),
            format!("{}: qvm.absent", quoted(qube)),
        ),
        MadeThing::Tag { qube, name } => (
            format!("tag {name} of {qube}"),
            with("qvm.tags", qube, "del", name),
        ),
        MadeThing::Feature { qube, name } => (
            format!("feature {name} of {qube}"),
            with("qvm.features", qube, "default", name),
        ),
        MadeThing::File { path } => (
            format!("file {path}"),
            format!("{}: file.absent", quoted(path)),
        ),
    }
}
