//! Starting, pausing and stopping qubes.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::Qubesd;
use super::call::{Call, Refusal, Reply, done, refuse, require};
use super::model::{DOM0, Domain, Model, Qube};
use crate::layers::Stack;
use crate::machine::Machine;
use crate::machine::wire::Request;
use crate::paths;
use crate::release::Release;

const FOREVER: Duration = Duration::MAX;

pub fn current_state(model: &Model, call: &Call) -> Reply {
    call.bare()?;
    let qube = model.qube(&call.qube)?;
    let mib = match &qube.domain {
        Some(_) => model.number(qube, "memory"),
        None if qube.name == DOM0 => model.dom0_memory_mib(),
        None => 0,
    };
    let kib = mib.saturating_mul(1024);
    Ok(format!(
        "mem={kib} mem_static_max={kib} cputime=0 power_state={}",
        qube.power_state()
    ))
}

/// Where `qrexec-client` finds a qube's agent.
fn qrexec_socket(name: &str) -> PathBuf {
    Path::new(paths::DOM0_RUN).join(format!("qubes/qrexec.{name}"))
}

fn not_started(name: &str) -> Refusal {
    Refusal::error(
        "QubesVMNotStartedError",
        format!("Domain is powered off: '{name}'"),
    )
}

fn not_running(name: &str) -> Reply {
    refuse(
        "QubesVMNotRunningError",
        format!("Domain not running (either powered off or paused): '{name}'"),
    )
}

impl Qube {
    pub fn set_paused(&mut self, paused: bool) -> Reply {
        require(self.name != DOM0)?;
        match self
            .domain
            .as_mut()
            .filter(|domain| paused || domain.paused)
        {
            Some(domain) => {
                domain.machine.tell(if paused {
                    &Request::Pause
                } else {
                    &Request::Resume
                })?;
                domain.paused = paused;
                done()
            }
            None if paused => not_running(&self.name),
            None => refuse(
                "QubesVMNotPausedError",
                format!("Domain is not paused: '{}'", self.name),
            ),
        }
    }
}

impl Model {
    fn dom0_memory_mib(&self) -> u64 {
        (self.memory_mib / 4).min(4096)
    }

    /// Whether the boot with this `xid` still lasts.
    fn is_up(&self, name: &str, xid: u32) -> bool {
        self.qubes
            .get(name)
            .and_then(|qube| qube.domain.as_ref())
            .is_some_and(|domain| domain.xid == xid)
    }
}

impl Qubesd {
    /// Returns once qrexec is connected.
    pub(super) fn start(self: &Arc<Self>, name: &str) -> Reply {
        if name == DOM0 {
            return refuse("QubesVMNotHaltedError", "Cannot start Dom0 fake domain!");
        }
        let mut model = self.wait_until(FOREVER, |model| {
            model
                .qubes
                .get(name)
                .is_none_or(|qube| !qube.starting && !qube.is_committing())
        });
        let qube = model.qube(name)?;
        if qube.domain.is_some() {
            return done();
        }
        require(!self.closing.load(Ordering::SeqCst))?;
        if model.release == Release::R43 && qube.has_feature("prohibit-start") {
            return refuse(
                "QubesException",
                format!(
                    "Qube start is prohibited. Rationale: {}",
                    qube.features["prohibit-start"]
                ),
            );
        }
        qube.check_devices()?;
        let netvm = model.follow(qube, "netvm").map(|netvm| netvm.name.clone());
        model.qube_mut(name)?.starting = true;
        drop(model);

        let result = netvm
            .map_or_else(done, |netvm| self.start(&netvm))
            .and_then(|_| self.boot(name));
        let mut model = self.model();
        if let Some(qube) = model.qubes.get_mut(name) {
            qube.starting = false;
            if qube.domain.is_none() {
                self.clean_up(&mut model, name);
            }
        }
        self.power_changed.notify_all();
        result
    }

