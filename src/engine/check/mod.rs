//! `qubesctl check`: every fault of a tree that shows without running a state or starting a qube.

mod findings;
mod states;

use std::collections::HashSet;

use anyhow::Result;
use indexmap::IndexMap;

pub use findings::{Finding, Findings, Severity};

use super::fault::Fault;
use super::{AbsentHost, High, Loader, Run, Session};
use crate::render::Environment;
use crate::tree::tops::{Top, TopEntry, TopKind, TopRequest};
use crate::tree::{Files, sls};

/// A machine as the check sees it.
pub struct Subject<'a> {
    pub session: &'a Session<'a>,
    /// The session's host, unless that is the real one.
    pub absent_host: Option<&'a AbsentHost>,
    /// Whether it keeps only `/home`, `/rw` and `/usr/local` over a restart.
    pub has_volatile_root: bool,
}

impl<'a> Subject<'a> {
    fn loader(&self) -> Loader<'a> {
        Loader::new(self.session).excusing(self.absent_host)
    }

    /// What the host was asked and could not answer since the last call.
    fn take_question(&self) -> Option<String> {
        self.absent_host?.take_question()
    }
}

/// A top entry, and whether any machine so far has matched it or might.
struct Target {
    place: Fault,
    text: String,
    is_matched: bool,
}

#[derive(Default)]
pub struct Checker {
    pub findings: Findings,
    /// By the entry's `FILE:LINE` and text.
    targets: IndexMap<(String, String), Target>,
    /// By environment and name.
    rendered: HashSet<(String, String)>,
}

impl Checker {
    /// Checks the tops, and all that they give to the machine.
    pub fn check_highstate(&mut self, subject: &Subject) {
        let session = subject.session;
        self.check_pillar(session);
        let top = Top::read(
            TopKind::States,
            session,
            session.files(),
            session.config(),
            &TopRequest::default(),
        );
        let top = match (top, subject.take_question()) {
            (Ok(top), None) => top,
            (top, Some(question)) => {
                let place = top
                    .err()
                    .map(|error| Fault::from_error("", &error))
                    .unwrap_or_default();
                return self.add(
                    subject,
                    Severity::Unjudged,
                    Fault {
                        message: format!("The top file asks the qube {question}"),
                        ..place
                    },
                );
            }
            (Err(error), None) => {
                return self.add(
                    subject,
                    Severity::Fault,
                    Fault::from_error("Unable to render top file", &error),
                );
            }
        };
        for (entry, reason) in top.ignored_entries() {
            self.add(
                subject,
                Severity::Warning,
                at(entry, format!("'{}' is ignored: {reason}", entry.target)),
            );
        }
        let undecided = self.survey_entries(subject, &top);
        let is_undecided =
            |entry: &TopEntry| undecided.iter().any(|other| std::ptr::eq(*other, entry));
        let matches = top.matches_by(&|entry| {
            Ok(!is_undecided(entry) && entry.rule.matches(session).unwrap_or(false))
        });
        subject.take_question();
        let mut loader = subject.loader();
        matches
            .iter()
            .flatten()
            .for_each(|entry| loader.add_from_top(entry));
        self.check_high(subject, loader.finish(), undecided.is_empty());

        // Entries that the qube's grains choose between need not agree with each other.
        for (saltenv, name) in undecided.iter().flat_map(|entry| entry.mentions()) {
            self.check_alone(subject, saltenv, name, false);
        }
    }

    /// Checks each SLS on its own, as `state.sls` would apply it.
    pub fn check_named(&mut self, subject: &Subject, names: &[(String, String)]) {
        self.check_pillar(subject.session);
        for (saltenv, name) in names {
            self.check_alone(subject, saltenv, name, true);
        }
    }

    /// The targets of the entries that no machine has matched.
    pub fn unmatched_targets(&self) -> impl Iterator<Item = &str> {
        self.targets
            .values()
            .filter(|target| !target.is_matched)
            .map(|target| target.text.as_str())
    }

    /// To be called once every qube has been checked.
    pub fn warn_of_unmatched_targets(&mut self) {
        for target in self.targets.values().filter(|target| !target.is_matched) {
            let message = format!("'{}' matches no qube", target.text);
            self.findings.add(
                Severity::Warning,
                Fault {
                    message,
                    ..target.place.clone()
                },
                None,
            );
        }
    }

