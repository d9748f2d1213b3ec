//! What dom0 settles about a qube before anything is booted.

use anyhow::Result;

use super::local::Tree;
use crate::dispatch::Task;
use crate::dispatch::orders::Dossier;
use crate::engine::{AbsentHost, Session};
use crate::output::Line;
use crate::tree::pillar::PillarRequest;
use crate::tree::tops::{self, TopRequest};

pub enum Prepared {
    NothingToDo,
    /// The question was about what dom0 holds anyway.
    Answered(Vec<Line>),
    NeedsQube(Dossier),
}

pub fn prepare(tree: &Tree, task: &Task, qube: &str, checks_top: bool) -> Result<Prepared> {
    let absent = AbsentHost::default();
    tree.with_qube_session(qube, &absent, |session| {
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
        let overrides = task
            .args
            .keyword
            .get("pillar")
            .and_then(|given| given.as_map());
        session.request_pillar(PillarRequest {
            pillarenv: task.keyword_text("pillarenv"),
            overrides: overrides.cloned().unwrap_or_default(),
        });
        let mut is_named = None;
        if checks_top && task.is_highstate() {
            task.check_environment(session.files())?;
            is_named = is_named_by_top(session, task, &absent)?;
        }
        if is_named == Some(false) {
            return Ok(Prepared::NothingToDo);
        }
        Ok(Prepared::NeedsQube(Dossier {
            pillar: session.pillar_for_qube()?,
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
