//! What holds for a whole run. It cannot be changed: what needs something else derives its own.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Result, ensure};

use crate::data::Map;
use crate::system::{Mode, Permit};
use crate::tree::pillar::PillarRequest;

/// An SLS can call `state.sls` or `state.show_sls` on itself.
const DEEPEST_CALL: usize = 16;

#[derive(Clone)]
pub struct RunContext {
    mode: Mode,
    /// It is dry for our own reasons, so the tree is not told: `opts['test']` stays false.
    is_dry_unasked: bool,
    saltenv: Rc<str>,
    pillar: Rc<RunPillar>,
    user: Option<Rc<str>>,
    umask: Option<u32>,
    depth: usize,
}

#[derive(Default)]
pub(super) struct RunPillar {
    pub request: PillarRequest,
    /// Rendered on first use, and again after `reload_pillar`.
    pub rendered: RefCell<Option<Rc<Map>>>,
}

/// The one place where the engine turns a mode into a permit.
#[expect(clippy::disallowed_methods, reason = "only a real run gets one")]
pub(super) fn permit_of(mode: Mode) -> Option<Permit> {
    (mode == Mode::Real).then(Permit::grant)
}

impl RunContext {
    pub(super) fn new(mode: Mode) -> Self {
        Self {
            mode,
            is_dry_unasked: false,
            saltenv: "base".into(),
            pillar: Rc::default(),
            user: None,
            umask: None,
            depth: 0,
        }
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// What templates and the user's own modules see as `opts['test']`.
    pub(super) fn mode_asked(&self) -> Mode {
        if self.is_dry_unasked {
            Mode::Real
        } else {
            self.mode
        }
    }

    /// Where a `salt://` URL in a function's arguments is looked up.
    pub fn saltenv(&self) -> &str {
        &self.saltenv
    }

    /// The `runas` of the state that is calling functions.
    pub fn user(&self) -> Option<&str> {
        self.user.as_deref()
    }

    pub fn umask(&self) -> Option<u32> {
        self.umask
    }

    /// Whether the running function was called by a template, a state or another function.
    pub fn is_nested(&self) -> bool {
        self.depth > 1
    }

    pub(super) fn pillar(&self) -> &RunPillar {
        &self.pillar
    }

    /// Nothing derives a real context from a dry one.
    pub(super) fn dry(&self) -> Self {
        Self {
            mode: Mode::Dry,
            is_dry_unasked: false,
            ..self.clone()
        }
    }

    /// Renders what a real run would, and writes nothing.
    pub(super) fn without_writes(&self) -> Self {
        Self {
            is_dry_unasked: self.mode_asked() == Mode::Real,
            ..self.dry()
        }
    }

    pub(super) fn in_environment(&self, saltenv: &str) -> Self {
        Self {
            saltenv: saltenv.into(),
            ..self.clone()
        }
    }

    pub(super) fn with_pillar(&self, request: PillarRequest) -> Self {
        let rendered = RefCell::default();
        Self {
            pillar: Rc::new(RunPillar { request, rendered }),
            ..self.clone()
        }
    }

    /// What is `None` stays as it is.
    pub(super) fn running_as(&self, user: Option<&str>, umask: Option<u32>) -> Self {
        Self {
            user: user.map(Rc::from).or_else(|| self.user.clone()),
            umask: umask.or(self.umask),
            ..self.clone()
        }
    }

    pub(super) fn inside_call_of(&self, function: &str) -> Result<Self> {
        ensure!(
            self.depth < DEEPEST_CALL,
            "calls of '{function}' are nested more than {DEEPEST_CALL} deep"
        );
        Ok(Self {
            depth: self.depth + 1,
            ..self.clone()
        })
    }

    /// Pillar is nobody's state, so it is rendered as the run's own user.
    pub(super) fn of_pillar_rendering(&self) -> Self {
        Self {
            depth: self.depth,
            is_dry_unasked: self.is_dry_unasked,
            ..Self::new(self.mode)
        }
    }
}
