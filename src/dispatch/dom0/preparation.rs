//! What dom0 settles about a qube before anything is booted.

use anyhow::Result;

use super::QubeWarning;
use super::journal::Journal;
use super::local::Tree;
use crate::dispatch::Task;
use crate::dispatch::orders::Dossier;
use crate::engine::{AbsentHost, Observer, Session};
use crate::output::Line;
use crate::tree::tops::{self, TopRequest};

pub enum Prepared {
    NothingToDo,
    /// The question was about what dom0 holds anyway.
    Answered(Vec<Line>),
    NeedsQube(Dossier),
}

/// What is held back while the qube's pillar is rendered is a warning of that qube's.
impl Observer for Journal<'_> {
    fn warning(&self, text: &str) {
        self.warn(QubeWarning::general(text));
    }
}

pub fn prepare(
    tree: &Tree,
    task: &Task,
    qube: &str,
    checks_top: bool,
    journal: &Journal,
) -> Result<Prepared> {
    let absent = AbsentHost::default();
    journal.set_mode(task.mode());
    tree.with_qube_session(qube, &absent, task.mode(), journal, |session| {
        if ["pillar.", "top."]
            .iter()
            .any(|module| task.function.starts_with(module))
        {
            let performed = task.perform(session)?;
            if let Some((_, cause)) = performed.failure {
                anyhow::bail!(cause);
            }
            return Ok(Prepared::Answered(task.format(
                qube,
                &performed.execution,
                &session.config().opts,
            )?));
        }
        let session = &session.with_pillar(task.pillar_request(session.config()));
        let mut is_named = None;
        if checks_top && task.is_highstate() {
            task.check_environment(session.files())?;
            is_named = is_named_by_top(session, task, &absent)?;
        }
        if is_named == Some(false) {
            return Ok(Prepared::NothingToDo);
        }
        let pillar = session.pillar_for_qube()?;
        journal.set_mode(task.mode_with(&pillar));
        Ok(Prepared::NeedsQube(Dossier {
            pillar,
            is_named_by_top: is_named.is_some(),
        }))
    })
}

/// `None` when only the running qube can tell.
fn is_named_by_top(session: &Session, task: &Task, absent: &AbsentHost) -> Result<Option<bool>> {
    let request = TopRequest {
        saltenv: task.keyword_text("saltenv"),
        ..TopRequest::default()
    };
    let matches = tops::matches(session, session.files(), session.config(), &request);
    if absent.was_asked() {
        return Ok(None);
    }
    Ok(Some(!matches?.is_empty()))
}
