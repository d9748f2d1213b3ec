//! Sessions that run in dom0: dom0's own, and those that stand in for a qube that is not started.

use std::cell::RefCell;
use std::time::Duration;

use super::{Event, Reporter, SafeText, interrupt};
use crate::dispatch::{CATALOG, Phase};
use crate::engine::{
    Host, LocalHost, Observer, Outcome, PillarSource, Session, Setting, Unobserved,
};
use crate::extensions::Sources;
use crate::qubes::Admin;
use crate::tree::{Config, Roots};

/// The tree as dom0 has it.
pub struct Tree {
    pub config: Config,
    pub admin: Admin,
    pub states: Roots,
    pub pillar: Roots,
    own_modules: Sources,
}

impl Tree {
    pub fn new(config: Config) -> Self {
        let states = Roots::states(&config);
        Self {
            own_modules: Sources::read(&states, &config),
            states,
            pillar: Roots::pillar(&config),
            admin: Admin::new(),
            config,
        }
    }

    /// For a pass over many qubes, after dom0's own states: each top file is read once.
    #[must_use]
    pub fn remembering_tops(&self) -> Self {
        let tree = Self::new(self.config.clone());
        Self {
            states: tree.states.remembering_tops(),
            pillar: tree.pillar.remembering_tops(),
            ..tree
        }
    }

    /// The engine on this machine.
    pub fn with_local_session<T>(
        &self,
        observer: &dyn Observer,
        work: impl FnOnce(&Session) -> T,
    ) -> T {
        let host = LocalHost::new(&self.config, &CATALOG, &self.own_modules);
        work(&self.session(&self.config, &host, &host, observer))
    }

    /// The engine under a qube's name, with the pillar that dom0 renders for it. `host` answers
    /// in the qube's place, and must run nothing in dom0.
    pub fn with_qube_session<T>(
        &self,
        qube: &str,
        host: &dyn Host,
        work: impl FnOnce(&Session) -> T,
    ) -> T {
        let config = self.config.with_id(qube);
        work(&self.session(
            &config,
            host,
            &LocalHost::new(&config, &CATALOG, &self.own_modules),
            &Unobserved,
        ))
    }

    fn session<'a>(
        &'a self,
        config: &'a Config,
        host: &'a dyn Host,
        dom0: &'a dyn Host,
        observer: &'a dyn Observer,
    ) -> Session<'a> {
        let pillar = PillarSource::Roots {
            roots: &self.pillar,
            facts: &self.admin,
            dom0,
        };
        Session::new(Setting {
            config,
            catalog: &CATALOG,
            files: &self.states,
            own_modules: &self.own_modules,
            pillar,
            host,
            observer,
        })
    }
}

/// Reports dom0's own states as a qube's are reported.
pub struct Dom0Observer<'a> {
    name: &'a str,
    reporter: &'a dyn Reporter,
    phase: RefCell<Phase>,
}

impl<'a> Dom0Observer<'a> {
    pub fn begin(name: &'a str, reporter: &'a dyn Reporter, phase: Phase) -> Self {
        reporter.event(name, &Event::Phase(phase));
        Self {
            name,
            reporter,
            phase: RefCell::new(phase),
        }
    }
}

impl Observer for Dom0Observer<'_> {
    fn state_started(&self, id: &str, number: usize, total: usize) {
        if self.phase.replace(Phase::Apply) != Phase::Apply {
            self.reporter.event(self.name, &Event::Phase(Phase::Apply));
        }
        let (number, total) = (number as u32, total as u32);
        self.reporter.event(
            self.name,
            &Event::StateStarted {
                number,
                total,
                id: &SafeText::clean(id),
            },
        );
    }

    fn state_finished(&self, id: &str, _number: usize, outcome: &Outcome, took: Duration) {
        let (status, changed) = (outcome.status, !outcome.changes.is_empty());
        self.reporter.event(
            self.name,
            &Event::StateFinished {
                id: &SafeText::clean(id),
                status,
                changed,
                took,
            },
        );
    }

    fn progress(&self, percent: f32) {
        self.reporter.event(self.name, &Event::Percent(percent));
    }

    fn is_cancelled(&self) -> bool {
        interrupt::is_cancelled()
    }
}