    fn boot(self: &Arc<Self>, name: &str) -> Reply {
        let began = Instant::now();
        let faults = self.faults()?.of_qube(name)?;
        if faults.cannot_be_created {
            let cause = "internal error: libxenlight failed to create new domain";
            let log = "/var/log/libvirt/libxl/libxl-driver.log";
            return refuse(
                "QubesException",
                format!("Start failed: {cause} '{name}', see {log} for details"),
            );
        }
        let plan = self.model().plan(name, &faults)?;
        let root = plan.root.stack.clone();
        let machine = Arc::new(Machine::boot(plan)?);
        machine.await_systemd(faults.still_booting)?;
        self.leave_qrexec_log(name);
        let xid = self.register(name, &machine, root)?;

        let rest_of_boot = Duration::from_millis(faults.boot_ms).saturating_sub(began.elapsed());
        let mut model = self.wait_until(rest_of_boot, |model| !model.is_up(name, xid));
        if faults.fails_to_boot || !model.is_up(name, xid) {
            let seconds = model.value(model.qube(name)?, "qrexec_timeout");
            drop(model);
            machine.kill();
            drop(self.wait_until(FOREVER, |model| !model.is_up(name, xid)));
            let log = format!("/var/log/xen/console/guest-{name}.log");
            return refuse(
                "QubesVMError",
                format!(
                    "Cannot connect to qrexec agent for {seconds} seconds, see {log} for details"
                ),
            );
        }
        if let Some(domain) = model
            .qube_mut(name)?
            .domain
            .as_mut()
            .filter(|_| !faults.loses_qrexec)
        {
            fs::hard_link(machine.agent_socket(), qrexec_socket(name))
                .map_err(anyhow::Error::from)?;
            domain.has_qrexec = true;
        }
        if let Some(lifetime) = faults.dies_after_ms {
            self.later(name, xid, lifetime, move || machine.kill());
        }
        done()
    }

    /// qrexec-daemon makes one for each qube, and nothing removes it.
    fn leave_qrexec_log(&self, name: &str) {
        let log = format!("var/log/qubes/qrexec.{name}.log");
        let _ = fs::File::create(self.dom0_root.join(log));
    }

    /// Notes a new machine, and watches for its end.
    fn register(
        self: &Arc<Self>,
        name: &str,
        machine: &Arc<Machine>,
        root: Stack,
    ) -> Result<u32, Refusal> {
        let mut model = self.model();
        model.last_xid += 1;
        let xid = model.last_xid;
        model.qube_mut(name)?.domain = Some(Domain {
            machine: Arc::clone(machine),
            xid,
            start_time: jiff::Timestamp::now().as_duration().as_secs_f64(),
            has_qrexec: false,
            paused: false,
            shutdown_timed_out: false,
            has_stopped: false,
            root,
        });
        self.power_changed.notify_all();
        let (qubesd, name, machine) = (Arc::clone(self), name.to_owned(), Arc::clone(machine));
        thread::spawn(move || {
            machine.wait();
            qubesd.delay_commit(&name);
            qubesd.clean_up(&mut qubesd.model(), &name);
            qubesd.listeners.announce(&name, "domain-shutdown");
        });
        Ok(xid)
    }

    fn delay_commit(&self, name: &str) {
        let faults = self.faults().and_then(|faults| faults.of_qube(name));
        let delay_ms = faults.map_or(0, |faults| faults.commit_ms);
        if delay_ms == 0 {
            return;
        }
        if let Some(Some(domain)) = self
            .model()
            .qubes
            .get_mut(name)
            .map(|qube| &mut qube.domain)
        {
            domain.has_stopped = true;
        }
        let is_closing = |_: &Model| self.closing.load(Ordering::SeqCst);
        drop(self.wait_until(Duration::from_millis(delay_ms), is_closing));
    }

    /// What follows a halt, or a start that failed.
    fn clean_up(&self, model: &mut Model, name: &str) {
        let _ = fs::remove_file(qrexec_socket(name));
        if let Some(qube) = model.qubes.get_mut(name) {
            qube.domain = None;
            qube.volumes.commit();
            qube.detach_temporary_devices();
            // A disposable that outlives the run stays in sight, so that a test can find it.
            if qube.own("auto_cleanup") == Some("True")
                && !qube.starting
                && !self.closing.load(Ordering::SeqCst)
            {
                model.forget_preloaded(name);
                model.qubes.remove(name);
            }
        }
        self.power_changed.notify_all();
    }

