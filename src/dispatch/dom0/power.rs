//! Starting and stopping qubes for a run.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::qubes::{Admin, AdminError, Cause, Power};
use crate::system::Permit;

/// systemd gives each stuck unit 90 s, which is more than Qubes' usual `shutdown_timeout`.
pub const LEAST_SHUTDOWN_LIMIT: Duration = Duration::from_secs(180);

const START_PATIENCE: Duration = Duration::from_secs(3);
const ATTEMPTS: u32 = 5;
pub const POLL: Duration = Duration::from_millis(50);

/// For the orchestrator's own work: power, disposables, and putting a root back.
#[expect(
    clippy::disallowed_methods,
    reason = "a dry run too must start a qube and a disposable to look inside, and undoes both"
)]
pub fn power_permit() -> Permit {
    Permit::grant()
}

pub fn start(admin: &Admin, qube: &str) -> Result<(), AdminError> {
    admin.start(power_permit(), qube).inspect_err(|error| {
        if matches!(error.cause, Cause::Timeout(_) | Cause::NoAnswer) {
            await_start(admin, qube);
        }
    })
}

/// qubesd carries on with a start that nobody waits for any more, and for its first moments the
/// qube still reads as halted.
pub fn await_start(admin: &Admin, qube: &str) {
    let give_up = Instant::now() + START_PATIENCE;
    while matches!(admin.power(qube), Ok(Power::Halted)) && Instant::now() < give_up {
        sleep(POLL);
    }
}

/// What tells this boot of the qube from any other; `None` if it is down.
pub fn current_boot(admin: &Admin, qube: &str) -> Result<Option<String>, AdminError> {
    match persist(|| admin.property(qube, "xid")) {
        Err(error) if error.is_no_such_qube() => Ok(None),
        xid => Ok(Some(xid?.value).filter(|xid| xid != "-1")),
    }
}

pub fn shutdown_limit(admin: &Admin, qube: &str) -> Result<Duration, AdminError> {
    Ok(persist(|| admin.shutdown_timeout(qube))?.max(LEAST_SHUTDOWN_LIMIT))
}

/// Returns once the qube is down and its disks are saved. It is never killed.
pub fn shut_down(admin: &Admin, qube: &str) -> Result<(), AdminError> {
    let limit = shutdown_limit(admin, qube)?;
    persist(|| admin.shutdown(power_permit(), qube, false, limit))
}

/// Whether a shutdown was refused because running qubes use this one's network.
pub fn is_in_use(error: &AdminError) -> bool {
    // R4.2 has no exception of its own for this.
    error.is("QubesVMInUseError") || error.to_string().contains("other VMs connected")
}

/// For calls that may be repeated and that cleaning up depends on: a qubesd that restarts at the
/// wrong moment must not leave a qube running or a root torn.
pub fn persist<T>(mut call: impl FnMut() -> Result<T, AdminError>) -> Result<T, AdminError> {
    let is_final = |error: &AdminError| {
        error.is_no_such_qube()
            || is_in_use(error)
            || matches!(
                error.cause,
                Cause::StillRunning(_) | Cause::NotSaved(_) | Cause::GaveUp(_)
            )
    };
    for _ in 1..ATTEMPTS {
        match call() {
            Err(error) if !is_final(&error) => sleep(POLL),
            settled => return settled,
        }
    }
    call()
}
