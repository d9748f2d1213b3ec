//! The machine being configured: this one, or an agent at the end of a byte stream.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::{Outcome, Params, Supplier};
use crate::data::{Args, Map, Value};
use crate::extensions::{Inventory, ModuleKind};
use crate::system::Mode;
use crate::tree::grains::on_demand;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FunctionCall {
    pub name: String,
    pub args: Args,
    pub mode: Mode,
    /// As in [`StateCall`], when a state of the controller makes the call.
    pub umask: Option<u32>,
    pub runas: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Returned {
    pub value: Value,
    /// Not 0 when the function says that it failed, as `cmd.run` does.
    pub retcode: i32,
    pub warnings: Vec<String>,
}

/// One state, with requisites and global arguments already dealt with.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StateCall {
    /// `module.function`
    pub function: String,
    pub id: String,
    pub name: String,
    pub sls: String,
    pub saltenv: String,
    /// The state's own arguments, without `name`.
    pub params: Params,
    /// A state learns it by asking its machine for the permit.
    pub(super) mode: Mode,
    /// An earlier state of this dry run would have changed something.
    pub follows_changes: bool,
    /// A dry run for `prereq`. The state itself is still to come.
    pub is_probe: bool,
    /// Run [`super::State::on_watch`] instead of the state itself.
    pub is_watch_reaction: bool,
    /// The global argument `umask`, in force while the state runs.
    pub umask: Option<u32>,
    /// The global argument `runas`: whom the state's programs run as, unless it says otherwise.
    pub runas: Option<String>,
}

/// An `Err` from [`Host::run_state`] means that the host is lost and the run must stop. A state
/// that fails is an `Ok`.
pub trait Host {
    fn grains(&self) -> Result<Map>;

    /// A host that stands in for a machine answers for one grain, or refuses. A real one gives
    /// `None`, and is asked for them all.
    fn presumed_grain(&self, _name: &str) -> Result<Option<Value>> {
        Ok(None)
    }

    /// Whether a host that stands in for a machine takes it that nobody has set this grain.
    fn presumes_unset(&self, _name: &str) -> bool {
        false
    }

    /// A Python SLS is its machine's own program, so a host that stands in for one refuses it.
    fn admit_python(&self) -> Result<()> {
        Ok(())
    }

    fn call_function(&self, call: &FunctionCall, supplier: &dyn Supplier) -> Result<Returned>;
    fn run_state(&self, call: &StateCall, supplier: &dyn Supplier) -> Result<Outcome>;

    /// Loads the user's own modules that could define `function`; all, if that is empty.
    fn inventory(
        &self,
        kind: ModuleKind,
        function: &str,
        supplier: &dyn Supplier,
    ) -> Result<Inventory>;
}

/// A qube that has not been started. It answers nothing, and remembers that it was asked.
#[derive(Default)]
pub struct AbsentHost {
    presumed_grains: Map,
    grains_of_dom0: Option<Rc<Map>>,
    is_dom0: bool,
    question: RefCell<Option<String>>,
}

impl AbsentHost {
    /// One that answers for these grains all the same.
    pub fn presuming(presumed_grains: Map) -> Self {
        Self {
            presumed_grains,
            ..Self::default()
        }
    }

    /// For [`Host::presumes_unset`]: the qube is taken to have no kind of grain that dom0 lacks.
    #[must_use]
    pub fn resembling(self, grains_of_dom0: Rc<Map>) -> Self {
        Self {
            grains_of_dom0: Some(grains_of_dom0),
            ..self
        }
    }

    /// dom0 with all its grains, where it must run nothing.
    pub fn for_dom0(grains: Map) -> Self {
        Self {
            presumed_grains: grains,
            is_dom0: true,
            ..Self::default()
        }
    }

    pub fn was_asked(&self) -> bool {
        self.question.borrow().is_some()
    }

    /// What it was last asked, which it then forgets.
    pub fn take_question(&self) -> Option<String> {
        self.question.take()
    }

    fn refuse<T>(&self, question: &str) -> Result<T> {
        self.question.replace(Some(question.to_owned()));
        bail!("only the running qube can answer {question}")
    }
}

impl Host for AbsentHost {
    fn grains(&self) -> Result<Map> {
        match self.is_dom0 {
            true => Ok(self.presumed_grains.clone()),
            false => self.refuse("for its grains"),
        }
    }

    fn presumed_grain(&self, name: &str) -> Result<Option<Value>> {
        match self.presumed_grains.get(name) {
            Some(value) => Ok(Some(value.clone())),
            None if self.is_dom0 => Ok(None),
            None => self.refuse(&format!("for its grain '{name}'")),
        }
    }

    fn presumes_unset(&self, name: &str) -> bool {
        let is_usual = |of_dom0: &Rc<Map>| {
            of_dom0.contains(name) || on_demand::names().any(|usual| usual == name)
        };
        !self.presumed_grains.contains(name) && !self.grains_of_dom0.as_ref().is_none_or(is_usual)
    }

    fn admit_python(&self) -> Result<()> {
        self.refuse("for what its Python makes")
    }

    fn call_function(&self, call: &FunctionCall, _: &dyn Supplier) -> Result<Returned> {
        self.refuse(&format!("for {}", call.name))
    }

    fn run_state(&self, call: &StateCall, _: &dyn Supplier) -> Result<Outcome> {
        self.refuse(&format!("for {}", call.function))
    }

    fn inventory(&self, _: ModuleKind, function: &str, _: &dyn Supplier) -> Result<Inventory> {
        self.refuse(&format!("whether a Python module has {function}"))
    }
}
