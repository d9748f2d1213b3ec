//! The controller's side of one command on one host.
//!
//! A session is its [`Setting`] and a [`RunContext`], and neither changes. A nested run, a state
//! and a pillar rendering each derive a session of their own.

mod answers;
mod calls;
mod pillar;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::Result;

use super::context::permit_of;
use super::no_files::NoFiles;
use super::repeatability::Repeatability;
use super::run::Accumulators;
use super::{Catalog, Host, Observer, Reach, RunContext, StateCall};
use crate::data::{Args, Map, Value};
use crate::extensions::{self, ModuleKind, Sources};
use crate::render::{Environment, Returns, StateconfSettings, hearing};
use crate::system::{Mode, Permit};
use crate::tree::pillar::PillarRequest;
use crate::tree::{Config, Files, grains};
pub use calls::CallError;
pub use pillar::PillarSource;

/// What `dispatch` wires together.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub config: &'a Config,
    pub catalog: &'static Catalog,
    pub files: &'a dyn Files,
    pub own_modules: &'a Sources,
    pub pillar: PillarSource<'a>,
    pub host: &'a dyn Host,
    pub observer: &'a dyn Observer,
    /// Only dom0's own run has it.
    pub reach: Option<&'a dyn Reach>,
}

#[derive(Clone)]
pub struct Session<'a> {
    setting: Setting<'a>,
    context: RunContext,
    notes: Rc<SessionNotes>,
    distrusts_host: bool,
    /// The running template is one that the target wrote.
    is_targets_text: bool,
}

/// What the sessions on one host have found out together.
#[derive(Default)]
struct SessionNotes {
    grains: RefCell<Option<Rc<Map>>>,
    was_pillar_read: Cell<bool>,
    /// The host answers for each grain by itself, so that only what a template reads is heard.
    is_asked_grain_by_grain: bool,
    /// A state of this dry run, or of one around it, would have changed something.
    has_foreseen_change: Cell<bool>,
    accumulators: Accumulators,
    repeatability: Repeatability,
    stateconf: StateconfSettings,
}

/// Deriving.
impl<'a> Session<'a> {
    pub fn new(setting: Setting<'a>, mode: Mode) -> Self {
        Self {
            setting,
            context: RunContext::new(mode),
            notes: Rc::default(),
            distrusts_host: matches!(setting.pillar, PillarSource::Rendered(_)),
            is_targets_text: false,
        }
    }

    fn under(&self, context: RunContext) -> Self {
        Self {
            setting: self.setting,
            context,
            notes: self.notes.clone(),
            distrusts_host: self.distrusts_host,
            is_targets_text: self.is_targets_text,
        }
    }

    #[must_use]
    pub fn dry(&self) -> Self {
        self.under(self.context.dry())
    }

    /// Renders what a real run would, and writes nothing.
    #[must_use]
    pub fn without_writes(&self) -> Self {
        self.under(self.context.without_writes())
    }

    #[must_use]
    pub fn in_environment(&self, saltenv: &str) -> Self {
        self.under(self.context.in_environment(saltenv))
    }

    /// With the pillar that `pillarenv=` and `pillar=` ask for.
    #[must_use]
    pub fn with_pillar(&self, request: PillarRequest) -> Self {
        self.under(self.context.with_pillar(request))
    }

    /// Its functions run with the state's `runas` and `umask`.
    #[must_use]
    pub fn on_behalf_of(&self, state: &StateCall) -> Self {
        self.under(self.context.running_as(state.runas.as_deref(), state.umask))
    }

    pub fn observed_by<'b>(&'b self, observer: &'b dyn Observer) -> Session<'b> {
        let mut session: Session<'b> = self.clone();
        session.setting.observer = observer;
        session
    }

    /// For a template that the target wrote.
    pub fn without_roots(&self) -> Session<'_> {
        let mut session = self.clone();
        session.setting.files = &NoFiles;
        session.is_targets_text = true;
        session
    }

    /// The same machine as a disposable would see it: with this pillar, and no say over dom0.
    pub fn as_in_disposable<'b>(&'b self, pillar: &'b Map) -> Session<'b> {
        let setting = Setting {
            pillar: PillarSource::Rendered(pillar),
            reach: None,
            ..self.setting
        };
        Session {
            // No target answers it.
            distrusts_host: false,
            ..Session::new(setting, self.mode())
        }
    }
}

impl<'a> Session<'a> {
    pub fn context(&self) -> &RunContext {
        &self.context
    }

    /// The host is a target, which must get no more of the roots than the tree names for it.
    pub fn distrusts_host(&self) -> bool {
        self.distrusts_host
    }

    pub fn mode(&self) -> Mode {
        self.context.mode()
    }

    /// `None` in a dry run.
    pub fn permit(&self) -> Option<Permit> {
        permit_of(self.mode())
    }

    /// Tells the user that a dry run kept `function` from writing. Returns what stands for its value.
    pub fn hold(&self, function: &str) -> Value {
        let notice = super::machine::held_notice(function);
        self.observer().warning(&notice);
        notice.into()
    }

    pub fn saltenv(&self) -> String {
        self.context.saltenv().to_owned()
    }

