//! The simulated Qubes host, tested through its command line.

#![allow(clippy::disallowed_methods, reason = "not a part of qubesctl")]

mod admin_api;
mod disks;
mod faults;
mod host;
mod lasting;
mod packages;
mod qrexec;
#[path = "../support/sandbox.rs"]
mod sandbox;
mod tools;

use std::path::{Path, PathBuf};

/// What the real programs did; see `tests/recordings/README.md`.
fn recordings(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/recordings", name]
        .iter()
        .collect()
}

fn json_lines(path: &Path) -> Vec<serde_json::Value> {
    let text = std::fs::read_to_string(path).unwrap();
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn text<'a>(record: &'a serde_json::Value, key: &str) -> &'a str {
    record[key].as_str().unwrap_or_default()
}