    /// Acts after a delay, unless the qube has stopped by then.
    fn later(
        self: &Arc<Self>,
        name: &str,
        xid: u32,
        delay_ms: u64,
        act: impl FnOnce() + Send + 'static,
    ) {
        let (qubesd, name) = (Arc::clone(self), name.to_owned());
        thread::spawn(move || {
            let is_up = qubesd
                .wait_until(Duration::from_millis(delay_ms), |model| {
                    !model.is_up(&name, xid)
                })
                .is_up(&name, xid);
            if is_up {
                act();
            }
        });
    }

    pub(super) fn shut_down(self: &Arc<Self>, call: &Call) -> Reply {
        let name = call.qube.as_str();
        let flags: Vec<&str> = call.argument.split('+').collect();
        require(
            name != DOM0
                && call.payload.is_empty()
                && flags
                    .iter()
                    .all(|flag| ["", "force", "wait"].contains(flag)),
        )?;
        let faults = self.faults()?.of_qube(name)?;
        let model = self.model();
        let qube = model.qube(name)?;
        let domain = qube
            .domain
            .as_ref()
            .filter(|domain| !domain.has_stopped)
            .ok_or_else(|| not_started(name))?;
        if domain.paused && model.release == Release::R43 {
            return not_running(name);
        }
        let clients: Vec<&str> = model
            .users("netvm", name)
            .filter(|client| client.domain.is_some())
            .map(|client| &*client.name)
            .collect();
        if !clients.is_empty() && !flags.contains(&"force") {
            let kind = model.release.pick("QubesVMError", "QubesVMInUseError");
            return refuse(
                kind,
                format!(
                    "There are other VMs connected to this VM: {}",
                    clients.join(", ")
                ),
            );
        }
        let (xid, timed_out_before) = (domain.xid, domain.shutdown_timed_out);
        if !faults.ignores_shutdown && !domain.paused {
            let machine = Arc::clone(&domain.machine);
            self.later(name, xid, faults.shutdown_ms, move || {
                let _ = machine.tell(&Request::Terminate);
                machine.kill();
            });
        }
        let limit = Duration::from_secs(model.number(qube, "shutdown_timeout"));
        drop(model);
        if !flags.contains(&"wait") {
            return done();
        }
        if timed_out_before {
            return Err(Refusal::Hang);
        }
        let mut model = self.wait_until(limit, |model| !model.is_up(name, xid));
        let domain = model
            .qubes
            .get_mut(name)
            .and_then(|qube| qube.domain.as_mut());
        let Some(domain) = domain.filter(|domain| domain.xid == xid) else {
            return done();
        };
        domain.shutdown_timed_out = true;
        refuse(
            "QubesVMShutdownTimeoutError",
            format!("Domain shutdown timed out: '{name}'"),
        )
    }

    /// Returns once the qube is down.
    pub(super) fn kill(&self, name: &str) -> Reply {
        if name == DOM0 {
            return refuse("QubesVMError", "Cannot kill Dom0 fake domain!");
        }
        let model = self.model();
        let domain = model
            .qube(name)?
            .domain
            .as_ref()
            .ok_or_else(|| not_started(name))?;
        let (xid, timed_out_before) = (domain.xid, domain.shutdown_timed_out);
        domain.machine.kill();
        drop(model);
        drop(self.wait_until(FOREVER, |model| {
            !model.is_up(name, xid) && model.qubes.get(name).is_none_or(|qube| !qube.starting)
        }));
        // The real qubesd has this bug in both releases.
        if timed_out_before {
            Err(Refusal::Hang)
        } else {
            done()
        }
    }

    /// Ends the run: every qube stops, and its disks keep what it wrote.
    pub fn stop_all(&self) {
        self.closing.store(true, Ordering::SeqCst);
        // Under the lock, so that a commit that is about to wait does not miss it.
        let model = self.model();
        self.power_changed.notify_all();
        drop(model);
        drop(self.wait_until(FOREVER, |model| {
            model
                .qubes
                .values()
                .filter_map(|qube| qube.domain.as_ref())
                .for_each(|domain| domain.machine.kill());
            model.qubes.values().all(Qube::is_halted)
        }));
        self.model().remove_preloaded();
    }
}
