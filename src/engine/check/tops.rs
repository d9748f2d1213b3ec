//! The faults of the top files, and what they give to a machine.

use std::cell::RefCell;

use super::{Checker, Severity, Subject};
use crate::engine::{Fault, Place};
use crate::tree::tops::{Top, TopEntry, TopKind, TopMatch, TopRequest};

/// A top entry, and whether any machine so far has matched it or might.
pub(super) struct TopTarget {
    place: Fault,
    text: String,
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
    pub(super) fn check_tops(&mut self, subject: &Subject) -> GivenByTops {
        let (top, is_partial) = self.read_tops(subject);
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

    /// Also says whether a file was left out.
    fn read_tops(&mut self, subject: &Subject) -> (Option<Top>, bool) {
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
        let (files, config, request) = (session.files(), session.config(), TopRequest::default());
        let top = Top::read_excusing(
            TopKind::States,
            session,
            files,
            config,
            &request,
            &leave_out,
        );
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
            text: text.clone(),
            // One warning is enough.
            is_matched: flaw.is_some(),
        });
        target.is_matched |= verdict != Some(false);
        verdict
    }

    /// The targets of the entries that no machine has matched.
    pub fn unmatched_targets(&self) -> impl Iterator<Item = &str> {
        let unmatched = self.targets.values().filter(|target| !target.is_matched);
        unmatched.map(|target| target.text.as_str())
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
