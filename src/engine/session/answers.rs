//! Noting what a target answers during a rendering, to render again with harmless answers.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::{Context, Result, bail};

use super::{Session, SessionNotes, Setting};
use crate::data::{Map, Value, harmless};
use crate::engine::{FunctionCall, Host, Observer, Outcome, Returned, StateCall, Supplier};
use crate::extensions::{Inventory, ModuleKind};
use crate::render::{Environment, hearing};
use crate::tree::grains::{NAMING, WHONIX_HOSTNAME};

/// Passes each question on to the target, and notes the harmless form of the answer.
struct Witness<'a> {
    session: &'a Session<'a>,
    /// By function, in order.
    answers: RefCell<Vec<(String, Returned)>>,
    has_heard_syntax: Cell<bool>,
}

/// Answers from a witness's notes, and runs nothing.
struct Understudy<'a>(&'a Witness<'a>);

struct Silence;

impl Observer for Silence {
    fn warning(&self, _: &str) {}
}

impl Session<'_> {
    /// Also returns whether the target told `work` something that could be read as syntax.
    pub fn listening<T>(&self, work: impl FnOnce(&Session) -> T) -> (T, bool) {
        if !self.distrusts_host() {
            return (work(self), false);
        }
        let witness = Witness::of(self);
        let done = work(&self.on_host(&witness));
        (done, witness.has_heard_syntax.get())
    }

    pub(super) fn render_twice(&self, render: &mut dyn FnMut(&dyn Environment) -> bool) {
        if !self.distrusts_host() {
            return;
        }
        let witness = Witness::of(self);
        if render(&self.on_host(&witness)) && witness.has_heard_syntax.get() {
            let understudy = Understudy(&witness);
            let mut twin = self.on_host(&understudy).without_writes();
            twin.distrusts_host = false;
            render(&twin.observed_by(&Silence));
        }
    }

    /// With notes of its own, so that it asks for the grains again.
    fn on_host<'b>(&'b self, host: &'b dyn Host) -> Session<'b> {
        Session {
            setting: Setting {
                host,
                ..self.setting
            },
            context: self.context.clone(),
            notes: Rc::new(SessionNotes {
                repeatability: self.notes.repeatability.clone(),
                is_asked_grain_by_grain: true,
                ..SessionNotes::default()
            }),
            distrusts_host: self.distrusts_host,
            is_targets_text: self.is_targets_text,
        }
    }
}

impl<'a> Witness<'a> {
    fn of(session: &'a Session<'a>) -> Self {
        Self {
            session,
            answers: RefCell::default(),
            has_heard_syntax: Cell::new(false),
        }
    }

    /// Returns its harmless form.
    fn hear(&self, untrusted: &Value) -> Value {
        let harmless = harmless::value(untrusted);
        if harmless != *untrusted {
            self.has_heard_syntax.set(true);
            hearing::note_answer(untrusted);
        }
        harmless
    }
}

impl Host for Witness<'_> {
    fn grains(&self) -> Result<Map> {
        let grains = self.session.grains()?;
        grains
            .keys()
            .chain(grains.values())
            .for_each(|value| drop(self.hear(value)));
        Ok(Map::clone(&grains))
    }

    fn presumed_grain(&self, name: &str) -> Result<Option<Value>> {
        let grain = self.session.grain(name)?;
        let is_shared = |value: &Value| {
            value.as_str() == Some(WHONIX_HOSTNAME) && self.session.id() != WHONIX_HOSTNAME
        };
        if NAMING.contains(&name) && grain.as_ref().is_some_and(is_shared) {
            hearing::note_shared_name(WHONIX_HOSTNAME);
        }
        Ok(grain.inspect(|value| drop(self.hear(value))))
    }

    fn call_function(&self, call: &FunctionCall, supplier: &dyn Supplier) -> Result<Returned> {
        let returned = self.session.host().call_function(call, supplier)?;
        if call.name.contains("grains") || self.session.own_modules().mention("grains.") {
            self.session.forget_grains();
        }
        let harmless = Returned {
            value: self.hear(&returned.value),
            ..returned.clone()
        };
        self.answers
            .borrow_mut()
            .push((call.name.clone(), harmless));
        Ok(returned)
    }

    /// A template can apply states, and paste what they say.
    fn run_state(&self, call: &StateCall, supplier: &dyn Supplier) -> Result<Outcome> {
        self.has_heard_syntax.set(true);
        let outcome = self.session.host().run_state(call, supplier)?;
        hearing::note_answer(
            &vec![
                Value::from(&outcome.comment),
                outcome.changes.clone().into(),
            ]
            .into(),
        );
        Ok(outcome)
    }

    fn inventory(
        &self,
        kind: ModuleKind,
        function: &str,
        supplier: &dyn Supplier,
    ) -> Result<Inventory> {
        self.session.host().inventory(kind, function, supplier)
    }
}

impl Host for Understudy<'_> {
    fn grains(&self) -> Result<Map> {
        let grains = self.0.session.grains()?;
        let harmless = |(name, value)| (harmless::value(name), harmless::value(value));
        Ok(grains.iter().map(harmless).collect())
    }

    fn presumed_grain(&self, name: &str) -> Result<Option<Value>> {
        Ok(self.0.session.grain(name)?.as_ref().map(harmless::value))
    }

    fn call_function(&self, call: &FunctionCall, _: &dyn Supplier) -> Result<Returned> {
        let mut answers = self.0.answers.borrow_mut();
        let first = answers.iter().position(|(name, _)| *name == call.name);
        Ok(answers
            .remove(first.context("the target was not asked this")?)
            .1)
    }

    fn run_state(&self, _: &StateCall, _: &dyn Supplier) -> Result<Outcome> {
        bail!("no state runs twice")
    }

    fn inventory(
        &self,
        kind: ModuleKind,
        function: &str,
        supplier: &dyn Supplier,
    ) -> Result<Inventory> {
        self.0.inventory(kind, function, supplier)
    }
}
