//! The simulated Qubes host, tested through its command line.

#![allow(clippy::disallowed_methods, reason = "not a part of qubesctl")]

mod admin_api;
mod disks;
mod faults;
mod host;
mod packages;
mod qrexec;
#[path = "../support/sandbox.rs"]
mod sandbox;
mod tools;

use std::path::{Path, PathBuf};

/// A directory of recordings of the real programs, if this checkout has them beside it.
fn recordings(name: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../shared/reference/qubes")
        .join(name);
    if !path.exists() {
        eprintln!("skipped: the recordings of {name} are not here");
    }
    path.exists().then_some(path)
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
