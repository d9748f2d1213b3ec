//! What a state or function works with on its host.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::{Result, bail};

use super::context::permit_of;
use super::{CallError, FunctionBody, LocalHost, Outcome, StateBody, StateCall, Supplier};
use crate::data::{Args, Map, Value};
use crate::extensions::ModuleKind;
use crate::render::{Environment, Returns};
use crate::system::process::NotThereYet;
use crate::system::running_as::RunningAs;
use crate::system::{Mode, Permit};
use crate::tree::{Config, grains};

/// Grains, pillar, options and other functions come through [`Environment`].
pub struct Machine<'a> {
    pub(super) host: &'a LocalHost<'a>,
    supplier: &'a dyn Supplier,
    retcode: Cell<i32>,
    mode: Mode,
    follows_changes: Cell<bool>,
    warnings: Rc<RefCell<Vec<String>>>,
}

pub(super) fn held_notice(function: &str) -> String {
    format!("{function} was held back and changed nothing, since this run only looks")
}

impl<'a> Machine<'a> {
    pub(super) fn new(host: &'a LocalHost<'a>, supplier: &'a dyn Supplier, mode: Mode) -> Self {
        Self {
            host,
            supplier,
            retcode: Cell::new(0),
            mode,
            follows_changes: Cell::new(false),
            warnings: Rc::default(),
        }
    }

    /// The same call, with its files from elsewhere.
    pub(super) fn supplied_by<'b>(&'b self, supplier: &'b dyn Supplier) -> Machine<'b> {
        Machine {
            warnings: self.warnings.clone(),
            ..Machine::new(self.host, supplier, self.mode)
        }
    }

    /// `None` in a dry run.
    pub fn permit(&self) -> Option<Permit> {
        permit_of(self.mode)
    }

    /// Tells the user that a dry run kept `function` from writing. Returns what stands for its value.
    pub fn hold(&self, function: &str) -> Value {
        let notice = held_notice(function);
        self.warn(&notice);
        notice.into()
    }

    /// It reaches the user with the running state's result, or with the run's.
    pub fn warn(&self, text: impl Into<String>) {
        self.warnings.borrow_mut().push(text.into());
    }

    pub(super) fn take_warnings(&self) -> Vec<String> {
        self.warnings.take()
    }

    /// A failure, unless this is a dry run and what is missing may be there in time. A qube may
    /// also get it from its template or from dom0, whose states it does not see.
    pub fn outcome_of(&self, error: anyhow::Error) -> Outcome {
        let may_come = self.follows_changes.get() || self.id() != "dom0";
        if self.mode == Mode::Dry && may_come && error.is::<NotThereYet>() {
            return Outcome::unknown(format!(
                "A dry run cannot tell, since an earlier state may provide what is missing: {error:#}"
            ));
        }
        error.into()
    }

    pub fn config(&self) -> &Config {
        self.host.config
    }

    /// The `salt://` files that the running call names.
    pub fn supplier(&self) -> &dyn Supplier {
        self.supplier
    }

    /// A module's own notes, by type, kept for one run: Salt's `__context__`.
    pub fn memory<T: Default + 'static>(&self) -> Rc<T> {
        self.host.memory()
    }

    /// To be called after writing static grains.
    pub fn forget_grains(&self) {
        self.host.forget_grains();
    }

    pub fn report_progress(&self, percent: f32) {
        self.supplier.report_progress(percent);
    }

    /// Lets a function return a value and still fail on the command line.
    pub fn set_retcode(&self, retcode: i32) {
        self.retcode.set(retcode);
    }

    pub(super) fn retcode(&self) -> i32 {
        self.retcode.get()
    }

    pub fn run_state(&self, call: &StateCall) -> Outcome {
        let is_built_in = self.host.catalog.state(&call.function).is_some();
        match self.is_users_own(ModuleKind::States, &call.function, is_built_in) {
            Ok(true) => {
                let _defaults = RunningAs::enter(call.runas.as_deref(), call.umask);
                self.run_own_state(call).unwrap_or_else(Outcome::from)
            }
            Ok(false) => self.run_built_in_state(call),
            Err(error) => error.into(),
        }
    }

    pub(super) fn call_built_in(&self, name: &str, args: Args) -> Result<Value> {
        let Some(function) = self.host.catalog.function(name) else {
            bail!(CallError::Unavailable(name.to_owned()));
        };
        let params = function.bind(args)?;
        match function.body {
            FunctionBody::Anywhere(body) => body(self, &params),
            FunctionBody::Host(body) => body(self, &params),
            FunctionBody::Changing(body) => match self.permit() {
                Some(permit) => body(self, &params, permit),
                None => Ok(self.hold(name)),
            },
            FunctionBody::Controller(_) | FunctionBody::Reporting(_) => {
                bail!("'{name}' reads the state roots, so the host cannot call it")
            }
        }
    }

    pub(super) fn run_built_in_state(&self, call: &StateCall) -> Outcome {
        let state = self.host.catalog.state(&call.function);
        let body = state.and_then(|state| {
            if call.is_watch_reaction {
                state.on_watch
            } else {
                Some(state.body)
            }
        });
        match body {
            Some(StateBody::Host(body)) => {
                let _defaults = RunningAs::enter(call.runas.as_deref(), call.umask);
                self.follows_changes.set(call.follows_changes);
                body(self, call).unwrap_or_else(|error| self.outcome_of(error))
            }
            _ => Outcome::failed(CallError::Unavailable(call.function.clone()).to_string()),
        }
    }
}

impl Environment for Machine<'_> {
    fn id(&self) -> &str {
        &self.host.config.id
    }

    fn grains(&self) -> Result<Rc<Map>> {
        self.host.shared_grains()
    }

    fn grain(&self, name: &str) -> Result<Option<Value>> {
        grains::one(self, name)
    }

    fn why_no_grain(&self, name: &str) -> Option<&'static str> {
        grains::on_demand::why_lacking(name)
    }

    fn pillar(&self) -> Result<Rc<Map>> {
        self.supplier.pillar().map(Rc::new)
    }

    fn opts(&self) -> Rc<Map> {
        let mut opts = self.config().opts.clone();
        opts.insert("test", self.mode == Mode::Dry);
        Rc::new(opts)
    }

    fn function(&self, name: &str) -> Option<Returns> {
        let built_in = self.host.catalog.function(name);
        match self.is_users_own(ModuleKind::Modules, name, built_in.is_some()) {
            Ok(false) => Some(built_in?.returns),
            _ => Some(Returns::Data),
        }
    }

    fn call(&self, name: &str, args: Args) -> Result<Value> {
        let is_built_in = self.host.catalog.function(name).is_some();
        if self.is_users_own(ModuleKind::Modules, name, is_built_in)? {
            self.call_own(name, args)
        } else {
            self.call_built_in(name, args)
        }
    }

    fn load(&self, saltenv: &str, path: &str) -> Result<Option<Vec<u8>>> {
        let url = format!("salt://{path}?saltenv={saltenv}");
        if self.supplier.stat(&url)?.is_none() {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        self.supplier.fetch(&url, &mut bytes)?;
        Ok(Some(bytes))
    }
}
