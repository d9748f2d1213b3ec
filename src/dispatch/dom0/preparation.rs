//! What dom0 settles about a qube before anything is booted.

use anyhow::{Result, bail, ensure};

use super::QubeWarning;
use super::journal::Journal;
use super::local::Tree;
use super::settled::fingerprint::Fingerprint;
use crate::data::{Map, Value};
use crate::dispatch::orders::Dossier;
use crate::dispatch::{CATALOG, Task};
use crate::engine::{AbsentHost, CallError, Fault, Loader, Observer, Session, Unobserved};
use crate::extensions::ModuleKind;
use crate::output::Line;
use crate::render::Environment;
use crate::system::Mode;
use crate::tree::Files;
use crate::tree::tops::{self, TopMatch, TopRequest};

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
        check_function(session, task)?;
        if is_answered_in_dom0(task) {
            return answer(&session.without_writes(), task).map(Prepared::Answered);
        }
        let session = &session.with_pillar(task.pillar_request(session.config()));
        let mut matches = None;
        if checks_top && task.is_highstate() {
            task.check_environment(session.files())?;
            matches = top_matches(session, session.files(), task, &absent)?;
        }
        if matches.as_ref().is_some_and(Vec::is_empty) {
            return Ok(Prepared::NothingToDo);
        }
        check_sls(session, task, matches.as_deref().unwrap_or_default())?;
        let pillar = session.pillar_for_qube()?;
        journal.set_mode(task.mode_with(&pillar));
        journal.set_pillar_fingerprint(Fingerprint::of(&pillar)?);
        Ok(Prepared::NeedsQube(Dossier {
            pillar,
            is_named_by_top: matches.is_some(),
        }))
    })
}

/// False only if it is certain that no top entry matches the qube.
pub fn has_work(tree: &Tree, task: &Task, qube: &str) -> bool {
    let absent = AbsentHost::default();
    let is_unmatched = |session: &Session| {
        let session = session.without_writes();
        let session = session.with_pillar(task.pillar_request(session.config()));
        matches!(top_matches(&session, session.files(), task, &absent), Ok(Some(found)) if found.is_empty())
    };
    !task.is_highstate()
        || !tree.with_qube_session(qube, &absent, task.mode(), &Unobserved, is_unmatched)
}

/// Whether its name alone shows that no top entry matches the qube. This asks qubesd nothing.
pub fn is_idle_by_name(tree: &Tree, task: &Task, qube: &str) -> bool {
    let (absent, no_pillar) = (AbsentHost::default(), Map::new());
    let is_unmatched = |session: &Session| {
        let session = session.as_in_disposable(&no_pillar);
        let matches = top_matches(&session, session.files(), task, &absent);
        matches!(matches, Ok(Some(found)) if found.is_empty()) && !session.take_pillar_use()
    };
    task.is_highstate()
        && tree.with_qube_session(qube, &absent, task.mode(), &Unobserved, is_unmatched)
}

/// A qube has no tops of its own, so these can only be meant for dom0.
pub fn is_for_dom0_only(task: &Task) -> bool {
    matches!(task.function.as_str(), "top.enable" | "top.disable")
}

fn is_answered_in_dom0(task: &Task) -> bool {
    task.function.starts_with("pillar.") || task.function.starts_with("top.")
}

fn answer(session: &Session, task: &Task) -> Result<Vec<Line>> {
    let function = &task.function;
    ensure!(
        !is_for_dom0_only(task),
        "the tops are kept in dom0; run {function} there, with no qube chosen"
    );
    let performed = task.perform(session)?;
    if let Some((_, cause)) = performed.failure {
        bail!(cause);
    }
    task.format(session.id(), &performed.execution, &session.config().opts)
}

/// `None` when only the running qube can tell.
pub(super) fn top_matches(
    session: &Session,
    files: &dyn Files,
    task: &Task,
    absent: &AbsentHost,
) -> Result<Option<Vec<TopMatch>>> {
    let request = TopRequest {
        saltenv: task.keyword_text("saltenv"),
        ..TopRequest::default()
    };
    let matches = tops::matches(session, files, session.config(), &request);
    if absent.was_asked() {
        return Ok(None);
    }
    matches.map(Some)
}

/// Whether the task is a dry run on this qube, by the command or by the qube's pillar.
pub fn is_dry_for(tree: &Tree, task: &Task, qube: &str) -> bool {
    let absent = AbsentHost::default();
    tree.with_qube_session(qube, &absent, task.mode(), &Unobserved, |session| {
        let request = task.pillar_request(session.config());
        let pillar = session.without_writes().with_pillar(request).pillar();
        pillar.is_ok_and(|pillar| task.mode_with(&pillar) == Mode::Dry)
    })
}

/// A function that neither we nor the user's own modules have is not worth a boot.
fn check_function(session: &Session, task: &Task) -> Result<()> {
    let (name, own) = (task.function.as_str(), session.own_modules());
    let built_in = CATALOG.function(name);
    if own.fault().is_some() || own.may_define(ModuleKind::Modules, name, built_in.is_some()) {
        return Ok(());
    }
    let unavailable = |name: &str| Fault::new(CallError::Unavailable(name.to_owned()).to_string());
    let Some(function) = built_in else {
        let known = CATALOG.all_functions().map(|function| function.name);
        bail!("{}", unavailable(name).suggesting(name, known));
    };
    let params = function.bind(task.args.clone())?;
    if name == "state.single"
        && let Some(state) = params.named.get("fun").and_then(Value::as_str)
        && CATALOG.state(state).is_none()
        && !own.may_define(ModuleKind::States, state, false)
    {
        let known = CATALOG.all_states().map(|state| state.name);
        let fault = Fault::new(format!("Specified state '{state}' was not found"));
        bail!("{}", fault.suggesting(state, known));
    }
    Ok(())
}

/// Only the SLS that do not exist are loaded, so nothing is rendered.
fn check_sls(session: &Session, task: &Task, matches: &[TopMatch]) -> Result<()> {
    let (files, mut loader) = (session.files(), Loader::new(session));
    let saltenv = task
        .keyword_text("saltenv")
        .or_else(|| session.config().text("saltenv"));
    for name in task
        .named_sls()
        .iter()
        .filter(|_| task.function != "state.sls_exists")
    {
        if Loader::environment_of(files, saltenv.as_deref(), name)?.is_none() {
            loader.add_named(saltenv.as_deref(), name)?;
        }
    }
    for entry in matches
        .iter()
        .filter(|_| task.keyword_text("whitelist").is_none())
    {
        if Loader::environment_of(files, Some(&entry.saltenv), &entry.sls)?.is_none() {
            loader.add_from_top(entry);
        }
    }
    let faults = Vec::from_iter(loader.finish().faults.iter().map(Fault::to_string));
    ensure!(faults.is_empty(), faults.join("\n"));
    Ok(())
}
