//! One command on many qubes: templates first, a few at a time.

use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::Result;

use super::local::Tree;
use super::{
    Concurrency, Ending, Event, JobOptions, Jobs, QubeReport, QubeTarget, Reporter, Route,
    Selection, interrupt,
};
use crate::dispatch::{STACK_SIZE, Task};
use crate::qubes::Qube;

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
    jobs: Jobs<'a>,
    task: &'a Task,
    options: &'a RunOptions,
    reporter: &'a dyn Reporter,
}

impl<'a> Run<'a> {
    pub fn new(
        tree: &Tree,
        task: &'a Task,
        options: &'a RunOptions,
        reporter: &'a dyn Reporter,
    ) -> Self {
        let job_options = JobOptions {
            route: options.route,
            skip_top_check: options.skip_top_check,
            timeout: options.timeout,
            rollback: options.rollback,
            keep_running: false,
            command_line: options.command_line.clone(),
        };
        Self {
            jobs: Jobs::new(tree, &job_options, reporter),
            task,
            options,
            reporter,
        }
    }

    /// Every selected qube gets a report. An `Err` means that none was touched.
    pub fn configure(&self, selection: &Selection) -> Result<()> {
        let admin = &self.jobs.tree().admin;
        let all = admin
            .giving_up_when(|| interrupt::is_aborted().then(|| "aborted by a signal".to_owned()))
            .list()?;
        self.jobs.sweep(&all, self.task.is_dry_run());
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
        self.jobs.finish();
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
                    self.jobs.run(&QubeTarget::new(qube), self.task)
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
}
