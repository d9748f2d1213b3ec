//! A controller's part for a roster's host: it runs on the calling machine, beside the pillar roots.

use anyhow::{Result, bail};

use crate::data::json::{self, JsonLayout};
use crate::data::{Map, Value};
use crate::dispatch::orders::Visit;
use crate::dispatch::{CATALOG, Task};
use crate::engine::{
    Answer, Execution, FunctionCall, Host, LocalHost, Outcome, PillarSource, Returned, Session,
    Setting, StateCall, Supplier,
};
use crate::extensions::{Inventory, ModuleKind};
use crate::map;
use crate::output::{self, Line, Style};
use crate::tree::{Config, QubeFacts, Roots, grains};

/// A host whose grains are overruled by the roster's. Calls go to `worker`.
pub struct VisitedHost<'a> {
    visit: &'a Visit,
    worker: &'a dyn Host,
    /// Then `worker` is the calling machine, and the host has no say.
    is_for_pillar: bool,
}

impl<'a> VisitedHost<'a> {
    pub fn new(visit: &'a Visit, remote: &'a dyn Host) -> Self {
        Self {
            visit,
            worker: remote,
            is_for_pillar: false,
        }
    }
}

impl Host for VisitedHost<'_> {
    /// Left undefined, the grain would give the host another pillar than the tree means.
    fn presumed_grain(&self, name: &str) -> Result<Option<Value>> {
        if self.is_for_pillar && is_built_in(name) && !self.visit.grains.contains(name) {
            bail!(
                "the pillar reads the grain '{name}', for which a host could claim anything; \
                 give it under `grains` in the host's roster entry"
            );
        }
        Ok(None)
    }

    fn grains(&self) -> Result<Map> {
        if self.is_for_pillar {
            return Ok(self.visit.grains.clone());
        }
        let mut grains = self.worker.grains()?;
        for grain in grains::NAMING
            .iter()
            .filter(|grain| **grain != "id" && !self.visit.grains.contains(grain))
        {
            let names = grains
                .get(grain)
                .map(Value::one_or_many)
                .unwrap_or_default();
            if let Some(name) = names
                .iter()
                .find(|name| self.visit.others.contains(&name.to_string()))
            {
                bail!(
                    "its grain '{grain}' is '{name}', which is another host of the roster; \
                     if that is right, say so under `grains` in its roster entry"
                );
            }
        }
        grains.extend(&self.visit.grains);
        Ok(grains)
    }

    fn call_function(&self, call: &FunctionCall, supplier: &dyn Supplier) -> Result<Returned> {
        if self.is_for_pillar && call.name == grains::on_demand::FUNCTION {
            // The worker would answer with the calling machine's.
            let (value, warnings) = (Map::new().into(), Vec::new());
            return Ok(Returned {
                value,
                retcode: 0,
                warnings,
            });
        }
        self.worker.call_function(call, supplier)
    }

    fn run_state(&self, call: &StateCall, supplier: &dyn Supplier) -> Result<Outcome> {
        self.worker.run_state(call, supplier)
    }

    fn inventory(
        &self,
        kind: ModuleKind,
        function: &str,
        supplier: &dyn Supplier,
    ) -> Result<Inventory> {
        self.worker.inventory(kind, function, supplier)
    }
}

fn is_built_in(grain: &str) -> bool {
    const OF_THE_SYSTEM: &str = "cpu_flags cpu_model cpuarch efi hwaddr_interfaces init ip4_interfaces \
        ip6_interfaces ip_interfaces ipv4 ipv6 kernel kernelrelease kernelversion lsb_distrib_codename \
        lsb_distrib_id lsb_distrib_release mem_total num_cpus os os_family osarch oscodename osfinger \
        osfullname osmajorrelease osrelease osrelease_info saltversion saltversioninfo selinux shell \
        swap_total systemd virtual";
    grains::NAMING.contains(&grain) || OF_THE_SYSTEM.split(' ').any(|name| name == grain)
}

struct NoQubes;

impl QubeFacts for NoQubes {
    fn pillar_of(&self, _: &str) -> Result<Option<Map>> {
        Ok(None)
    }
}

/// As in Salt, the pillar's commands run on the calling machine. `setting` is the host's own.
pub fn pillar(visit: &Visit, task: &Task, setting: Setting) -> Result<Map> {
    // These read none, and must work while the pillar is broken.
    if ["test.", "grains."]
        .iter()
        .any(|module| task.function.starts_with(module))
    {
        return Ok(Map::new());
    }
    let config = &visit.pillar_config;
    let (roots, here) = (
        Roots::pillar(config),
        LocalHost::new(config, &CATALOG, setting.own_modules),
    );
    let renderer = VisitedHost {
        visit,
        worker: &here,
        is_for_pillar: true,
    };
    let pillar = PillarSource::Roots {
        roots: &roots,
        facts: &NoQubes,
        dom0: &renderer,
    };
    let session = Session::new(
        Setting {
            config,
            pillar,
            ..setting
        },
        task.mode(),
    );
    session
        .with_pillar(task.pillar_request(config))
        .pillar_for_qube()
}

/// As salt-ssh lays a result out.
pub fn format(task: &Task, config: &Config, execution: &Execution) -> Result<Vec<Line>> {
    let (id, answer) = (config.id.as_str(), &execution.answer);
    match (task.outputter.as_deref(), answer) {
        // dom0's cleaning would drop what is not ASCII, and this is data.
        (Some("json"), _) => {
            let layout = JsonLayout {
                ensure_ascii: true,
                ..JsonLayout::default()
            };
            let document = json::dump(&map! { id => answer.to_value() }.into(), layout);
            Ok(vec![Line::new(Style::Plain, document)])
        }
        (Some("highstate"), Answer::NotRun(_)) => {
            output::format_value("nested", id, &answer.to_value(), &config.opts)
        }
        _ => task.format(id, execution, &config.opts),
    }
}
