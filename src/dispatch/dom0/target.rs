//! A qube as the target of a job: claimed, started beside its disposable, and put back.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use super::boundary::Peer;
use super::claims::{Claim, ClaimRecord};
use super::conversation::{Links, PeerLink, Reached};
use super::disposable::Disposable;
use super::job::{Job, JobTarget, Lease};
use super::leftovers::{self, Leftover};
use super::power::{self, power_permit};
use super::preparation::{self, Prepared};
use super::restoration::{OwnBoot, Restoration};
use super::{Ending, Failure, Route, interrupt, root_volume};
use crate::dispatch::Phase;
use crate::dispatch::orders::{Briefing, Dossier};
use crate::qubes::{Admin, Cause, Power, Qube, qrexec};

const CLAIM_POLL: Duration = Duration::from_millis(50);

pub struct QubeTarget(Qube);

impl QubeTarget {
    /// `qube` is as qubesd listed it before the run started any.
    pub fn new(qube: &Qube) -> Self {
        Self(qube.clone())
    }
}

impl JobTarget for QubeTarget {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn has_log(&self) -> bool {
        true
    }

    fn prepare(&self, job: &Job) -> Result<Prepared> {
        if job.options().route.update().is_some() {
            return Ok(Prepared::NeedsQube(Dossier::default()));
        }
        let checks_top = !job.options().skip_top_check;
        preparation::prepare(job.tree(), job.task, self.name(), checks_top, job.journal)
    }

    fn lease<'a>(&'a self, job: &'a Job<'a>) -> Box<dyn Lease + 'a> {
        let patience = job.patience;
        let admin = &job.tree().admin;
        Box::new(QubeLease {
            job,
            qube: &self.0,
            admin: admin.giving_up_when(move || patience.is_exhausted()),
            claim: None,
            disposable: None,
            boot: None,
        })
    }
}

struct QubeLease<'a> {
    job: &'a Job<'a>,
    qube: &'a Qube,
    /// Gives up when the job's patience does. Cleaning up uses the tree's, which does not.
    admin: Admin,
    claim: Option<Claim>,
    disposable: Option<Disposable>,
    /// `None` if the qube is the user's to shut down.
    boot: Option<OwnBoot>,
}

impl Lease for QubeLease<'_> {
    fn acquire(&mut self) -> Result<Option<Ending>> {
        let (journal, options) = (self.job.journal, self.job.options());
        if let Some(obstacle) = obstacle(&self.admin, self.qube)? {
            return Ok(Some(Ending::Skipped(obstacle)));
        }
        journal.open_log(&options.command_line)?;
        self.claim = self.await_claim()?;
        if self.claim.is_none() {
            return Ok(Some(Ending::Cancelled));
        }
        if options.route == Route::Disposable {
            journal.enter(Phase::Create);
            self.disposable
                .insert(Disposable::reserve(&self.admin, &self.qube.name)?)
                .create(&self.admin)?;
        }
        journal.enter(Phase::Boot);
        self.boot().map(|()| None)
    }

    fn connect(&mut self, briefing: &mut Briefing) -> Result<Links<'_>> {
        let target = self.qube.name.as_str();
        let seconds = self.admin.property(target, "qrexec_timeout")?.value;
        let silence_limit = Duration::from_secs(seconds.parse().unwrap_or(60));
        briefing.boot_limit = self.boot.is_some().then_some(silence_limit);
        briefing
            .config
            .set_hostname(Some(self.admin.hostname_of(target)?));

        let link = |qube: &str, error_label| {
            anyhow::Ok(PeerLink {
                peer: Peer::start(qrexec::root_shell(qube))
                    .context("cannot start qrexec-client")?,
                binary: Some(self.job.binary()?),
                name: qube.to_owned(),
                error_label,
            })
        };
        let (controller, target) = match &self.disposable {
            Some(disposable) => (
                link(disposable.name(), "disposable: ")?,
                Some(link(target, "stderr: ")?),
            ),
            None => (link(target, "stderr: ")?, None),
        };
        Ok(Links {
            controller,
            target,
            silence_limit,
            silence_setting: "the qube's qrexec_timeout",
            qubesd: Some(&self.admin),
        })
    }

    fn release(self: Box<Self>, ending: &mut Ending, reached: Reached) {
        let Some(claim) = &self.claim else {
            return;
        };
        let restoration = Restoration {
            job: self.job,
            qube: self.qube,
            claim,
            boot: self.boot,
        };
        let aftermath = restoration.await_aftermath(reached);
        self.job.journal.enter(match restoration.boot {
            Some(_) => Phase::Shutdown,
            None => Phase::Remove,
        });
        let (admin, disposable) = (&self.job.tree().admin, self.disposable);
        let has_failed = matches!(ending, Ending::Failed(_));
        let (removed, restored) = at_once(
            || disposable.map_or(Ok(()), |disposable| disposable.remove(admin)),
            || restoration.restore(aftermath, has_failed),
        );
        if let Err(failure) = restored {
            ending.add_failure(failure);
        }
        if let Err(error) = removed {
            ending.add_failure(Failure::new(Phase::Remove, error));
        }
    }
}

