//! Reading and changing qubes, for real or on a plan.
//!
//! States have no other way to qubesd. An editor has either a permit or a plan, and each write goes
//! to the one that it has.

mod life;
mod predict;
mod settings;
mod undo;
mod uses;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;

use super::ledger::Deferred;
use super::{
    Admin, AdminError, DeviceAssignment, PciDevice, Plan, Property, Qube, Snapshot, Volume,
};
use crate::system::Permit;

pub struct Editor {
    admin: Admin,
    pen: Pen,
    /// The obstacles that earlier states may yet remove. `None` where an obstacle is certain.
    doubts: Option<RefCell<Vec<String>>>,
    /// What qubesd had before each write of a setting, oldest first.
    overwritten: RefCell<Vec<undo::OldSetting>>,
    deferred: Rc<RefCell<Deferred>>,
    has_made_qube: Cell<bool>,
}

enum Pen {
    Qubesd(Permit),
    Plan(RefCell<Plan>),
}

impl Editor {
    fn new(admin: Admin, pen: Pen, may_doubt: bool) -> Self {
        Self {
            admin,
            pen,
            doubts: may_doubt.then(RefCell::default),
            overwritten: RefCell::default(),
            deferred: Rc::default(),
            has_made_qube: Cell::new(false),
        }
    }

    pub fn writing(admin: Admin, permit: Permit) -> Self {
        Self::new(admin, Pen::Qubesd(permit), false)
    }

    /// For a dry run, whose earlier states have made `plan`.
    pub fn previewing(admin: Admin, plan: Plan) -> Self {
        Self::new(admin, Pen::Plan(plan.into()), true)
    }

    /// To try out work before which nothing but `plan` will change.
    pub(super) fn rehearsing(admin: Admin, plan: Plan) -> Self {
        Self::new(admin, Pen::Plan(plan.into()), false)
    }

    pub(super) fn deferring(self, deferred: Rc<RefCell<Deferred>>) -> Self {
        Self { deferred, ..self }
    }

    pub(super) fn into_plan(self) -> Plan {
        match self.pen {
            Pen::Qubesd(_) => Plan::default(),
            Pen::Plan(plan) => plan.into_inner(),
        }
    }

    /// For the work that other programs do.
    pub fn permit(&self) -> Option<Permit> {
        match self.pen {
            Pen::Qubesd(permit) => Some(permit),
            Pen::Plan(_) => None,
        }
    }

    /// A preview does not know what the commands of earlier states would have done, so an obstacle
    /// that it sees may be gone by then, and is only noted. Elsewhere it is an error.
    pub fn obstruct(&self, obstacle: String) -> Result<()> {
        match &self.doubts {
            Some(doubts) => doubts.borrow_mut().push(obstacle),
            None => bail!(obstacle),
        }
        Ok(())
    }

    pub(super) fn take_doubts(&self) -> Vec<String> {
        self.doubts.as_ref().map(RefCell::take).unwrap_or_default()
    }

    fn in_plan<T>(&self, look: impl FnOnce(&Plan) -> Option<T>) -> Option<T> {
        match &self.pen {
            Pen::Qubesd(_) => None,
            Pen::Plan(plan) => look(&plan.borrow()),
        }
    }

    fn read<T>(
        &self,
        name: &str,
        planned: impl FnOnce(&Snapshot) -> T,
        real: impl FnOnce(&Admin) -> Result<T, AdminError>,
    ) -> Result<T> {
        match self.in_plan(|plan| Some(plan.get(name)?.after.clone())) {
            Some(after) => Ok(planned(&*after.with_context(|| no_such_qube(name))?)),
            None => Ok(real(&self.admin)?),
        }
    }

    pub fn list(&self) -> Result<Vec<Qube>> {
        let qubes = self.admin.list()?;
        Ok(match &self.pen {
            Pen::Qubesd(_) => qubes,
            Pen::Plan(plan) => plan.borrow().amend(qubes),
        })
    }

    pub fn qube(&self, name: &str) -> Result<Option<Qube>> {
        match self.in_plan(|plan| Some(plan.get(name)?.after.clone())) {
            Some(after) => Ok(after.map(|after| after.qube.clone())),
            None => Ok(self.admin.qube(name)?),
        }
    }

    pub fn existing(&self, name: &str) -> Result<Qube> {
        self.qube(name)?.with_context(|| no_such_qube(name))
    }

    fn snapshot(&self, name: &str) -> Result<Snapshot> {
        let qube = self.existing(name)?;
        self.read(name, Snapshot::clone, |admin| admin.snapshot(qube))
    }

    /// A deferred move counts as made.
    pub fn properties(&self, name: &str) -> Result<IndexMap<String, Property>> {
        let real = |admin: &Admin| {
            let mut properties = admin.properties(name)?;
            let deferred = self.deferred.borrow();
            let pending = deferred.moves.iter().find(|pending| pending.qube == name);
            if let Some((pending, template)) = pending.zip(properties.get_mut("template")) {
                template.value.clone_from(&pending.to);
            }
            Ok(properties)
        };
        self.read(name, |planned| planned.properties.clone(), real)
    }

    pub fn features(
        &self,
        name: &str,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<IndexMap<String, String>> {
        let mut features = self.read(
            name,
            |planned| planned.features.clone(),
            |admin| admin.features(name, &wanted),
        )?;
        features.retain(|feature, _| wanted(feature));
        Ok(features)
    }

    pub fn tags(&self, name: &str) -> Result<Vec<String>> {
        self.read(
            name,
            |planned| planned.tags.clone(),
            |admin| admin.tags(name),
        )
    }

    pub fn firewall(&self, name: &str) -> Result<Vec<String>> {
        self.read(
            name,
            |planned| planned.firewall.clone(),
            |admin| admin.firewall(name),
        )
    }

    pub fn device_classes(&self) -> Result<Vec<String>> {
        Ok(self.admin.device_classes()?)
    }

    pub fn pci_devices(&self) -> Result<Vec<PciDevice>> {
        Ok(self.admin.pci_devices()?)
    }

    pub fn assignments(&self, qube: &Qube, class: &str) -> Result<Vec<DeviceAssignment>> {
        let planned = |planned: &Snapshot| {
            let mut devices = planned.devices.clone();
            devices.retain(|device| device.class == class);
            devices
        };
        self.read(&qube.name, planned, |admin| admin.assignments(qube, class))
    }

    pub fn volume_names(&self, name: &str) -> Result<Vec<String>> {
        self.read(
            name,
            |planned| planned.volumes.keys().cloned().collect(),
            |admin| admin.volume_names(name),
        )
    }

    pub fn volume(&self, name: &str, volume: &str) -> Result<Volume> {
        self.read(
            name,
            |planned| planned.volumes.get(volume).cloned(),
            |admin| admin.volume(name, volume).map(Some),
        )?
        .with_context(|| format!("'{name}' has no volume '{volume}'"))
    }

    /// `planned` also refuses what qubesd is known to refuse.
    fn write(
        &self,
        name: &str,
        planned: impl FnOnce(&mut Snapshot) -> Result<()>,
        real: impl FnOnce(&Admin, Permit) -> Result<()>,
    ) -> Result<()> {
        match &self.pen {
            Pen::Qubesd(permit) => real(&self.admin, *permit),
            Pen::Plan(plan) => {
                let now = self.snapshot(name)?;
                let mut after = now.clone();
                planned(&mut after)?;
                plan.borrow_mut().change(now, Some(after));
                Ok(())
            }
        }
    }
}

fn no_such_qube(name: &str) -> String {
    format!("there is no qube named '{}'", name.escape_debug())
}
