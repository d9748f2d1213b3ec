//! Actions that only ask: does the qube exist, and is it running?

use anyhow::{Result, ensure};

use super::{Action, Job};
use crate::qubes::Power;

pub const EXISTS: Action = Action {
    flags: "quiet template",
    ..Action::new("qvm.exists", "Check that a qube exists", |job| {
        existence(job, true)
    })
};
pub const MISSING: Action = Action {
    flags: EXISTS.flags,
    ..Action::new(
        "qvm.missing",
        "Check that there is no qube of this name",
        |job| existence(job, false),
    )
};
pub const RUNNING: Action = Action::new("qvm.running", "Check that a qube is running", running);
pub const HALTED: Action = Action::new(
    "qvm.halted",
    "Check that a qube is halted or missing",
    halted,
);
pub const STATE: Action = Action {
    arguments: "state",
    ..Action::new(
        "qvm.state",
        "A qube's power state, or whether it is in the given one",
        state,
    )
};

fn existence(job: &mut Job, wanted: bool) -> Result<()> {
    let (exists, how) = match job.editor.qube(job.name)? {
        None => (false, "does not exist"),
        Some(qube) if job.has_flag("template") && qube.class != "TemplateVM" => {
            (false, "is not a template")
        }
        Some(_) => (true, "exists"),
    };
    job.answer(exists == wanted, format!("'{}' {how}.", job.name));
    Ok(())
}

fn running(job: &mut Job) -> Result<()> {
    let state = job.qube()?.state;
    job.answer(
        state == Power::Running,
        format!("'{}' is {state}.", job.name),
    );
    Ok(())
}

fn halted(job: &mut Job) -> Result<()> {
    match job.editor.qube(job.name)? {
        Some(qube) => job.answer(
            qube.state == Power::Halted,
            format!("'{}' is {}.", job.name, qube.state),
        ),
        None => job.skip(format!("'{}' does not exist.", job.name)),
    }
    Ok(())
}

fn state(job: &mut Job) -> Result<()> {
    const CHOICES: [&str; 5] = ["status", "running", "halted", "transient", "paused"];
    let mut wanted = job.params.texts("state")?;
    wanted.extend(job.params.rest.iter().map(ToString::to_string));
    for word in &wanted {
        ensure!(
            CHOICES.contains(&word.as_str()),
            "'{word}' is not one of {}",
            CHOICES.join(", ")
        );
    }
    let state = job.qube()?.state.to_string();
    let matches = wanted.is_empty()
        || wanted
            .iter()
            .any(|word| word == "status" || word.eq_ignore_ascii_case(&state));
    job.answer(matches, state);
    Ok(())
}