    /// How many SLS files were rendered, and how many of the roots were not.
    pub fn coverage(&self, files: &dyn Files) -> Result<(usize, usize)> {
        let mut unseen = 0;
        for saltenv in files.environments() {
            let names = sls::matching(files, &saltenv, "*")?
                .into_iter()
                .filter(|name| name != "top");
            unseen += names
                .filter(|name| !self.rendered.contains(&(saltenv.clone(), name.clone())))
                .count();
        }
        Ok((self.rendered.len(), unseen))
    }

    fn add(&mut self, subject: &Subject, severity: Severity, fault: Fault) {
        self.findings
            .add(severity, fault, Some(subject.session.id()));
    }

    fn check_pillar(&mut self, session: &Session) {
        if let Err(error) = session.pillar() {
            self.findings.add(
                Severity::Fault,
                Fault::from_error("Pillar failed to render", &error),
                Some(session.id()),
            );
        }
    }

    /// Notes which entries match, and returns those that only the running qube can decide.
    fn survey_entries<'t>(&mut self, subject: &Subject, top: &'t Top) -> Vec<&'t TopEntry> {
        let mut undecided = Vec::new();
        for entry in top.entries() {
            let flaw = entry.rule.flaw();
            if let Some(flaw) = &flaw {
                self.findings.add(
                    Severity::Warning,
                    at(entry, format!("In '{}', {flaw}", entry.target)),
                    None,
                );
            }
            let may_match = match (entry.rule.matches(subject.session), subject.take_question()) {
                (Ok(matches), None) => matches,
                (_, Some(_)) => {
                    let message = format!(
                        "Only the running qube can tell whether '{}' matches it",
                        entry.target
                    );
                    self.add(subject, Severity::Unjudged, at(entry, message));
                    undecided.push(entry);
                    true
                }
                (Err(error), None) => {
                    self.add(
                        subject,
                        Severity::Fault,
                        at(entry, format!("Cannot match '{}': {error:#}", entry.target)),
                    );
                    true
                }
            };
            let target = || Target {
                place: at(entry, String::new()),
                text: entry.target.clone(),
                is_matched: flaw.is_some(),
            };
            self.targets
                .entry((entry.place(), entry.target.clone()))
                .or_insert_with(target)
                .is_matched |= may_match;
        }
        undecided
    }

    fn check_alone(
        &mut self,
        subject: &Subject,
        saltenv: &str,
        name: &str,
        is_all_that_runs: bool,
    ) {
        let mut loader = subject.loader();
        loader.add(saltenv, name);
        self.check_high(subject, loader.finish(), is_all_that_runs);
    }

    fn check_high(&mut self, subject: &Subject, mut high: High, is_all_that_runs: bool) {
        high.resolve();
        let files = high.files.clone();
        self.rendered.extend(
            files
                .iter()
                .map(|file| (file.saltenv.clone(), file.name.clone())),
        );
        let mut faults = std::mem::take(&mut high.faults);
        let mut warnings = std::mem::take(&mut high.warnings);
        let unjudged = std::mem::take(&mut high.unjudged);

        let run = Run::of(high, true);
        let inspection = run.inspect(subject.session);
        faults.extend(inspection.faults);
        warnings.extend(inspection.warnings);
        for low in &run.states {
            faults.extend(states::missing_sources(subject.session, low));
            warnings.extend(states::volatile_write(low).filter(|_| subject.has_volatile_root));
        }

        // A state that is not found may well be in a file that could not be read.
        let is_complete = is_all_that_runs && unjudged.is_empty();
        let is_broken = |origin: &str| {
            faults
                .iter()
                .any(|fault| fault.origin == origin && fault.missing_state.is_none())
        };
        let broken: Vec<_> = files
            .iter()
            .filter(|file| is_broken(&file.origin))
            .collect();
        for fault in &faults {
            match &fault.missing_state {
                Some(name)
                    if broken
                        .iter()
                        .any(|file| states::seems_to_declare(file, name)) => {}
                Some(_) if !is_complete => self.add(subject, Severity::Unjudged, fault.clone()),
                _ => self.add(subject, Severity::Fault, fault.clone()),
            }
        }
        warnings
            .into_iter()
            .for_each(|warning| self.add(subject, Severity::Warning, warning));
        unjudged
            .into_iter()
            .for_each(|sls| self.add(subject, Severity::Unjudged, sls));
    }
}

fn at(entry: &TopEntry, message: String) -> Fault {
    Fault {
        origin: entry.origin.clone(),
        line: entry.line,
        ..Fault::new(message)
    }
}
