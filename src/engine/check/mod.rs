//! `qubesctl check`: every fault of a tree that shows without running a state or starting a qube.

mod assignment;
mod findings;
mod requisites;
mod states;
mod steering;
mod steps;
mod subject;
mod tops;

use std::cell::RefCell;
use std::collections::HashSet;

use anyhow::Result;
use indexmap::IndexMap;

pub use assignment::{AssignedSls, CheckAssignment, DEEPEST_STEP, DeclaredStep, Named};
pub use findings::{Finding, Findings, Severity};
use requisites::{CompiledFiles, Unread};
pub use subject::{Class, Subject};

use super::fault::Fault;
use super::{Loader, Low, Observer, StateRun};
use crate::data::Map;
use crate::render::Environment;
use crate::tree::pillar::BrokenFiles;
use crate::tree::tops::TopRequest;
use crate::tree::{Files, sls};

#[derive(Default)]
pub struct Checker {
    pub findings: Findings,
    /// Leaves out an SLS that a top gives only if the machine's grains turn out to match.
    pub keeps_to_certain: bool,
    /// By the entry's `FILE:LINE` and text.
    targets: IndexMap<(String, String), tops::TopTarget>,
    /// The paths of the SLS files.
    rendered: HashSet<String>,
    /// dom0's `qvm` states, from which follows what qubes there will be.
    pub qvm_states: Vec<Low>,
    /// The steps of dom0 that are yet to be followed into their qubes.
    pub steps_for_qubes: Vec<DeclaredStep>,
    followed: HashSet<String>,
    /// The files that were searched for paths that a qube can steer.
    searched: HashSet<String>,
}

/// The functions that templates called and that would have changed something.
#[derive(Default)]
struct HeldWrites(RefCell<Vec<String>>);

impl Observer for HeldWrites {
    fn warning(&self, text: &str) {
        self.0.borrow_mut().push(text.to_owned());
    }
}

impl Checker {
    pub fn check(&mut self, subject: Subject) {
        let held = HeldWrites::default();
        let mut session = subject.session.dry();
        if let Some(request) = &subject.assignment.pillar {
            session = session.with_pillar(request.clone());
        }
        let session = &session.observed_by(&held);
        let subject = Subject { session, ..subject };
        self.check_subject(subject);
        for text in held.0.take() {
            self.add(&subject, Severity::Warning, Fault::new(text));
        }
    }

    fn check_subject(&mut self, subject: Subject) {
        if subject.class != Class::Dom0 {
            self.check_pillar_tops(&subject);
        }
        let pillar = self.check_pillar(&subject);
        let mut subject = Subject {
            has_broken_pillar: subject.has_broken_pillar || pillar.is_none(),
            ..subject
        };
        let pillar = pillar.unwrap_or_default();
        // A qube's templates must not reach `top.enable` and the like, which change dom0.
        let confined = subject.session.as_in_disposable(&pillar);
        if subject.absent_host.is_some() || subject.has_broken_pillar {
            subject.session = &confined;
        }
        if subject.absent_host.is_none() {
            // A broken `_grains` module stops every run, whether or not a template reads a grain.
            if let Err(error) = subject.session.grains() {
                let fault = Fault::from_error("The grains cannot be read", &error);
                self.add(&subject, Severity::Fault, fault);
            }
        }
        match &subject.assignment.sls {
            AssignedSls::ByTops(top_file) => self.check_highstate(&subject, top_file.clone()),
            AssignedSls::Together(names) => self.check_together(&subject, names),
            AssignedSls::EachAlone(names) => self.check_named(&subject, names),
        }
    }

    pub fn files_rendered(&self) -> usize {
        self.rendered.len()
    }

    /// How many SLS files were rendered, and how many of the roots were not.
    pub fn coverage(&self, files: &dyn Files) -> Result<(usize, usize)> {
        let mut all = HashSet::new();
        for saltenv in files.environments() {
            all.extend(sls_files(files, &saltenv, "*")?.into_keys());
        }
        Ok((self.rendered.len(), all.difference(&self.rendered).count()))
    }

    fn add(&mut self, subject: &Subject, severity: Severity, mut fault: Fault) {
        if let (Some(step), "") = (&subject.assignment.asked_at, fault.origin.as_str()) {
            fault = step.fault(fault.message);
        }
        self.findings
            .add(severity, fault, Some(subject.session.id()));
    }

    /// The pillar that the machine would get, unless it is broken.
    fn check_pillar(&mut self, subject: &Subject) -> Option<Map> {
        let pillar = match subject.class {
            Class::Dom0 => subject.session.pillar().map(|pillar| Map::clone(&pillar)),
            _ => subject.session.pillar_for_qube(),
        };
        let error = match pillar {
            Ok(pillar) => return Some(pillar),
            Err(error) => error,
        };
        let broken = error.downcast_ref::<BrokenFiles>();
        for error in broken.map_or(std::slice::from_ref(&error), |broken| &broken.0) {
            let fault = Fault::from_error("Pillar failed to render", error);
            self.add(subject, Severity::Fault, fault);
        }
        None
    }

    fn check_highstate(&mut self, subject: &Subject, top_file: Option<String>) {
        let saltenv = subject.assignment.saltenv.clone();
        let given = self.check_tops(subject, &TopRequest { saltenv, top_file });
        let is_all_that_runs = given.possible.is_empty() && !given.is_partial;
        let compiled = self.check_states(subject, is_all_that_runs, |loader| {
            given
                .certain
                .iter()
                .for_each(|sls| loader.add_from_top(sls));
        });
        for fault in compiled.unmet {
            self.add(subject, Severity::Fault, fault);
        }
        // Entries that the qube's grains choose between need not agree with each other.
        let possible = if self.keeps_to_certain {
            &[][..]
        } else {
            &given.possible
        };
        for sls in possible {
            self.check_states(subject, false, |loader| loader.add_from_top(sls));
        }
    }

