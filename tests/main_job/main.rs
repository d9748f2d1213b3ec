//! The main job and its command line, end to end in the sandbox.

#![allow(clippy::disallowed_methods, reason = "not a part of qubesctl")]

#[path = "../support/sandbox.rs"]
mod sandbox;

mod choosing;
mod command_line;
mod errors;
mod generated;
mod history;
mod plan;
mod policy;
mod reporting;
mod retry;
mod status;
mod story;
mod tutorial;

use sandbox::Sandbox;

/// A host whose top gives each of these targets the SLS `hello`, which writes one file.
fn host_greeting(targets: &[&str]) -> Sandbox {
    let host = Sandbox::new();
    let entries: String = targets
        .iter()
        .map(|target| format!("  '{target}': [hello]\n"))
        .collect();
    host.write(
        "/srv/salt/_tops/base/hello.top",
        format!("base:\n{entries}"),
    );
    host.write(
        "/srv/salt/hello.sls",
        "/home/hello:\n  file.managed:\n    - contents: {{ grains.id }}\n",
    );
    host
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}
