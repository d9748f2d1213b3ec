//! The host that this process runs on: dom0 for its own states, a target for its agent.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;

use super::{Catalog, FunctionCall, Host, Machine, Outcome, Returned, StateCall, Supplier};
use crate::data::Map;
use crate::extensions::{Interpreter, Inventory, ModuleKind, Sources};
use crate::render::Environment;
use crate::system::Mode;
use crate::system::running_as::RunningAs;
use crate::tree::{self, Config};

pub struct LocalHost<'a> {
    pub(super) config: &'a Config,
    pub(super) catalog: &'static Catalog,
    pub(super) python: Interpreter,
    grains: RefCell<Option<Rc<Map>>>,
    memory: RefCell<HashMap<TypeId, Rc<dyn Any>>>,
}

impl<'a> LocalHost<'a> {
    pub fn new(config: &'a Config, catalog: &'static Catalog, own_modules: &'a Sources) -> Self {
        Self {
            config,
            catalog,
            python: Interpreter::new(own_modules),
            grains: RefCell::default(),
            memory: RefCell::default(),
        }
    }

    pub(super) fn shared_grains(&self) -> Result<Rc<Map>> {
        if let Some(known) = self.grains.borrow().clone() {
            return Ok(known);
        }
        let mut grains = tree::grains::collect(self.config)?;
        self.add_own_grains(&mut grains)?;
        Ok(self.grains.borrow_mut().insert(Rc::new(grains)).clone())
    }

    /// Gives the states these notes in place of new ones, so that the caller can read them later.
    pub fn remember<T: 'static>(&self, notes: Rc<T>) {
        self.memory.borrow_mut().insert(TypeId::of::<T>(), notes);
    }

    pub(super) fn forget_grains(&self) {
        self.grains.take();
    }

    /// See [`Machine::memory`].
    pub fn memory<T: Default + 'static>(&self) -> Rc<T> {
        let mut memory = self.memory.borrow_mut();
        let slot = memory
            .entry(TypeId::of::<T>())
            .or_insert_with(|| Rc::new(T::default()));
        slot.clone().downcast().unwrap_or_default()
    }
}

impl Host for LocalHost<'_> {
    fn grains(&self) -> Result<Map> {
        Ok(Map::clone(&*self.shared_grains()?))
    }

    fn call_function(&self, call: &FunctionCall, supplier: &dyn Supplier) -> Result<Returned> {
        let machine = Machine::new(self, supplier, call.mode);
        let _defaults = RunningAs::enter(call.runas.as_deref(), call.umask);
        let value = machine.call(&call.name, call.args.clone())?;
        Ok(Returned {
            value,
            retcode: machine.retcode(),
            warnings: machine.take_warnings(),
        })
    }

    fn run_state(&self, call: &StateCall, supplier: &dyn Supplier) -> Result<Outcome> {
        let machine = Machine::new(self, supplier, call.mode);
        let mut outcome = machine.run_state_keeping_notes(call);
        outcome.warnings.extend(machine.take_warnings());
        Ok(outcome)
    }

    fn inventory(
        &self,
        kind: ModuleKind,
        function: &str,
        supplier: &dyn Supplier,
    ) -> Result<Inventory> {
        Ok(Machine::new(self, supplier, Mode::Dry).inventory(kind, function))
    }
}
