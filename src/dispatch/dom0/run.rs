//! One command on many qubes: templates first, a few at a time.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::bootstrap::OwnBinary;
use super::local::Tree;
use super::offer::OfferedRoots;
use super::{
    Concurrency, Ending, Event, QubeReport, Reporter, Selection, interrupt, job, leftovers,
};
use crate::dispatch::{STACK_SIZE, Task, UpdateOptions};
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

pub struct RunOptions {
    pub route: Route,
    pub concurrency: Concurrency,
    pub skip_top_check: bool,
    pub timeout: Option<Duration>,
    pub rollback: bool,
    /// As the logs quote it.
    pub command_line: String,
}

pub struct Run<'a> {
    pub(super) tree: Tree,
    pub(super) task: &'a Task,
    pub(super) options: &'a RunOptions,
    pub(super) reporter: &'a dyn Reporter,
    shipment: OnceLock<Result<Shipment>>,
}

/// What every controller of a run gets.
pub(super) struct Shipment {
    pub binary: OwnBinary,
    pub offered: OfferedRoots,
}

impl<'a> Run<'a> {
    pub fn new(
        tree: &Tree,
        task: &'a Task,
        options: &'a RunOptions,
        reporter: &'a dyn Reporter,
    ) -> Self {
        let mut tree = tree.remembering_tops();
        if let Some(timeout) = options.timeout {
            // Cleaning up outlasts the timeout, but no single call of it does.
            tree.admin = tree.admin.waiting_at_most(timeout);
        }
        Self {
            tree,
            task,
            options,
            reporter,
            shipment: OnceLock::new(),
        }
    }

    /// Every selected qube gets a report. An `Err` means that none was touched.
    pub fn configure(&self, selection: &Selection) -> Result<()> {
        interrupt::begin_qubes();
        let admin = &self.tree.admin;
        let all = admin
            .giving_up_when(|| interrupt::is_aborted().then(|| "aborted by a signal".to_owned()))
            .list()?;
        let sweep = |qubes| {
            leftovers::sweep(admin, qubes, |qube, done| {
                self.reporter.event(qube, &Event::Note(done))
            })
        };
        sweep(&all);
        let selected = selection.choose(admin, &all)?;
        for name in selection.unknown_exclusions(&all) {
            let note = Event::Note("--exclude names it, but there is no such qube");
            self.reporter.event(name, &note);
        }
        let concurrency = self.options.concurrency.resolve(admin, &all)?;

        let (templates, others): (Vec<_>, Vec<_>) = selected
            .qubes
            .iter()
            .partition(|qube| qube.class == "TemplateVM");
        let found = templates
            .iter()
            .chain(&others)
            .map(|qube: &&Qube| qube.name.as_str());
        self.reporter.planned(
            &selected
                .unknown
                .iter()
                .map(String::as_str)
                .chain(found)
                .collect::<Vec<_>>(),
        );
        for name in &selected.unknown {
            self.reporter
                .finished(&mut QubeReport::new(name, Ending::NotFound));
        }
        self.work_through(&templates, concurrency);
        self.work_through(&others, concurrency);
        // A qube that could not be shut down while another used its network may be free now.
        sweep(&[]);
        Ok(())
    }

    fn work_through(&self, qubes: &[&Qube], concurrency: usize) {
        let waiting = Mutex::new(qubes.iter());
        let next = || {
            waiting
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .next()
        };
        let work = || {
            while let Some(qube) = next() {
                let mut report = if interrupt::is_cancelled() {
                    QubeReport::new(&qube.name, Ending::Cancelled)
                } else {
                    job::configure(self, qube)
                };
                self.reporter.finished(&mut report);
            }
        };
        thread::scope(|scope| {
            // This thread works too, so a failure to start others costs only time.
            for _ in 1..concurrency.min(qubes.len()) {
                let _ = thread::Builder::new()
                    .stack_size(STACK_SIZE)
                    .spawn_scoped(scope, work);
            }
            work();
        });
    }

    /// Made when the first qube needs it, so that skipping costs nothing.
    pub(super) fn shipment(&self) -> Result<&Shipment> {
        let shipment = self.shipment.get_or_init(|| {
            let offered = match self.options.route {
                Route::Update(_) => OfferedRoots::nothing()?,
                Route::Disposable | Route::Direct => {
                    OfferedRoots::of(&self.tree.config, self.task.keyword_text("saltenv"))?
                }
            };
            Ok(Shipment {
                binary: OwnBinary::open()?,
                offered,
            })
        });
        shipment.as_ref().map_err(|error| anyhow!("{error:#}"))
    }
}
