//! The preview of a qube that dom0's states have yet to create: what its states would do.

use anyhow::{Result, ensure};

use crate::dispatch::dom0::local::Tree;
use crate::dispatch::dom0::{Ending, Failure, QubeReport, SafeText, preparation};
use crate::dispatch::{Phase, Task};
use crate::engine::{AbsentHost, Fault, Loader, Session, Unobserved};
use crate::output::{Change, ChangeKind, Style, unseen_change};
use crate::system::Mode;

pub fn preview(tree: &Tree, task: &Task, qube: &str) -> QubeReport {
    let mut report = QubeReport::new(qube, Ending::Succeeded);
    (report.is_unseen, report.is_dry_run) = (true, true);
    if let Err(error) = fill(tree, task, &mut report) {
        report.ending = Failure::of_task(Phase::Render, error).into();
    }
    report
}

fn fill(tree: &Tree, task: &Task, report: &mut QubeReport) -> Result<()> {
    let absent = AbsentHost::presuming(tree.presumed_grains(&report.qube)?);
    let changes =
        tree.with_qube_session(&report.qube, &absent, Mode::Dry, &Unobserved, |session| {
            let session = session.with_pillar(task.pillar_request(session.config()));
            // Its states are rendered as in a disposable, so they cannot act on dom0.
            let pillar = session.pillar_for_qube()?;
            describe(&session.as_in_disposable(&pillar), task, &absent)
        })?;
    if changes.is_empty() {
        report.ending = Ending::NOTHING_TO_DO;
    }
    report.changed = u32::try_from(changes.len()).unwrap_or(u32::MAX);
    for change in &changes {
        report
            .output
            .push(Style::Cyan, &SafeText::clean(change.to_string()))?;
    }
    report.changes = changes;
    Ok(())
}

fn describe(session: &Session, task: &Task, absent: &AbsentHost) -> Result<Vec<Change>> {
    let unknown = |text: &str| unseen_change(ChangeKind::Unknown, "", "", text);
    let excuse = || Some(format!("asks the qube {}", absent.take_question()?));
    let mut loader = Loader::new(session).excusing(&excuse);
    let names = task.named_sls();
    if task.is_highstate() {
        let Some(matches) = preparation::top_matches(session, session.files(), task, absent)?
        else {
            return Ok(vec![unknown("its tops ask the qube for its grains")]);
        };
        matches.iter().for_each(|entry| loader.add_from_top(entry));
    } else if names.is_empty() {
        return Ok(vec![unknown(&task.function)]);
    }
    for name in &names {
        loader.add_named(task.keyword_text("saltenv").as_deref(), name)?;
    }
    let mut high = loader.finish();
    let excluded = task.keyword_text("exclude").unwrap_or_default();
    high.exclude(excluded.split(',').map(|name| name.trim().into()));
    if high.faults.is_empty() && high.unjudged.is_empty() {
        high.resolve();
    }
    let faults = Vec::from_iter(high.faults.iter().map(Fault::to_string));
    ensure!(faults.is_empty(), faults.join("\n"));
    let unjudged = Vec::from_iter(high.unjudged.iter().map(|fault| unknown(&fault.message)));
    let states = high.into_low().into_iter();
    let states = states.map(|low| {
        let function = low.full_name();
        unseen_change(
            ChangeKind::Add,
            &low.id,
            &function,
            &format!("{function}: {}", low.id),
        )
    });
    Ok(states.chain(unjudged).collect())
}
