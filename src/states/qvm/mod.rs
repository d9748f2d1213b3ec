//! The `qvm` states. Each is one action of [`crate::modules::qvm`]; `qvm.vm` is several.

mod vm;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::mpsc;

use anyhow::Result;

use crate::engine::{Machine, Outcome, State, StateCall};
use crate::modules::debug;
use crate::modules::qvm::{
    checks, devices, features, firewall, lifecycle, power, prefs, tags, tools, volume,
};
use crate::qubes::{Admin, Editor, Plan};

/// A state that does what an action does.
macro_rules! state {
    ($action:path) => {
        State::host(
            $action.name,
            $action.summary,
            $action.arguments,
            |machine, call| {
                with_editor(machine, call, |editor| {
                    Ok($action.perform(editor, &call.name, &call.params).outcome)
                })
            },
        )
        .unsupported($action.unsupported)
    };
}

pub const STATES: &[State] = &[
    state!(lifecycle::ABSENT),
    state!(lifecycle::CLONE),
    state!(devices::DEVICES),
    state!(checks::EXISTS),
    state!(features::FEATURES),
    state!(firewall::FIREWALL),
    state!(checks::HALTED),
    state!(power::KILL),
    state!(checks::MISSING),
    state!(power::PAUSE),
    state!(prefs::PREFS),
    state!(lifecycle::PRESENT),
    state!(tools::RUN),
    state!(checks::RUNNING),
    state!(features::SERVICE),
    state!(power::SHUTDOWN),
    state!(power::START),
    state!(tags::TAGS),
    state!(tools::TEMPLATE_INSTALLED),
    state!(power::UNPAUSE),
    State::host(
        "qvm.vm",
        "Do several of the other qvm states to one qube, in a fixed order",
        "**",
        |machine, call| with_editor(machine, call, |editor| vm::apply(editor, call)),
    ),
    state!(volume::VOLUME),
];

/// The dry run so far.
#[derive(Default)]
struct Preview {
    plan: Rc<Plan>,
    /// `prereq` tries a state before its turn. In its turn, it must not find its own work in the plan.
    outcomes: HashMap<[String; 3], Outcome>,
}

fn with_editor(
    machine: &Machine,
    call: &StateCall,
    body: impl FnOnce(&Editor) -> Result<Outcome>,
) -> Result<Outcome> {
    let preview = machine.memory::<RefCell<Preview>>();
    if !call.test {
        // What a `prereq` or a nested dry run planned is now out of date.
        preview.take();
    }
    let key = [call.function.clone(), call.id.clone(), call.name.clone()];
    if let Some(outcome) = preview.borrow().outcomes.get(&key) {
        return Ok(outcome.clone());
    }

    let (listener, calls) = mpsc::channel();
    let admin = if debug::is_on(machine, &call.function) {
        Admin::telling(listener)
    } else {
        Admin::new()
    };
    let plan = call.test.then(|| preview.borrow().plan.clone());
    let mut outcome = body(&Editor::new(admin, plan))?;
    outcome
        .comment
        .extend(calls.try_iter().map(|call| format!("\n[DEBUG] {call}")));
    if call.test {
        preview.borrow_mut().outcomes.insert(key, outcome.clone());
    }
    Ok(outcome)
}