    fn check_together(&mut self, subject: &Subject, names: &[String]) {
        let configured = subject.session.config().text("saltenv");
        let saltenv = subject.assignment.saltenv.clone().or(configured);
        let mut errors = Vec::new();
        let compiled = self.check_states(subject, true, |loader| {
            errors.extend(
                names
                    .iter()
                    .filter_map(|name| loader.add_named(saltenv.as_deref(), name).err()),
            );
        });
        let errors = errors
            .iter()
            .map(|error| Fault::from_text(&format!("{error:#}")));
        for fault in errors.chain(compiled.unmet) {
            self.add(subject, Severity::Fault, fault);
        }
    }

    fn check_named(&mut self, subject: &Subject, names: &[Named]) {
        let check = |Named { saltenv, name, .. }: &Named| {
            self.check_states(subject, true, |loader| loader.add(saltenv, name))
        };
        let all: Vec<_> = names.iter().map(check).collect();
        for (named, compiled) in names.iter().zip(&all) {
            for mut fault in compiled.unmet.iter().cloned() {
                let mut others = names.iter().zip(&all).filter(|_| named.is_from_glob);
                let mut severity = Severity::Fault;
                if let Some((whole, _)) = others.find(|(_, whole)| whole.meets(&fault, compiled)) {
                    let lack = fault.message.lines().next().unwrap_or_default();
                    fault.message = format!("{lack}, except as a part of '{}'", whole.name);
                    severity = Severity::Warning;
                }
                self.add(subject, severity, fault);
            }
        }
    }

    /// Adds every finding but the requisites that are certainly unmet, which it returns.
    fn check_states(
        &mut self,
        subject: &Subject,
        is_all_that_runs: bool,
        load: impl FnOnce(&mut Loader),
    ) -> CompiledFiles {
        let (session, excuse) = (subject.session, || subject.take_excuse());
        let mut loader = Loader::new(session).excusing(&excuse);
        load(&mut loader);
        let mut high = loader.finish();
        high.exclude(subject.assignment.exclude.iter().cloned());
        high.resolve();
        let mut compiled = CompiledFiles::of(&high);
        self.rendered.extend(compiled.files.iter().cloned());
        let unread = Unread::of(&high);
        let mut faults = std::mem::take(&mut high.faults);
        let mut warnings = std::mem::take(&mut high.warnings);
        let mut unjudged = std::mem::take(&mut high.unjudged);
        for file in high.files.iter().filter(|_| subject.class != Class::Dom0) {
            if self.searched.insert(file.origin.clone()) {
                for warning in steering::steered_paths(file, session.catalog()) {
                    self.findings.add(Severity::Warning, warning, None);
                }
            }
        }
        let is_complete = is_all_that_runs && unjudged.is_empty();
        // A malformed state is also an unknown one, which says nothing new.
        let place = |fault: &Fault| (fault.origin.clone(), fault.line);
        let malformed: HashSet<_> = faults.iter().map(place).collect();
        let is_new =
            |fault: &Fault| fault.missing_state.is_some() || !malformed.contains(&place(fault));

        let run = StateRun::of(high);
        let inspection = run.inspect(session, &excuse);
        faults.extend(inspection.faults.into_iter().filter(is_new));
        warnings.extend(inspection.warnings);
        unjudged.extend(inspection.unjudged);
        for low in &run.states {
            faults.extend(states::faults(session, low));
            if subject.class == Class::AppQube {
                warnings.extend(states::volatile_write(low));
            }
            if subject.class != Class::Dom0 && subject.assignment.is_certainly_meant() {
                warnings.extend(states::needs_dom0(low));
            }
        }
        // Whether a Python module has a function may have been asked; that is no excuse for others.
        subject.take_excuse();

        // A state that is not found may well be in a file that could not be read.
        for fault in faults {
            compiled.note(&fault);
            match &fault.missing_state {
                Some(name) if unread.has(name) => {}
                Some(name) if !is_complete || unread.may_have(name) => unjudged.push(fault),
                Some(_) => compiled.unmet.push(fault),
                None => self.add(subject, Severity::Fault, fault),
            }
        }
        for (severity, found) in [
            (Severity::Warning, warnings),
            (Severity::Unjudged, unjudged),
        ] {
            found
                .into_iter()
                .for_each(|fault| self.add(subject, severity, fault));
        }
        for low in run.states {
            self.follow(subject, &low);
            if subject.class == Class::Dom0 && low.module == "qvm" {
                self.qvm_states.push(low);
            }
        }
        compiled
    }
}

/// The SLS that a name or glob stands for, by path. Where one root lies inside another a file has
/// two names, and is written for the shorter.
pub fn sls_files(
    files: &dyn Files,
    saltenv: &str,
    pattern: &str,
) -> Result<IndexMap<String, String>> {
    let mut found = IndexMap::<_, String>::new();
    for name in sls::expand(files, saltenv, pattern)? {
        // The top of a root that lies inside another has a longer name.
        let is_top = name == "top" || (name.ends_with(".top") && name != pattern);
        if let Some(path) = sls::find(files, saltenv, &name)?.filter(|_| !is_top) {
            let known = found.entry(files.origin(saltenv, &path)).or_default();
            if known.is_empty() || name.len() < known.len() {
                *known = name;
            }
        }
    }
    Ok(found)
}
