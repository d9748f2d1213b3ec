//! `qubesctl check`: every fault of a tree that shows without running a state or starting a qube.

mod findings;
mod states;
mod subject;
mod tops;

use std::collections::HashSet;

use anyhow::Result;
use indexmap::IndexMap;

pub use findings::{Finding, Findings, Severity};
pub use subject::{Class, Subject};

use super::fault::Fault;
use super::{Loader, Run};
use crate::data::Map;
use crate::render::Environment;
use crate::tree::pillar::BrokenFiles;
use crate::tree::{Files, sls};

#[derive(Default)]
pub struct Checker {
    pub findings: Findings,
    /// By the entry's `FILE:LINE` and text.
    targets: IndexMap<(String, String), tops::Target>,
    /// The paths of the SLS files.
    rendered: HashSet<String>,
}

impl Checker {
    /// Checks each named SLS on its own, as `state.sls` would apply it; with none, the highstate.
    pub fn check(&mut self, subject: Subject, names: &[(String, String)]) {
        let pillar = self.check_pillar(&subject);
        let mut subject = Subject {
            has_broken_pillar: pillar.is_none(),
            ..subject
        };
        let pillar = pillar.unwrap_or_default();
        // A qube's templates must not reach `top.enable` and the like, which change dom0.
        let confined = subject.session.as_in_disposable(&pillar);
        if subject.absent_host.is_some() || subject.has_broken_pillar {
            subject.session = &confined;
        }
        if subject.absent_host.is_none() {
            // A template can apply states.
            subject.session.set_dry_run(true);
        }
        if names.is_empty() {
            self.check_highstate(&subject);
        }
        for (saltenv, name) in names {
            self.check_states(&subject, true, |loader| loader.add(saltenv, name));
        }
    }

    /// How many SLS files were rendered, and how many of the roots were not.
    pub fn coverage(&self, files: &dyn Files) -> Result<(usize, usize)> {
        let mut all = HashSet::new();
        for saltenv in files.environments() {
            all.extend(sls_files(files, &saltenv, "*")?.into_keys());
        }
        Ok((self.rendered.len(), all.difference(&self.rendered).count()))
    }

    fn add(&mut self, subject: &Subject, severity: Severity, fault: Fault) {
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

    fn check_highstate(&mut self, subject: &Subject) {
        let given = self.check_tops(subject);
        let is_all_that_runs = given.possible.is_empty() && !given.is_partial;
        self.check_states(subject, is_all_that_runs, |loader| {
            given
                .certain
                .iter()
                .for_each(|sls| loader.add_from_top(sls));
        });
        // Entries that the qube's grains choose between need not agree with each other.
        for sls in &given.possible {
            self.check_states(subject, false, |loader| loader.add_from_top(sls));
        }
    }

    fn check_states(
        &mut self,
        subject: &Subject,
        is_all_that_runs: bool,
        load: impl FnOnce(&mut Loader),
    ) {
        let (session, excuse) = (subject.session, || subject.take_excuse());
        let mut loader = Loader::new(session).excusing(&excuse);
        load(&mut loader);
        let mut high = loader.finish();
        high.resolve();
        let files = high.files.clone();
        self.rendered
            .extend(files.iter().map(|file| file.origin.clone()));
        let mut faults = std::mem::take(&mut high.faults);
        let mut warnings = std::mem::take(&mut high.warnings);
        let mut unjudged = std::mem::take(&mut high.unjudged);
        let is_complete = is_all_that_runs && unjudged.is_empty();
        let broken = faults.iter().filter(|fault| fault.missing_state.is_none());
        let broken: HashSet<_> = broken.map(|fault| &fault.origin).collect();
        let in_broken_files: HashSet<_> = files
            .iter()
            .filter(|file| broken.contains(&file.origin))
            .flat_map(|file| states::seemingly_declared(file))
            .collect();

        let run = Run::of(high, true);
        let inspection = run.inspect(session, &excuse);
        faults.extend(inspection.faults);
        warnings.extend(inspection.warnings);
        unjudged.extend(inspection.unjudged);
        for low in &run.states {
            faults.extend(states::faults(session, low));
            if subject.class == Class::AppQube {
                warnings.extend(states::volatile_write(low));
            }
        }
        // Whether a Python module has a function may have been asked; that is no excuse for others.
        subject.take_excuse();

        // A state that is not found may well be in a file that could not be read.
        for fault in faults {
            match &fault.missing_state {
                Some(name) if in_broken_files.contains(name) => {}
                Some(_) if !is_complete => unjudged.push(fault),
                _ => self.add(subject, Severity::Fault, fault),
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
        if let Some(path) = sls::find(files, saltenv, &name)?.filter(|_| name != "top") {
            let known = found.entry(files.origin(saltenv, &path)).or_default();
            if known.is_empty() || name.len() < known.len() {
                *known = name;
            }
        }
    }
    Ok(found)
}
