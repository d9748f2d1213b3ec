//! `qubesctl check [SLS]...`, and the same check before `apply`.

mod hosts;
mod machines;
mod report;

use anyhow::Result;

use super::flags::{Flags, name_of};
use super::{console, document};
use crate::data::{Args, Map};
use crate::dispatch::Task;
use crate::dispatch::dom0::local::Tree;
use crate::engine::Fault;
use crate::engine::check::{AssignedSls, CheckAssignment, Checker, Named, Severity, sls_files};
use crate::output;
use crate::system::glob;
use crate::tree::Files;
use crate::tree::preflight::{self, TreeUse};
pub use machines::foreseeing;
use machines::{CheckedMachines, Occasion};
use report::CheckReport;

/// The arguments of a run that decide what is compiled.
const KEYWORDS: [&str; 4] = ["saltenv", "pillarenv", "pillar", "exclude"];

/// Exits with 1 if a run would fail.
pub fn run(tree: &Tree, flags: &Flags) -> Result<u8> {
    run_on(tree, flags, &[])
}

/// With `hosts`, these of a roster are checked in place of dom0 and the qubes.
pub fn run_on(tree: &Tree, flags: &Flags, hosts: &[(String, Map)]) -> Result<u8> {
    let words = flags.arguments().iter().cloned();
    let (keywords, patterns): (Vec<_>, Vec<_>) = words.partition(|word| word.contains('='));
    if let Some(word) = keywords
        .iter()
        .find(|word| !KEYWORDS.contains(&name_of(word)))
    {
        let (name, known) = (name_of(word), KEYWORDS.join("=, "));
        return document::usage_error(&format!("check has no option '{name}'; it takes {known}="));
    }
    let task = Task::new("state.apply", Args::from_words(&keywords), &tree.config)?;
    task.check_environment(&tree.states)?;
    let mut assignment = assignment_of(tree, &task);
    if !patterns.is_empty() {
        assignment.sls = AssignedSls::EachAlone(named_sls(tree, &patterns, &assignment.saltenv)?);
    }
    let report = examine(tree, flags, &assignment, Occasion::Check, hosts)?;
    let lines = match flags.salt.out.as_deref() {
        Some(outputter) => {
            output::format_value(outputter, "local", &report.to_value(), &tree.config.opts)?
        }
        None => report.to_lines(),
    };
    document::deliver(flags, &lines)?;
    Ok(report.of(Severity::Fault).next().is_some().into())
}

fn assignment_of(tree: &Tree, task: &Task) -> CheckAssignment {
    let request = task.pillar_request(&tree.config);
    CheckAssignment {
        saltenv: task.keyword_text("saltenv"),
        pillar: (request.pillarenv.is_some() || !request.overrides.is_empty()).then_some(request),
        ..CheckAssignment::of_run(task.named_sls(), task.args.keyword.get("exclude"))
    }
}

/// Prints only the faults, and returns whether there are none.
pub fn before_apply(tree: &Tree, flags: &Flags, task: &Task) -> Result<bool> {
    before_apply_on(tree, flags, task, &[])
}

pub fn before_apply_on(
    tree: &Tree,
    flags: &Flags,
    task: &Task,
    hosts: &[(String, Map)],
) -> Result<bool> {
    let assignment = assignment_of(tree, task);
    let mut report = examine(tree, flags, &assignment, Occasion::Apply, hosts)?;
    report
        .findings
        .retain(|finding| finding.severity == Severity::Fault);
    if !report.findings.is_empty() {
        (report.to_lines().iter()).for_each(|line| console::print_error(&line.text));
        console::complain("the tree has faults, so nothing was changed");
    }
    Ok(report.findings.is_empty())
}

fn examine(
    tree: &Tree,
    flags: &Flags,
    assignment: &CheckAssignment,
    occasion: Occasion,
    hosts: &[(String, Map)],
) -> Result<CheckReport> {
    let tree = &tree.at_a_glance();
    let mut checker = Checker::default();
    checker.keeps_to_certain = occasion == Occasion::Apply;
    let mut findings = preflight::inspect(&tree.config);
    if occasion == Occasion::Check && findings.iter().all(|finding| !finding.is_fatal) {
        findings.extend(preflight::misnamed::sls_files(&tree.config)?);
    }
    let command = match assignment.is_highstate() {
        true => TreeUse::Highstate,
        false => TreeUse::NamedStates,
    };
    for finding in findings {
        let severity = if finding.stops(command) {
            Severity::Fault
        } else {
            Severity::Warning
        };
        checker
            .findings
            .add(severity, Fault::from_text(&finding.message), None);
    }
    let CheckedMachines { checker, names } = match hosts {
        [] => CheckedMachines::of(checker, tree, flags, assignment, occasion)?,
        _ => hosts::check(checker, tree, hosts, assignment),
    };
    let (checked, unchecked) = match occasion {
        Occasion::Check => checker.coverage(&tree.states)?,
        Occasion::Apply => (checker.files_rendered(), 0),
    };
    Ok(CheckReport {
        findings: checker.findings.into_sorted(),
        machines: names.into_iter().collect(),
        checked,
        unchecked: if assignment.is_highstate() {
            unchecked
        } else {
            0
        },
    })
}

/// A name or glob stands for its matches in every environment, or in the `only` one.
fn named_sls(tree: &Tree, patterns: &[String], only: &Option<String>) -> Result<Vec<Named>> {
    let environments = only
        .clone()
        .map_or_else(|| tree.states.environments(), |name| vec![name]);
    let mut names = Vec::new();
    for pattern in patterns.iter().flat_map(|word| word.split(',')) {
        let before = names.len();
        let named = |saltenv: &str, name| Named {
            saltenv: saltenv.to_owned(),
            name,
            is_from_glob: glob::has_wildcard(pattern),
        };
        for saltenv in &environments {
            let found = sls_files(&tree.states, saltenv, pattern)?.into_values();
            names.extend(found.map(|name| named(saltenv, name)));
        }
        if names.len() == before {
            names.push(named(only.as_deref().unwrap_or("base"), pattern.to_owned()));
        }
    }
    Ok(names)
}