impl QubeLease<'_> {
    /// Waits for any other run on this qube, and for the state that a killed one left running.
    /// `None` if the user interrupts that.
    fn await_claim(&self) -> Result<Option<Claim>> {
        let (journal, is_dry_run) = (self.job.journal, self.job.journal.is_dry_run());
        loop {
            if let Some(claim) = Claim::try_take(&self.qube.name)? {
                match leftovers::settle(&self.admin, &claim, is_dry_run)? {
                    Leftover::StillBusy => {}
                    // A dry run's sweep has said this, and has left the record.
                    Leftover::Found(text) if !is_dry_run => {
                        journal.note(&text);
                        return Ok(Some(claim));
                    }
                    Leftover::Found(_) | Leftover::None => return Ok(Some(claim)),
                }
            }
            if journal.phase() != Phase::Wait {
                journal.enter(Phase::Wait);
                journal.note("waiting for another run on this qube");
            }
            if interrupt::is_cancelled() {
                return Ok(None);
            }
            if let Some(reason) = self.job.patience.is_exhausted() {
                return Err(anyhow!(reason).context("another run is configuring this qube"));
            }
            thread::sleep(CLAIM_POLL);
        }
    }

    fn boot(&mut self) -> Result<()> {
        let (admin, name) = (&self.admin, self.qube.name.as_str());
        let claim = self.claim.as_ref().context("the qube is not claimed")?;
        let started = self.job.started();
        let power = admin.power(name)?;
        let is_ours = match power {
            Power::Halted => true,
            // Transient: somebody is starting it, and our own Start waits for that.
            Power::Running | Power::Transient => self.was_pulled_up()?,
            Power::Paused => bail!("the qube is paused; unpause it first"),
            other => bail!("the qube is in the state {other:?}"),
        };
        let guards_root = self.can_guard_root(power)?;
        let netvms = match power {
            Power::Halted => started.netvms_pulled_up_by(admin, name)?,
            _ => Vec::new(),
        };
        if is_ours {
            claim.set_record(&ClaimRecord::Started {
                xid: None,
                revisions: None,
            })?;
            self.boot = Some(OwnBoot::default());
            started.expect(name);
        }

        // qubesd carries on with a start that nobody waits for, and the qube would be left running.
        let patient = &self.job.tree().admin;
        let disposable = self.disposable.as_ref().map(Disposable::name);
        let (disposable_up, target_up) = at_once(
            || disposable.map_or(Ok(()), |name| admin.start(power_permit(), name)),
            || match power {
                Power::Running => Ok(()),
                _ => power::start(patient, name),
            },
        );
        for netvm in netvms {
            started.confirm(patient, &netvm);
        }
        if let Some(boot) = &mut self.boot {
            boot.xid = started.confirm(patient, name);
        }
        if matches!(&target_up, Err(error) if matches!(error.cause, Cause::Timeout(_)))
            && self.boot.as_ref().is_some_and(|boot| boot.xid.is_none())
        {
            self.job.journal.note(&format!(
                "qubesd may yet start it; if so, run `qvm-shutdown --wait {name}`"
            ));
        }
        target_up?;
        if let Some(boot) = &mut self.boot {
            // Only now: until the start, qubesd may still have been saving an earlier boot.
            let revisions = guards_root.then(|| root_volume::revisions(patient, name));
            boot.revisions = revisions.transpose()?;
            claim.set_record(&ClaimRecord::Started {
                xid: boot.xid.clone(),
                revisions: boot.revisions.clone(),
            })?;
        }
        disposable_up.context("the management disposable did not start")
    }

    /// Whether it is running only because a qube of this run needed its network.
    fn was_pulled_up(&self) -> Result<bool> {
        let name = &self.qube.name;
        Ok(self.job.started().holds(&self.admin, name)?
            || (self.qube.state == Power::Halted
                && self.admin.property(name, "provides_network")?.value == "True"))
    }

    /// Whether its root can be put back as it is now. `--rollback` insists on that.
    fn can_guard_root(&self, power: Power) -> Result<bool> {
        let name = &self.qube.name;
        if !root_volume::is_kept(self.qube) || self.job.journal.is_dry_run() {
            return Ok(false);
        }
        let insists = self.job.options().rollback && self.qube.class == "TemplateVM";
        if power != Power::Halted {
            if insists {
                let note = "it is already running, so --rollback cannot undo this run";
                self.job.journal.note(note);
            }
            return Ok(false);
        }
        let has_revisions = root_volume::keeps_revisions(&self.admin, name)?;
        if insists && !has_revisions {
            bail!(
                "--rollback needs a revision; run `qvm-volume config {name}:root revisions_to_keep 1`"
            );
        }
        Ok(has_revisions)
    }
}

/// Why a qube cannot be configured, if it cannot.
fn obstacle(admin: &Admin, qube: &Qube) -> Result<Option<&'static str>> {
    if qube.class == "RemoteVM" {
        return Ok(Some("a remote qube"));
    }
    let inherited = |feature| {
        admin
            .feature_with_template(&qube.name, feature)
            .map(Option::unwrap_or_default)
    };
    Ok(if inherited("os")? == "Windows" {
        Some("Windows cannot be managed")
    } else if inherited("qrexec")?.is_empty() {
        Some("no qrexec agent")
    } else if qube.state == Power::Halted
        && admin
            .feature(&qube.name, "prohibit-start")?
            .is_some_and(|why| !why.is_empty())
    {
        Some("prohibit-start is set")
    } else {
        None
    })
}

fn at_once<A: Send, B>(aside: impl FnOnce() -> A + Send, here: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let aside = scope.spawn(aside);
        let here = here();
        (
            aside
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            here,
        )
    })
}
