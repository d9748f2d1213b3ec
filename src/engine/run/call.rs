//! Calls one state, with all that its global arguments ask for around it.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use anyhow::{Context, Result};

use super::arguments::{Signature, SortedArguments};
use super::conditions::{self, Gate};
use super::index::Index;
use super::old_secrets;
use super::record::Record;
use super::retry::Retry;
use super::slots;
use crate::data::{Args, Value};
use crate::engine::compile::Low;
use crate::engine::fault::Fault;
use crate::engine::{DeclaredFiles, Outcome, Session, StateBody, StateCall, Status};
use crate::render::Environment;
use crate::system::Mode;

/// A state that lists this among its arguments learns which watched states changed.
pub const WATCHED_CHANGES: &str = "__watched_changes__";

/// A state that lists this and has `clean` learns the names of the file states that it requires.
pub const REQUIRED_FILES: &str = "__required_files__";

/// What Salt calls a state's reaction to `watch` and `listen`.
pub(super) const REACTION: &str = "mod_watch";

#[derive(Clone, Copy)]
struct CallRequest<'a> {
    low: &'a Low,
    session: &'a Session<'a>,
    /// Asks for the reaction, and lists the watched states that changed.
    reaction_to: Option<&'a [&'a Low]>,
    is_probe: bool,
}

pub struct Caller<'a> {
    pub session: &'a Session<'a>,
    states: &'a [Low],
    index: Index<'a>,
    signatures: RefCell<HashMap<String, Rc<Signature>, foldhash::fast::RandomState>>,
    is_host_lost: Cell<bool>,
}

impl<'a> Caller<'a> {
    pub fn new(session: &'a Session<'a>, states: &'a [Low]) -> Self {
        Self {
            session,
            states,
            index: Index::new(states),
            signatures: RefCell::default(),
            is_host_lost: Cell::new(false),
        }
    }

    pub fn is_host_lost(&self) -> bool {
        self.is_host_lost.get()
    }

    /// A `prereq` asks about a state before those that come first have run.
    pub(super) fn follows_changes(&self, session: &Session) -> bool {
        session.mode() == Mode::Dry
            && (self.session.has_foreseen_change().get() || self.session.mode() == Mode::Real)
    }

    pub(super) fn signature(&self, low: &Low) -> Result<Rc<Signature>, Box<Fault>> {
        let name = low.full_name();
        if let Some(known) = self.signatures.borrow().get(&name) {
            return Ok(known.clone());
        }
        let signature = Rc::new(Signature::of(self.session, low)?);
        self.signatures.borrow_mut().insert(name, signature.clone());
        Ok(signature)
    }

    pub fn reacts_to_watch(&self, low: &Low) -> bool {
        self.signature(low)
            .is_ok_and(|signature| signature.state.on_watch.is_some())
    }

    pub fn lists_changes(&self, low: &Low) -> bool {
        self.signature(low)
            .is_ok_and(|signature| signature.takes(WATCHED_CHANGES))
    }

    pub fn call(&self, low: &Low) -> Record {
        match super::listen::original(low) {
            Some(original) => self.react(&original, &[]),
            None => self.with_retries(CallRequest {
                low,
                session: self.session,
                reaction_to: None,
                is_probe: false,
            }),
        }
    }

    pub fn react(&self, low: &Low, changed: &[&Low]) -> Record {
        self.with_retries(CallRequest {
            low,
            session: self.session,
            reaction_to: Some(changed),
            is_probe: false,
        })
    }

    pub fn preview(&self, low: &Low) -> Record {
        self.attempt(CallRequest {
            low,
            session: &self.session.dry(),
            reaction_to: None,
            is_probe: true,
        })
    }

    fn with_retries(&self, request: CallRequest) -> Record {
        let arguments = &request.low.arguments;
        let mut record = Record::timed(|| match arguments.get("retry") {
            Some(retry) => {
                let should_stop = || self.is_host_lost() || self.session.observer().is_cancelled();
                Retry::from(retry).run(self.session.mode(), &should_stop, || self.attempt(request))
            }
            None => self.attempt(request),
        });
        // `check_cmd` can call a state with work to do a success.
        let has_work = self.session.mode() == Mode::Dry && !record.outcome.changes.is_empty();
        if has_work || record.outcome.status == Status::WouldChange {
            self.session.has_foreseen_change().set(true);
        }
        if arguments.get("reload_grains").is_some_and(Value::is_true) {
            if let Err(error) = self.session.call("saltutil.refresh_grains", Args::new()) {
                record
                    .outcome
                    .warnings
                    .push(format!("The grains could not be reloaded: {error:#}"));
            }
            self.session.forget_grains();
        }
        if arguments.get("reload_pillar").is_some_and(Value::is_true) {
            self.session.forget_pillar();
        }
        record
    }

