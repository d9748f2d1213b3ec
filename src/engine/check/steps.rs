//! Following the steps of a tree into the states that they apply.

use super::{Checker, Class, DEEPEST_STEP, DeclaredStep, Severity, Subject};
use crate::engine::Low;
use crate::render::Environment;

impl Checker {
    /// Checks at once what the step applies on this machine, and keeps it if it reaches qubes.
    pub(super) fn follow(&mut self, subject: &Subject, low: &Low) {
        let (id, config) = (subject.session.id(), subject.session.config());
        let depth = subject.assignment.depth;
        let step = match DeclaredStep::of(low, config, depth) {
            Some(Ok(step)) => step,
            Some(Err(error)) => {
                let fault = low
                    .place
                    .fault(format!("The step '{}' cannot run: {error:#}", low.id));
                return self.add(subject, Severity::Fault, fault);
            }
            None => return,
        };
        let identity = format!("{id} {:?} {:?}", low.place.location(), low.arguments);
        if depth >= DEEPEST_STEP || !self.followed.insert(identity) {
            return;
        }
        let is_only_here = step.target.is_only(id) || !config.is_qubes();
        let is_dom0 = subject.class == Class::Dom0;
        let matches = || {
            let matches = step.target.rule.matches(subject.session).unwrap_or(false);
            subject.take_excuse().is_none().then_some(matches)
        };
        let runs_here = match is_dom0 {
            _ if is_only_here => Some(true),
            true => Some(step.target.names_dom0(id) && matches() == Some(true)),
            false if step.target.rule.names().iter().any(|name| *name != id) => Some(false),
            false => matches(),
        };
        if !is_dom0 && runs_here == Some(false) && subject.assignment.is_certainly_meant() {
            let message = format!(
                "The step '{}' is not for this qube, and only a state of dom0 reaches another machine",
                step.id
            );
            self.add(
                subject,
                Severity::Fault,
                step.place.mentioning("tgt").fault(message),
            );
        }
        if let (Some(true), Some(assignment)) = (runs_here, &step.assignment) {
            self.check(subject.with(assignment));
        }
        if is_dom0 && !is_only_here {
            self.steps_for_qubes.push(step);
        }
    }
}
