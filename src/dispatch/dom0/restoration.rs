//! After a job: waiting for a state that is still running, shutting the qube down again, and
//! putting back a root in which a state was cut off.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::claims::{Claim, ClaimRecord};
use super::conversation::Reached;
use super::job::Job;
use super::order::restart;
use super::power::{self, LEAST_SHUTDOWN_LIMIT, POLL, persist, power_permit};
use super::probe::{self, AgentStatus};
use super::{Failure, bases_of, root_volume};
use crate::dispatch::Phase;
use crate::qubes::{Admin, AdminError, Cause, Power, Qube};

/// How long a running qube that cannot be asked is asked again.
const ASKING_PATIENCE: Duration = Duration::from_secs(3);

/// A boot that is ours to end.
#[derive(Default)]
pub struct OwnBoot {
    pub xid: Option<String>,
    /// The root volume's, if it can be put back as it was before this boot.
    pub revisions: Option<Vec<String>>,
}

/// What a job has left in its qube.
#[derive(Clone, Copy, PartialEq)]
pub enum Aftermath {
    Untouched,
    /// Each state that began has ended, well or badly.
    Whole,
    /// A state did not end, or will not if the qube is shut down now.
    CutOff,
    Unknown,
}

pub struct Restoration<'a> {
    pub job: &'a Job<'a>,
    pub qube: &'a Qube,
    pub claim: &'a Claim,
    pub boot: Option<OwnBoot>,
}

