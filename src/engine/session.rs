//! The controller's side of one command on one host.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::{Result, bail};

use super::run::Accumulators;
use super::{
    Catalog, DeclaredFiles, FunctionBody, FunctionCall, Host, Observer, StateCall, Unobserved,
};
use crate::data::{Args, Map, Value};
use crate::extensions::{Inventory, Kind, Sources};
use crate::render::{Environment, Returns};
use crate::system::Permit;
use crate::tree::pillar::{self, Passes, PillarEnvironment, PillarRequest};
use crate::tree::{Config, Files, QubeFacts};

/// The failures of a call that have exit codes of their own.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("'{0}' is not available.")]
    Unavailable(String),
    #[error("Passed invalid arguments: {0}.")]
    InvalidArguments(String),
}

#[derive(Clone, Copy)]
pub enum PillarSource<'a> {
    /// In dom0: rendered on first use. Its templates' grains and commands are `dom0`'s, also
    /// when the pillar is a qube's.
    Roots {
        roots: &'a dyn Files,
        facts: &'a dyn QubeFacts,
        dom0: &'a dyn Host,
    },
    /// In a disposable: what dom0 rendered.
    Rendered(&'a Map),
    /// The session is the one that renders the pillar, and its files are the pillar roots.
    Unfinished,
}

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
}

/// The result of a command.
pub struct Execution {
    pub value: Value,
    /// What `salt-call --retcode-passthrough` exits with.
    pub retcode: i32,
    /// Whether `value` is for the highstate outputter.
    pub is_state_run: bool,
    /// `FILE:LINE` of the first state that failed, for which Salt's results have no room.
    pub place_of_failure: Option<String>,
}

pub struct Session<'a> {
    setting: Setting<'a>,
    grains: RefCell<Option<Rc<Map>>>,
    pillar: RefCell<Option<Rc<Map>>>,
    pillar_request: RefCell<PillarRequest>,
    was_pillar_read: Cell<bool>,
    /// Where a `salt://` URL in a function's arguments is looked up.
    saltenv: RefCell<String>,
    /// The `runas` and `umask` of the state that is calling functions.
    running_as: RefCell<(Option<String>, Option<u32>)>,
    retcode: Cell<i32>,
    is_state_run: Cell<bool>,
    place_of_failure: Cell<Option<String>>,
    is_dry_run: Cell<bool>,
    call_depth: Cell<usize>,
    accumulators: Accumulators,
}

