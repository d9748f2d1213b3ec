//! What `qubes-vm-update` does inside a qube. It needs no file from the roots, and no pillar.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use crate::data::{Map, Value};
use crate::dispatch::{Phase, UpdateOptions};
use crate::engine::{Observer, Outcome};
use crate::system::packages::repairs::{self, PermissiveSelinux};
use crate::system::packages::{
    self, Family, ManagerOptions, PackageTarget, PackageTransaction, Packages, UpgradeOptions,
};
use crate::system::process::{Program, which};
use crate::system::{Permit, shield};

/// Makes qubesd write `updates-available`, `last-updates-check` and `last-update`.
const NOTIFIER: &str = "/usr/lib/qubes/upgrades-status-notify";

pub struct Updated {
    /// How many packages were installed, upgraded or removed.
    pub changed: u32,
    /// Of several, the one with the highest exit code.
    pub failure: Option<(Phase, String)>,
}

/// The ways to dom0 and back.
pub struct UpdateChannels<'a> {
    pub observer: &'a dyn Observer,
    /// Gets the package manager's lines as they come.
    pub show: &'a dyn Fn(&str),
    /// Whether dom0 has closed the stream. It does not wait.
    pub is_hung_up: &'a (dyn Fn() -> bool + Sync),
}

struct QubeUpdate<'a> {
    permit: Permit,
    grains: &'a Map,
    packages: Packages,
    options: UpdateOptions,
    channels: &'a UpdateChannels<'a>,
    selinux: Option<PermissiveSelinux>,
    /// `old` and `new` by package.
    changes: Map,
}

#[expect(
    clippy::disallowed_methods,
    reason = "dom0 starts no update in a dry run"
)]
pub fn perform(grains: &Map, options: UpdateOptions, channels: &UpdateChannels) -> Result<Updated> {
    let (permit, observer) = (Permit::grant(), channels.observer);
    // Each program is then a group of its own, which can be ended with its children.
    shield::raise();
    let mut update = QubeUpdate {
        permit,
        grains,
        packages: Packages::new(grains, Default::default(), Some(permit), manager_options())?,
        options,
        channels,
        selinux: None,
        changes: Map::new(),
    };
    let mut steps = vec![Phase::Repair];
    steps.extend(options.refreshes.then_some(Phase::Refresh));
    steps.extend([Phase::Upgrade, Phase::Clean]);

    let mut failure = None;
    for (index, &step) in steps.iter().enumerate() {
        observer.state_started(step.name(), index + 1, steps.len());
        if observer.is_cancelled() || (channels.is_hung_up)() {
            bail!("the stream to dom0 is lost");
        }
        let began = Instant::now();
        let result = packages::showing_output(channels.show, || update.take(step));
        let mut outcome = match &result {
            Ok(()) if step == Phase::Upgrade => Outcome::changed("", update.changes.clone()),
            Ok(()) => Outcome::unchanged(""),
            Err(_) => Outcome::failed(""),
        };
        outcome.warnings = update.packages.take_warnings();
        observer.state_finished(step.name(), index + 1, &outcome, began.elapsed());
        if let Err(error) = result {
            failure = Some((step, format!("{error:#}")));
            // Not after a repair: the upgrade may then be unchecked, or break the template.
            if !(options.is_forced && step == Phase::Refresh) {
                break;
            }
        }
    }
    update.list_changes(channels.show);
    // After a failure too: dom0 is to know that updates are still pending.
    if let Err(error) = Program::new(NOTIFIER).output(permit) {
        observer.warning(&format!(
            "dom0 was not told whether updates are pending: {error:#}"
        ));
    }
    if let Some(Err(error)) = update.selinux.as_mut().map(PermissiveSelinux::end) {
        let earlier = failure
            .map(|(_, cause)| format!("{cause}\n"))
            .unwrap_or_default();
        failure = Some((Phase::Clean, format!("{earlier}{error:#}")));
    }
    Ok(Updated {
        changed: u32::try_from(update.changes.len()).unwrap_or(u32::MAX),
        failure,
    })
}

