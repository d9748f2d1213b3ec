//! Which machines are checked: dom0, and then the qubes as dom0's states would leave them.

use std::rc::Rc;

use anyhow::{Result, bail};
use indexmap::IndexSet;

use crate::cli::flags::Flags;
use crate::data::Map;
use crate::dispatch::dom0::local::Tree;
use crate::engine::check::{
    AssignedSls, CheckAssignment, Checker, Class, DeclaredStep, Severity, Subject,
};
use crate::engine::{AbsentHost, Unobserved};
use crate::qubes::{self, DOM0, Qube};
use crate::render::Environment;
use crate::states::qvm::foresee;
use crate::system::Mode;
use crate::tree::grains;

#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Check,
    /// Only what the command will certainly do may stop it.
    Apply,
}

pub struct CheckedMachines {
    pub checker: Checker,
    pub names: IndexSet<String>,
}

/// The tree with the qubes that dom0's highstate would create.
pub fn foreseeing(tree: &Tree) -> Result<Tree> {
    let mut checker = Checker::default();
    check_dom0(
        tree,
        &mut checker,
        &CheckAssignment::of(AssignedSls::ByTops(None)),
    )?;
    Ok(tree.foreseeing(foresee(&tree.admin, &checker.qvm_states)))
}

/// What is certainly dom0's is rendered as in a dry run. An SLS that is merely named may be meant
/// for a qube, so it gets dom0's grains but runs no command.
fn check_dom0(tree: &Tree, checker: &mut Checker, assignment: &CheckAssignment) -> Result<()> {
    tree.with_local_session(Mode::Dry, &Unobserved, |session| {
        if assignment.is_certainly_meant() {
            checker.check(Subject::present(session, assignment));
            return Ok(());
        }
        let host = AbsentHost::for_dom0(grains::all(session)?);
        tree.with_qube_session(session.id(), &host, Mode::Dry, &Unobserved, |session| {
            checker.check(Subject::absent(session, &host, Class::Dom0, assignment));
        });
        Ok(())
    })
}

impl CheckedMachines {
    pub fn of(
        mut checker: Checker,
        tree: &Tree,
        flags: &Flags,
        assignment: &CheckAssignment,
        occasion: Occasion,
    ) -> Result<Self> {
        let mut names = IndexSet::new();
        if !flags.run.skip_dom0 {
            check_dom0(tree, &mut checker, assignment)?;
            names.insert(tree.config.id.clone());
        }
        let steps = std::mem::take(&mut checker.steps_for_qubes);
        let has_qubes =
            !flags.dom0_only && (tree.config.is_qubes() || !flags.selection().is_empty());
        if !has_qubes && steps.is_empty() {
            return Ok(Self { checker, names });
        }
        let foreseeing = tree.foreseeing(foresee(&tree.admin, &checker.qvm_states));
        let mut qubes = CheckedQubes {
            all: match foreseeing.foresight() {
                Some(foresight) => foresight.list()?,
                None => tree.admin.list()?,
            },
            tree: &foreseeing,
            grains_of_dom0: Rc::new(grains::collect(&tree.config)?),
            done: Self { checker, names },
        };
        for step in &steps {
            qubes.follow(step, flags)?;
        }
        if has_qubes {
            qubes.check_chosen(flags, assignment, occasion)?;
        }
        Ok(qubes.done)
    }
}

struct CheckedQubes<'a> {
    tree: &'a Tree,
    all: Vec<Qube>,
    grains_of_dom0: Rc<Map>,
    done: CheckedMachines,
}

