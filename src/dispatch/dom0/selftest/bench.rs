//! What the checks work with: a tree of our own, and jobs as any command runs them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};

use super::throwaway::Throwaways;
use crate::data::Args;
use crate::dispatch::Task;
use crate::dispatch::dom0::local::Tree;
use crate::dispatch::dom0::power::power_permit;
use crate::dispatch::dom0::{
    Ending, Event, JobOptions, Jobs, QubeReport, QubeTarget, Reporter, Route, SafeText,
};
use crate::qubes::{Admin, DOM0};
use crate::system::{atomic, disk, random};
use crate::tree::{Config, ConfigOverrides};

/// Only root can write beside it, and a killed selftest leaves no second one.
const DIRECTORY: &str = "/run/qubesctl-selftest";
const STATES: &str = include_str!("selftest.sls");
/// Many times the relay's window and qrexec's buffers.
const LARGE_FILE_BYTES: usize = 16 << 20;

/// The user's tree and pillar are not read, so they can neither fail a check nor reach a qube.
pub struct SelftestWorkshop {
    tree: Tree,
    limit: Duration,
    pub directory: PathBuf,
}

impl SelftestWorkshop {
    pub fn open(limit: Duration) -> Result<Self> {
        let directory = PathBuf::from(DIRECTORY);
        furnish(&directory)
            .with_context(|| format!("cannot make {DIRECTORY}; selftest needs root"))?;
        let config = Config::load(&ConfigOverrides {
            config_dir: Some(directory.clone()),
            id: Some(DOM0.to_owned()),
            ..ConfigOverrides::default()
        })?;
        Ok(Self {
            tree: Tree::new(config),
            limit,
            directory,
        })
    }
}

/// It holds no secret, and a member of the group `qubes` reads it too.
fn furnish(directory: &Path) -> Result<()> {
    let permit = power_permit();
    disk::remove(permit, directory)?;
    for path in [directory, &directory.join("salt")] {
        disk::create_dir(permit, path, 0o755)?;
        disk::set_mode(permit, path, 0o755)?;
    }
    let large = random::bytes(LARGE_FILE_BYTES)?;
    let digest = hex::encode(Sha256::digest(&large));
    let roots = format!("file_roots: {{base: [{DIRECTORY}/salt]}}\npillar_roots: {{base: []}}\n");
    for (name, bytes) in [
        ("minion", roots.as_bytes()),
        (
            "salt/selftest.sls",
            STATES.replace("DIGEST", &digest).as_bytes(),
        ),
        ("salt/large", &large),
    ] {
        atomic::write(permit, &directory.join(name), bytes, 0o644)?;
        disk::set_mode(permit, directory.join(name), 0o644)?;
    }
    Ok(())
}

impl Drop for SelftestWorkshop {
    fn drop(&mut self) {
        let _ = disk::remove(power_permit(), &self.directory);
    }
}

pub struct Bench<'a> {
    pub admin: &'a Admin,
    pub workshop: &'a SelftestWorkshop,
    /// The user's, which is only read.
    pub template: &'a str,
    pub qubes: Throwaways,
    pub passed: Vec<&'static str>,
}

impl Bench<'_> {
    /// Applies one part of `selftest.sls` to a qube, however that ends.
    pub fn report_of(&self, qube: &str, part: &str, route: Route) -> Result<QubeReport> {
        let tree = &self.workshop.tree;
        let pillar = crate::map! { "part" => part };
        let args = Args::new().with("selftest").with_keyword("pillar", pillar);
        let task = Task::new("state.apply", args, &tree.config)?;
        let options = JobOptions {
            route,
            skip_top_check: true,
            timeout: Some(self.workshop.limit),
            rollback: part == "torn",
            keep_running: false,
            command_line: "selftest".to_owned(),
        };
        let listed = self
            .admin
            .qube(qube)?
            .with_context(|| format!("'{qube}' is gone"))?;
        let jobs = Jobs::new(tree, &options, &Unheard);
        let report = jobs.run(&QubeTarget::new(&listed), &task);
        jobs.finish();
        Ok(report)
    }

    /// Returns whether a state ran; none does where its guard finds nothing to try.
    pub fn apply(&self, qube: &str, part: &str, route: Route) -> Result<bool> {
        let mut report = self.report_of(qube, part, route)?;
        match report.ending {
            Ending::Succeeded => Ok(report.changed > 0),
            _ => bail!(cause_of(&mut report)),
        }
    }
}

/// The log goes with its qube, so this has what a failed command said.
pub fn cause_of(report: &mut QubeReport) -> String {
    let mut lines = match &report.ending {
        Ending::Failed(failures) => Vec::from_iter(failures.iter().map(|failure| {
            let cause = Vec::from_iter(failure.cause.iter().map(SafeText::as_str));
            format!("{}: {}", failure.phase.name(), cause.join("\n"))
        })),
        Ending::Skipped(reason) => vec![format!("the qube was skipped: {reason}")],
        _ => vec!["the run did not end as it should".to_owned()],
    };
    let mut is_next = false;
    let _ = report.output.replay(|_, line| {
        let line = line.as_str().trim();
        if std::mem::replace(&mut is_next, line == "stderr:")
            && !line.ends_with(':')
            && lines.len() < 5
        {
            lines.push(line.to_owned());
        }
    });
    lines.join("\n")
}

struct Unheard;

impl Reporter for Unheard {
    fn planned(&self, _: &[&str]) {}
    fn event(&self, _: &str, _: &Event) {}
    fn finished(&self, _: &mut QubeReport) {}
}
