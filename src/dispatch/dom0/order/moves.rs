//! Moving a qube to the template that dom0's states gave it, once that template is ready.

use anyhow::{Context, Result, bail, ensure};

use super::pass::Pass;
use super::{Conductor, restart};
use crate::dispatch::dom0::claims::Claim;
use crate::dispatch::dom0::{RootNews, interrupt, power_permit, shut_down};
use crate::dispatch::schedule::locked;
use crate::qubes::{Power, Qube, TemplateMove};

impl Pass<'_> {
    /// A qube that cannot move yet is reported as waiting. An `Err` means that the move itself failed.
    pub(super) fn try_move(&self, qube: &Qube, template: &str) -> Result<()> {
        let name = qube.name.as_str();
        // qubesd also refuses to move a disposable template under its running disposables.
        let mut in_the_way = self.layout.running_on(name);
        in_the_way.retain(|derived| !restart::is_internal_disposable(self.admin(), derived));
        in_the_way.extend(Some(qube).filter(|_| self.layout.was_running(name)));
        let claims = match self.clear_for_move(qube, &in_the_way) {
            Ok(claims) => claims,
            Err(reason) => {
                let text = format!("waiting to move to {template}: {reason:#}");
                self.tell(name, RootNews::WaitsToMove, template, &text);
                return Ok(());
            }
        };
        let mut moved = Ok(());
        let mut failures = Vec::new();
        if in_the_way.is_empty() {
            moved = self.apart_from_users_of(&[name], || self.switch(name, template));
        } else {
            let names = Vec::from_iter(in_the_way.iter().map(|qube| qube.name.as_str()));
            failures = self.restart(&names, || moved = self.switch(name, template));
        }
        drop(claims);
        if let Some(failure) = failures.first() {
            let lines = Vec::from_iter(failure.cause.iter().map(ToString::to_string));
            bail!(lines.join(" "));
        }
        moved.with_context(|| format!("cannot move to {template}"))
    }

    fn clear_for_move(&self, qube: &Qube, in_the_way: &[&Qube]) -> Result<Vec<Claim>> {
        ensure!(!interrupt::is_cancelled(), "the run was interrupted");
        ensure!(
            !self.selection.is_excluded(&qube.name),
            "--exclude names it"
        );
        for base in self.layout.next_bases(&qube.name) {
            if let Some(failed) = self.progress.scheduler.failure_of(base) {
                bail!("{failed} failed");
            }
            ensure!(
                !self.keeps_changes_back(base),
                "{base} is running; shut it down, or give --restart"
            );
            ensure!(
                self.is_ready(base),
                "the states of {base} have not been applied; choose it too"
            );
        }
        let mut claims = Vec::new();
        for running in in_the_way {
            let name = &running.name;
            ensure!(
                self.options.restarts,
                "{name} is running; shut it down, or give --restart"
            );
            let claim = self.clear_for_restart(running);
            claims.push(claim.with_context(|| format!("{name} was not restarted"))?);
        }
        if !self.layout.was_running(&qube.name) {
            claims.push(restart::claim(&qube.name)?);
        }
        Ok(claims)
    }

    fn switch(&self, qube: &str, template: &str) -> Result<()> {
        let admin = self.admin();
        let has_clients_of_ours = || restart::has_flag(admin, qube, "provides_network");
        if !self.layout.was_running(qube)
            && admin.power(qube)? != Power::Halted
            && has_clients_of_ours()?
        {
            // A qube that we started has pulled it up. qubesd refuses if anybody else uses it.
            shut_down(admin, qube)?;
        }
        admin.set_property(power_permit(), qube, "template", template)?;
        locked(&self.progress.moved).push(qube.to_owned());
        let old = self.layout.template(qube).unwrap_or_default();
        let text = format!("moved from {old} to {template}");
        self.tell(qube, RootNews::Moved, template, &text);
        Ok(())
    }
}

impl Conductor<'_> {
    /// A plan says which qubes `apply` would leave on their old templates.
    pub(super) fn preview_moves(&self) -> Result<()> {
        let previewed = self.ledger.foresight(&self.tree.admin).moved();
        for TemplateMove { qube, to, .. } in previewed.iter().filter(|_| self.task.is_dry_run()) {
            if self.options.is_whole
                && !self.options.restarts
                && self.tree.admin.power(qube)? != Power::Halted
            {
                let text = format!("it is running, so it moves to {to} only with --restart");
                self.tell(qube, RootNews::WaitsToMove, to, &text);
            }
        }
        Ok(())
    }

    /// For a run that ends before the qubes' turn.
    pub fn abandon_moves(&self, reason: &str) {
        for pending in self.ledger.pending_moves() {
            let text = format!("waiting to move to {}: {reason}", pending.to);
            self.tell(&pending.qube, RootNews::WaitsToMove, &pending.to, &text);
        }
    }

    /// Whether dom0 must run again for the qubes to end up where its states want them.
    pub fn has_pending_moves(&self) -> bool {
        !self.ledger.pending_moves().is_empty()
    }

    /// Removes the templates that their qubes have now left. Returns whether that and every move
    /// went well.
    pub fn complete_moves(&self) -> bool {
        let mut is_complete = locked(&self.progress.unmoved).is_empty();
        let waiting = self.ledger.pending_moves();
        let removals = self.ledger.pending_removals();
        for old in &removals {
            if let Some(user) = waiting.iter().find(|pending| pending.from == *old) {
                self.note(
                    old,
                    &format!("not removed, since {} has not moved yet", user.qube),
                );
            } else if let Err(error) = self.tree.admin.remove(power_permit(), old) {
                self.note(old, &format!("cannot remove it: {error}"));
                is_complete = false;
            } else {
                self.note(old, "removed, now that its qubes have moved");
            }
        }
        is_complete
    }
}
