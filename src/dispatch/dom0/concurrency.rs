//! How many qubes are configured at a time.

use std::str::FromStr;

use anyhow::{Context, Result};

use crate::qubes::{Admin, DOM0, Power, Qube};
use crate::system::Purpose;
use crate::system::process::Program;

#[derive(Clone, Copy, Debug)]
pub enum Concurrency {
    AtMost(usize),
    /// As many as the host has memory for.
    Auto,
}

impl Concurrency {
    /// A target and its disposable, with room to grow.
    const MIB_PER_QUBE: u64 = 1536;
    /// dom0's usual ceiling.
    const MIB_FOR_DOM0: u64 = 4096;
    const MOST: u64 = 16;

    pub(super) fn resolve(self, admin: &Admin, qubes: &[Qube]) -> Result<usize> {
        if let Self::AtMost(count) = self {
            return Ok(count);
        }
        // Xen's own `free_memory` is always near zero, since the balancer hands out all there is.
        // What it can take back is whatever the running qubes hold beyond their `memory`.
        let info = Program::new("xl")
            .arg("info")
            .output(Purpose::Look)
            .context("--max-concurrency auto needs `xl info`")?;
        let total = info.lines().find_map(|line| {
            line.strip_prefix("total_memory")?
                .split(':')
                .nth(1)?
                .trim()
                .parse::<u64>()
                .ok()
        });
        let mut free = total
            .context("`xl info` gives no total_memory")?
            .saturating_sub(Self::MIB_FOR_DOM0);
        for qube in qubes
            .iter()
            .filter(|qube| qube.state != Power::Halted && qube.name != DOM0)
        {
            let memory = admin
                .property(&qube.name, "memory")
                .ok()
                .and_then(|memory| memory.value.parse().ok());
            free = free.saturating_sub(memory.unwrap_or(0));
        }
        Ok((free / Self::MIB_PER_QUBE).clamp(1, Self::MOST) as usize)
    }
}

impl FromStr for Concurrency {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse() {
            Ok(count) if count > 0 => Ok(Self::AtMost(count)),
            _ if text == "auto" => Ok(Self::Auto),
            _ => Err("it must be a number above 0, or `auto`"),
        }
    }
}
