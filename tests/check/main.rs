//! `qubesctl check`, end to end in the sandbox.

#![allow(clippy::disallowed_methods, reason = "not a part of qubesctl")]

#[path = "../support/sandbox.rs"]
mod sandbox;

mod faults;
mod future;
mod requisites;
mod restraint;
mod scope;
mod steps;
mod warnings;

use sandbox::{Run, Sandbox};
use serde_json::Value;

/// The stock host, whose templates say what they run, as real ones do.
const HOST: &str = "
qubes:
  fedora-38: {class: TemplateVM, features: {os-distribution: fedora, os-version: '38'}}
  debian-12: {class: TemplateVM, features: {os-distribution: debian, os-version: '12'}}
";

/// A host with these files, whose paths start at `/srv`.
fn host_with(files: &[(&str, &str)]) -> Sandbox {
    let host = Sandbox::with_host(HOST);
    for (path, text) in files {
        host.write(&format!("/srv/{path}"), text);
    }
    host
}

/// What `qubesctl check --out json` said.
struct Report {
    run: Run,
    data: Value,
}

impl Report {
    fn of(host: &Sandbox, names: &str) -> Self {
        Self::with_flags(host, "", names)
    }

    fn with_flags(host: &Sandbox, flags: &str, names: &str) -> Self {
        let run = host.run(&format!("qubesctl {flags} check --out json {names}"));
        let printed: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run}"));
        let data = printed["local"].clone();
        let has_faults = data["faults"] != Value::Array(Vec::new());
        assert_eq!(run.code, i32::from(has_faults), "{run}");
        Self { run, data }
    }

    /// Asserts that the findings of a kind are these and no others, each by its `FILE:LINE` below
    /// `/srv` and a part of `MESSAGE [QUBES]`.
    #[track_caller]
    fn has(&self, kind: &str, expected: &[(&str, &str)]) -> &Self {
        let describe = |finding: &Value| {
            let file = finding["file"].as_str().unwrap_or_default();
            let place = format!("{}:{}", file.trim_start_matches("/srv/"), finding["line"]);
            let qubes = finding["qubes"].to_string().replace('"', "");
            (
                place,
                format!("{} {qubes}", finding["message"].as_str().unwrap()),
            )
        };
        let mut found: Vec<_> = self.data[kind]
            .as_array()
            .unwrap()
            .iter()
            .map(describe)
            .collect();
        for (place, part) in expected {
            let position = found
                .iter()
                .position(|(at, text)| at == place && text.contains(part));
            let Some(position) = position else {
                panic!(
                    "no {part:?} at {place} among the {kind}: {found:#?}\n{}",
                    self.run.stderr
                );
            };
            found.remove(position);
        }
        assert!(found.is_empty(), "more {kind}: {found:#?}");
        self
    }
}
