//! `qubesctl check [SLS]...`: which machines are checked, and how the findings are shown.

use anyhow::{Result, bail};
use indexmap::IndexSet;

use super::console;
use super::flags::Flags;
use crate::data::{Map, Value};
use crate::dispatch::dom0::local::Tree;
use crate::engine::check::{Checker, Finding, Severity, Subject};
use crate::engine::{AbsentHost, Fault, Unobserved};
use crate::map;
use crate::output::{self, Style};
use crate::qubes::{self, Admin, DOM0, Qube};
use crate::render::Environment;
use crate::tree::{Files, grains, preflight, sls};

/// Each SLS with its environment; none stands for the highstate.
type Names = [(String, String)];

/// Exits with 1 if a run would fail.
pub fn run(tree: &Tree, flags: &Flags) -> Result<u8> {
    let tree = &tree.remembering_tops();
    let names = named_sls(tree, &flags.command[1..])?;
    let mut checker = Checker::default();
    for finding in preflight::inspect(&tree.config) {
        let severity = if finding.is_fatal {
            Severity::Fault
        } else {
            Severity::Warning
        };
        checker
            .findings
            .add(severity, Fault::new(finding.message), None);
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
    let report = Report {
        findings: checker.findings.into_sorted(),
        machines,
        checked,
        unchecked: if names.is_empty() { unchecked } else { 0 },
    };
    let lines = match flags.salt.out.as_deref() {
        Some(outputter) => {
            output::format(outputter, "local", &report.to_value(), &tree.config.opts)?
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

/// A name or glob stands for its matches in every environment.
fn named_sls(tree: &Tree, patterns: &[String]) -> Result<Vec<(String, String)>> {
    let mut names = Vec::new();
    for pattern in patterns.iter().flat_map(|word| word.split(',')) {
        let before = names.len();
        for saltenv in tree.states.environments() {
            let found = sls::expand(&tree.states, &saltenv, pattern)?
                .into_iter()
                .filter(|name| name != "top");
            names.extend(found.map(|name| (saltenv.clone(), name)));
        }
        if names.len() == before {
            names.push(("base".to_owned(), pattern.to_owned()));
        }
    }
    Ok(names)
}

/// What the tops give to dom0 is rendered as in a dry run. An SLS that is merely named may be
/// meant for a qube, so it gets dom0's grains but runs no command.
fn check_dom0(tree: &Tree, checker: &mut Checker, names: &Names) -> Result<()> {
    tree.with_local_session(&Unobserved, |session| {
        if names.is_empty() {
            checker.check_highstate(&Subject {
                session,
                absent_host: None,
                has_volatile_root: false,
            });
        } else {
            check_absent(
                tree,
                checker,
                names,
                session.id(),
                Map::clone(&*session.grains()?),
                false,
            );
        }
        Ok(())
    })
}

/// Returns the names of the qubes that it checked.
fn check_qubes(
    tree: &Tree,
    flags: &Flags,
    checker: &mut Checker,
    names: &Names,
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
        let has_volatile_root = matches!(qube.class.as_str(), "AppVM" | "DispVM");
        check_absent(
            tree,
            checker,
            names,
            &qube.name,
            presumed_grains(&tree.admin, &qube.name)?,
            has_volatile_root,
        );
        checked.push(qube.name);
    }
    if selection.is_empty() && !flags.run.skip_dom0 {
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
            check_absent(
                tree,
                checker,
                names,
                &name,
                grains::presumed(&name, None),
                false,
            );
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
    names: &Names,
    name: &str,
    grains: Map,
    has_volatile_root: bool,
) {
    let host = AbsentHost::presuming(grains);
    tree.with_qube_session(name, &host, |session| {
        let subject = Subject {
            session,
            absent_host: Some(&host),
            has_volatile_root,
        };
        if names.is_empty() {
            checker.check_highstate(&subject)
        } else {
            checker.check_named(&subject, names)
        }
    });
}

struct Report {
    findings: Vec<Finding>,
    machines: Vec<String>,
    /// Numbers of SLS files.
    checked: usize,
    unchecked: usize,
}

impl Report {
    fn of(&self, severity: Severity) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(move |finding| finding.severity == severity)
    }

    fn to_value(&self) -> Value {
        let describe = |Finding {
                            fault, machines, ..
                        }: &Finding| {
            map! {
                "file" => Some(&fault.origin).filter(|origin| !origin.is_empty()),
                "line" => fault.line,
                "message" => &fault.message,
                "qubes" => machines.iter().collect::<Value>(),
            }
        };
        let list = |severity| self.of(severity).map(describe).collect::<Value>();
        Value::Map(map! {
            "faults" => list(Severity::Fault),
            "warnings" => list(Severity::Warning),
            "unjudged" => list(Severity::Unjudged),
            "qubes" => self.machines.clone(),
            "sls_checked" => self.checked,
            "sls_not_checked" => self.unchecked,
        })
    }

    fn to_lines(&self) -> Vec<(Style, String)> {
        let mut lines: Vec<_> = self.findings.iter().flat_map(lines_of).collect();
        let [faults, warnings, unjudged] = [Severity::Fault, Severity::Warning, Severity::Unjudged]
            .map(|severity| self.of(severity).count());
        let summary = format!(
            "Checked {} for {}: {}, {}, {unjudged} not judged.",
            counted(self.checked, "SLS file"),
            counted(self.machines.len(), "machine"),
            counted(faults, "fault"),
            counted(warnings, "warning")
        );
        lines.push((
            if faults == 0 {
                Style::Green
            } else {
                Style::Red
            },
            summary,
        ));
        if self.unchecked > 0 {
            let hint = format!(
                "No top leads to {}; qubesctl check '*' checks them all.",
                counted(self.unchecked, "other SLS file")
            );
            lines.push((Style::Plain, hint));
        }
        lines
    }
}

fn lines_of(
    Finding {
        severity,
        fault,
        machines,
    }: &Finding,
) -> Vec<(Style, String)> {
    const MOST_NAMED: usize = 3;
    let (style, label) = match severity {
        Severity::Fault => (Style::Red, "error"),
        Severity::Warning => (Style::Yellow, "warning"),
        Severity::Unjudged => (Style::Cyan, "not judged"),
    };
    let mut message = fault.message.lines();
    let mut heading = format!("{label}: {}", message.next().unwrap_or_default());
    if !fault.origin.is_empty() {
        heading.insert_str(0, &format!("{}: ", fault.location()));
    }
    let mut named: Vec<_> = machines.iter().take(MOST_NAMED).cloned().collect();
    named.extend(
        (machines.len() > MOST_NAMED).then(|| format!("{} more", machines.len() - MOST_NAMED)),
    );
    if !named.is_empty() {
        heading += &format!(" [{}]", named.join(", "));
    }
    let excerpt = fault
        .excerpt
        .lines()
        .filter(|_| *severity == Severity::Fault);
    let details = message
        .map(str::trim)
        .chain(excerpt)
        .map(|line| (Style::Plain, format!("    {line}")));
    [(style, heading)].into_iter().chain(details).collect()
}

fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
