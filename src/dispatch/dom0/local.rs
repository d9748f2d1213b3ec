//! Sessions that run in dom0: dom0's own, and those that stand in for a qube that is not started.

use crate::dispatch::CATALOG;
use crate::engine::{Host, LocalHost, Observer, PillarSource, Session, Setting};
use crate::extensions::Sources;
use crate::qubes::Admin;
use crate::system::Mode;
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
        mode: Mode,
        observer: &dyn Observer,
        work: impl FnOnce(&Session) -> T,
    ) -> T {
        let host = LocalHost::new(&self.config, &CATALOG, &self.own_modules);
        let setting = self.setting(&self.config, &host, &host, observer);
        work(&Session::new(setting, mode))
    }

    /// The engine under a qube's name, with the pillar that dom0 renders for it. `host` answers
    /// in the qube's place, and must run nothing in dom0.
    pub fn with_qube_session<T>(
        &self,
        qube: &str,
        host: &dyn Host,
        mode: Mode,
        observer: &dyn Observer,
        work: impl FnOnce(&Session) -> T,
    ) -> T {
        let config = self.config.with_id(qube);
        let dom0 = LocalHost::new(&config, &CATALOG, &self.own_modules);
        let setting = self.setting(&config, host, &dom0, observer);
        work(&Session::new(setting, mode))
    }

    fn setting<'a>(
        &'a self,
        config: &'a Config,
        host: &'a dyn Host,
        dom0: &'a dyn Host,
        observer: &'a dyn Observer,
    ) -> Setting<'a> {
        let pillar = PillarSource::Roots {
            roots: &self.pillar,
            facts: &self.admin,
            dom0,
        };
        Setting {
            config,
            catalog: &CATALOG,
            files: &self.states,
            own_modules: &self.own_modules,
            pillar,
            host,
            observer,
            reach: None,
        }
    }
}
