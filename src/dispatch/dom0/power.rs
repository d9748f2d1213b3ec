//! Starting and stopping qubes for a run.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::qubes::{Admin, AdminError, Cause, Power};
use crate::system::Permit;

/// systemd gives each stuck unit 90 s, which is more than Qubes' usual `shutdown_timeout`.
pub const LEAST_SHUTDOWN_LIMIT: Duration = Duration::from_secs(180);

const START_PATIENCE: Duration = Duration::from_secs(3);
const LONGEST_START: Duration = Duration::from_secs(600);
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

/// qubesd carries on with a start that nobody waits for any more. The qube reads as halted while
/// its netvms boot, each within its own `qrexec_timeout`, and for a few moments after that.
pub fn await_start(admin: &Admin, qube: &str) {
    let (began, mut last_sign) = (Instant::now(), Instant::now());
    while matches!(admin.power(qube), Ok(Power::Halted))
        && last_sign.elapsed() < START_PATIENCE
        && began.elapsed() < LONGEST_START
    {
        if has_booting_netvm(admin, qube) {
            last_sign = Instant::now();
        }
        sleep(POLL);
    }
}

fn has_booting_netvm(admin: &Admin, qube: &str) -> bool {
    let netvm_of =
        |qube: &str| Some(admin.property(qube, "netvm").ok()?.value).filter(|it| !it.is_empty());
    // qubesd allows no loop.
    std::iter::successors(netvm_of(qube), |netvm| netvm_of(netvm))
        .any(|netvm| matches!(admin.power(&netvm), Ok(Power::Transient)))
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