impl CheckedQubes<'_> {
    fn check_chosen(
        &mut self,
        flags: &Flags,
        assignment: &CheckAssignment,
        occasion: Occasion,
    ) -> Result<()> {
        let selection = flags.selection();
        let chosen = match occasion {
            Occasion::Apply => selection.choose_known(self.tree.qubes(), &self.all)?,
            Occasion::Check if selection.is_empty() => {
                // Without a top to say where an SLS belongs, the templates stand for the systems there are.
                let is_chosen = |qube: &&Qube| match assignment.is_certainly_meant() {
                    true => qube.name != DOM0,
                    false => qube.class == "TemplateVM" && !self.tree.is_only_foreseen(&qube.name),
                };
                self.all.iter().filter(is_chosen).cloned().collect()
            }
            Occasion::Check => {
                let selected = selection.choose(self.tree.qubes(), &self.all)?;
                if let Some(name) = selected.unknown.first() {
                    bail!("there is no qube '{name}'");
                }
                selected.qubes
            }
        };
        for qube in &chosen {
            self.check(qube, assignment)?;
        }
        if occasion == Occasion::Check && selection.is_empty() && !flags.run.skip_dom0 {
            self.done.checker.warn_of_unmatched_targets();
            // A command of dom0 can create a qube too, which nothing foresees.
            let named: IndexSet<_> = self.done.checker.named_targets().cloned().collect();
            for name in &named {
                if assignment.is_highstate() && qubes::is_qube_name(name) && !self.exists(name) {
                    self.check_as(
                        name,
                        grains::presumed(name, None),
                        Class::OtherQube,
                        assignment,
                    );
                }
            }
        }
        Ok(())
    }

    fn exists(&self, name: &str) -> bool {
        self.all.iter().any(|qube| qube.name == name)
    }

    fn follow(&mut self, step: &DeclaredStep, flags: &Flags) -> Result<()> {
        let (rule, selection) = (&step.target.rule, flags.selection());
        let mut report = |severity, cause: String| {
            let fault = step
                .place
                .mentioning("tgt")
                .fault(format!("The step '{}' {cause}", step.id));
            self.done.checker.findings.add(severity, fault, None);
        };
        if let Some(flaw) = rule.flaw() {
            report(Severity::Fault, format!("can match nothing: {flaw}"));
            return Ok(());
        }
        let (mut targets, named) = (Vec::new(), rule.names());
        let mut is_in_doubt = false;
        // As on the command line, only its full name chooses a disposable.
        let is_eligible = |qube: &&Qube| {
            qube.name != DOM0 && (qube.class != "DispVM" || named.contains(&&*qube.name))
        };
        for qube in self.all.iter().filter(is_eligible) {
            let host = AbsentHost::presuming(self.tree.presumed_grains(&qube.name)?);
            match self.tree.with_qube_session(
                &qube.name,
                &host,
                Mode::Dry,
                &Unobserved,
                |session| rule.matches(session),
            ) {
                Ok(true) => targets.push(qube.clone()),
                Ok(false) => {}
                Err(error) => {
                    is_in_doubt = true;
                    report(Severity::Fault, format!("cannot tell its qubes: {error:#}"));
                }
            }
        }
        let is_known = |name: &&str| self.all.iter().any(|qube| qube.name == *name);
        match named.iter().find(|name| !is_known(name)) {
            Some(name) => report(
                Severity::Warning,
                format!("names '{name}', which no qvm state creates"),
            ),
            None if targets.is_empty() && !is_in_doubt && !named.contains(&DOM0) => {
                report(Severity::Warning, "matches no qube".to_owned())
            }
            None => {}
        }
        for qube in targets
            .iter()
            .filter(|qube| !selection.is_excluded(&qube.name))
        {
            if let Some(assignment) = &step.assignment {
                self.check(qube, assignment)?;
            }
        }
        Ok(())
    }

    fn check(&mut self, qube: &Qube, assignment: &CheckAssignment) -> Result<()> {
        let class = match qube.class.as_str() {
            "AppVM" | "DispVM" => Class::AppQube,
            _ => Class::OtherQube,
        };
        self.check_as(
            &qube.name,
            self.tree.presumed_grains(&qube.name)?,
            class,
            assignment,
        );
        Ok(())
    }

    fn check_as(&mut self, name: &str, grains: Map, class: Class, assignment: &CheckAssignment) {
        let host = AbsentHost::presuming(grains).resembling(self.grains_of_dom0.clone());
        self.tree
            .with_qube_session(name, &host, Mode::Dry, &Unobserved, |session| {
                self.done
                    .checker
                    .check(Subject::absent(session, &host, class, assignment));
            });
        self.done.names.insert(name.to_owned());
    }
}
