//! The life of a qube: listing, creating, starting, stopping and removing it.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::error::none_if;
use super::events::Events;
use super::{Admin, AdminError, Cause, DOM0, Power, Qube, check_name, is_qube_name, reply};
use crate::system::Permit;

const POLL: Duration = Duration::from_millis(20);
const SLOWEST_POLL: Duration = Duration::from_millis(200);
/// systemd gives a stuck unit 90 s, and a qube that is killed before then has a torn disk.
const LEAST_SHUTDOWN_PATIENCE: Duration = Duration::from_secs(180);

impl Admin {
    /// Every qube, dom0 first and then by name.
    pub fn list(&self) -> Result<Vec<Qube>, AdminError> {
        self.query(DOM0, "admin.vm.List", "", reply::qubes)
    }

    /// One qube, or `None` if none has this name.
    pub fn qube(&self, name: &str) -> Result<Option<Qube>, AdminError> {
        if !is_qube_name(name) {
            return Ok(None);
        }
        let listed = none_if(
            self.query(name, "admin.vm.List", "", reply::qubes),
            "QubesVMNotFoundError",
        )?;
        Ok(listed.into_iter().flatten().find(|qube| qube.name == name))
    }

    pub fn power(&self, qube: &str) -> Result<Power, AdminError> {
        self.query(qube, "admin.vm.CurrentState", "", reply::power)
    }

    /// Creates a qube. Without a template, a class that needs one gets the global default.
    pub fn create(
        &self,
        permit: Permit,
        class: &str,
        name: &str,
        label: &str,
        template: Option<&str>,
    ) -> Result<(), AdminError> {
        self.create_in_pools(permit, class, name, label, template, &[])
    }

    /// `pools` pairs a volume with the pool that qubesd named for it.
    pub(super) fn create_in_pools(
        &self,
        permit: Permit,
        class: &str,
        name: &str,
        label: &str,
        template: Option<&str>,
        pools: &[(&str, &str)],
    ) -> Result<(), AdminError> {
        let verb = if pools.is_empty() {
            "Create"
        } else {
            "CreateInPool"
        };
        let method = format!("admin.vm.{verb}.{class}");
        let template = template.unwrap_or_default();
        // The payload is words of the form key=value, so a space would add one.
        let why = if let Err(why) = check_name(name) {
            why.to_string()
        } else if label.is_empty() || !label.bytes().all(|byte| byte.is_ascii_graphic()) {
            format!("{label:?} is not a label")
        } else {
            let pools: String = pools
                .iter()
                .map(|(volume, pool)| format!(" pool:{volume}={pool}"))
                .collect();
            return self
                .call(
                    permit,
                    DOM0,
                    &method,
                    template,
                    format!("name={name} label={label}{pools}"),
                )
                .map(drop);
        };
        Err(AdminError::new(
            DOM0,
            &method,
            template,
            Cause::BadRequest(why),
        ))
    }

    /// Makes a halted disposable of `template`, or takes a preloaded one, and returns its name.
    pub fn create_disposable(&self, permit: Permit, template: &str) -> Result<String, AdminError> {
        self.call(permit, template, "admin.vm.CreateDisposable", "", "")
    }

    pub fn remove(&self, permit: Permit, qube: &str) -> Result<(), AdminError> {
        self.call(permit, qube, "admin.vm.Remove", "", "").map(drop)
    }

    /// Returns once qrexec is up. A paused qube stays paused.
    pub fn start(&self, permit: Permit, qube: &str) -> Result<(), AdminError> {
        self.call(permit, qube, "admin.vm.Start", "", "").map(drop)
    }

    pub fn pause(&self, permit: Permit, qube: &str) -> Result<(), AdminError> {
        self.call(permit, qube, "admin.vm.Pause", "", "").map(drop)
    }

    pub fn unpause(&self, permit: Permit, qube: &str) -> Result<(), AdminError> {
        self.call(permit, qube, "admin.vm.Unpause", "", "")
            .map(drop)
    }

    /// Returns once the qube is down; it may be so already. With `auto_cleanup` it is then gone.
    pub fn kill(&self, permit: Permit, qube: &str) -> Result<(), AdminError> {
        none_if(
            self.call(permit, qube, "admin.vm.Kill", "", ""),
            "QubesVMNotStartedError",
        )
        .map(drop)
    }

    /// Shuts a qube down, unless it is halted. It waits for up to `limit` for the halt, and as long
    /// again for the disks to be saved. `force` allows it for a netvm with running clients.
    pub fn shutdown(
        &self,
        permit: Permit,
        qube: &str,
        force: bool,
        limit: Duration,
    ) -> Result<(), AdminError> {
        const METHOD: &str = "admin.vm.Shutdown";
        // Not `Shutdown+wait`: once that has timed out, qubesd never answers the next one, nor Kill.
        let arg = if force { "force" } else { "" };
        let failure = |cause| Err(AdminError::new(qube, METHOD, arg, cause));
        let events = match Events::subscribe(self) {
            // It has the stream but is too busy to say so. Without it we could not wait for the commit.
            Err(cause @ Cause::Timeout(_)) => return failure(cause),
            other => other,
        };
        if none_if(
            self.call(permit, qube, METHOD, arg, ""),
            "QubesVMNotStartedError",
        )?
        .is_none()
        {
            return Ok(());
        }
        let began = Instant::now();
        // A disposable vanishes instead of halting.
        while none_if(self.power(qube), "QubesVMNotFoundError")?
            .is_some_and(|state| state != Power::Halted)
        {
            if began.elapsed() >= limit {
                return failure(Cause::StillRunning(limit));
            }
            sleep((began.elapsed() / 20).clamp(POLL, SLOWEST_POLL));
        }
        // qubesd says Halted before it has committed the volumes. Until this event there is no new
        // revision, and a qube based on this one would boot the old root.
        match events.map(|mut events| events.wait_for(qube, "domain-shutdown", limit)) {
            Ok(Ok(())) => Ok(()),
            Ok(Err(Cause::Timeout(_))) => failure(Cause::NotSaved(limit)),
            Ok(Err(cause @ Cause::GaveUp(_))) => failure(cause),
            Ok(Err(cause)) | Err(cause) => {
                tracing::info!("taking '{qube}' as down without qubesd's event: {cause}");
                Ok(())
            }
        }
    }

    /// How long to wait for a shutdown: the qube's `shutdown_timeout`, and at least three minutes.
    pub fn shutdown_patience(&self, qube: &str) -> Result<Duration, AdminError> {
        Ok(self.shutdown_timeout(qube)?.max(LEAST_SHUTDOWN_PATIENCE))
    }

    /// How long the qube's owner allows it to take to shut down.
    pub fn shutdown_timeout(&self, qube: &str) -> Result<Duration, AdminError> {
        let seconds = self
            .property(qube, "shutdown_timeout")?
            .value
            .parse()
            .unwrap_or(60);
        Ok(Duration::from_secs(seconds))
    }
}
