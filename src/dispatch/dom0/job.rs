//! Configuring one qube, from the top check to the removal of its disposable.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use super::claims::Claim;
use super::conversation::Conversation;
use super::disposable::Disposable;
use super::journal::Journal;
use super::leftovers::Undone;
use super::preparation::{self, Prepared};
use super::target::{self, Restored};
use super::watchdog::Patience;
use super::{Ending, Failure, QubeReport, Route, Run, SafeText, interrupt, leftovers, update};
use crate::dispatch::Phase;
use crate::dispatch::orders::{Briefing, Dossier};
use crate::qubes::{Admin, Qube};

const CLAIM_POLL: Duration = Duration::from_millis(50);

struct Job<'a> {
    run: &'a Run<'a>,
    qube: &'a Qube,
    journal: &'a Journal<'a>,
    patience: Patience,
    /// Gives up when `patience` does. Cleaning up uses the tree's, which does not.
    admin: Admin,
}

pub fn configure(run: &Run, qube: &Qube) -> QubeReport {
    let (log_prefix, exit_code_of): (_, fn(&Ending) -> u8) = match run.options.route {
        Route::Update(_) => ("update", update::exit_code),
        Route::Disposable | Route::Direct => ("mgmt", Ending::exit_code),
    };
    let journal = Journal::begin(
        &qube.name,
        format!("{log_prefix}-{}.log", qube.name),
        run.reporter,
    );
    let patience = Patience::new(run.options.timeout);
    let admin = run
        .tree
        .admin
        .giving_up_when(move || patience.is_exhausted());
    let job = Job {
        run,
        qube,
        journal: &journal,
        patience,
        admin,
    };
    let ending = job
        .attempt()
        .unwrap_or_else(|error| journal.failure(error).into());
    if matches!(ending, Ending::Failed(_)) {
        // The failure is on the screen too, so it is not lost with the log.
        let _ = journal.open_log(&run.options.command_line);
    }
    let exit_code = exit_code_of(&ending);
    journal.finish(ending, exit_code)
}