    pub fn config(&self) -> &'a Config {
        self.setting.config
    }

    pub fn catalog(&self) -> &'static Catalog {
        self.setting.catalog
    }

    pub fn files(&self) -> &'a dyn Files {
        self.setting.files
    }

    pub fn own_modules(&self) -> &'a Sources {
        self.setting.own_modules
    }

    pub fn host(&self) -> &'a dyn Host {
        self.setting.host
    }

    pub fn observer(&self) -> &'a dyn Observer {
        self.setting.observer
    }

    pub fn reach(&self) -> Option<&'a dyn Reach> {
        self.setting.reach
    }

    pub fn repeatability(&self) -> &Repeatability {
        &self.notes.repeatability
    }

    pub(super) fn has_foreseen_change(&self) -> &Cell<bool> {
        &self.notes.has_foreseen_change
    }

    pub fn accumulators(&self) -> &Accumulators {
        &self.notes.accumulators
    }

    pub fn forget_grains(&self) {
        self.notes.grains.take();
    }
}

fn remembered(
    slot: &RefCell<Option<Rc<Map>>>,
    make: impl FnOnce() -> Result<Map>,
) -> Result<Rc<Map>> {
    if let Some(known) = slot.borrow().clone() {
        return Ok(known);
    }
    let made = Rc::new(make()?);
    slot.replace(Some(made.clone()));
    Ok(made)
}

impl Environment for Session<'_> {
    fn id(&self) -> &str {
        &self.config().id
    }

    fn grains(&self) -> Result<Rc<Map>> {
        remembered(&self.notes.grains, || {
            let mut grains = self.host().grains()?;
            // A host must not be able to pose as another.
            grains.insert("id", self.id());
            grains.extend(grains::from_dom0(self.config()));
            Ok(grains)
        })
    }

    fn grain(&self, name: &str) -> Result<Option<Value>> {
        if name == "id" {
            return Ok(Some(self.id().into()));
        }
        match self.host().presumed_grain(name)? {
            None if !self.notes.is_asked_grain_by_grain => grains::one(self, name),
            presumed => Ok(presumed),
        }
    }

    fn grain_as_option(&self, name: &str) -> Result<Option<Value>> {
        match self.host().presumes_unset(name) && !self.own_modules().has(ModuleKind::Grains) {
            true => Ok(None),
            false => self.grain(name),
        }
    }

    fn why_no_grain(&self, name: &str) -> Option<&'static str> {
        grains::on_demand::why_lacking(name)
    }

    fn pillar(&self) -> Result<Rc<Map>> {
        self.notes.was_pillar_read.set(true);
        let pillar = self.context.pillar();
        remembered(&pillar.rendered, || {
            self.render_pillar(&pillar.request, pillar.request.passes(self.config()))
        })
    }

    fn opts(&self) -> Rc<Map> {
        let mut opts = self.config().opts.clone();
        opts.insert("test", self.context.mode_asked() == Mode::Dry);
        Rc::new(opts)
    }

    fn function(&self, name: &str) -> Option<Returns> {
        let built_in = self.catalog().function(name);
        match self.inventory(ModuleKind::Modules, name, built_in.is_some()) {
            Ok(own) if matches!(own.find(name), Ok(None)) => Some(built_in?.returns),
            // If its module cannot be loaded, the call says why.
            _ => Some(Returns::Data),
        }
    }

    fn is_built_in(&self, function: &str) -> bool {
        self.catalog().function(function).is_some()
            && !self
                .own_modules()
                .may_define(ModuleKind::Modules, function, true)
    }

    fn has_module(&self, name: &str) -> bool {
        let mut functions = self.catalog().all_functions();
        functions.any(|function| function.name.split('.').next() == Some(name))
            // If a user's module cannot be loaded, the call says why.
            || !self.inventory(ModuleKind::Modules, name, false).is_ok_and(|own| own.definitions.is_empty() && own.fault.is_none())
    }

    fn call(&self, name: &str, args: Args) -> Result<Value> {
        Ok(self.invoke(name, args)?.answer.into_value())
    }

    fn load(&self, saltenv: &str, path: &str) -> Result<Option<Vec<u8>>> {
        hearing::note_path(path);
        self.files().read(saltenv, path)
    }

    fn admit_to_this_machine(&self, what: &str) -> Result<()> {
        anyhow::ensure!(
            !self.is_targets_text,
            "a template that comes from the target cannot use {what}, which works where it is rendered"
        );
        Ok(())
    }

    fn is_grain_of_dom0(&self, name: &str) -> bool {
        matches!(self.setting.pillar, PillarSource::Unfinished)
            && self.config().hostname_from_dom0().is_some()
            && !grains::NAMING.contains(&name)
    }

    fn with_and_without_answers(&self, render: &mut dyn FnMut(&dyn Environment) -> bool) {
        self.render_twice(render);
    }

    fn run_python(&self, mut file: Map) -> Result<Value> {
        self.admit_to_this_machine("Python")?;
        self.host().admit_python()?;
        // It can read anything.
        self.repeatability().doubt();
        let states = self.catalog().all_states().map(|state| state.name);
        let mut modules = Vec::from_iter(states.filter_map(|name| name.split('.').next()));
        modules.extend(self.own_modules().names(ModuleKind::States));
        file.insert("modules", modules);
        for (name, shared) in [
            ("opts", self.opts()),
            ("grains", self.grains()?),
            ("pillar", self.pillar()?),
        ] {
            file.insert(name, Map::clone(&shared));
        }
        extensions::render(self, self.own_modules(), file)
    }

    fn stateconf_settings(&self) -> Option<&StateconfSettings> {
        Some(&self.notes.stateconf)
    }

    fn origin(&self, saltenv: &str, path: &str) -> String {
        self.files().origin(saltenv, path)
    }
}
