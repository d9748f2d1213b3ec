//! What a template can reach.

use std::rc::Rc;

use anyhow::{Result, bail};

use super::StateconfSettings;
use crate::data::{Args, Map, Value};

/// How a template sees a function's result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Returns {
    Data,
    /// A mapping with `retcode`, which the Qubes modules return as an object: it is true, and
    /// `passed()`, when `retcode` is 0. `result` says the same, and `comment` is its `stdout`.
    Status,
}

/// Ask only for what a template really uses: a question about grains, other than `id`, is what
/// makes dom0 boot a qube instead of skipping it, and pillar is rendered on first use.
pub trait Environment {
    fn id(&self) -> &str;

    /// Without those that are worked out on demand.
    fn grains(&self) -> Result<Rc<Map>>;
    fn pillar(&self) -> Result<Rc<Map>>;
    fn opts(&self) -> Rc<Map>;

    /// `None` when there is no such function.
    fn function(&self, name: &str) -> Option<Returns>;

    /// Whether it is ours, and no module of the user's takes its place.
    fn is_built_in(&self, _function: &str) -> bool {
        false
    }

    /// Whether `salt.NAME` is defined.
    fn has_module(&self, _name: &str) -> bool {
        true
    }

    fn call(&self, name: &str, args: Args) -> Result<Value>;

    /// A file of the roots in use: the pillar's while pillar is rendered, else the states'.
    fn load(&self, saltenv: &str, path: &str) -> Result<Option<Vec<u8>>>;

    /// How messages name a file that [`Environment::load`] found.
    fn origin(&self, saltenv: &str, path: &str) -> String {
        format!("{saltenv}:{path}")
    }

    /// Where a target may be hostile, calls `render` with its real answers and, if those could be
    /// syntax and `render` returns true, again with harmless ones. Elsewhere it does nothing.
    fn with_and_without_answers(&self, _render: &mut dyn FnMut(&dyn Environment) -> bool) {}

    /// Runs a file of the roots that is written in Python, beside the roots.
    fn run_python(&self, _file: Map) -> Result<Value> {
        bail!("Python cannot be rendered here")
    }

    fn stateconf_settings(&self) -> Option<&StateconfSettings> {
        None
    }

    /// Fails in a template that a target wrote. `what` would show it the machine that renders, which
    /// under salt-ssh is the caller's own.
    fn admit_to_this_machine(&self, _what: &str) -> Result<()> {
        Ok(())
    }

    /// Whether a qube's pillar is being rendered, and this grain describes dom0 instead.
    fn is_grain_of_dom0(&self, _name: &str) -> bool {
        false
    }

    /// Why a grain that Salt may have is not there.
    fn why_no_grain(&self, _name: &str) -> Option<&'static str> {
        None
    }

    /// A grain that would stand in for an option, as under `config.get`. Hardly anybody sets one,
    /// so `check` takes it that a qube has none.
    fn grain_as_option(&self, name: &str) -> Result<Option<Value>> {
        self.grain(name)
    }

    /// One top-level grain. `id` is known without asking the host.
    fn grain(&self, name: &str) -> Result<Option<Value>> {
        if name == "id" {
            return Ok(Some(self.id().into()));
        }
        Ok(self.grains()?.get(name).cloned())
    }
}
