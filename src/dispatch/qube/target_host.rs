//! The machine that this process runs in, as the target of a run from elsewhere.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;

use super::{boot, for_log, shortening};
use crate::data::Map;
use crate::engine::{FunctionCall, Host, LocalHost, Outcome, Returned, StateCall, Supplier};
use crate::extensions::{Inventory, ModuleKind, Sources};

/// These modules start no program and use no service.
const INDEPENDENT_OF_BOOT: [&str; 5] = ["test", "grains", "file", "ini", "environ"];

pub struct TargetHost<'a> {
    local: LocalHost<'a>,
    /// Until the end of the boot has been waited for.
    boot_limit: Cell<Option<Duration>>,
    boot_warning: Cell<Option<String>>,
}

impl<'a> TargetHost<'a> {
    pub fn new(local: LocalHost<'a>, boot_limit: Option<Duration>) -> Self {
        Self {
            local,
            boot_limit: Cell::new(boot_limit),
            boot_warning: Cell::default(),
        }
    }

    pub fn add_own_modules(&self, more: Sources) {
        self.local.add_own_modules(more);
    }

    /// `call` is `function` with its arguments, in any form that shows their text.
    fn await_boot_for(&self, function: &str, call: &dyn std::fmt::Debug) {
        let Some(limit) = self.boot_limit.get() else {
            return;
        };
        let module = function.split('.').next().unwrap_or_default();
        // A download needs the network, and a check is a command.
        let reaches_out = || {
            let text = format!("{call:?}");
            ["http://", "https://", "ftp://", "check_cmd"]
                .iter()
                .any(|sign| text.contains(sign))
        };
        if !INDEPENDENT_OF_BOOT.contains(&module) || reaches_out() {
            self.boot_limit.set(None);
            let warning = boot::await_end(limit);
            self.boot_warning
                .set(warning.inspect(|warning| tracing::warn!("{warning}")));
        }
    }
}

impl Host for TargetHost<'_> {
    fn grains(&self) -> Result<Map> {
        tracing::debug!("agent: reading the grains");
        self.local.grains()
    }

    fn call_function(&self, call: &FunctionCall, supplier: &dyn Supplier) -> Result<Returned> {
        self.await_boot_for(&call.name, call);
        tracing::debug!("agent: calling {}", call.name);
        self.local.call_function(call, supplier)
    }

    fn run_state(&self, call: &StateCall, supplier: &dyn Supplier) -> Result<Outcome> {
        self.await_boot_for(&call.function, call);
        tracing::debug!("agent: running {}", call.function);
        let mut outcome = self.local.run_state(call, supplier)?;
        tracing::debug!("agent: {} ended as {:?}", call.function, outcome.status);
        for_log::note_privacy(call, &mut outcome);
        shortening::fit_outcome(&mut outcome);
        outcome.warnings.extend(self.boot_warning.take());
        Ok(outcome)
    }

    fn inventory(
        &self,
        kind: ModuleKind,
        function: &str,
        supplier: &dyn Supplier,
    ) -> Result<Inventory> {
        self.local.inventory(kind, function, supplier)
    }
}
