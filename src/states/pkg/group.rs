//! `pkg.group_installed`.

use anyhow::{Context, Result, bail};

use super::{conclude, labels, lacking};
use crate::arguments;
use crate::data::Map;
use crate::engine::{Machine, Outcome, StateCall};
use crate::system::packages::{
    Family, Installing, ManagerOptions, Packages, WantedPackage, check_name, names,
};

arguments! {
    pub struct GroupInstalled {
        skip: Vec<String> = [],
        include: Vec<String> = [],
        options: ManagerOptions,
    }
}

pub fn installed(
    machine: &Machine,
    call: &StateCall,
    arguments: GroupInstalled,
) -> Result<Outcome> {
    let name = call.name.trim().trim_start_matches('@');
    machine.with_packages(arguments.options.clone(), |packages| {
        let wanted = match members(packages, name, &arguments)? {
            Some(wanted) => wanted,
            None if machine.permit().is_none() => {
                return Ok(Outcome::unknown(format!(
                    "Group '{name}' is not in the repositories yet"
                )));
            }
            None => bail!("Group '{name}' not found. In dom0, use pkg.installed with '@{name}'"),
        };
        let missing_of = |wanted: &[WantedPackage]| {
            let wanted = packages.to_install(wanted)?;
            let present = packages.manager.installed_among(&names(&wanted))?;
            let missing = lacking(packages, &wanted, &present, false)?;
            anyhow::Ok(Vec::from_iter(missing.into_iter().cloned()))
        };
        let missing = missing_of(&wanted)?;
        if missing.is_empty() {
            return Ok(Outcome::unchanged(format!(
                "Group '{name}' is already installed"
            )));
        }
        let is_partial = missing.len() < wanted.len();
        let Some(permit) = machine.permit() else {
            let comment = match is_partial {
                true => format!("Group '{name}' is partially installed and will be updated"),
                false => format!("Group '{name}' will be installed"),
            };
            return Ok(Outcome::would_change(comment, Map::new()));
        };
        packages.refresh_once()?;
        let targets = packages.resolve(&Vec::from_iter(&missing))?;
        Ok(conclude(
            packages.install(permit, &targets, Installing::default())?,
            |_| {
                let failed = missing_of(&missing)?;
                if !failed.is_empty() {
                    bail!(
                        "Failed to install the following packages: {}",
                        labels(&Vec::from_iter(&failed))
                    );
                }
                Ok(format!(
                    "Group '{name}' was {}",
                    if is_partial { "updated" } else { "installed" }
                ))
            },
        ))
    })
}

fn members(
    packages: &Packages,
    name: &str,
    arguments: &GroupInstalled,
) -> Result<Option<Vec<WantedPackage>>> {
    let spelt = match packages.family {
        Family::Debian => {
            bail!("apt has no groups: install a task-NAME package with pkg.installed")
        }
        Family::RedHat => format!("@{name}"),
        Family::Arch => name.to_owned(),
    };
    check_name(name)?;
    if !packages.manager.has_lists() {
        packages.refresh_once()?;
    }
    let group = packages.manager.group(&spelt, &packages.options);
    let Some(mut group) = group.with_context(|| format!("Group '{name}' cannot be looked up"))?
    else {
        return Ok(None);
    };
    let skipped = arguments
        .skip
        .iter()
        .filter(|name| group.mandatory.contains(name));
    let skipped = Vec::from_iter(skipped.map(String::as_str));
    if !skipped.is_empty() {
        bail!(
            "The following mandatory packages cannot be skipped: {}",
            skipped.join(", ")
        );
    }
    group.default.retain(|name| !arguments.skip.contains(name));
    let mut all = packages.obtainable(&[group.mandatory, group.default].concat())?;
    for name in &arguments.include {
        check_name(name)?;
        all.push(name.clone());
    }
    Ok(Some(
        all.iter().map(|name| WantedPackage::new(name)).collect(),
    ))
}
