//! `qubesctl check [SLS]...`, and the same check before `apply`.

mod hosts;
mod machines;
mod report;

use anyhow::Result;

use super::console;
use super::flags::Flags;
use crate::data::Map;
use crate::dispatch::Task;
use crate::dispatch::dom0::local::Tree;
use crate::engine::Fault;
use crate::engine::check::{AssignedSls, CheckAssignment, Checker, Named, Severity, sls_files};
use crate::output;
use crate::system::glob;
use crate::tree::{Files, preflight};
pub use machines::foreseeing;
use machines::{CheckedMachines, Occasion};
use report::CheckReport;

/// Exits with 1 if a run would fail.
pub fn run(tree: &Tree, flags: &Flags) -> Result<u8> {
    run_on(tree, flags, &[])
}

/// With `hosts`, these of a roster are checked in place of dom0 and the qubes.
pub fn run_on(tree: &Tree, flags: &Flags, hosts: &[(String, Map)]) -> Result<u8> {
    let assignment = CheckAssignment::of(match flags.arguments() {
        [] => AssignedSls::ByTops(None),
        patterns => AssignedSls::EachAlone(named_sls(tree, patterns)?),
    });
    let report = examine(tree, flags, &assignment, Occasion::Check, hosts)?;
    let lines = match flags.salt.out.as_deref() {
        Some(outputter) => {
            output::format_value(outputter, "local", &report.to_value(), &tree.config.opts)?
                .into_iter()
                .map(|line| (line.style, line.text))
                .collect()
        }
        None => report.to_lines(),
    };
    console::print(flags.wants_color(), |page| {
        lines
            .iter()
            .for_each(|(style, text)| page.line(*style, &console::without_controls(text)));
    });
    Ok(report.of(Severity::Fault).next().is_some().into())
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
    let request = task.pillar_request(&tree.config);
    let assignment = CheckAssignment {
        saltenv: task.keyword_text("saltenv"),
        pillar: (request.pillarenv.is_some() || !request.overrides.is_empty()).then_some(request),
        ..CheckAssignment::of_run(task.named_sls(), task.args.keyword.get("exclude"))
    };
    let mut report = examine(tree, flags, &assignment, Occasion::Apply, hosts)?;
    report
        .findings
        .retain(|finding| finding.severity == Severity::Fault);
    if !report.findings.is_empty() {
        (report.to_lines().iter()).for_each(|(_, text)| console::print_error(text));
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
    let mut findings = preflight::inspect(&tree.config);
    if occasion == Occasion::Check && findings.iter().all(|finding| !finding.is_fatal) {
        findings.extend(preflight::misnamed::sls_files(&tree.config)?);
    }
    for finding in findings {
        let severity = if finding.is_fatal {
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

/// A name or glob stands for its matches in every environment.
fn named_sls(tree: &Tree, patterns: &[String]) -> Result<Vec<Named>> {
    let mut names = Vec::new();
    for pattern in patterns.iter().flat_map(|word| word.split(',')) {
        let before = names.len();
        let named = |saltenv: &str, name| Named {
            saltenv: saltenv.to_owned(),
            name,
            is_from_glob: glob::has_wildcard(pattern),
        };
        for saltenv in tree.states.environments() {
            let found = sls_files(&tree.states, &saltenv, pattern)?.into_values();
            names.extend(found.map(|name| named(&saltenv, name)));
        }
        if names.len() == before {
            names.push(named("base", pattern.to_owned()));
        }
    }
    Ok(names)
}
