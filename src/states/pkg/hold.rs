//! `pkg.held` and `pkg.unheld`.

use anyhow::{Result, bail};

use crate::data::Map;
use crate::engine::{Machine, Outcome, StateCall};
use crate::modules::pkg::{Packages, hold_report, names, set_held};

pub fn held(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let packages = Packages::new(machine, &call.params)?;
    let wanted = packages.wanted(Some(&call.name))?;
    if let Some(package) = wanted.iter().find(|package| package.version.is_some()) {
        bail!(
            "{}: a hold keeps the installed version; use pkg.installed with 'version' and 'hold'",
            package.label()
        );
    }
    let (wanted, held) = (names(&wanted), packages.manager.held()?);
    let mut steps = Vec::from_iter(
        wanted
            .iter()
            .filter(|&&name| !held.contains(name))
            .map(|&name| (name, true)),
    );
    if call.params.flag("replace", false) {
        steps.extend(
            held.iter()
                .map(String::as_str)
                .filter(|name| !wanted.contains(name))
                .map(|name| (name, false)),
        );
    }
    Ok(apply(machine, &packages, call, &steps))
}

pub fn unheld(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let packages = Packages::new(machine, &call.params)?;
    let (wanted, held) = (packages.wanted(Some(&call.name))?, packages.manager.held()?);
    let is_wanted = |name: &&str| call.params.flag("all", false) || names(&wanted).contains(name);
    let steps = Vec::from_iter(
        held.iter()
            .map(String::as_str)
            .filter(is_wanted)
            .map(|name| (name, false)),
    );
    Ok(apply(machine, &packages, call, &steps))
}

/// Each step is a package, and whether it is to be held.
fn apply(
    machine: &Machine,
    packages: &Packages,
    call: &StateCall,
    steps: &[(&str, bool)],
) -> Outcome {
    if steps.is_empty() {
        return Outcome::unchanged("No changes made");
    }
    let (mut lines, mut changes) = (Vec::new(), Map::new());
    for &(name, hold) in steps {
        if call.test {
            lines.push(format!(
                "The following package would be {}: {name}",
                if hold { "held" } else { "unheld" }
            ));
            continue;
        }
        let done = match set_held(machine, packages, name, hold) {
            Ok(done) => done,
            Err(error) => return Outcome::from(error).with_changes(changes),
        };
        lines.push(if hold {
            format!("Package {name} is now being held")
        } else {
            done.0.clone()
        });
        changes.insert(name, hold_report(name, done));
    }
    match call.test {
        true => Outcome::would_change(lines.join("\n"), changes),
        false => Outcome::changed(lines.join("\n"), changes),
    }
}