fn manager_options() -> ManagerOptions {
    let mut options = ManagerOptions::default();
    // dnf 4 takes a delta apart before its signature is checked. dnf 5 has no deltas.
    if which("dnf5").is_none() {
        options.prefer_setting("deltarpm=0");
    }
    options
}

impl QubeUpdate<'_> {
    fn take(&mut self, step: Phase) -> Result<()> {
        match step {
            Phase::Repair => {
                self.selinux = Some(PermissiveSelinux::begin(self.permit, self.grains)?);
                let made = repairs::repair(self.permit, &self.packages, self.grains)?;
                made.iter().for_each(|line| (self.channels.show)(line));
                Ok(())
            }
            Phase::Refresh => self.refresh(),
            Phase::Upgrade => self.upgrade(),
            _ => self.clean(),
        }
    }

    /// It changes no package, so it is ended when dom0 hangs up, as it does after one SIGINT.
    fn refresh(&self) -> Result<()> {
        (self.channels.show)("Refreshing package info");
        let (is_done, is_hung_up) = (AtomicBool::new(false), self.channels.is_hung_up);
        thread::scope(|scope| {
            let watcher = scope.spawn(|| {
                while !is_done.load(Ordering::SeqCst) {
                    if is_hung_up() {
                        shield::stop_what_is_safe();
                    }
                    thread::park_timeout(Duration::from_millis(200));
                }
            });
            let refreshed = self.packages.refresh();
            is_done.store(true, Ordering::SeqCst);
            watcher.thread().unpark();
            refreshed
        })
    }

    fn upgrade(&mut self) -> Result<()> {
        if self.options.is_forced {
            for setting in ["skip_if_unavailable=1", "*.skip_if_unavailable=1"] {
                self.packages.options.prefer_setting(setting);
            }
        }
        let (permit, removes_obsolete) = (self.permit, self.options.removes_obsolete);
        self.changes
            .extend(repairs::make_way_for_pipewire(permit, &self.packages)?);
        let upgrade = UpgradeOptions {
            dist_upgrade: Some(removes_obsolete),
            obsoletes: Some(removes_obsolete),
            ..UpgradeOptions::default()
        };
        let is_thorough = removes_obsolete && self.packages.family == Family::RedHat;
        let progress = |percent| self.channels.observer.progress(percent);
        let upgraded =
            self.packages
                .bring_up_to_date(permit, None, &upgrade, is_thorough, &progress)?;
        self.note(upgraded)
    }

    fn clean(&mut self) -> Result<()> {
        // apt never removes old kernels by itself, and a whole `autoremove` can take packages
        // that a qube needs.
        if self.packages.family == Family::Debian && self.options.removes_obsolete {
            let mut kernels = self.packages.manager.unneeded()?;
            kernels.retain(|name| name.starts_with("linux-image"));
            if !kernels.is_empty() {
                let kernels = Vec::from_iter(kernels.iter().map(|name| PackageTarget::named(name)));
                self.note(self.packages.remove(self.permit, &kernels, false)?)?;
            }
        }
        match self.options.cleans_cache {
            true => self.packages.manager.clean(self.permit),
            false => Ok(()),
        }
    }

    fn note(&mut self, transaction: PackageTransaction) -> Result<()> {
        self.changes.extend(transaction.changes);
        transaction.result
    }

    fn list_changes(&self, show: &dyn Fn(&str)) {
        let mut lists = ["Installed", "Updated", "Removed"].map(|title| (title, Vec::new()));
        for (name, change) in &self.changes {
            let version = |which| change.get(which).map(Value::to_string).unwrap_or_default();
            let (list, versions) = match (version("old"), version("new")) {
                (old, new) if old.is_empty() => (0, new),
                (old, new) if new.is_empty() => (2, old),
                (old, new) => (1, format!("{old} -> {new}")),
            };
            lists[list].1.push(format!("{name} {versions}"));
        }
        for (title, lines) in lists {
            show(&format!("{title} packages:"));
            if lines.is_empty() {
                show("None");
            }
            lines.iter().for_each(|line| show(line));
        }
    }
}
