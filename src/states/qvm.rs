//! The `qvm` states. Each is one action of [`crate::qubes::actions`]; `qvm.vm` is several.

use std::cell::RefCell;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::mpsc;

use anyhow::{Result, bail};

use crate::data::arguments::{Arguments, Declared, Field, Keywords, Params, Shape};
use crate::data::spelling::nearest;
use crate::engine::{Low, Machine, Outcome, State, StateBody, StateCall, keywords};
use crate::qubes::actions::vm::SeveralActions;
use crate::qubes::actions::{
    Action, Work, checks, create, devices, features, firewall, power, prefs, programs, remove,
    tags, volume,
};
use crate::qubes::debug::DebuggedStates;
use crate::qubes::{Admin, Foresight, Ledger};

pub const STATES: &[State] = &[
    acting::<remove::QubeAbsent>(),
    acting::<create::QubeCloned>(),
    acting::<devices::Devices>(),
    acting::<checks::Exists>(),
    acting::<features::Features>(),
    acting::<firewall::Firewall>(),
    acting::<checks::Halted>(),
    acting::<power::Kill>(),
    acting::<checks::Missing>(),
    acting::<power::Pause>(),
    acting::<prefs::Prefs>(),
    acting::<create::QubePresent>(),
    acting::<programs::RunCommand>(),
    acting::<checks::Running>(),
    acting::<features::QubeServices>(),
    acting::<power::Shutdown>(),
    acting::<power::Start>(),
    acting::<tags::Tags>(),
    acting::<programs::TemplateInstalled>(),
    acting::<power::Unpause>(),
    State::declaring::<VmWork>(
        "qvm.vm",
        "Do several of the other qvm states to one qube, in a fixed order",
        StateBody::Host(|machine, call| perform(machine, call, &VmWork::parse(&call.params)?.0)),
    ),
    acting::<volume::VolumeSizes>(),
];

const fn acting<A: Action>() -> State {
    let body = StateBody::Host(|machine, call| {
        perform(machine, call, &ActionWork::<A>::parse(&call.params)?.0)
    });
    State::declaring::<ActionWork<A>>(A::NAME, A::SUMMARY, body)
}

/// A state's arguments read in full, so that `check` sees all that is inside them.
struct ActionWork<A>(Work, PhantomData<A>);
struct VmWork(Work);

impl<A: Action> Arguments for ActionWork<A> {
    const DECLARED: &'static [Declared] = &[
        Declared {
            name: "flags",
            shape: <Option<Vec<String>>>::SHAPE,
        },
        Declared {
            name: A::NAME,
            shape: Shape::Group(A::DECLARED),
        },
    ];

    fn parse_among(params: &Params, _: &[Declared]) -> Result<Self> {
        refuse_misspelt_keywords(params, A::DECLARED)?;
        Ok(Self(Work::of::<A>(params)?, PhantomData))
    }
}

/// A state that takes any property is also handed `unles`, which it would take for one.
fn refuse_misspelt_keywords(params: &Params, declared: &[Declared]) -> Result<()> {
    let Some(Keywords(others)) = Keywords::read(params, "", declared)? else {
        return Ok(());
    };
    for key in others.keys().map(ToString::to_string) {
        let engines = keywords::REQUISITES
            .into_iter()
            .chain(keywords::OTHER_GLOBALS);
        // `user` is no slip for `use`.
        let engines = engines
            .filter(|word| *word != "use")
            .chain(["name", "names"]);
        if let Some(meant) = nearest(&key, engines) {
            bail!("a qube has no property '{key}'. Did you mean '{meant}'?");
        }
    }
    Ok(())
}

impl Arguments for VmWork {
    const DECLARED: &'static [Declared] = SeveralActions::DECLARED;

    fn parse_among(params: &Params, _: &[Declared]) -> Result<Self> {
        SeveralActions::parse(params)?.read().map(Self)
    }
}

/// `prereq` tries a state before its turn. In its turn, it must not find its own work in the plan.
#[derive(Default)]
struct Previewed(RefCell<HashMap<[String; 3], Outcome>>);

fn perform(machine: &Machine, call: &StateCall, work: &Work) -> Result<Outcome> {
    let (permit, previewed) = (machine.permit(), machine.memory::<Previewed>());
    if permit.is_some() {
        previewed.0.take();
    }
    let key = [call.function.clone(), call.id.clone(), call.name.clone()];
    if let Some(outcome) = previewed.0.borrow().get(&key) {
        return Ok(outcome.clone());
    }

    let (listener, calls) = mpsc::channel();
    let admin = match machine.memory::<DebuggedStates>().includes(&call.function) {
        true => Admin::telling(listener),
        false => Admin::new(),
    };
    let ledger = machine.memory::<Ledger>();
    if !call.follows_changes {
        ledger.note_first_change();
    }
    let report = ledger.perform(&admin, permit, &call.name, work);
    let (mut comment, changes) = (report.comment(), report.changes());
    comment.extend(calls.try_iter().map(|call| format!("\n[DEBUG] {call}")));
    let mut outcome = match permit {
        _ if report.has_failed() => Outcome::failed(comment).with_changes(changes),
        None if !changes.is_empty() => Outcome::would_change(comment, changes),
        _ => Outcome::changed(comment, changes),
    };
    outcome.warnings = report.warnings();
    if !report.has_failed() && !report.doubts.is_empty() {
        let obstacles = report.doubts.join("; ");
        let doubt = format!("it fails unless an earlier state mends this: {obstacles}");
        outcome.warnings.push(doubt);
        outcome.is_unknown = true;
    }
    outcome.particulars = report.particulars();
    if permit.is_none() {
        previewed.0.borrow_mut().insert(key, outcome.clone());
    }
    Ok(outcome)
}

/// What the `qvm` states among `lows` would leave, if their guards and requisites let them all run.
pub fn foresee<'a>(admin: &Admin, lows: impl IntoIterator<Item = &'a Low>) -> Foresight {
    let ledger = Ledger::default();
    ledger.defer_moves();
    let mut waiting = Vec::new();
    for low in lows.into_iter().filter(|low| low.module == "qvm") {
        let own = low.arguments.iter();
        let own = own.filter(|(key, _)| !key.as_str().is_some_and(keywords::is_global));
        let work = Work::of_state(&low.function, own.collect());
        waiting.extend(work.ok().map(|work| (low.name.to_string(), work)));
    }
    // A requisite can put a state after one that is written below it, so a failed one is tried again.
    loop {
        let before = waiting.len();
        waiting.retain(|(name, work)| ledger.perform(admin, None, name, work).has_failed());
        if waiting.len() == before {
            return ledger.foresight(admin);
        }
    }
}
