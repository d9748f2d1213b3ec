//! The stock formula's debug mode, in which a `qvm` state lists its Admin API calls in its comment.

use std::cell::RefCell;
use std::collections::BTreeSet;

use crate::arguments;

const ALL: &str = "ALL";

arguments! {
    pub struct DebugSwitches {
        enable: Vec<String> = [],
        enables_all as "enable-all": bool = false,
        disable: Vec<String> = [],
        disables_all as "disable-all": bool = false,
    }
}

/// The names of the states that are in debug mode. A run keeps one in its memory.
#[derive(Default)]
pub struct DebuggedStates(RefCell<BTreeSet<String>>);

impl DebuggedStates {
    pub fn includes(&self, state: &str) -> bool {
        let names = self.0.borrow();
        names.contains(ALL) || names.contains(state)
    }

    /// Returns a line for each name that it was asked about.
    pub fn switch(&self, switches: DebugSwitches) -> String {
        let mut names = self.0.borrow_mut();
        let mut lines = Vec::new();
        let enable = if switches.enables_all {
            vec![ALL.to_owned()]
        } else {
            switches.enable
        };
        for name in enable {
            let words = if names.insert(name.clone()) {
                "Enabled"
            } else {
                "[SKIP] Already enabled"
            };
            lines.push(format!("{words} '{name}'"));
        }
        let disable = if switches.disables_all {
            names.iter().cloned().collect()
        } else {
            switches.disable
        };
        for name in disable {
            let words = if names.remove(&name) {
                "Disabled"
            } else {
                "[SKIP] Already disabled"
            };
            lines.push(format!("{words} '{name}'"));
        }
        lines.join("\n")
    }
}
