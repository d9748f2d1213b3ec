//! Sessions that run in dom0: dom0's own, and those that stand in for a qube that is not started.

use std::rc::Rc;

use anyhow::Result;

use super::QubeSettings;
use crate::data::Map;
use crate::dispatch::CATALOG;
use crate::engine::{Host, LocalHost, Observer, PillarSource, Reach, Session, Setting};
use crate::extensions::Sources;
use crate::qubes::{Admin, Foresight, Ledger};
use crate::system::Mode;
use crate::tree::{Config, Roots, grains};

/// The tree as dom0 has it.
pub struct Tree {
    pub config: Config,
    pub admin: Admin,
    pub states: Roots,
    pub pillar: Roots,
    own_modules: Sources,
    /// In a preview: the qubes as dom0's states would leave them.
    foresight: Option<Foresight>,
}

impl Tree {
    pub fn new(config: Config) -> Self {
        let states = Roots::states(&config);
        Self {
            own_modules: Sources::read(&states, &config),
            states,
            pillar: Roots::pillar(&config),
            admin: Admin::new(),
            foresight: None,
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
            admin: self.admin.clone(),
            foresight: self.foresight.clone(),
            ..tree
        }
    }

    /// For a pass that changes and awaits nothing: qubesd too is asked each question once.
    #[must_use]
    pub fn at_a_glance(&self) -> Self {
        Self {
            admin: self.admin.remembering(),
            ..self.remembering_tops()
        }
    }

    /// Pillar, tops and choices then see the qubes as dom0's states would leave them.
    #[must_use]
    pub fn foreseeing(&self, foresight: Foresight) -> Self {
        Self {
            foresight: Some(foresight),
            ..self.remembering_tops()
        }
    }

    pub fn foresight(&self) -> Option<&Foresight> {
        self.foresight.as_ref()
    }

    pub fn qubes(&self) -> &dyn QubeSettings {
        match &self.foresight {
            Some(foresight) => foresight,
            None => &self.admin,
        }
    }

    /// Whether the qube has yet to be created.
    pub fn is_only_foreseen(&self, qube: &str) -> bool {
        let mut created = self.foresight.iter().flat_map(Foresight::created);
        created.any(|new| new.qube.name == qube)
    }

    /// The grains that can be told without starting the qube.
    pub fn presumed_grains(&self, qube: &str) -> Result<Map> {
        let distribution = self.qubes().inherited_feature(qube, "os-distribution")?;
        let release = self.qubes().inherited_feature(qube, "os-version")?;
        Ok(grains::presumed(
            qube,
            distribution.as_deref().zip(release.as_deref()),
        ))
    }

    /// The engine on this machine, with steps that reach others. Its `qvm` states keep `ledger`.
    pub fn with_dom0_session<T>(
        &self,
        mode: Mode,
        observer: &dyn Observer,
        reach: &dyn Reach,
        ledger: &Rc<Ledger>,
        work: impl FnOnce(&Session) -> T,
    ) -> T {
        let host = LocalHost::new(&self.config, &CATALOG, &self.own_modules);
        host.remember(ledger.clone());
        let setting = Setting {
            reach: Some(reach),
            ..self.setting(&self.admin, &self.config, &host, &host, observer)
        };
        work(&Session::new(setting, mode))
    }

    /// The engine on this machine.
    pub fn with_local_session<T>(
        &self,
        mode: Mode,
        observer: &dyn Observer,
        work: impl FnOnce(&Session) -> T,
    ) -> T {
        let host = LocalHost::new(&self.config, &CATALOG, &self.own_modules);
        let setting = self.setting(&self.admin, &self.config, &host, &host, observer);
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
        self.with_qube_session_asking(&self.admin, qube, host, mode, observer, work)
    }

    /// The same, with the qube's facts from `admin`.
    pub fn with_qube_session_asking<T>(
        &self,
        admin: &Admin,
        qube: &str,
        host: &dyn Host,
        mode: Mode,
        observer: &dyn Observer,
        work: impl FnOnce(&Session) -> T,
    ) -> T {
        let config = self.config.with_id(qube);
        let dom0 = LocalHost::new(&config, &CATALOG, &self.own_modules);
        let setting = self.setting(admin, &config, host, &dom0, observer);
        work(&Session::new(setting, mode))
    }

    fn setting<'a>(
        &'a self,
        admin: &'a Admin,
        config: &'a Config,
        host: &'a dyn Host,
        dom0: &'a dyn Host,
        observer: &'a dyn Observer,
    ) -> Setting<'a> {
        let pillar = PillarSource::Roots {
            roots: &self.pillar,
            facts: match &self.foresight {
                Some(foresight) => foresight,
                None => admin,
            },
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
