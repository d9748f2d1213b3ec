//! A running qube keeps the root that it booted with. This names such qubes, or restarts them.

use anyhow::Result;

use super::Conductor;
use super::pass::Pass;
use super::restart::{self, claim};
use super::stale::{self, StaleMark};
use crate::dispatch::Phase;
use crate::dispatch::dom0::claims::Claim;
use crate::dispatch::dom0::{Event, Failure, RootNews, interrupt, power_permit, preparation};
use crate::dispatch::schedule::locked;
use crate::qubes::Qube;

impl Pass<'_> {
    /// After a successful run in a qube on which others may be based. Returns what went wrong in
    /// restarting them.
    pub(super) fn hand_down(&self, base: &Qube, has_changed: bool) -> Vec<Failure> {
        let (admin, name) = (self.admin(), base.name.as_str());
        let mut derived = self.layout.running_on(name);
        derived.retain(|qube| !restart::is_internal_disposable(admin, qube));
        let mark_derived = || {
            for qube in &derived {
                stale::mark(admin, &qube.name, name, false);
            }
        };
        if !has_changed {
            (derived.iter()).for_each(|qube| self.mark_if_outdated(&qube.name));
        } else {
            mark_derived();
            let is_base = || {
                base.class == "TemplateVM"
                    || restart::has_flag(admin, name, "template_for_dispvms").unwrap_or(false)
            };
            if self.layout.was_running(name) && is_base() {
                stale::mark(admin, name, name, false);
            }
        }
        if !self.may_restart() {
            return Vec::new();
        }
        if self.keeps_changes_back(name) {
            mark_derived();
            if let Err(error) = self.shut_down_base(name) {
                self.leave(name, &format!("{error:#}"));
                let error = error.context("it was not shut down, so its qubes were not restarted");
                return vec![Failure::new(Phase::Shutdown, error)];
            }
        }
        // One whose disposable template or move is still to come is restarted then, and only once.
        derived.retain(|qube| {
            let mut nearer = self
                .layout
                .bases(&qube.name)
                .into_iter()
                .take_while(|it| *it != name);
            self.layout.next_bases(&qube.name).contains(&name)
                && self.layout.next_template(&qube.name).is_none()
                && !nearer.any(|nearer| self.has_turn(nearer))
        });
        self.renew(&derived)
    }

    /// For a change to its template that no run of ours has marked.
    pub(super) fn mark_if_outdated(&self, qube: &str) {
        let admin = self.admin();
        if let Some(template) = self.layout.bases(qube).last()
            && self.layout.was_running(qube)
            && stale::of(admin, qube).is_none()
            && stale::has_missed_a_boot(admin, qube, template)
        {
            stale::mark(admin, qube, template, false);
        }
    }

    /// The running qubes that have all of a halted template's changes so far.
    pub(super) fn up_to_date_on(&self, template: &Qube) -> Vec<&str> {
        let name = template.name.as_str();
        if template.class != "TemplateVM" || self.layout.was_running(name) {
            return Vec::new();
        }
        let running = self.layout.running_on(name).into_iter();
        let names = running.map(|qube| qube.name.as_str());
        names
            .filter(|qube| !stale::has_missed_a_boot(self.admin(), qube, name))
            .collect()
    }

    fn shut_down_base(&self, base: &str) -> Result<()> {
        let _claim = claim(base)?;
        restart::halt(self.admin(), base)?;
        stale::clear(base);
        self.note(base, "shut down, so that its qubes get its changes");
        Ok(())
    }

    /// Restarts those of `qubes` that are on an old root and can get a newer one.
    pub(super) fn renew(&self, qubes: &[&Qube]) -> Vec<Failure> {
        let (mut names, mut claims) = (Vec::new(), Vec::new());
        for qube in qubes {
            let name = qube.name.as_str();
            let mark = stale::of(self.admin(), name).filter(|mark| mark.template != name);
            if mark.is_none() || locked(&self.progress.left).contains_key(name) {
                continue;
            }
            match self.clear_for_restart(qube) {
                Ok(claim) => {
                    names.push(name);
                    claims.push(claim);
                }
                Err(reason) => self.leave(name, &format!("{reason:#}")),
            }
        }
        self.restart(&names, || {})
    }

    /// The claim on a qube that may be restarted, or why it may not.
    pub(super) fn clear_for_restart(&self, qube: &Qube) -> Result<Claim> {
        let name = qube.name.as_str();
        anyhow::ensure!(!self.selection.is_excluded(name), "--exclude names it");
        let is_dry = preparation::is_dry_for(self.jobs.tree(), self.task, name);
        anyhow::ensure!(!is_dry, "its pillar has `test: True`");
        for base in self.layout.next_bases(name) {
            anyhow::ensure!(!self.keeps_changes_back(base), "{base} is still running");
            let failure = self.progress.scheduler.failure_of(base);
            anyhow::ensure!(failure.is_none(), "{base} has not succeeded");
        }
        if let Some(reason) = restart::reason_to_leave(self.admin(), qube)? {
            anyhow::bail!(reason);
        }
        claim(name)
    }

    /// The caller holds the qubes' claims. `meanwhile` is called while they are down.
    pub(super) fn restart(&self, qubes: &[&str], meanwhile: impl FnOnce()) -> Vec<Failure> {
        let admin = self.admin();
        let template_of = |qube| {
            self.layout
                .next_bases(qube)
                .first()
                .copied()
                .unwrap_or(qube)
        };
        let results = self.apart_from_users_of(qubes, || {
            for qube in qubes {
                stale::mark(admin, qube, template_of(qube), true);
            }
            restart::restart(admin, &self.layout, qubes, meanwhile)
        });
        let mut failures = Vec::new();
        for (qube, result) in results {
            let template = template_of(qube);
            match result {
                Ok(()) => {
                    stale::clear(qube);
                    self.tell(
                        qube,
                        RootNews::Restarted,
                        template,
                        &format!("restarted on {template}"),
                    );
                }
                Err(error) => {
                    self.leave(qube, &format!("{error:#}"));
                    let error = error.context(format!("cannot restart {qube}"));
                    failures.push(Failure::new(Phase::Shutdown, error));
                }
            }
        }
        failures
    }

    /// Any job may download through a netvm, or have its disposable from a disposable template. So
    /// work on those waits until no job is running.
    pub(super) fn apart_from_users_of<T>(&self, qubes: &[&str], work: impl FnOnce() -> T) -> T {
        let is_shared = qubes.iter().any(|qube| {
            let has = |flag| restart::has_flag(self.admin(), qube, flag).unwrap_or(true);
            has("provides_network") || has("template_for_dispvms")
        });
        // A poisoned lock is a lock all the same.
        let _alone = is_shared.then(|| self.quiet.write());
        let _among_others = (!is_shared).then(|| self.quiet.read());
        work()
    }

    /// Finishes the restarts of a run that was killed, or says how to.
    pub(super) fn resume_restarts(&self) {
        for qube in stale::left_halted(self.admin()) {
            let Ok(_claim) = claim(&qube) else { continue };
            let may_start = self.may_restart() && !self.selection.is_excluded(&qube);
            let done = match may_start.then(|| self.admin().start(power_permit(), &qube)) {
                Some(Ok(())) => "started".to_owned(),
                Some(Err(error)) => format!("it does not start: {error}"),
                None => format!("start it with `qvm-start {qube}`"),
            };
            self.note(
                &qube,
                &format!("an earlier --restart left it halted; {done}"),
            );
            stale::clear(&qube);
        }
    }

    /// The template whose changes the qube will not see in this run, and why.
    pub(super) fn stale_root(&self, qube: &str) -> Option<(String, String)> {
        let mut bases = self.layout.next_bases(qube).into_iter();
        if self.is_waiting_to_move(qube) {
            let next = bases.next()?;
            return Some((next.to_owned(), format!("it has not moved to {next} yet")));
        }
        if let Some(base) = bases.find(|base| self.keeps_changes_back(base)) {
            let reason = format!("{base} is running, and its changes count once it is shut down");
            return Some((base.to_owned(), reason));
        }
        let mark = self
            .layout
            .was_running(qube)
            .then(|| stale::of(self.admin(), qube));
        let template = mark.flatten()?.template;
        let reason = format!("it was started before {template} changed");
        (template != qube).then_some((template, reason))
    }

    /// Whether it is running with changes of ours, which no other qube sees until it shuts down.
    pub(super) fn keeps_changes_back(&self, base: &str) -> bool {
        stale::of(self.admin(), base).is_some_and(|mark| mark.template == base)
    }

    pub(super) fn may_restart(&self) -> bool {
        self.options.restarts && self.builds() && !interrupt::is_cancelled()
    }

    fn leave(&self, qube: &str, reason: &str) {
        locked(&self.progress.left).insert(qube.to_owned(), reason.to_owned());
    }

    pub(super) fn tell(&self, qube: &str, news: RootNews, template: &str, text: &str) {
        let event = Event::Root {
            news,
            template,
            text,
        };
        self.reporter.event(qube, &event);
    }
}

impl Conductor<'_> {
    pub fn name_needed_restarts(&self) {
        let (involved, left) = (locked(&self.progress.involved), locked(&self.progress.left));
        if involved.is_empty() {
            return;
        }
        for StaleMark { qube, template, .. } in stale::needs_restart(&self.tree.admin) {
            let text = match left.get(&qube) {
                Some(reason) => format!("not restarted, since {reason}"),
                None if qube == template => "its qubes get its changes once it is shut down".into(),
                None => format!("it gets the changes to {template} once it is restarted"),
            };
            if involved.contains(&qube) || involved.contains(&template) {
                if left.contains_key(&qube) {
                    self.note(&qube, &text);
                }
                self.tell(&qube, RootNews::NeedsRestart, &template, &text);
            }
        }
    }
}
