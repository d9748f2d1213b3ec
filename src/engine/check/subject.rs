//! A machine as the check sees it.

use super::CheckAssignment;
use crate::engine::{AbsentHost, Session};

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Dom0,
    /// It keeps only `/home`, `/rw` and `/usr/local` over a restart.
    AppQube,
    OtherQube,
}

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub(super) session: &'a Session<'a>,
    pub(super) class: Class,
    /// The session's host, unless that is the real one.
    pub(super) absent_host: Option<&'a AbsentHost>,
    /// The session then has an empty pillar in its place.
    pub(super) has_broken_pillar: bool,
    pub(super) assignment: &'a CheckAssignment,
}

impl<'a> Subject<'a> {
    /// dom0 itself, in which templates run their commands.
    pub fn present(session: &'a Session<'a>, assignment: &'a CheckAssignment) -> Self {
        Self {
            session,
            class: Class::Dom0,
            absent_host: None,
            has_broken_pillar: false,
            assignment,
        }
    }

    /// `host` is the session's.
    pub fn absent(
        session: &'a Session<'a>,
        host: &'a AbsentHost,
        class: Class,
        assignment: &'a CheckAssignment,
    ) -> Self {
        Self {
            class,
            absent_host: Some(host),
            ..Self::present(session, assignment)
        }
    }

    pub(super) fn with(self, assignment: &'a CheckAssignment) -> Self {
        Self { assignment, ..self }
    }

    /// Why all that was worked out since the last call cannot be trusted, if it cannot.
    pub(super) fn take_excuse(&self) -> Option<String> {
        let lacked_pillar = self.session.take_pillar_use() && self.has_broken_pillar;
        match self.absent_host.and_then(AbsentHost::take_question) {
            Some(question) => Some(format!("asks the qube {question}")),
            None => lacked_pillar.then(|| "reads the pillar, which failed to render".to_owned()),
        }
    }
}
