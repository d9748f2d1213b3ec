//! What `pkg.installed` says, in Salt's words.

use anyhow::{Result, bail};

use super::labels;
use crate::data::Map;
use crate::engine::Outcome;
use crate::system::packages::{WantedPackage, names};

fn without<'a>(
    packages: impl IntoIterator<Item = &'a WantedPackage>,
    others: &[&WantedPackage],
) -> Vec<&'a WantedPackage> {
    packages
        .into_iter()
        .filter(|package| others.iter().all(|other| other.name != package.name))
        .collect()
}

pub fn would_install(
    chosen: &[&WantedPackage],
    missing: &[&WantedPackage],
    changes: Map,
) -> Outcome {
    let mut lines = Vec::new();
    if !missing.is_empty() {
        let missing = names(missing.iter().copied()).join(", ");
        lines.push(format!(
            "The following packages would be installed/updated: {missing}"
        ));
    }
    let again = without(chosen.iter().copied(), missing);
    if !again.is_empty() {
        lines.push(format!(
            "The following packages would be reinstalled: {}",
            labels(&again)
        ));
    }
    Outcome::would_change(lines.join("\n"), changes)
}

/// Salt's comment. `chosen` is `missing` and what was reinstalled.
pub fn report(
    wanted: &[WantedPackage],
    chosen: &[&WantedPackage],
    missing: &[&WantedPackage],
    failed: &[&WantedPackage],
) -> Result<String> {
    let counted = |count: usize| match count {
        1 => "1 targeted package was".to_owned(),
        _ => format!("{count} targeted packages were"),
    };
    let mut lines = Vec::new();
    if !failed.is_empty() {
        lines.push(format!(
            "The following packages failed to install/update: {}",
            labels(failed)
        ));
    }
    let installed = without(missing.iter().copied(), failed);
    match labels(&installed) {
        none if none.is_empty() => {}
        short if short.len() < 20 => lines.push(format!(
            "The following packages were installed/updated: {short}"
        )),
        _ => lines.push(format!("{} installed/updated.", counted(installed.len()))),
    }
    let untouched = without(without(wanted, chosen), failed);
    match untouched.len() {
        0 => {}
        1..=20 => lines.push(format!(
            "The following packages were already installed: {}",
            labels(&untouched)
        )),
        many => lines.push(format!("{} already installed", counted(many))),
    }
    for package in without(chosen.iter().copied(), missing) {
        lines.push(format!("Package {} was reinstalled.", package.label()));
    }
    if !failed.is_empty() {
        bail!(lines.join("\n"));
    }
    Ok(lines.join("\n"))
}
