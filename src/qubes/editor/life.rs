//! Making, starting, stopping and removing a qube.

use anyhow::{Context, Result};

use super::{Editor, Pen};
use crate::qubes::error::none_if;
use crate::qubes::{Admin, AdminError, Cause, Power, PropertyType, Qube, Snapshot};
use crate::system::Permit;

impl Editor {
    pub fn create(
        &self,
        class: &str,
        name: &str,
        label: &str,
        template: Option<&str>,
    ) -> Result<()> {
        match &self.pen {
            Pen::Qubesd(permit) => {
                let answer = self.admin.create(*permit, class, name, label, template);
                self.note_creation(name, answer)
            }
            Pen::Plan(plan) => {
                let new = self.predict_new_qube(class, name, label, template)?;
                plan.borrow_mut().create(new);
                self.has_made_qube.set(true);
                Ok(())
            }
        }
    }

    /// Copies a qube with its disks.
    pub fn clone_qube(&self, source: &Qube, name: &str) -> Result<()> {
        let copy = self.snapshot(&source.name)?.into_copy(name, &source.class);
        self.copy(&source.name, copy)
    }

    /// A standalone is a copy of a template without its private volume.
    pub fn create_standalone(&self, template: &str, name: &str) -> Result<()> {
        let mut copy = self.snapshot(template)?.into_copy(name, "StandaloneVM");
        copy.properties.shift_remove("template");
        copy.declare("template_for_dispvms", PropertyType::Bool);
        if self.permit().is_some() {
            copy.volumes.shift_remove("private");
        } else if let Some(root) = copy.volumes.get_mut("root") {
            (root.snap_on_start, root.save_on_stop) = (false, true);
        }
        self.copy(template, copy)
    }

    fn copy(&self, source: &str, mut copy: Snapshot) -> Result<()> {
        match &self.pen {
            Pen::Qubesd(permit) => {
                let answer = self.admin.create_like(*permit, &copy);
                self.note_creation(&copy.qube.name, answer)?;
                let filled = self.admin.fill_copy(*permit, source, &copy);
                filled.with_context(|| format!("cannot copy '{source}'"))
            }
            Pen::Plan(plan) => {
                super::predict::check_new_name(&copy.qube)?;
                copy.set_tag("created-by-dom0", true);
                plan.borrow_mut().create(copy);
                self.has_made_qube.set(true);
                Ok(())
            }
        }
    }

    fn note_creation(&self, name: &str, answer: Result<(), AdminError>) -> Result<()> {
        let is_made = match &answer {
            Ok(()) => true,
            // The answer may be lost. After a refusal, though, a qube of this name is someone else's.
            Err(error) => {
                matches!(error.cause, Cause::NoAnswer | Cause::Broken(_))
                    && matches!(self.admin.qube(name), Ok(Some(_)))
            }
        };
        if is_made {
            self.has_made_qube.set(true);
            self.deferred.borrow_mut().new_qubes.insert(name.into());
        }
        Ok(answer?)
    }

    /// Whether this editor has made a qube, whole or not, that is still there.
    pub fn has_made_qube(&self) -> bool {
        self.has_made_qube.get()
    }

    /// Takes back the qube that this editor has made. Its disks go, so it need not shut down.
    pub fn discard(&self, name: &str) -> Result<()> {
        self.has_made_qube.set(false);
        match self.qube(name)? {
            None => return Ok(()),
            Some(qube) if qube.state != Power::Halted => self.kill(name)?,
            Some(_) => {}
        }
        self.remove(name)
    }

    pub fn may_remove(&self, qube: &Qube) -> bool {
        let deferred = self.deferred.borrow();
        let is_allowed = |allowed: &Vec<String>| allowed.contains(&qube.name);
        !qube.has_own_disks()
            || deferred.new_qubes.contains(&qube.name)
            || deferred.allowed_removals.as_ref().is_none_or(is_allowed)
    }

    /// Whether qubes whose moves are deferred are still based on this one.
    pub fn defers_removal(&self, name: &str) -> bool {
        let deferred = self.deferred.borrow();
        deferred.moves.iter().any(|pending| pending.from == name)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        match &self.pen {
            Pen::Qubesd(_) if self.defers_removal(name) => {
                self.deferred.borrow_mut().removals.push(name.to_owned());
            }
            Pen::Qubesd(permit) => {
                // A disposable is gone once it has stopped.
                none_if(self.admin.remove(*permit, name), "QubesVMNotFoundError")?;
                let moves = &mut self.deferred.borrow_mut().moves;
                moves.retain(|pending| pending.qube != name);
            }
            Pen::Plan(plan) => {
                let now = self.snapshot(name)?;
                plan.borrow_mut().change(now, None);
            }
        }
        Ok(())
    }

    fn switch(
        &self,
        name: &str,
        to: Power,
        real: impl FnOnce(&Admin, Permit, &str) -> Result<(), AdminError>,
    ) -> Result<()> {
        let planned = |planned: &mut Snapshot| {
            planned.qube.state = to;
            Ok(())
        };
        self.write(name, planned, |admin, permit| {
            Ok(real(admin, permit, name)?)
        })
    }

    pub fn start(&self, name: &str) -> Result<()> {
        self.switch(name, Power::Running, Admin::start)
    }

    pub fn pause(&self, name: &str) -> Result<()> {
        self.switch(name, Power::Paused, Admin::pause)
    }

    pub fn unpause(&self, name: &str) -> Result<()> {
        self.switch(name, Power::Running, Admin::unpause)
    }

    pub fn kill(&self, name: &str) -> Result<()> {
        self.switch(name, Power::Halted, Admin::kill)
    }

    pub fn shutdown(&self, name: &str, despite_clients: bool) -> Result<()> {
        self.switch(name, Power::Halted, |admin, permit, name| {
            let patience = admin.shutdown_patience(name)?;
            admin.shutdown(permit, name, despite_clients, patience)
        })
    }
}
