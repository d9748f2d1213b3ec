//! `qubesctl check [SLS]...`: which machines are checked.

mod report;

use anyhow::{Result, bail};
use indexmap::IndexSet;

use super::console;
use super::flags::Flags;
use crate::data::Map;
use crate::dispatch::Task;
use crate::dispatch::dom0::local::Tree;
use crate::engine::check::{Checker, Class, Named, Severity, Subject, sls_files};
use crate::engine::{AbsentHost, Fault, Unobserved};
use crate::output;
use crate::qubes::{self, Admin, DOM0, Qube};
use crate::render::Environment;
use crate::system::Mode;
use crate::system::glob;
use crate::tree::{Files, grains, preflight};
use report::CheckReport;

/// Exits with 1 if a run would fail.
pub fn run(tree: &Tree, flags: &Flags) -> Result<u8> {
    let report = examine(tree, flags, flags.arguments())?;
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
    let mut report = examine(tree, flags, &task.named_sls())?;
    report
        .findings
        .retain(|finding| finding.severity == Severity::Fault);
    report.unchecked = 0;
    if !report.findings.is_empty() {
        (report.to_lines().iter()).for_each(|(_, text)| console::print_error(text));
    }
    Ok(report.findings.is_empty())
}

fn examine(tree: &Tree, flags: &Flags, sls: &[String]) -> Result<CheckReport> {
    let tree = &tree.remembering_tops();
    let names = named_sls(tree, sls)?;
    let mut checker = Checker::default();
    for finding in preflight::inspect(&tree.config) {
        let severity = if finding.is_fatal {
            Severity::Fault
        } else {
            Severity::Warning
        };
        checker
            .findings
            .add(severity, Fault::from_text(&finding.message), None);
    }
    let mut machines = Vec::new();
    if !flags.run.skip_dom0 {
        check_dom0(tree, &mut checker, &names)?;
        machines.push(tree.config.id.clone());
    }
    if !flags.dom0_only && (tree.config.is_qubes() || !flags.selection().is_empty()) {
        machines.extend(check_qubes(tree, flags, &mut checker, &names)?);
    }

    let (checked, unchecked) = checker.coverage(&tree.states)?;
    Ok(CheckReport {
        findings: checker.findings.into_sorted(),
        machines,
        checked,
        unchecked: if names.is_empty() { unchecked } else { 0 },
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

/// What the tops give to dom0 is rendered as in a dry run. An SLS that is merely named may be
/// meant for a qube, so it gets dom0's grains but runs no command.
fn check_dom0(tree: &Tree, checker: &mut Checker, names: &[Named]) -> Result<()> {
    tree.with_local_session(Mode::Dry, &Unobserved, |session| {
        if names.is_empty() {
            checker.check(Subject::present(session), names);
        } else {
            let grains = Map::clone(&*session.grains()?);
            check_absent(tree, checker, names, session.id(), grains, Class::Dom0);
        }
        Ok(())
    })
}

/// Returns the names of the qubes that it checked.
fn check_qubes(
    tree: &Tree,
    flags: &Flags,
    checker: &mut Checker,
    names: &[Named],
) -> Result<Vec<String>> {
    let (all, selection) = (tree.admin.list()?, flags.selection());
    let chosen: Vec<Qube> = if selection.is_empty() {
        // Without a top to say where an SLS belongs, the templates stand for the systems there are.
        let is_chosen =
            |qube: &&Qube| qube.name != DOM0 && (names.is_empty() || qube.class == "TemplateVM");
        all.iter().filter(is_chosen).cloned().collect()
    } else {
        let selected = selection.choose(&tree.admin, &all)?;
        if let Some(name) = selected.unknown.first() {
            bail!("there is no qube '{name}'");
        }
        selected.qubes
    };
    let mut checked = Vec::new();
    for qube in chosen {
        let class = match qube.class.as_str() {
            "AppVM" | "DispVM" => Class::AppQube,
            _ => Class::OtherQube,
        };
        let grains = presumed_grains(&tree.admin, &qube.name)?;
        check_absent(tree, checker, names, &qube.name, grains, class);
        checked.push(qube.name);
    }
    if (selection.is_empty() || selection.all) && !flags.run.skip_dom0 {
        checker.warn_of_unmatched_targets();
        // A tree often configures qubes that its states for dom0 have yet to create.
        let targets = checker
            .unmatched_targets()
            .flat_map(|target| target.split(','));
        let is_future =
            |name: &&str| qubes::is_qube_name(name) && all.iter().all(|qube| qube.name != *name);
        for name in targets
            .filter(is_future)
            .map(str::to_owned)
            .collect::<IndexSet<_>>()
        {
            let grains = grains::presumed(&name, None);
            check_absent(tree, checker, names, &name, grains, Class::OtherQube);
            checked.push(name);
        }
    }
    Ok(checked)
}

fn presumed_grains(admin: &Admin, qube: &str) -> Result<Map> {
    let distribution = admin.feature_with_template(qube, "os-distribution")?;
    let release = admin.feature_with_template(qube, "os-version")?;
    Ok(grains::presumed(
        qube,
        distribution.as_deref().zip(release.as_deref()),
    ))
}

fn check_absent(
    tree: &Tree,
    checker: &mut Checker,
    names: &[Named],
    name: &str,
    grains: Map,
    class: Class,
) {
    let host = AbsentHost::presuming(grains);
    tree.with_qube_session(name, &host, Mode::Dry, &Unobserved, |session| {
        checker.check(Subject::absent(session, &host, class), names);
    });
}
