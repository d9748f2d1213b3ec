//! The simulated qubesd. Its answers follow recordings of the real one, quirks included.

mod boot_plan;
pub mod call;
pub mod devices;
mod events;
mod features;
pub mod firewall;
mod labels;
mod lifecycle;
pub mod model;
mod policy;
mod power;
mod preload;
pub mod properties;
mod property_changes;
pub mod server;
pub mod uplink;
mod volumes;

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::faults::Faults;
use crate::release::Release;
use call::{Call, Refusal, Reply, lines, require};
use model::{Class, DOM0, Model};

pub struct Qubesd {
    model: Mutex<Model>,
    /// Signalled when a qube's power state changes.
    power_changed: Condvar,
    listeners: events::Listeners,
    /// Set once the run is over; no qube starts after that.
    closing: AtomicBool,
    /// dom0's `/`, where the faults and the qrexec policy are.
    dom0_root: PathBuf,
}

impl Qubesd {
    pub fn new(model: Model, dom0_root: PathBuf) -> Arc<Self> {
        Arc::new(Self {
            model: Mutex::new(model),
            power_changed: Condvar::new(),
            listeners: events::Listeners::default(),
            closing: AtomicBool::new(false),
            dom0_root,
        })
    }

    pub fn model(&self) -> MutexGuard<'_, Model> {
        self.model.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until the power states meet a condition or the time is up.
    fn wait_until(
        &self,
        limit: Duration,
        condition: impl Fn(&Model) -> bool,
    ) -> MutexGuard<'_, Model> {
        let waited = self
            .power_changed
            .wait_timeout_while(self.model(), limit, |model| !condition(model));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    fn faults(&self) -> anyhow::Result<Faults> {
        Faults::load(&self.dom0_root)
    }

    /// Calls that take time hold the model only for moments, so others are served meanwhile.
    fn execute(self: &Arc<Self>, call: &Call) -> Reply {
        let call = call.resolve(&self.model())?;
        let reply = match call.method.as_str() {
            "admin.vm.Start" => {
                call.bare()?;
                self.model().check_features(&call.qube)?;
                self.start(&call.qube)
            }
            "admin.vm.volume.Resize" => self.resize(&call),
            "admin.vm.Remove" => self.remove(&call),
            "admin.vm.Shutdown" => self.shut_down(&call),
            "admin.vm.Kill" => call.bare().and_then(|()| self.kill(&call.qube)),
            "admin.vm.CreateDisposable" => self.create_disposable(&call),
            _ => self.model().answer(&call),
        };
        if call.argument == preload::MAXIMUM {
            self.adjust_preloaded(&call.qube);
        }
        reply
    }

    /// The volume keeps its new size when a running qube then fails to grow its file system.
    fn resize(&self, call: &Call) -> Reply {
        let is_deaf = self.faults()?.of_qube(&call.qube)?.loses_qrexec;
        let mut model = self.model();
        model.answer(call)?;
        if is_deaf && !model.qube(&call.qube)?.is_halted() {
            let advice = "you need to resize filesystem manually";
            let message = format!(
                "Online resize of volume {} failed ({advice}): ",
                call.argument
            );
            return call::refuse("StoragePoolException", message);
        }
        call::done()
    }
}

impl Model {
    /// Answers a call that takes no time.
    pub fn answer(&mut self, call: &Call) -> Reply {
        let words: Vec<&str> = call.method.split('.').collect();
        match words[..] {
            ["admin", "vm", "List"] => lifecycle::list(self, call),
            ["admin", "vm", "Create", class] => lifecycle::create(self, call, class, false),
            ["admin", "vm", "CreateInPool", class] => lifecycle::create(self, call, class, true),
            ["admin", "vm", "Remove"] => lifecycle::remove(self, call),
            ["admin", "vm", action @ ("Pause" | "Unpause")] => {
                call.bare()?;
                self.qube_mut(&call.qube)?.set_paused(action == "Pause")
            }
            ["admin", "vm", "CurrentState"] => power::current_state(self, call),
            ["admin", "vm", "property", action @ ("Set" | "Reset")] => {
                property_changes::of_qube(self, call, action)
            }
            ["admin", "vm", "property", action] => properties::of_qube(self, call, action),
            ["admin", "vm", "feature", action] => features::feature(self, call, action),
            ["admin", "vm", "tag", action] => features::tag(self, call, action),
            ["admin", "vm", "notes", action] if self.release == Release::R43 => {
                features::notes(self, call, action)
            }
            ["admin", "vm", "firewall", action] => firewall::answer(self, call, action),
            ["admin", "vm", "volume", ref action @ ..] => volumes::answer(self, call, action),
            ["admin", "vm", "device", class, ref action @ ..] => {
                devices::answer(self, call, class, action)
            }
            _ if call.qube != DOM0 => Err(Refusal::Silence),
            ["admin", "property", action @ ("Set" | "Reset")] => {
                property_changes::of_host(self, call, action)
            }
            ["admin", "property", action] => properties::of_host(self, call, action),
            ["admin", "label", action] => labels::answer(self, call, action),
            ["admin", kind, "List"] => call.bare().and_then(|()| self.list_of(kind)),
            _ => Err(Refusal::Silence),
        }
    }

    fn list_of(&self, kind: &str) -> Reply {
        match kind {
            "vmclass" => lines(
                Class::ALL
                    .map(Class::name)
                    .into_iter()
                    .chain(self.release.pick(None, Some("RemoteVM"))),
            ),
            "deviceclass" => lines(devices::CLASSES),
            _ => {
                require(kind == "pool").and_then(|()| lines([volumes::POOL, volumes::KERNEL_POOL]))
            }
        }
    }
}
