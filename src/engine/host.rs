//! The machine being configured: this one, or an agent at the end of a byte stream.

use std::cell::RefCell;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::{Outcome, Params, Supplier};
use crate::data::{Args, Map, Value};
use crate::extensions::{Inventory, Kind};
use crate::system::Mode;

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
    /// `test=True`: observe and decide, but write nothing.
    pub test: bool,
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

    fn call_function(&self, call: &FunctionCall, supplier: &dyn Supplier) -> Result<Returned>;
    fn run_state(&self, call: &StateCall, supplier: &dyn Supplier) -> Result<Outcome>;

    /// Loads the user's own modules that could define `function`; all, if that is empty.
    fn inventory(&self, kind: Kind, function: &str, supplier: &dyn Supplier) -> Result<Inventory>;
}

/// A qube that has not been started. It answers nothing, and remembers that it was asked.
#[derive(Default)]
pub struct AbsentHost {
    presumed_grains: Map,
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
        self.refuse("for its grains")
    }

    fn presumed_grain(&self, name: &str) -> Result<Option<Value>> {
        match self.presumed_grains.get(name) {
            Some(value) => Ok(Some(value.clone())),
            None => self.refuse(&format!("for its grain '{name}'")),
        }
    }

    fn call_function(&self, call: &FunctionCall, _: &dyn Supplier) -> Result<Returned> {
        self.refuse(&format!("for {}", call.name))
    }

    fn run_state(&self, call: &StateCall, _: &dyn Supplier) -> Result<Outcome> {
        self.refuse(&format!("for {}", call.function))
    }

    fn inventory(&self, _: Kind, function: &str, _: &dyn Supplier) -> Result<Inventory> {
        self.refuse(&format!("whether a Python module has {function}"))
    }
}
