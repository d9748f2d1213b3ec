//! Whether another process has started this one, by itself or through systemd.
//!
//! A variable could not say so, since `sudo`, `runas` and systemd all drop it.

use std::fs;
use std::path::Path;

use super::Purpose;
use super::systemd::systemctl;

/// The verbs with which `systemctl` waits for a unit's command.
const STARTING: [&str; 6] = [
    "start",
    "restart",
    "try-restart",
    "reload",
    "reload-or-restart",
    "--now",
];

pub fn is_started_by(other: i32) -> bool {
    let descends = |pid| lineage(pid).any(|ancestor| ancestor == other);
    if descends(std::process::id().cast_signed()) {
        return true;
    }
    let Some(unit) = own_service() else {
        return false;
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.any(|pid| {
        let words = command_line(pid);
        let program = words.first().and_then(|word| word.rsplit('/').next());
        match program {
            Some("systemd-run") => {
                descends(pid) && Path::new("/run/systemd/transient").join(&unit).exists()
            }
            Some("systemctl") => descends(pid) && starts(&words, &unit),
            _ => false,
        }
    })
}

/// Our parent, its parent, and so on, as `/proc` numbers them.
pub fn ancestors() -> impl Iterator<Item = i32> {
    parent_of("self").into_iter().flat_map(lineage)
}

/// The process, its parent, and so on.
fn lineage(pid: i32) -> impl Iterator<Item = i32> {
    std::iter::successors(Some(pid), |pid| parent_of(&pid.to_string()))
}

fn parent_of(process: &str) -> Option<i32> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
    parent.trim().parse().ok()
}

fn command_line(pid: i32) -> Vec<String> {
    let line = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    line.split('\0').map(str::to_owned).collect()
}

fn own_service() -> Option<String> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    let mut names = groups.rsplit(['/', '\n']);
    names
        .find(|name| name.ends_with(".service"))
        .map(str::to_owned)
}

/// Whether a command line of `systemctl` starts `unit`, or one that pulls it in.
fn starts(words: &[String], unit: &str) -> bool {
    let has = |wanted: &str| words.iter().any(|word| word == wanted);
    let is_named = |unit: &str| has(unit) || unit.strip_suffix(".service").is_some_and(has);
    let pulling = || {
        let listing = systemctl([
            "list-dependencies",
            "--reverse",
            "--all",
            "--plain",
            "--",
            unit,
        ]);
        listing.output(Purpose::Look).unwrap_or_default()
    };
    STARTING.into_iter().any(has) && (is_named(unit) || pulling().split_whitespace().any(is_named))
}
