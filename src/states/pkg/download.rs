//! `pkg.downloaded`.

use anyhow::{Result, bail};

use super::{conclude, labels, lacking};
use crate::arguments;
use crate::data::Map;
use crate::engine::{Machine, Outcome, StateCall};
use crate::system::packages::{
    Family, Installing, ManagerOptions, Naming, Packages, UpgradeOptions, Versioning,
    WantedPackage, names,
};

arguments! {
    pub struct Downloaded {
        naming: Naming,
        versioning: Versioning,
        advisory_ids: Vec<String> = [],
        options: ManagerOptions,
    }
}

pub fn downloaded(machine: &Machine, call: &StateCall, arguments: Downloaded) -> Result<Outcome> {
    let Downloaded {
        naming,
        versioning,
        advisory_ids,
        mut options,
    } = arguments;
    options.download_only = true;
    machine.with_packages(options, |packages| {
        let wanted = match advisory_ids.is_empty() {
            true => packages.wanted(Some(&call.name), &naming, &versioning)?,
            false => of_advisories(packages, advisory_ids)?,
        };
        download(machine, packages, &wanted)
    })
}

fn of_advisories(packages: &Packages, advisory_ids: Vec<String>) -> Result<Vec<WantedPackage>> {
    if packages.family != Family::RedHat {
        bail!("Only dnf has advisories");
    }
    packages.refresh_once()?;
    let advisories = UpgradeOptions {
        advisory_ids,
        ..UpgradeOptions::default()
    };
    let pending = packages.pending(None, &advisories)?.into_iter();
    let at_version = |(name, version): (String, String)| {
        let mut package = WantedPackage::new(&name);
        package.version = Some(version);
        package
    };
    Ok(pending.map(at_version).collect())
}

pub fn download(
    machine: &Machine,
    packages: &Packages,
    wanted: &[WantedPackage],
) -> Result<Outcome> {
    if wanted.is_empty() {
        return Ok(Outcome::unchanged("No packages to download provided"));
    }
    let cached = packages.manager.downloaded()?;
    let mut wanted = wanted.to_vec();
    if !lacking(packages, &wanted, &cached, false)?.is_empty() {
        if machine.permit().is_some() {
            packages.refresh_once()?;
        }
        wanted = packages.to_download(&wanted)?;
    }
    let missing = lacking(packages, &wanted, &cached, false)?;
    if missing.is_empty() {
        let versions = match wanted.iter().any(|package| package.version.is_some()) {
            true => " (matching specified versions)",
            false => "",
        };
        return Ok(Outcome::unchanged(format!(
            "All specified packages{versions} are already downloaded"
        )));
    }
    let summary = names(missing.iter().copied()).join(", ");
    let Some(permit) = machine.permit() else {
        let comment = format!("The following packages would be downloaded: {summary}");
        return Ok(Outcome::would_change(comment, Map::new()));
    };
    let transaction =
        packages.install(permit, &packages.resolve(&missing)?, Installing::default())?;
    Ok(conclude(transaction, |_| {
        let failed = lacking(packages, &wanted, &packages.manager.downloaded()?, false)?;
        if !failed.is_empty() {
            bail!(
                "The following packages failed to download: {}",
                labels(&failed)
            );
        }
        Ok(format!("Packages downloaded: {summary}"))
    }))
}
