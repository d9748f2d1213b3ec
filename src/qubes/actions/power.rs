//! Starting, stopping and pausing.

use anyhow::{Result, ensure};

use super::{Action, QubeJob, programs};
use crate::arguments;
use crate::qubes::{AdminError, Cause, DOM0, Power, Qube};

/// With a qube's name, the key of a change to another qube than the state's own.
pub(super) const POWER_OF_OTHER: &str = "power_state of ";
pub(super) const ONE_QUBE_ONLY: &str =
    "a state names one qube, and Qubes' own tools refuse `--all` beside a name; use `names`";

arguments! {
    pub struct Start {
        drive: Option<String>,
        hddisk: Option<String>,
        cdrom: Option<String>,
    }
    unsupported ["custom-config"] "since Qubes 4.0 qubesd writes the libvirt configuration itself";
}
arguments! {
    pub struct StartFlags { install_windows_tools as "install-windows-tools": bool = false }
}
arguments! {
    pub struct Shutdown {}
    unsupported ["all", "exclude"] ONE_QUBE_ONLY;
}
arguments! {
    pub struct ShutdownFlags {
        force: bool = false,
        kill: bool = false,
    }
    ignored ["wait"] "it always waits";
}
arguments! { pub struct Kill {} }
arguments! { pub struct Pause {} }
arguments! { pub struct Unpause {} }

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Manner {
    Ask,
    /// Also a netvm with running clients.
    DespiteClients,
    /// The same, and it is killed if it does not comply.
    Force,
    Kill,
}

impl Action for Start {
    const NAME: &str = "qvm.start";
    const SUMMARY: &str = "Start a qube, or unpause it";
    type Flags = StartFlags;

    fn perform(&self, flags: &StartFlags, job: &mut QubeJob) -> Result<()> {
        let drives = [
            ("drive", &self.drive),
            ("hddisk", &self.hddisk),
            ("cdrom", &self.cdrom),
        ];
        let mut options = programs::options(&drives);
        options.extend(
            flags
                .install_windows_tools
                .then(|| "--install-windows-tools".into()),
        );
        start(job, &options)
    }
}

/// `drive_options` are those of `qvm-start`.
pub(super) fn start(job: &mut QubeJob, drive_options: &[String]) -> Result<()> {
    let (name, before) = (job.name, job.qube()?.state);
    match before {
        Power::Running => {
            job.skip(format!("'{name}' is already running."));
            return Ok(());
        }
        Power::Paused => job.editor.unpause(name)?,
        _ => {
            if let Some(permit) = job.editor.permit().filter(|_| !drive_options.is_empty()) {
                programs::start_with_drive(permit, name, drive_options)?;
            }
            job.editor.start(name)?;
        }
    }
    let after = job.qube()?.state;
    switched(job, before, after);
    ensure!(
        after == Power::Running,
        "'{name}' is {after} instead of Running"
    );
    job.say_done("started");
    Ok(())
}

impl Action for Shutdown {
    const NAME: &str = "qvm.shutdown";
    const SUMMARY: &str = "Shut a qube down and wait for it";
    type Flags = ShutdownFlags;

    fn perform(&self, flags: &ShutdownFlags, job: &mut QubeJob) -> Result<()> {
        let manner = match (flags.kill, flags.force) {
            (true, _) => Manner::Kill,
            (_, true) => Manner::Force,
            _ => Manner::Ask,
        };
        halt(job, manner)
    }
}

impl Action for Kill {
    const NAME: &str = "qvm.kill";
    const SUMMARY: &str = "Stop a qube at once";
    type Flags = ShutdownFlags;

    fn perform(&self, _: &ShutdownFlags, job: &mut QubeJob) -> Result<()> {
        halt(job, Manner::Kill)
    }
}

fn halt(job: &mut QubeJob, manner: Manner) -> Result<()> {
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
pub(super) fn stop(job: &mut QubeJob, qube: &Qube, manner: Manner) -> Result<&'static str> {
    let name = qube.name.as_str();
    ensure!(name != DOM0, "dom0 cannot be stopped");
    // A clone stops its source, not the qube that it is named after.
    let key = match name == job.name {
        true => "power_state".to_owned(),
        false => format!("{POWER_OF_OTHER}{name}"),
    };
    if manner == Manner::Ask {
        let clients = job.editor.clients_of(name)?.join(", ");
        if !clients.is_empty() {
            job.editor.obstruct(format!(
                "'{name}' provides the network of {clients}; shut those down first, or give the flag 'force'"
            ))?;
        }
    }
    let mut how = "killed";
    if manner == Manner::Kill {
        job.editor.kill(name)?;
    } else {
        if qube.state == Power::Paused {
            job.editor.unpause(name)?;
            job.changed(&key, "Paused", "Running");
        }
        // A qube that never came up fully may not hear the request.
        let may_kill = manner == Manner::Force || qube.state == Power::Transient;
        match job.editor.shutdown(name, manner != Manner::Ask) {
            Ok(()) => how = "shut down",
            Err(error) if may_kill && has_had_its_time(&error) => {
                job.warn(format!(
                    "'{name}' did not shut down, so it is killed: {error:#}"
                ));
                job.editor.kill(name)?;
            }
            Err(error) => return Err(error.context(format!("'{name}' did not shut down"))),
        }
    }
    job.changed(&key, qube.state.to_string(), "Halted");
    Ok(how)
}

/// After any other failure the qube may be in the middle of an orderly shutdown.
fn has_had_its_time(error: &anyhow::Error) -> bool {
    let error = error.downcast_ref::<AdminError>();
    error.is_some_and(|error| matches!(error.cause, Cause::StillRunning(_)))
}

impl Action for Pause {
    const NAME: &str = "qvm.pause";
    const SUMMARY: &str = "Pause a qube if it is running";
    type Flags = ();

    fn perform(&self, (): &(), job: &mut QubeJob) -> Result<()> {
        if job.qube()?.state != Power::Running {
            job.say("VM is not running");
            return Ok(());
        }
        job.editor.pause(job.name)?;
        switched(job, Power::Running, Power::Paused);
        job.say_done("paused");
        Ok(())
    }
}

impl Action for Unpause {
    const NAME: &str = "qvm.unpause";
    const SUMMARY: &str = "Unpause a qube if it is paused";
    type Flags = ();

    fn perform(&self, (): &(), job: &mut QubeJob) -> Result<()> {
        if job.qube()?.state != Power::Paused {
            job.say("VM is not paused");
            return Ok(());
        }
        job.editor.unpause(job.name)?;
        switched(job, Power::Paused, Power::Running);
        job.say_done("unpaused");
        Ok(())
    }
}

fn switched(job: &mut QubeJob, before: Power, after: Power) {
    if before != after {
        job.changed("power_state", before.to_string(), after.to_string());
    }
}
