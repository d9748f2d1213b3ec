//! The faults of the top files, and what they give to a machine.

use std::cell::RefCell;

use super::{Checker, Severity, Subject};
use crate::engine::{Fault, PillarSource, Place};
use crate::tree::grains::NAMING;
use crate::tree::tops::{Top, TopEntry, TopKind, TopMatch, TopRequest};

/// A top entry, and whether any machine so far has matched it or might.
pub(super) struct TopTarget {
    place: Fault,
    /// The qubes that it asks for by name.
    names: Vec<String>,
    is_matched: bool,
}

#[derive(Default)]
pub(super) struct GivenByTops {
    pub certain: Vec<TopMatch>,
    /// From the entries that only the running qube can decide.
    pub possible: Vec<TopMatch>,
    /// Whether a top file had to be left out.
    pub is_partial: bool,
}

impl Checker {
    pub(super) fn check_tops(&mut self, subject: &Subject, request: &TopRequest) -> GivenByTops {
        let (top, is_partial) = self.read_tops(subject, request);
        let mut given = GivenByTops {
            is_partial,
            ..GivenByTops::default()
        };
        let Some(top) = top else { return given };
        for (entry, reason) in top.ignored_entries() {
            let warning = at(entry, format!("'{}' is ignored: {reason}", entry.target));
            self.add(subject, Severity::Warning, warning);
        }
        let shared = RefCell::new((self, &mut given.possible));
        let matches = top.matches_by(&|entry| {
            let (checker, possible) = &mut *shared.borrow_mut();
            let verdict = checker.judge(subject, entry);
            if verdict.is_none() {
                let mentions = entry.mentions().into_iter();
                possible.extend(mentions.map(|(saltenv, sls)| entry.giving(saltenv, sls)));
            }
            Ok(verdict == Some(true))
        });
        // Only the judge could fail, and this one does not.
        given.certain = matches.unwrap_or_default();
        given
    }

    /// Pillar is rendered in dom0, where no grain describes a qube.
    pub(super) fn check_pillar_tops(&mut self, subject: &Subject) {
        let (session, request) = (subject.session, TopRequest::default());
        let PillarSource::Roots { roots, .. } = session.pillar_source() else {
            return;
        };
        // Rendering the pillar reports the faults of these files.
        let top = Top::read_excusing(
            TopKind::Pillar,
            session,
            roots,
            session.config(),
            &request,
            &|_, _| Ok(()),
        );
        for entry in top.iter().flat_map(Top::entries) {
            let mut grains = entry.rule.grains_compared().into_iter();
            if let Some(grain) = grains.find(|grain| !NAMING.contains(grain))
                && matches!(entry.rule.matches_without_grains(session), Ok(None))
            {
                let message = format!(
                    "'{}' compares dom0's grain '{grain}', so it matches no qube; match on the name, or on I@qubes:...",
                    entry.target
                );
                self.findings
                    .add(Severity::Warning, at(entry, message), None);
            }
        }
        subject.take_excuse();
    }

    /// Also says whether a file was left out.
    fn read_tops(&mut self, subject: &Subject, request: &TopRequest) -> (Option<Top>, bool) {
        let (session, left_out) = (subject.session, RefCell::new(Vec::new()));
        let leave_out = |origin: &str, error: anyhow::Error| {
            let fault = Fault::from_error("The top file cannot be read", &error).or_in(origin);
            left_out.borrow_mut().push(match subject.take_excuse() {
                Some(excuse) => {
                    let message = format!("The top file {excuse}");
                    (Severity::Unjudged, Fault { message, ..fault })
                }
                None => (Severity::Fault, fault),
            });
            Ok(())
        };
        let (files, config) = (session.files(), session.config());
        let top = Top::read_excusing(TopKind::States, session, files, config, request, &leave_out);
        let mut left_out = left_out.into_inner();
        if let Some(excuse) = subject.take_excuse() {
            left_out.push((
                Severity::Unjudged,
                Fault::new(format!("A top file {excuse}")),
            ));
        }
        if let Err(error) = &top {
            left_out.push((Severity::Fault, Fault::from_text(&format!("{error:#}"))));
        }
        let is_partial = !left_out.is_empty();
        for (severity, fault) in left_out {
            self.add(subject, severity, fault);
        }
        (top.ok(), is_partial)
    }

    /// Whether the entry matches; `None` if that cannot be told.
    fn judge(&mut self, subject: &Subject, entry: &TopEntry) -> Option<bool> {
        let (text, flaw) = (&entry.target, entry.rule.flaw());
        if let Some(flaw) = &flaw {
            let warning = at(entry, format!("In '{text}', {flaw}"));
            self.findings.add(Severity::Warning, warning, None);
        }
        let verdict = match (entry.rule.matches(subject.session), subject.take_excuse()) {
            (Ok(matches), None) => Some(matches),
            (_, Some(excuse)) => {
                let doubt = at(entry, format!("The target '{text}' {excuse}"));
                self.add(subject, Severity::Unjudged, doubt);
                None
            }
            (Err(error), None) => {
                let fault = at(entry, format!("Cannot match '{text}': {error:#}"));
                self.add(subject, Severity::Fault, fault);
                None
            }
        };
        let target = self.targets.entry((entry.place(), text.clone()));
        let target = target.or_insert_with(|| TopTarget {
            place: at(entry, format!("'{text}' matches no qube")),
            names: entry.rule.names().into_iter().map(str::to_owned).collect(),
            // One warning is enough.
            is_matched: flaw.is_some(),
        });
        target.is_matched |= verdict != Some(false);
        verdict
    }

    /// The machines that the entries ask for by name.
    pub fn named_targets(&self) -> impl Iterator<Item = &String> {
        self.targets.values().flat_map(|target| &target.names)
    }

    /// To be called once every qube has been checked.
    pub fn warn_of_unmatched_targets(&mut self) {
        for target in self.targets.values().filter(|target| !target.is_matched) {
            self.findings
                .add(Severity::Warning, target.place.clone(), None);
        }
    }
}

fn at(entry: &TopEntry, message: String) -> Fault {
    Place::in_top(&entry.origin, &entry.source, entry.line).fault(message)
}