impl<'a> Session<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        Self {
            setting,
            grains: RefCell::default(),
            pillar: RefCell::default(),
            pillar_request: RefCell::default(),
            was_pillar_read: Cell::new(false),
            saltenv: RefCell::new("base".to_owned()),
            running_as: RefCell::default(),
            retcode: Cell::new(0),
            is_state_run: Cell::new(false),
            place_of_failure: Cell::default(),
            is_dry_run: Cell::new(setting.config.flag("test")),
            call_depth: Cell::new(0),
            accumulators: Accumulators::default(),
        }
    }

    /// Without dom0's configuration, which `pillar_opts` puts there.
    pub fn pillar_for_qube(&self) -> Result<Map> {
        let mut pillar = Map::clone(&*self.pillar()?);
        pillar.remove("master");
        Ok(pillar)
    }

    /// The same machine as a disposable would see it: with this pillar, and no say over dom0.
    pub fn as_in_disposable<'b>(&'b self, pillar: &'b Map) -> Session<'b> {
        Session::new(Setting {
            pillar: PillarSource::Rendered(pillar),
            ..self.setting
        })
    }

    /// The functions that `body` calls run with the state's `runas` and `umask`.
    pub fn on_behalf_of<T>(&self, state: &StateCall, body: impl FnOnce() -> T) -> T {
        let outer = self.running_as.replace((state.runas.clone(), state.umask));
        let returned = body();
        self.running_as.replace(outer);
        returned
    }

    /// Whether the pillar has been read since the last call.
    pub fn take_pillar_use(&self) -> bool {
        self.was_pillar_read.take()
    }

    /// Runs the function of a command line.
    pub fn execute(&self, name: &str, mut args: Args) -> Result<Execution> {
        self.catalog().default_to_shell(name, &mut args);
        if name.starts_with("state.") {
            self.check_own_modules()?;
        }
        let value = self.call(name, args)?;
        Ok(Execution {
            value,
            retcode: self.retcode.get(),
            is_state_run: self.is_state_run.get(),
            place_of_failure: self.place_of_failure.take(),
        })
    }

    /// Without a module or its grains other states would run, so none does.
    fn check_own_modules(&self) -> Result<()> {
        if let Some(fault) = self.own_modules().fault() {
            bail!("{fault}");
        }
        if self.own_modules().has(Kind::Grains) {
            self.grains()?;
        }
        Ok(())
    }

    pub fn own_modules(&self) -> &'a Sources {
        self.setting.own_modules
    }

    /// What the user's modules have in the place of `function`; all they have, if that is empty.
    /// The host is asked only if their text leaves room for it.
    pub fn inventory(&self, kind: Kind, function: &str, is_built_in: bool) -> Result<Inventory> {
        let sources = self.own_modules();
        let is_possible = match function {
            "" => sources.has(kind),
            _ => sources.may_define(kind, function, is_built_in),
        };
        if !is_possible {
            return Ok(Inventory::default());
        }
        let no_arguments = Map::new();
        let supplier = DeclaredFiles::of_function(self, "base", &no_arguments);
        self.host().inventory(kind, function, &supplier)
    }

    fn call_on_host(&self, name: &str, args: Args, supplier: &DeclaredFiles) -> Result<Value> {
        let (runas, umask) = self.running_as.borrow().clone();
        let call = FunctionCall {
            name: name.to_owned(),
            args,
            test: self.is_dry_run(),
            umask,
            runas,
        };
        let returned = self.host().call_function(&call, supplier)?;
        self.set_retcode(returned.retcode);
        if name.starts_with("grains.") {
            self.forget_grains();
        }
        Ok(returned.value)
    }

    fn call_own(&self, name: &str, args: Args) -> Result<Value> {
        let mut arguments = args.keyword.clone();
        arguments.insert("*args", args.positional.clone());
        let saltenv = self.saltenv();
        let supplier = DeclaredFiles::of_function(self, &saltenv, &arguments).for_own_module();
        let value = self.call_on_host(name, args, &supplier);
        if self.own_modules().mention("grains.") {
            self.forget_grains();
        }
        value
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

    pub fn host(&self) -> &'a dyn Host {
        self.setting.host
    }

    pub fn observer(&self) -> &'a dyn Observer {
        self.setting.observer
    }

    pub fn pillar_source(&self) -> PillarSource<'a> {
        self.setting.pillar
    }

    pub fn saltenv(&self) -> String {
        self.saltenv.borrow().clone()
    }

    /// Returns the environment that was current.
    pub fn set_saltenv(&self, saltenv: &str) -> String {
        self.saltenv.replace(saltenv.to_owned())
    }

    pub fn set_retcode(&self, retcode: i32) {
        self.retcode.set(retcode);
    }

    pub fn retcode(&self) -> i32 {
        self.retcode.get()
    }

    pub fn mark_state_run(&self) {
        self.is_state_run.set(true);
    }

    /// The outermost run ends last, so its place is the one that stays.
    pub fn set_place_of_failure(&self, place: Option<String>) {
        self.place_of_failure.set(place);
    }

    /// `None` in a dry run.
    #[expect(clippy::disallowed_methods, reason = "the run's mode decides")]
    pub fn permit(&self) -> Option<Permit> {
        (!self.is_dry_run()).then(Permit::grant)
    }

    /// Tells the user that a dry run kept `function` from writing. Returns what stands for its value.
    pub fn hold(&self, function: &str) -> Value {
        format!("{function} was held back, since this is a dry run").into()
    }

    /// Salt's `opts['test']`.
    pub fn is_dry_run(&self) -> bool {
        self.is_dry_run.get()
    }

    /// Returns the setting that was current.
    pub fn set_dry_run(&self, is_dry_run: bool) -> bool {
        self.is_dry_run.replace(is_dry_run)
    }

    /// Whether the running function was called by a template, a state or another function.
    pub fn is_in_nested_call(&self) -> bool {
        self.call_depth.get() > 1
    }

    pub fn accumulators(&self) -> &Accumulators {
        &self.accumulators
    }

    pub fn forget_pillar(&self) {
        self.pillar.take();
    }

    /// An SLS can call `state.sls` or `state.show_sls` on itself.
    fn nested(&self, name: &str, body: impl FnOnce() -> Result<Value>) -> Result<Value> {
        const DEEPEST_CALL: usize = 16;
        let depth = self.call_depth.get();
        if depth >= DEEPEST_CALL {
            bail!("calls of '{name}' are nested more than {DEEPEST_CALL} deep");
        }
        self.call_depth.set(depth + 1);
        let returned = body();
        self.call_depth.set(depth);
        returned
    }

    /// Applies `pillarenv=` and `pillar=` from here on.
    pub fn request_pillar(&self, request: PillarRequest) {
        self.pillar_request.replace(request);
        self.pillar.take();
    }

    /// Whatever pillar `body` requests, the one in use comes back after it.
    pub fn keeping_pillar<T>(&self, body: impl FnOnce() -> T) -> T {
        let request = self.pillar_request.borrow().clone();
        let pillar = self.pillar.borrow().clone();
        let returned = body();
        self.pillar_request.replace(request);
        self.pillar.replace(pillar);
        returned
    }

    pub fn forget_grains(&self) {
        self.grains.take();
    }

    /// The pillar as `pillar.items` shows it. The one in use stays as it is.
    pub fn pillar_afresh(&self, request: &PillarRequest) -> Result<Map> {
        if let PillarSource::Roots { .. } = self.setting.pillar {
            return self.render_pillar(request, Passes::Two);
        }
        let mut pillar = Map::clone(&*self.pillar()?);
        pillar::apply_overrides(&mut pillar, &request.overrides, self.config());
        Ok(pillar)
    }

    fn render_pillar(&self, request: &PillarRequest, passes: Passes) -> Result<Map> {
        match self.setting.pillar {
            PillarSource::Unfinished => Ok(Map::new()),
            PillarSource::Rendered(rendered) => {
                let mut pillar = rendered.clone();
                pillar::apply_overrides(&mut pillar, &request.overrides, self.config());
                Ok(pillar)
            }
            PillarSource::Roots { roots, facts, dom0 } => {
                let renderer = Session::new(Setting {
                    files: roots,
                    pillar: PillarSource::Unfinished,
                    host: dom0,
                    observer: &Unobserved,
                    ..self.setting
                });
                pillar::render(&renderer, roots, self.config(), facts, request, passes)
            }
        }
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
        remembered(&self.grains, || {
            let mut grains = self.host().grains()?;
            // A host must not be able to pose as another.
            grains.insert("id", self.id());
            Ok(grains)
        })
    }

    fn grain(&self, name: &str) -> Result<Option<Value>> {
        if name == "id" {
            return Ok(Some(self.id().into()));
        }
        match self.host().presumed_grain(name)? {
            None => Ok(self.grains()?.get(name).cloned()),
            presumed => Ok(presumed),
        }
    }

    fn pillar(&self) -> Result<Rc<Map>> {
        self.was_pillar_read.set(true);
        remembered(&self.pillar, || {
            let request = self.pillar_request.borrow().clone();
            self.render_pillar(&request, request.passes(self.config()))
        })
    }

    fn opts(&self) -> Rc<Map> {
        let mut opts = self.config().opts.clone();
        opts.insert("test", self.is_dry_run());
        Rc::new(opts)
    }

    fn function(&self, name: &str) -> Option<Returns> {
        let built_in = self.catalog().function(name);
        match self.inventory(Kind::Modules, name, built_in.is_some()) {
            Ok(own) if matches!(own.find(name), Ok(None)) => Some(built_in?.returns),
            // If its module cannot be loaded, the call says why.
            _ => Some(Returns::Data),
        }
    }

    fn has_module(&self, name: &str) -> bool {
        let mut functions = self.catalog().all_functions();
        functions.any(|function| function.name.split('.').next() == Some(name))
            // If a user's module cannot be loaded, the call says why.
            || !self.inventory(Kind::Modules, name, false).is_ok_and(|own| own.definitions.is_empty() && own.fault.is_none())
    }

    fn call(&self, name: &str, args: Args) -> Result<Value> {
        let built_in = self.catalog().function(name);
        let own = self.inventory(Kind::Modules, name, built_in.is_some())?;
        if own.find(name)?.is_some() {
            return self.nested(name, || self.call_own(name, args));
        }
        let Some(function) = built_in else {
            if let Some(reason) = own.refusal.as_deref().or(self.own_modules().fault()) {
                tracing::warn!("{reason}");
            }
            bail!(CallError::Unavailable(name.to_owned()));
        };
        let bind = |args| function.bind(args);
        match function.body {
            FunctionBody::Anywhere(body) => self.nested(name, || body(self, &bind(args)?)),
            FunctionBody::Controller(body) => self.nested(name, || body(self, &bind(args)?)),
            FunctionBody::Host(_) | FunctionBody::Changing(_) => {
                let params = bind(args.clone())?;
                let saltenv = self.saltenv();
                let supplier = DeclaredFiles::of_function(self, &saltenv, &params.named);
                self.call_on_host(name, args, &supplier)
            }
        }
    }

    fn load(&self, saltenv: &str, path: &str) -> Result<Option<Vec<u8>>> {
        self.files().read(saltenv, path)
    }

    fn origin(&self, saltenv: &str, path: &str) -> String {
        self.files().origin(saltenv, path)
    }
}

impl PillarEnvironment for Session<'_> {
    fn show_pillar(&self, so_far: Map) {
        self.pillar.replace(Some(Rc::new(so_far)));
        self.was_pillar_read.set(false);
    }

    fn was_pillar_read(&self) -> bool {
        self.was_pillar_read.get()
    }
}
