//! A roster's host as the target of a job: log in, push the agent, start a controller here.

use std::fs;
use std::os::unix::process::CommandExt;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::client::from_home;
use super::host::RosterHost;
use super::login::Login;
use super::payload::{self, Payloads};
use super::{SshRun, raw};
use crate::data::SafeText;
use crate::dispatch::dom0::boundary::Peer;
use crate::dispatch::dom0::{
    Ending, Job, JobTarget, Lease, Links, PeerLink, Prepared, QubeWarning, Reached,
};
use crate::dispatch::orders::{Briefing, Dossier, Visit};
use crate::dispatch::{Phase, Role};
use crate::system::Purpose;
use crate::system::process::Program;

/// `ssh` may still hold megabytes of the binary when we have written the last byte.
const LEAST_START_LIMIT: Duration = Duration::from_secs(120);
/// What a pillar file is not to find in `opts`.
const LOGIN_OPTIONS: [&str; 3] = ["ssh_passwd", "ssh_priv_passwd", "roster_defaults"];

pub struct SshTarget<'a> {
    pub id: &'a str,
    /// Its fault is this host's failure, and no other's.
    pub host: Result<RosterHost>,
    pub run: &'a SshRun<'a>,
    pub payloads: &'a Payloads,
}

struct SshLease<'a> {
    target: &'a SshTarget<'a>,
    job: &'a Job<'a>,
    login: Option<(Login<'a>, SafeText)>,
}

impl SshTarget<'_> {
    fn host(&self) -> Result<&RosterHost> {
        self.host
            .as_ref()
            .map_err(|error| anyhow::anyhow!("{error:#}"))
    }

    /// The IDs of other machines, which this host must not claim as its name.
    fn others(&self, host: &RosterHost) -> Vec<String> {
        let is_own = |name: &str| {
            [self.id, &host.address]
                .iter()
                .any(|own| *own == name || own.split('.').next() == Some(name))
        };
        (self.run.roster.addresses())
            .filter(|(id, address)| !is_own(id) && *address != host.address)
            .map(|(id, _)| id.to_owned())
            .collect()
    }
}

impl JobTarget for SshTarget<'_> {
    fn name(&self) -> &str {
        self.id
    }

    fn has_log(&self) -> bool {
        false
    }

    /// The pillar and the tops may depend on what system the host has, so they must wait.
    fn prepare(&self, job: &Job) -> Result<Prepared> {
        job.journal.set_mode(job.task.mode());
        Ok(Prepared::NeedsQube(Dossier::default()))
    }

    fn lease<'a>(&'a self, job: &'a Job<'a>) -> Box<dyn Lease + 'a> {
        Box::new(SshLease {
            target: self,
            job,
            login: None,
        })
    }
}

impl Lease for SshLease<'_> {
    fn acquire(&mut self) -> Result<Option<Ending>> {
        let (target, host) = (self.target, self.target.host()?);
        self.job.journal.enter(Phase::Connect);
        self.run_pre_flight(host)?;
        let mut login = Login::start(
            &target.run.tree.config,
            (target.id, host),
            &payload::remote_command(host),
            target.run.terminal,
            self.job.patience,
        )?;
        let greeting = login.await_greeting()?;
        self.login = Some((login, greeting));
        Ok(None)
    }

    fn connect(&mut self, briefing: &mut Briefing) -> Result<Links<'_>> {
        let (target, host) = (self.target, self.target.host()?);
        let (login, greeting) = self.login.as_mut().context("the host is not connected")?;
        login.send(&target.payloads.for_host(greeting)?)?;

        let (config, roster) = (&target.run.tree.config, target.run.roster);
        let grains = roster.grains_of(config, target.id);
        // A host has names of its own, which the controller checks.
        briefing.config.set_hostname(None);
        let options = &mut briefing.config.opts;
        options.extend(roster.options_of(config, target.id));
        options.insert("id", target.id);
        options.insert("grains", grains.clone());
        let mut pillar_config = roster.config_of(config, target.id).with_id(target.id);
        pillar_config.set_hostname(None);
        pillar_config
            .opts
            .retain(|option, _| !LOGIN_OPTIONS.contains(&&*option.to_text()));
        briefing.visit = Some(Visit {
            pillar_config,
            grains,
            others: target.others(host),
        });

        let controller = Program::new("/proc/self/exe").arg(Role::Controller.argument());
        let mut controller = controller.command(Purpose::Look)?;
        controller.process_group(0);
        let link = |peer, name: &str, error_label| PeerLink {
            peer,
            binary: None,
            name: name.to_owned(),
            error_label,
        };
        let controller = Peer::start(controller).context("cannot start the controller")?;
        Ok(Links {
            controller: link(controller, "this machine", "controller: "),
            target: Some(link(login.hand_over()?, target.id, "stderr: ")),
            silence_limit: host.timeout.max(LEAST_START_LIMIT),
            silence_setting: "the limit",
            qubesd: None,
        })
    }

    fn release(self: Box<Self>, _: &mut Ending, reached: Reached) {
        if reached == Reached::Midway && self.job.journal.phase() == Phase::Apply {
            let note =
                "a state that was running goes on to its end on the host, and no other begins";
            self.job.journal.note(note);
        }
    }
}

impl SshLease<'_> {
    /// Salt also runs it where its Python payload is missing, mostly to install Python.
    fn run_pre_flight(&self, host: &RosterHost) -> Result<()> {
        let Some((script, arguments)) = &host.pre_flight else {
            return Ok(());
        };
        let SshTarget { id, run, .. } = self.target;
        if !run.tree.config.flag("ssh_run_pre_flight") || self.job.task.is_dry_run() {
            let warning =
                "its ssh_pre_flight is run only with --pre-flight, and never in a dry run";
            self.job.journal.warn(QubeWarning::general(warning));
            return Ok(());
        }
        let text = fs::read(from_home(script)).with_context(|| format!("cannot read {script}"))?;
        let arguments = shlex::try_join(arguments.iter().map(String::as_str))?;
        // Read whole, so that its commands cannot eat the rest of it.
        let command = format!("exec /bin/sh -c 'eval \"$(cat)\"' ssh_pre_flight {arguments}");
        let ran = raw::execute(run, id, &command, &text, self.job.patience)?;
        ensure!(
            ran.retcode == 0,
            "{script} exited with {}\n{:.4000}",
            ran.retcode,
            ran.stderr
        );
        Ok(())
    }
}
