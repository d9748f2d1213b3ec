//! One task on one machine: prepare, acquire the machine, connect, converse, release.
//!
//! What kind of machine it is lies behind [`JobTarget`]; `target.rs` has the qube.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::bootstrap::OwnBinary;
use super::conversation::{Conversation, Links, Reached};
use super::journal::Journal;
use super::local::Tree;
use super::offer::OfferedRoots;
use super::preparation::Prepared;
use super::started::StartedQubes;
use super::watchdog::Patience;
use super::{Ending, Event, Failure, QubeReport, Reporter, SafeText, interrupt, leftovers, update};
use crate::dispatch::orders::{Briefing, Dossier};
use crate::dispatch::{Phase, Task, UpdateOptions};
use crate::qubes::Qube;

/// Where the controller runs, and what it is given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Disposable,
    /// In the target, which can then read every file in the state roots.
    Direct,
    /// In the target, with no file and no pillar.
    Update(UpdateOptions),
}

impl Route {
    pub(super) fn update(self) -> Option<UpdateOptions> {
        match self {
            Self::Update(options) => Some(options),
            Self::Disposable | Self::Direct => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct JobOptions {
    pub route: Route,
    pub skip_top_check: bool,
    /// For each job by itself.
    pub timeout: Option<Duration>,
    /// A plain failure puts a template's root back too.
    pub rollback: bool,
    /// A qube that we started and that failed stays up.
    pub keep_running: bool,
    /// For the logs, which quote it without its secrets.
    pub command_line: String,
}

/// A machine that a job can be run on.
pub trait JobTarget: Sync {
    fn name(&self) -> &str;

    /// Whether it has a log in `/var/log/qubes`.
    fn has_log(&self) -> bool;

    /// What can be settled without the machine.
    fn prepare(&self, job: &Job) -> Result<Prepared>;

    fn lease<'a>(&'a self, job: &'a Job<'a>) -> Box<dyn Lease + 'a>;
}

/// One job's hold on its machine.
pub trait Lease {
    /// Makes the machine ready for a connection. `Some` ends the job here.
    fn acquire(&mut self) -> Result<Option<Ending>>;

    /// Tells the controller about this machine, and opens the streams.
    fn connect(&mut self, briefing: &mut Briefing) -> Result<Links<'_>>;

    /// Undoes whatever was done, however far that got. It may add failures.
    fn release(self: Box<Self>, ending: &mut Ending, reached: Reached);
}

/// What the jobs of one command, or of one step, share.
pub struct Jobs<'a> {
    tree: Tree,
    options: JobOptions,
    reporter: &'a dyn Reporter,
    binary: OnceLock<Result<OwnBinary>>,
    /// By the `saltenv` that a task asks for.
    offers: Mutex<HashMap<Option<String>, Arc<OfferedRoots>>>,
    started: StartedQubes,
}

/// A job under way.
pub struct Job<'a> {
    jobs: &'a Jobs<'a>,
    pub task: &'a Task,
    pub journal: &'a Journal<'a>,
    pub patience: Patience,
}

impl<'a> Jobs<'a> {
    pub fn new(tree: &Tree, options: &JobOptions, reporter: &'a dyn Reporter) -> Self {
        interrupt::begin_qubes();
        let mut tree = tree.remembering_tops();
        if let Some(timeout) = options.timeout {
            // Cleaning up outlasts the timeout, but no single call of it does.
            tree.admin = tree.admin.waiting_at_most(timeout);
        }
        Self {
            tree,
            options: options.clone(),
            reporter,
            binary: OnceLock::new(),
            offers: Mutex::default(),
            started: StartedQubes::default(),
        }
    }

    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// Before the first job: deals with what killed runs have left.
    pub fn sweep(&self, qubes: &[Qube], is_dry_run: bool) {
        leftovers::sweep(&self.tree.admin, qubes, is_dry_run, |qube, text| {
            self.note(qube, text)
        });
    }

