//! The stock `debug` module. In debug mode a `qvm` state lists its Admin API calls in its comment.

use std::cell::RefCell;
use std::collections::BTreeSet;

use anyhow::Result;

use crate::engine::{Function, Machine, Params};

pub const SUMMARY: &str = "Make the qvm states that follow list their Admin API calls";

pub const FUNCTIONS: &[Function] =
    &[
        Function::host("debug.mode", "id=, **kwargs", SUMMARY, |machine, params| {
            Ok(super::qvm::status(machine, true, switch(machine, params)?))
        })
        .returning_status(),
    ];

const ALL: &str = "ALL";

/// The names of the states that are in debug mode.
#[derive(Default)]
struct Debugged(RefCell<BTreeSet<String>>);

pub fn is_on(machine: &Machine, state: &str) -> bool {
    let debugged = machine.memory::<Debugged>();
    let names = debugged.0.borrow();
    names.contains(ALL) || names.contains(state)
}

/// Returns a line for each name that it was asked about.
pub fn switch(machine: &Machine, params: &Params) -> Result<String> {
    let debugged = machine.memory::<Debugged>();
    let mut names = debugged.0.borrow_mut();
    let mut lines = Vec::new();
    let enable = if params.flag("enable-all", false) {
        vec![ALL.to_owned()]
    } else {
        params.texts("enable")?
    };
    for name in enable {
        let words = if names.insert(name.clone()) {
            "Enabled"
        } else {
            "[SKIP] Already enabled"
        };
        lines.push(format!("{words} '{name}'"));
    }
    let disable = if params.flag("disable-all", false) {
        names.iter().cloned().collect()
    } else {
        params.texts("disable")?
    };
    for name in disable {
        let words = if names.remove(&name) {
            "Disabled"
        } else {
            "[SKIP] Already disabled"
        };
        lines.push(format!("{words} '{name}'"));
    }
    Ok(lines.join("\n"))
}
