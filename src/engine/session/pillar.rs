//! Where a session's pillar comes from.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::Result;

use super::{Session, Setting};
use crate::data::{Map, secrets};
use crate::engine::{Host, Observer, RunContext, asks_for_dry_run};
use crate::render::{Environment, SourceError};
use crate::system::Mode;
use crate::tree::pillar::{self, BrokenFiles, Passes, PillarEnvironment, PillarRequest};
use crate::tree::{Files, QubeFacts};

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

/// What a rendering without writes left undone.
#[derive(Default)]
struct Withheld {
    functions: RefCell<Vec<String>>,
    has_states: Cell<bool>,
}

impl Observer for Withheld {
    fn state_started(&self, _: &str, _: usize, _: usize) {
        self.has_states.set(true);
    }

    fn warning(&self, text: &str) {
        self.functions.borrow_mut().push(text.to_owned());
    }
}

impl<'a> Session<'a> {
    pub fn pillar_source(&self) -> PillarSource<'a> {
        self.setting.pillar
    }

    /// Without dom0's configuration, which `pillar_opts` puts there.
    pub fn pillar_for_qube(&self) -> Result<Map> {
        let mut pillar = Map::clone(&*self.pillar()?);
        pillar.remove("master");
        Ok(pillar)
    }

    /// Whether the pillar has been read since the last call.
    pub fn take_pillar_use(&self) -> bool {
        self.notes.was_pillar_read.take()
    }

    /// The same request is rendered again when the pillar is next used.
    pub fn forget_pillar(&self) {
        self.context.pillar().rendered.take();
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

    pub(super) fn render_pillar(&self, request: &PillarRequest, passes: Passes) -> Result<Map> {
        secrets::note_pillar(&request.overrides);
        let rendered = self.make_pillar(request, passes);
        if let PillarSource::Rendered(_) = self.setting.pillar {
            // Whoever had it rendered has noted it.
            return rendered;
        }
        rendered.inspect(secrets::note_pillar).map_err(|mut error| {
            hide_values(&mut error);
            error
        })
    }

    fn make_pillar(&self, request: &PillarRequest, passes: Passes) -> Result<Map> {
        let (roots, facts, dom0) = match self.setting.pillar {
            PillarSource::Unfinished => return Ok(Map::new()),
            PillarSource::Rendered(rendered) => {
                let mut pillar = rendered.clone();
                pillar::apply_overrides(&mut pillar, &request.overrides, self.config());
                return Ok(pillar);
            }
            PillarSource::Roots { roots, facts, dom0 } => (roots, facts, dom0),
        };
        let render = |context: RunContext, observer: &dyn Observer| {
            let renderer = Session {
                setting: Setting {
                    files: roots,
                    pillar: PillarSource::Unfinished,
                    host: dom0,
                    observer,
                    reach: None,
                    ..self.setting
                },
                context,
                notes: Rc::default(),
                distrusts_host: false,
                is_targets_text: false,
            };
            pillar::render(&renderer, roots, self.config(), facts, request, passes)
        };
        // The pillar itself may ask for a dry run, so it writes only once that is ruled out.
        let context = self.context.of_pillar_rendering();
        let withheld = Withheld::default();
        let tried = render(context.without_writes(), &withheld);
        let warnings = withheld.functions.into_inner();
        let is_dry = self.mode() == Mode::Dry || tried.as_ref().is_ok_and(asks_for_dry_run);
        if !is_dry && (withheld.has_states.get() || !warnings.is_empty()) {
            return render(context, self.observer());
        }
        warnings
            .iter()
            .for_each(|text| self.observer().warning(text));
        tried
    }
}

fn hide_values(error: &mut anyhow::Error) {
    if let Some(BrokenFiles(errors)) = error.downcast_mut() {
        errors.iter_mut().for_each(hide_values);
    } else if let Some(error) = error.downcast_mut::<SourceError>() {
        error.hide_values();
    }
}

impl PillarEnvironment for Session<'_> {
    fn show_pillar(&self, so_far: Map) {
        let shown = Some(Rc::new(so_far));
        self.context.pillar().rendered.replace(shown);
        self.notes.was_pillar_read.set(false);
    }

    fn was_pillar_read(&self) -> bool {
        self.notes.was_pillar_read.get()
    }
}