    fn attempt(&self, request: CallRequest) -> Record {
        let low = request.low;
        if self.session.observer().is_cancelled() {
            return Record::new(Outcome::failed(
                "State was not run because the run was cancelled",
            ));
        }
        let (mut sorted, signature) = match self
            .signature(low)
            .and_then(|signature| Ok((signature.sort(request.session, low)?, signature)))
        {
            Ok(found) => found,
            Err(fault) => return Record::new(Outcome::failed(fault.to_string())),
        };
        let ignored = std::mem::take(&mut sorted.ignored);
        let saltenv = low
            .arguments
            .get("saltenv")
            .and_then(Value::as_str)
            .unwrap_or(&low.sls.saltenv);
        let session = &request.session.in_environment(saltenv);
        let mut record = self
            .guarded(CallRequest { session, ..request }, &signature, sorted)
            .unwrap_or_else(|error| Record::new(error.into()));
        record
            .outcome
            .warnings
            .extend(ignored.into_iter().map(|(_, warning)| warning));
        record
    }

    /// A function that fails and a host that is gone look alike, until the host is asked again.
    pub(super) fn host_answers(&self) -> bool {
        self.is_host_lost
            .set(self.session.call("test.ping", Args::new()).is_err());
        !self.is_host_lost()
    }

    /// The state between its conditions and its `check_cmd`.
    fn guarded(
        &self,
        request: CallRequest,
        signature: &Signature,
        sorted: SortedArguments,
    ) -> Result<Record> {
        let CallRequest { low, session, .. } = request;
        let repeatability = session.repeatability();
        let gate = || conditions::gate(self, session, low, &sorted.for_guards);
        let mut record = match repeatability.in_guard(gate)? {
            Gate::Open(warnings) => {
                let mut outcome = self.dispatch(request, signature, sorted)?;
                // Its guard could not be asked, so nobody knows what a real run would do.
                if !warnings.is_empty() && outcome.status != Status::Failed {
                    (outcome.status, outcome.is_unknown) = (Status::WouldChange, true);
                }
                outcome.warnings.extend(warnings);
                Record::new(outcome)
            }
            Gate::Closed(outcome) => Record {
                is_held_back: true,
                ..Record::new(outcome)
            },
        };
        // `file.managed` has a `check_cmd` of its own, which judges the new file before it is in place.
        if !signature.takes("check_cmd") {
            repeatability
                .in_guard(|| conditions::apply_check_cmd(session, low, &mut record.outcome))?;
        }
        match record.is_held_back {
            true => repeatability.note_guarded_out(low),
            false => repeatability.note_state(
                session,
                low,
                &record.outcome,
                request.reaction_to.is_some(),
            ),
        }
        Ok(record)
    }

    fn required_files(&self, low: &Low) -> Value {
        let requisites = low
            .arguments
            .get("require")
            .map_or(&[][..], Value::one_or_many);
        let named: BTreeSet<usize> = requisites
            .iter()
            .filter_map(|entry| entry.get("file").unwrap_or(entry).as_str())
            .flat_map(|name| self.index.called("id", name))
            .collect();
        named.iter().map(|&at| &self.states[at].name).collect()
    }

    fn dispatch(
        &self,
        request: CallRequest,
        signature: &Signature,
        mut sorted: SortedArguments,
    ) -> Result<Outcome> {
        let (low, session) = (request.low, request.session);
        let mut name = low.name.clone();
        for value in std::iter::once(&mut name).chain(sorted.own.values_mut()) {
            slots::fill(session, value)?;
        }
        if let Some(changed) = request
            .reaction_to
            .filter(|_| signature.takes(WATCHED_CHANGES))
        {
            let changed: Value = changed
                .iter()
                .map(|low| format!("{}: {}", low.module, low.id))
                .collect();
            sorted.own.insert(WATCHED_CHANGES, changed);
        }
        if signature.takes(REQUIRED_FILES) && sorted.own.get("clean").is_some_and(Value::is_true) {
            sorted.own.insert(REQUIRED_FILES, self.required_files(low));
        }
        let mut call = StateCall {
            function: low.full_name(),
            id: low.id.clone(),
            name: name.to_text().into_owned(),
            sls: low.sls.name.clone(),
            saltenv: session.saltenv(),
            params: sorted.own.into(),
            mode: session.mode(),
            follows_changes: self.follows_changes(session),
            is_probe: request.is_probe,
            is_watch_reaction: request.reaction_to.is_some(),
            umask: sorted.umask.or(session.context().umask()),
            runas: low
                .arguments
                .get("runas")
                .filter(|user| user.is_true())
                .map(Value::to_string)
                .or_else(|| session.context().user().map(str::to_owned)),
        };
        session.accumulators().deliver(&mut call);
        let body = if call.is_watch_reaction {
            signature.state.on_watch
        } else {
            Some(signature.state.body)
        };
        let mut outcome = match body.with_context(|| {
            format!(
                "State '{}.{REACTION}' was not found in SLS '{}'",
                low.module, call.sls
            )
        })? {
            StateBody::Controller(body) => body(&session.on_behalf_of(&call), &call)?,
            StateBody::Host(_) => {
                let mut files = DeclaredFiles::of_state(session, &call, signature.state.rendering);
                if signature.is_users_own {
                    files = files.for_own_module();
                }
                let outcome = session.host().run_state(&call, &files);
                outcome.inspect_err(|_| self.is_host_lost.set(true))?
            }
        };
        if !call
            .params
            .named
            .get("show_changes")
            .is_some_and(Value::is_true)
        {
            old_secrets::hide(session, &mut outcome);
        }
        if name != low.name {
            outcome.name.get_or_insert(name);
        }
        Ok(outcome)
    }
}
