//! `salt-ssh`: ordinary hosts as one more kind of job.
//!
//! The controller is a child of this process, and the agent is at the far end of one `ssh`.
//! `target.rs` tells the story of a host; start there.

#![forbid(unsafe_code)]

pub mod askpass;
mod client;
mod host;
mod login;
mod payload;
mod prompts;
mod raw;
mod roster;
mod ssh_config;
mod target;

use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::dom0::local::Tree;
use super::dom0::{Ending, Failure, JobOptions, Jobs, QubeReport, Reporter, Route, interrupt};
use super::schedule::{Footing, Graph, Node, Scheduler};
use super::{Phase, Task};
pub use client::from_home;
pub use login::RawResult;
use payload::Payloads;
pub use prompts::Terminal;
pub use roster::{HostChoice, Roster};
use target::SshTarget;

/// One command on some of a roster's hosts.
pub struct SshRun<'a> {
    pub tree: &'a Tree,
    pub roster: &'a Roster,
    pub hosts: &'a [String],
    pub concurrency: usize,
    /// For each host by itself.
    pub timeout: Option<Duration>,
    pub terminal: &'a dyn Terminal,
    pub reporter: &'a dyn Reporter,
}

impl SshRun<'_> {
    pub fn perform(&self, task: &Task) -> Result<()> {
        // As with a disposable, the controller is not on the target.
        let options = JobOptions {
            route: Route::Disposable,
            skip_top_check: true,
            timeout: self.timeout,
            rollback: false,
            keep_running: false,
            command_line: String::new(),
        };
        let jobs = Jobs::new(self.tree, &options, self.reporter);
        let payloads = Payloads::default();
        thread::scope(|scope| {
            // While the first connections are being made.
            scope.spawn(|| payloads.pack_likeliest());
            self.for_each_host(|id| {
                let target = SshTarget {
                    id,
                    host: self.roster.host(id),
                    run: self,
                    payloads: &payloads,
                };
                match self.task_for(id, task) {
                    Ok(task) => jobs.run(&target, &task),
                    Err(error) => QubeReport::new(id, Failure::new(Phase::Prepare, error).into()),
                }
            })
        })
    }

    /// `test: True` in a host's `minion_opts` asks for a dry run there.
    fn task_for(&self, id: &str, task: &Task) -> Result<Task> {
        let config = self.roster.config_of(&self.tree.config, id);
        let mut own = Task::new(&task.function, task.args.clone(), &config)?;
        own.outputter.clone_from(&task.outputter);
        Ok(own)
    }

    /// `-r`: no agent, only the host's shell. `keep` gets each result before its host is reported.
    pub fn perform_raw(&self, command: &str, keep: impl Fn(&str, RawResult) + Sync) -> Result<()> {
        self.for_each_host(|id| raw::report(self, id, command, &keep))
    }

    fn for_each_host(&self, turn: impl Fn(&str) -> QubeReport + Sync) -> Result<()> {
        let nodes = self.hosts.iter().map(|id| Node {
            name: id.clone(),
            after: Vec::new(),
        });
        let graph = Graph::of(nodes.collect()).map_err(|cycle| anyhow!("{cycle:?}"))?;
        Scheduler::default().run(&graph, self.concurrency, |id, _| {
            let mut report = match interrupt::is_cancelled() {
                true => QubeReport::new(id, Ending::Cancelled),
                false => turn(id),
            };
            self.reporter.finished(&mut report);
            Footing::AsBefore
        });
        Ok(())
    }
}