impl Job<'_> {
    fn attempt(&self) -> Result<Ending> {
        let dossier = match self.prepare() {
            Ok(Prepared::NeedsQube(dossier)) => dossier,
            Ok(Prepared::NothingToDo) => return Ok(Ending::NOTHING_TO_DO),
            Ok(Prepared::Answered(lines)) => {
                for line in lines {
                    self.journal
                        .output(line.style, &SafeText::clean(line.text))?;
                }
                return Ok(Ending::Succeeded);
            }
            Err(error) => return Ok(Failure::of_task(Phase::Render, error).into()),
        };
        if let Some(obstacle) = target::obstacle(&self.admin, self.qube)? {
            return Ok(Ending::Skipped(obstacle));
        }
        self.journal.open_log(&self.run.options.command_line)?;
        let Some(claim) = self.claim_target()? else {
            return Ok(Ending::Cancelled);
        };

        // From here on there is something to undo, whatever happens.
        let mut disposable = None;
        let worked = self.work(&claim, &mut disposable, dossier);
        let mut ending = worked.unwrap_or_else(|error| self.journal.failure(error).into());
        if disposable.is_none() {
            self.outwait_lost_controller(&ending);
        }
        self.clean_up(&claim, disposable, &mut ending);
        Ok(ending)
    }

    fn prepare(&self) -> Result<Prepared> {
        let Run {
            tree,
            task,
            options,
            ..
        } = self.run;
        if options.route.update().is_some() {
            return Ok(Prepared::NeedsQube(Dossier::default()));
        }
        preparation::prepare(
            tree,
            task,
            &self.qube.name,
            !options.skip_top_check,
            self.journal,
        )
    }

    /// Waits for any other run on this qube, and for the state that a killed one left running.
    /// `None` if the user interrupts that.
    fn claim_target(&self) -> Result<Option<Claim>> {
        loop {
            if let Some(claim) = Claim::try_take(&self.qube.name)? {
                match leftovers::undo(&self.admin, &claim)? {
                    Undone::StillBusy => {}
                    Undone::Nothing => return Ok(Some(claim)),
                    Undone::Leftover(done) => {
                        self.journal.note(done);
                        return Ok(Some(claim));
                    }
                }
            }
            if self.journal.phase() != Phase::Wait {
                self.journal.enter(Phase::Wait);
                self.journal.note("waiting for another run on this qube");
            }
            if interrupt::is_cancelled() {
                return Ok(None);
            }
            if let Some(reason) = self.patience.is_exhausted() {
                return Err(anyhow!(reason).context("another run is configuring this qube"));
            }
            thread::sleep(CLAIM_POLL);
        }
    }

    fn work(
        &self,
        claim: &Claim,
        disposable: &mut Option<Disposable>,
        dossier: Dossier,
    ) -> Result<Ending> {
        let Run {
            tree,
            task,
            options,
            ..
        } = self.run;
        let (admin, target) = (&self.admin, self.qube.name.as_str());
        let shipment = self.run.shipment()?;
        let silence_limit = Duration::from_secs(
            admin
                .property(target, "qrexec_timeout")?
                .value
                .parse()
                .unwrap_or(60),
        );

        if options.route == Route::Disposable {
            self.journal.enter(Phase::Create);
            disposable
                .insert(Disposable::reserve(admin, target)?)
                .create(admin)?;
        }
        let disposable = disposable.as_ref().map(Disposable::name);

        self.journal.enter(Phase::Boot);
        let may_roll_back = options.rollback && self.qube.class == "TemplateVM";
        let needs_start = target::plan_start(admin, claim, may_roll_back)?;
        if may_roll_back && claim.record().is_none() {
            self.journal
                .note("it is already running, so --rollback cannot undo this run");
        }
        // qubesd carries on with a start that nobody waits for, and the qube would be left running.
        let patient = &tree.admin;
        let (disposable_up, target_up) = at_once(
            || {
                disposable.map_or(Ok(()), |name| {
                    admin.start(crate::system::Permit::unconverted(), name)
                })
            },
            || {
                if needs_start {
                    target::start(patient, claim)
                } else {
                    Ok(())
                }
            },
        );
        target_up?;
        disposable_up.context("the management disposable did not start")?;

        self.journal.enter(Phase::Push);
        let config = tree.config.for_qube(target);
        let briefing = Briefing {
            task: (*task).clone(),
            config,
            dossier,
            is_direct: disposable.is_none(),
            update: options.route.update(),
        };
        Conversation {
            admin,
            journal: self.journal,
            patience: self.patience,
            binary: &shipment.binary,
            briefing: &postcard::to_stdvec(&briefing)?,
            offered: &shipment.offered,
            target,
            disposable,
            silence_limit,
            first_phase: task.first_phase(),
        }
        .hold()
    }

    /// A controller in the target finishes its state when its stream is cut, and shutting the qube
    /// down before that could cut dpkg short.
    fn outwait_lost_controller(&self, ending: &Ending) {
        let is_loss = |failure: &Failure| failure.phase == Phase::Apply && !failure.is_of_task;
        if matches!(ending, Ending::Failed(failures) if failures.iter().any(is_loss)) {
            while self.patience.is_exhausted().is_none() && leftovers::is_busy(&self.qube.name) {
                thread::sleep(CLAIM_POLL);
            }
        }
    }

    fn clean_up(&self, claim: &Claim, disposable: Option<Disposable>, ending: &mut Ending) {
        let admin = &self.run.tree.admin;
        let has_failed = matches!(ending, Ending::Failed(_));
        self.journal.enter(if claim.record().is_some() {
            Phase::Shutdown
        } else {
            Phase::Remove
        });
        let (removed, restored) = at_once(
            || disposable.map_or(Ok(()), |disposable| disposable.remove(admin)),
            || target::restore(admin, claim, has_failed),
        );
        match restored {
            Ok(Restored::AsItWas) => {}
            Ok(Restored::RolledBack) => {
                self.journal.set_changed(0);
                self.journal
                    .note("the root volume is back as it was before this run");
            }
            // The sweep at the end of the run tries again.
            Ok(Restored::StillProvidesNetwork) => {}
            Err(failure) => ending.add_failure(failure),
        }
        if let Err(error) = removed {
            ending.add_failure(Failure::new(Phase::Remove, error));
        }
    }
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