    /// After the last job: shuts down what had to stay up for other qubes.
    pub fn finish(&self) {
        self.started
            .shut_down_all(&self.tree.admin, |qube, text| self.note(qube, text));
    }

    /// The caller hands the report to the reporter.
    pub fn run(&self, target: &dyn JobTarget, task: &Task) -> QubeReport {
        let (log_prefix, exit_code_of): (_, fn(&Ending) -> u8) = match self.options.route {
            Route::Update(_) => ("update", update::exit_code),
            Route::Disposable | Route::Direct => ("mgmt", Ending::exit_code),
        };
        let name = target.name();
        let journal = Journal::begin(name, format!("{log_prefix}-{name}.log"), self.reporter);
        let job = Job {
            jobs: self,
            task,
            journal: &journal,
            patience: Patience::new(self.options.timeout),
        };
        let ending = job
            .attempt(target)
            .unwrap_or_else(|error| journal.failure(error).into());
        if matches!(ending, Ending::Failed(_)) && target.has_log() {
            // The failure is on the screen too, so it is not lost with the log.
            let _ = journal.open_log(&self.options.command_line);
        }
        let exit_code = exit_code_of(&ending);
        journal.finish(ending, exit_code)
    }

    fn note(&self, qube: &str, text: &str) {
        self.reporter.event(qube, &Event::Note(text));
    }

    /// Made when the first job needs it, so that skipping costs nothing.
    pub(super) fn offer(&self, task: &Task) -> Result<Arc<OfferedRoots>> {
        let saltenv = task.keyword_text("saltenv");
        let mut offers = self.offers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(offered) = offers.get(&saltenv) {
            return Ok(Arc::clone(offered));
        }
        let offered = Arc::new(match self.options.route {
            Route::Update(_) => OfferedRoots::nothing()?,
            Route::Disposable | Route::Direct => {
                OfferedRoots::of(&self.tree.config, saltenv.clone())?
            }
        });
        offers.insert(saltenv, Arc::clone(&offered));
        Ok(offered)
    }
}

impl Job<'_> {
    pub fn tree(&self) -> &Tree {
        &self.jobs.tree
    }

    pub fn options(&self) -> &JobOptions {
        &self.jobs.options
    }

    pub fn binary(&self) -> Result<&OwnBinary> {
        let binary = self.jobs.binary.get_or_init(OwnBinary::open);
        binary.as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    pub(super) fn started(&self) -> &StartedQubes {
        &self.jobs.started
    }

    fn attempt(&self, target: &dyn JobTarget) -> Result<Ending> {
        let dossier = match target.prepare(self) {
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
        let offered = self.jobs.offer(self.task)?;
        self.binary()?;

        // From here on there is something to undo, whatever happens.
        let mut lease = target.lease(self);
        let (mut ending, reached) = self
            .work(target.name(), &mut *lease, dossier, &offered)
            .unwrap_or_else(|error| (self.journal.failure(error).into(), Reached::Nothing));
        lease.release(&mut ending, reached);
        Ok(ending)
    }

    fn work(
        &self,
        name: &str,
        lease: &mut dyn Lease,
        dossier: Dossier,
        offered: &OfferedRoots,
    ) -> Result<(Ending, Reached)> {
        if let Some(ending) = lease.acquire()? {
            return Ok((ending, Reached::Nothing));
        }
        self.journal.enter(Phase::Push);
        let route = self.options().route;
        let mut briefing = Briefing {
            task: self.task.clone(),
            config: self.tree().config.for_qube(name),
            dossier,
            is_direct: route != Route::Disposable,
            update: route.update(),
            boot_limit: None,
            visit: None,
            is_debugging: tracing::event_enabled!(tracing::Level::DEBUG),
        };
        let links = lease.connect(&mut briefing)?;
        Conversation {
            journal: self.journal,
            patience: self.patience,
            briefing: &postcard::to_stdvec(&briefing)?,
            offered,
            first_phase: self.task.first_phase(),
            is_update: briefing.update.is_some(),
            is_visit: briefing.visit.is_some(),
        }
        .hold(links)
    }
}
