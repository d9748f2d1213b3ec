//! `pkg.held` and `pkg.unheld`.

use anyhow::{Result, bail};

use super::{labels, lacking};
use crate::arguments;
use crate::data::Map;
use crate::engine::{Machine, Outcome, StateCall};
use crate::system::packages::{
    Intent, ManagerOptions, Naming, Packages, Versioning, hold_report, names,
};

arguments! {
    pub struct Held {
        naming: Naming,
        versioning: Versioning,
        replace: bool = false,
    }
}

arguments! {
    pub struct Unheld {
        naming: Naming,
        versioning: Versioning,
        all: bool = false,
    }
}

pub fn held(machine: &Machine, call: &StateCall, arguments: Held) -> Result<Outcome> {
    machine.with_packages(ManagerOptions::default(), |packages| {
        let wanted = packages.wanted(Some(&call.name), &arguments.naming, &arguments.versioning)?;
        let wanted = packages.among_installed(&wanted)?;
        let present = packages.manager.installed_among(&names(&wanted))?;
        let mut other = lacking(packages, &wanted, &present, false)?;
        other.retain(|package| package.version.is_some());
        // In a dry run, an earlier state may be about to install it.
        if !other.is_empty() && machine.permit().is_some() {
            bail!(
                "{}: that version is not installed, and a hold keeps the one that is; use \
                 pkg.installed with 'version' and 'hold'",
                labels(&other)
            );
        }
        let (wanted, held) = (names(&wanted), packages.manager.held()?);
        let is_due = |name: &&str| !held.contains(*name) || other.iter().any(|it| it.name == *name);
        let mut steps = Vec::from_iter(
            wanted
                .iter()
                .copied()
                .filter(is_due)
                .map(|name| (name, true)),
        );
        if arguments.replace {
            let others = held
                .iter()
                .map(String::as_str)
                .filter(|name| !wanted.contains(name));
            steps.extend(others.map(|name| (name, false)));
        }
        Ok(apply(machine, packages, &steps))
    })
}

pub fn unheld(machine: &Machine, call: &StateCall, arguments: Unheld) -> Result<Outcome> {
    machine.with_packages(ManagerOptions::default(), |packages| {
        let held = packages.manager.held()?;
        let mut released = held.clone();
        if !arguments.all {
            let wanted =
                packages.wanted(Some(&call.name), &arguments.naming, &arguments.versioning)?;
            let wanted = packages.among(&wanted, || Ok(held.clone()), Intent::Keep)?;
            let present = packages.manager.installed_among(&names(&wanted))?;
            let other = lacking(packages, &wanted, &present, false)?;
            let is_at_another = |name: &String| {
                other
                    .iter()
                    .any(|it| it.version.is_some() && it.name == *name)
            };
            released.retain(|name| names(&wanted).contains(&name.as_str()) && !is_at_another(name));
        }
        let steps = Vec::from_iter(released.iter().map(|name| (name.as_str(), false)));
        Ok(apply(machine, packages, &steps))
    })
}

/// Each step is a package, and whether it is to be held.
fn apply(machine: &Machine, packages: &Packages, steps: &[(&str, bool)]) -> Outcome {
    if steps.is_empty() {
        return Outcome::unchanged("No changes made");
    }
    let (mut lines, mut changes) = (Vec::new(), Map::new());
    let Some(permit) = machine.permit() else {
        lines.extend(steps.iter().map(|&(name, hold)| {
            format!(
                "The following package would be {}: {name}",
                if hold { "held" } else { "unheld" }
            )
        }));
        return Outcome::would_change(lines.join("\n"), changes);
    };
    for &(name, hold) in steps {
        let done = match packages.set_held(permit, name, hold) {
            Ok(done) => done,
            Err(error) => return Outcome::from(error).with_changes(changes),
        };
        lines.push(match hold {
            true => format!("Package {name} is now being held"),
            false => done.0.clone(),
        });
        changes.insert(name, hold_report(name, done));
    }
    Outcome::changed(lines.join("\n"), changes)
}
