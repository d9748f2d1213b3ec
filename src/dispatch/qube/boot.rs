//! qrexec is up long before `rc.local`, ordinary services and the proxy settings are.

use std::path::Path;
use std::time::Duration;

use crate::system::Purpose;
use crate::system::process::Program;

/// Exists where systemd is the first process.
const SYSTEMD_MARKER: &str = "/run/systemd/system";

/// Returns a warning if the boot was not over within `limit`.
pub fn await_end(limit: Duration) -> Option<String> {
    if !Path::new(SYSTEMD_MARKER).is_dir() {
        return None;
    }
    tracing::debug!("agent: waiting for the boot to finish");
    // A failed unit makes it exit with 1, but that boot is over too.
    let asked = Program::new("systemctl")
        .args(["is-system-running", "--wait"])
        .timeout(Some(limit))
        .run(Purpose::Look);
    asked.ok()?.timed_out.then(|| {
        format!(
            "the qube had not finished booting after its qrexec_timeout of {} s, and the run went \
             on; `systemctl list-jobs` in it shows what is slow",
            limit.as_secs()
        )
    })
}
