//! The reasons to stop waiting for a qube.

use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::interrupt;
use crate::qubes::{Admin, Power};

const TICK: Duration = Duration::from_millis(50);
const POWER_CHECK: Duration = Duration::from_secs(1);

/// The user's reasons: `--timeout`, and an abort.
#[derive(Clone, Copy)]
pub struct Patience {
    began: Instant,
    timeout: Option<Duration>,
}

impl Patience {
    pub fn new(timeout: Option<Duration>) -> Self {
        Self {
            began: Instant::now(),
            timeout,
        }
    }

    /// Why to give up, once there is a reason.
    pub fn is_exhausted(&self) -> Option<String> {
        if interrupt::is_aborted() {
            return Some("aborted by a signal".to_owned());
        }
        let timeout = self
            .timeout
            .filter(|timeout| self.began.elapsed() >= *timeout)?;
        Some(format!(
            "not finished within the --timeout of {} s",
            timeout.as_secs_f64()
        ))
    }

    pub async fn exhausted(&self) -> String {
        loop {
            if let Some(reason) = self.is_exhausted() {
                return reason;
            }
            sleep(TICK).await;
        }
    }
}

pub async fn until(has_happened: impl Fn() -> bool) {
    while !has_happened() {
        sleep(TICK).await;
    }
}

/// A paused qube keeps its streams open and silent, just as a long state does. Returns when one
/// of `qubes` has been paused for `limit`.
pub async fn stays_paused(qubesd: Option<&Admin>, qubes: &[String], limit: Duration) -> String {
    let Some(admin) = qubesd else {
        return std::future::pending().await;
    };
    let mut last_seen_running = Instant::now();
    loop {
        sleep(POWER_CHECK).await;
        let (admin, qubes) = (admin.clone(), qubes.to_vec());
        let find_paused = move || {
            qubes
                .into_iter()
                .find(|qube| admin.power(qube).is_ok_and(|power| power == Power::Paused))
        };
        match tokio::task::spawn_blocking(find_paused).await {
            Ok(Some(qube)) if last_seen_running.elapsed() >= limit => {
                return format!("{qube} has been paused for {} s", limit.as_secs());
            }
            Ok(Some(_)) => {}
            Ok(None) | Err(_) => last_seen_running = Instant::now(),
        }
    }
}
