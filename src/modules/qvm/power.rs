//! Starting, stopping and pausing.

use anyhow::{Result, ensure};

use super::{Action, Job, tools};
use crate::qubes::{Power, Qube};

pub const START: Action = Action {
    arguments: "drive hddisk cdrom flags",
    flags: "quiet install-windows-tools",
    unsupported: "custom-config",
    ..Action::new("qvm.start", "Start a qube, or unpause it", start)
};
pub const SHUTDOWN: Action = Action {
    flags: "quiet wait force kill",
    unsupported: "all exclude",
    ..Action::new("qvm.shutdown", "Shut a qube down and wait for it", |job| {
        let manner = match (job.has_flag("kill"), job.has_flag("force")) {
            (true, _) => Manner::Kill,
            (_, true) => Manner::Force,
            _ => Manner::Ask,
        };
        halt(job, manner)
    })
};
pub const KILL: Action = Action {
    flags: SHUTDOWN.flags,
    ..Action::new("qvm.kill", "Stop a qube at once", |job| {
        halt(job, Manner::Kill)
    })
};
pub const PAUSE: Action = Action::new("qvm.pause", "Pause a qube if it is running", pause);
pub const UNPAUSE: Action = Action::new("qvm.unpause", "Unpause a qube if it is paused", unpause);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Manner {
    Ask,
    /// Also a netvm with running clients, and killed if it does not comply.
    Force,
    Kill,
}

pub(super) fn start(job: &mut Job) -> Result<()> {
    let before = job.qube()?.state;
    match before {
        Power::Running => {
            job.skip(format!("'{}' is already running.", job.name));
            return Ok(());
        }
        Power::Paused => job.editor.unpause(job.name)?,
        _ => {
            tools::start_with_drive(job)?;
            job.editor.start(job.name)?;
        }
    }
    let after = job.qube()?.state;
    switched(job, before, after);
    ensure!(
        after == Power::Running,
        "'{}' is {after} instead of Running",
        job.name
    );
    job.say_done("started");
    Ok(())
}

fn halt(job: &mut Job, manner: Manner) -> Result<()> {
    match job.editor.qube(job.name)? {
        None => job.skip(format!("'{}' does not exist.", job.name)),
        Some(qube) if qube.state == Power::Halted => {
            job.skip(format!("'{}' is already halted.", job.name))
        }
        Some(qube) => {
            let how = stop(job, &qube, manner)?;
            job.say_done(how);
        }
    }
    Ok(())
}

/// Stops a qube that is not halted, and returns how.
pub(super) fn stop(job: &mut Job, qube: &Qube, manner: Manner) -> Result<&'static str> {
    // A clone stops its source, not the qube that it is named after.
    let key = if qube.name == job.name {
        "power_state".to_owned()
    } else {
        format!("power_state of {}", qube.name)
    };
    let mut how = "killed";
    if manner == Manner::Kill {
        job.editor.kill(&qube.name)?;
    } else {
        if qube.state == Power::Paused {
            job.editor.unpause(&qube.name)?;
            job.changed(&key, "Paused", "Running");
        }
        match job.editor.shutdown(&qube.name, manner == Manner::Force) {
            Ok(()) => how = "shut down",
            // A qube that never came up fully may not hear the request.
            Err(error) if manner == Manner::Force || qube.state == Power::Transient => {
                job.warn(format!(
                    "'{}' did not shut down, so it is killed: {error:#}",
                    qube.name
                ));
                job.editor.kill(&qube.name)?;
            }
            Err(error) => return Err(error.context(format!("'{}' did not shut down", qube.name))),
        }
    }
    job.changed(&key, qube.state.to_string(), "Halted");
    Ok(how)
}

fn pause(job: &mut Job) -> Result<()> {
    if job.qube()?.state != Power::Running {
        job.say("VM is not running");
        return Ok(());
    }
    job.editor.pause(job.name)?;
    switched(job, Power::Running, Power::Paused);
    job.say_done("paused");
    Ok(())
}

fn unpause(job: &mut Job) -> Result<()> {
    if job.qube()?.state != Power::Paused {
        job.say("VM is not paused");
        return Ok(());
    }
    job.editor.unpause(job.name)?;
    switched(job, Power::Paused, Power::Running);
    job.say_done("unpaused");
    Ok(())
}

fn switched(job: &mut Job, before: Power, after: Power) {
    if before != after {
        job.changed("power_state", before.to_string(), after.to_string());
    }
}