impl Restoration<'_> {
    /// An agent that loses its stream finishes its state, which is waited for here.
    pub fn await_aftermath(&self, reached: Reached) -> Aftermath {
        match reached {
            Reached::Nothing => return Aftermath::Untouched,
            Reached::Verdict => return Aftermath::Whole,
            Reached::Midway => {}
        }
        let mut last_answer = Instant::now();
        let mut has_told = false;
        while self.job.patience.is_exhausted().is_none() {
            let silence_limit = match self.power() {
                Ok(Power::Halted | Power::Paused) => break,
                Ok(Power::Running) | Err(_) => ASKING_PATIENCE,
                // It has no qrexec, as on its way down.
                Ok(_) => LEAST_SHUTDOWN_LIMIT,
            };
            if last_answer.elapsed() >= silence_limit {
                return Aftermath::Unknown;
            }
            match probe::ask(&self.qube.name) {
                Some(AgentStatus::Finished) => return Aftermath::Whole,
                Some(AgentStatus::CutOff) => break,
                Some(AgentStatus::Busy) => {
                    last_answer = Instant::now();
                    if !std::mem::replace(&mut has_told, true) {
                        self.note("the stream is lost; waiting for the running state to finish");
                    }
                }
                None => {}
            }
            sleep(4 * POLL);
        }
        Aftermath::CutOff
    }

    pub fn restore(&self, aftermath: Aftermath, has_failed: bool) -> Result<(), Failure> {
        let Some(boot) = &self.boot else {
            if self.changes_root() && matches!(aftermath, Aftermath::CutOff | Aftermath::Unknown) {
                self.note(
                    "a state may have been cut off; the qube was already running, so its root is not put back",
                );
            }
            return Ok(());
        };
        let restored = self.end_boot(boot, aftermath, has_failed);
        // The user has been told of whatever is left. The record is for a run that is killed.
        self.claim.clear_record();
        restored
    }

    fn end_boot(
        &self,
        boot: &OwnBoot,
        mut aftermath: Aftermath,
        has_failed: bool,
    ) -> Result<(), Failure> {
        let (admin, name) = (self.admin(), self.qube.name.as_str());
        let in_shutdown =
            |error: AdminError| self.left_running(error, aftermath == Aftermath::CutOff);
        let power = self.power().map_err(in_shutdown)?;
        let xid = power::current_boot(admin, name).map_err(in_shutdown)?;
        if power == Power::Halted && has_failed && aftermath == Aftermath::Whole {
            // The failure may be that of a program which the qube's own shutdown killed.
            aftermath = Aftermath::CutOff;
        }
        let is_torn = aftermath == Aftermath::CutOff && self.changes_root();
        let is_unwanted = self.job.options().rollback
            && self.qube.class == "TemplateVM"
            && has_failed
            && aftermath != Aftermath::Untouched;
        let to_put_back = boot.revisions.as_ref().filter(|_| is_torn || is_unwanted);

        if power != Power::Halted {
            let reason_to_stay = if boot.xid.is_some() && xid.is_some() && xid != boot.xid {
                self.job.started().hand_over(name);
                self.note(if is_torn {
                    "it went down in the middle of a state and has been started again, so it is left running, and its root may be half changed"
                } else {
                    "it has been started again meanwhile, so it is left running"
                });
                return Ok(());
            } else if aftermath == Aftermath::Unknown {
                Some("it cannot be asked whether its state has finished")
            } else if is_torn && to_put_back.is_none() {
                Some("no revision of its root is kept, and a shutdown could cut its state short")
            } else if has_failed && self.job.options().keep_running {
                Some("--keep-running was given")
            } else if to_put_back.is_some() && probe::has_open_terminal(name) {
                Some("a terminal is open in it, and putting its root back would undo that work too")
            } else {
                None
            };
            if let Some(reason) = reason_to_stay {
                self.job.started().hand_over(name);
                let may_be_torn = to_put_back.is_some() || aftermath == Aftermath::Unknown;
                self.note(&format!(
                    "left running, since {reason}; {}",
                    self.advice(may_be_torn)
                ));
                return Ok(());
            }
        }
        if to_put_back.is_none() && boot.revisions.is_some() {
            // Should we die now, nobody is to advise undoing this run.
            let xid = boot.xid.clone();
            let _ = self.claim.set_record(&ClaimRecord::Started {
                xid,
                revisions: None,
            });
        }

        let was_killed = match self.stop(power) {
            // `Jobs::finish` tries again.
            Err(error) if power::is_in_use(&error) && to_put_back.is_none() => return Ok(()),
            stopped => stopped.map_err(|error| self.left_running(error, to_put_back.is_some()))?,
        };
        if let Some(before) = to_put_back {
            self.put_back(before)?;
            self.name_qubes_on_torn_root(boot);
        } else if is_torn {
            self.note("a state was cut off and no revision of its root is kept, so the root may be half changed");
        }
        if was_killed {
            let cause = "the qube did not halt in time, and was killed";
            return Err(Failure::new(Phase::Shutdown, cause));
        }
        Ok(())
    }

    /// Returns whether it had to be killed.
    fn stop(&self, power: Power) -> Result<bool, AdminError> {
        let (admin, name) = (self.admin(), self.qube.name.as_str());
        match power {
            Power::Halted => return Ok(false),
            Power::Paused => persist(|| admin.unpause(power_permit(), name))?,
            _ => {}
        }
        // As `qvm-shutdown --wait` does; the stock updater does not.
        let may_kill = self.job.options().route.update().is_none();
        match power::shut_down(admin, name) {
            Err(error) if may_kill && matches!(error.cause, Cause::StillRunning(_)) => {
                persist(|| admin.kill(power_permit(), name)).map(|()| true)
            }
            stopped => stopped.map(|()| false),
        }
    }

    fn put_back(&self, before: &[String]) -> Result<(), Failure> {
        let name = &self.qube.name;
        root_volume::put_back(self.admin(), self.claim, before).map_err(|error| {
            let command = root_volume::revert_command(name);
            let cause = format!(
                "the root volume was left as it is: {error:#}\nto put it back, run {command}"
            );
            Failure::new(Phase::Rollback, cause)
        })?;
        self.job.journal.set_changed(0);
        self.note("the root volume is back as it was before this run");
        Ok(())
    }

    /// qubesd saves a root before it can revert it, and holds no start back in between.
    fn name_qubes_on_torn_root(&self, boot: &OwnBoot) {
        let (admin, name) = (self.admin(), &self.qube.name);
        // Xen numbers the boots in their order.
        let number = |xid: &str| xid.parse::<u32>().ok();
        let Some(own_number) = boot.xid.as_deref().and_then(number) else {
            return;
        };
        let all = admin.list().unwrap_or_default();
        for qube in all.iter().filter(|qube| qube.state != Power::Halted) {
            let its_boot = || power::current_boot(admin, &qube.name).ok().flatten();
            if bases_of(admin, qube, &all).is_ok_and(|bases| bases.contains(name))
                && !restart::is_internal_disposable(admin, qube)
                && its_boot().as_deref().and_then(number) > Some(own_number)
            {
                self.note(&format!(
                    "{} was started meanwhile and may have the half-changed root; restart it",
                    qube.name
                ));
            }
        }
    }

    fn left_running(&self, error: AdminError, may_be_torn: bool) -> Failure {
        self.job.started().hand_over(&self.qube.name);
        Failure::new(
            Phase::Shutdown,
            format!("{error}\n{}", self.advice(may_be_torn)),
        )
    }

    fn advice(&self, may_be_torn: bool) -> String {
        let name = &self.qube.name;
        let mut advice = format!("to shut it down, run `qvm-shutdown --wait {name}`");
        if may_be_torn
            && self
                .boot
                .as_ref()
                .is_some_and(|boot| boot.revisions.is_some())
        {
            let command = root_volume::revert_command(name);
            advice += &format!(", and then {command} to undo this run");
        }
        advice
    }

    fn changes_root(&self) -> bool {
        root_volume::is_kept(self.qube) && !self.job.journal.is_dry_run()
    }

    /// One that is gone, as a disposable is after its shutdown, counts as halted.
    fn power(&self) -> Result<Power, AdminError> {
        let listed = persist(|| self.admin().qube(&self.qube.name))?;
        Ok(listed.map_or(Power::Halted, |qube| qube.state))
    }

    fn admin(&self) -> &Admin {
        &self.job.tree().admin
    }

    fn note(&self, text: &str) {
        self.job.journal.note(text);
    }
}
