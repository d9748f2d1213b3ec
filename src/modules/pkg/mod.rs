//! `pkg.*`: installing, removing and upgrading packages.

mod packages;
mod request;

use anyhow::{Result, bail};

pub use packages::{
    Family, Packages, REFRESH_FAILED, Transaction, UPGRADE_FAILED, joined, repositories_changed,
};
pub use request::{Wanted, names};

use crate::data::{Map, Value};
use crate::engine::{Function, Machine, Params};
use crate::map;
use crate::system::glob;
use crate::system::packages::{Inventory, Target, check_name};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::host("pkg.list_pkgs", "versions_as_list=, removed=", "The installed packages and their versions.", list_pkgs),
    Function::host("pkg.version", "*names, versions_as_list=", "The installed version of each package, or nothing.", version),
    Function::host("pkg.version_cmp", "pkg1, pkg2, ignore_epoch=", "Compares two versions: -1, 0 or 1.", version_cmp),
    Function::host("pkg.latest_version", QUERY, "The version that each package would be installed or upgraded to.", latest_version),
    Function::host("pkg.available_version", QUERY, "The same as `pkg.latest_version`.", latest_version),
    Function::host("pkg.upgrade_available", QUERY, "Whether a newer version can be had.", upgrade_available),
    Function::host("pkg.list_repo_pkgs", QUERY, "Every version of each package in the repositories, newest first.", list_repo_pkgs),
    Function::host("pkg.list_upgrades", "refresh=, dist_upgrade=, security=, cache_valid_time=, fromrepo=, enablerepo=, disablerepo=, setopt=", "The upgrades that can be had.", list_upgrades),
    Function::host("pkg.refresh_db", "cache_valid_time=, failhard=, fromrepo=, enablerepo=, disablerepo=, setopt=", "Fetches the package lists; one unreachable repository is an error.", refresh_db),
    Function::host("pkg.install", INSTALL, "Installs packages and returns what changed.", install),
    Function::host("pkg.remove", REMOVE, "Removes packages and returns what changed.", |machine, params| remove(machine, params, false)),
    Function::host("pkg.purge", REMOVE, "Removes packages with their configuration.", |machine, params| remove(machine, params, true)),
    Function::host("pkg.autoremove", "list_only=, purge=", "Removes dependencies that nothing needs any more.", autoremove),
    Function::host("pkg.upgrade", UPGRADE, "Refreshes, upgrades every package and returns what changed.", upgrade),
    Function::host("pkg.hold", "name=, pkgs=, sources=", "Keeps packages at their version.", |machine, params| hold(machine, params, true)),
    Function::host("pkg.unhold", "name=, pkgs=, sources=", "Lets held packages be upgraded again.", |machine, params| hold(machine, params, false)),
    Function::host("pkg.list_holds", "", "The names of the held packages.", list_holds),
];

const QUERY: &str = "*names, refresh=, cache_valid_time=, fromrepo=, enablerepo=, disablerepo=, disableexcludes=, setopt=";
const REMOVE: &str = "name=, pkgs=, version=, normalize=, ignore_epoch=, setopt=, env=";
const INSTALL: &str = "name=, refresh=, fromrepo=, skip_verify=, pkgs=, sources=, version=, reinstall=, downloadonly=, \
    ignore_epoch=, normalize=, update_holds=, cache_valid_time=, install_recommends=, only_upgrade=, force_yes=, \
    force_conf_new=, repo=, enablerepo=, disablerepo=, disableexcludes=, setopt=, sysupgrade=, env=, saltenv=";
const UPGRADE: &str = "refresh=, dist_upgrade=, name=, pkgs=, skip_verify=, downloadonly=, download_only=, \
    cache_valid_time=, force_yes=, force_conf_new=, allow_downgrades=, fromrepo=, enablerepo=, disablerepo=, \
    disableexcludes=, exclude=, setopt=, security=, minimal=, obsoletes=, normalize=, env=";

fn versions_value(inventory: &Inventory, name: &str, params: &Params) -> Value {
    match params.flag("versions_as_list", false) {
        true => inventory.get(name).into_iter().flatten().collect(),
        false => joined(inventory, name).into(),
    }
}

fn list_pkgs(machine: &Machine, params: &Params) -> Result<Value> {
    let manager = Packages::new(machine, params)?.manager;
    let inventory = match params.flag("removed", false) {
        true => manager.leftovers()?.unwrap_or_default(),
        false => manager.installed()?,
    };
    Ok(Map::from_iter(
        inventory
            .keys()
            .map(|name| (name, versions_value(&inventory, name, params))),
    )
    .into())
}

fn given_names(params: &Params) -> Result<Vec<String>> {
    params
        .rest
        .iter()
        .map(Value::to_string)
        .map(|name| check_name(&name).map(|()| name))
        .collect()
}

fn borrowed(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}

/// One name gives its value, several give a mapping.
fn per_name(names: &[String], value: impl Fn(&str) -> Value) -> Value {
    match names {
        [only] => value(only),
        _ => Map::from_iter(names.iter().map(|name| (name, value(name)))).into(),
    }
}

fn version(machine: &Machine, params: &Params) -> Result<Value> {
    let manager = Packages::new(machine, params)?.manager;
    let names = given_names(params)?;
    if !names.iter().any(|name| name.contains('*')) {
        let installed = manager.installed_among(&borrowed(&names))?;
        return Ok(per_name(&names, |name| {
            versions_value(&installed, name, params)
        }));
    }
    let installed = manager.installed()?;
    let matching = names
        .iter()
        .flat_map(|pattern| match pattern.contains('*') {
            true => installed
                .keys()
                .filter(|name| glob::matches(pattern, name))
                .collect(),
            false => vec![pattern],
        });
    Ok(
        Map::from_iter(matching.map(|name| (name, versions_value(&installed, name, params))))
            .into(),
    )
}

fn version_cmp(machine: &Machine, params: &Params) -> Result<Value> {
    let scheme = Packages::new(machine, params)?.manager.scheme();
    let (a, b) = (params.required_text("pkg1")?, params.required_text("pkg2")?);
    let order = if params.flag("ignore_epoch", false) {
        scheme.compare_without_epoch(&a, &b)
    } else {
        scheme.compare(&a, &b)
    };
    Ok((order as i64).into())
}

/// On Arch, refreshing without upgrading invites a partial upgrade, so there it must be asked for.
fn refreshes_by_default(machine: &Machine) -> Result<bool> {
    Ok(Family::of(machine)? != Family::Arch)
}

fn latest_version(machine: &Machine, params: &Params) -> Result<Value> {
    let names = given_names(params)?;
    if names.is_empty() {
        return Ok("".into());
    }
    let packages = Packages::new(machine, params)?;
    packages.refresh_if_asked(refreshes_by_default(machine)?)?;
    let newer = packages.newer_versions(&borrowed(&names))?;
    Ok(per_name(&names, |name| {
        newer.get(name).cloned().unwrap_or_default().into()
    }))
}

fn upgrade_available(machine: &Machine, params: &Params) -> Result<Value> {
    if params.rest.len() != 1 {
        bail!("pkg.upgrade_available takes the name of one package");
    }
    Ok(latest_version(machine, params)?.is_true().into())
}

fn list_repo_pkgs(machine: &Machine, params: &Params) -> Result<Value> {
    let names = given_names(params)?;
    if names.is_empty() {
        bail!("pkg.list_repo_pkgs needs the names of the packages");
    }
    let packages = Packages::new(machine, params)?;
    packages.refresh_if_asked(false)?;
    let available = packages
        .manager
        .available(&borrowed(&names), &packages.options)?;
    Ok(Map::from_iter(
        available
            .iter()
            .map(|(name, versions)| (name, Value::from_iter(versions.iter().rev()))),
    )
    .into())
}

fn list_upgrades(machine: &Machine, params: &Params) -> Result<Value> {
    let mut packages = Packages::new(machine, params)?;
    packages.options.dist_upgrade = params.flag("dist_upgrade", true);
    packages.refresh_if_asked(refreshes_by_default(machine)?)?;
    Ok(Map::from_iter(packages.manager.upgrades(&packages.options)?.pending).into())
}

fn refresh_db(machine: &Machine, params: &Params) -> Result<Value> {
    Packages::new(machine, params)?.refresh()?;
    Ok(true.into())
}

fn install(machine: &Machine, params: &Params) -> Result<Value> {
    let packages = Packages::new(machine, params)?;
    let wanted = packages.wanted(params.text("name")?.as_deref())?;
    packages.refresh_if_asked(false)?;
    let directory = tempfile::tempdir()?;
    let mut targets = packages.resolve(&Vec::from_iter(
        wanted.iter().filter(|package| package.source.is_none()),
    ))?;
    for package in &wanted {
        if let Some(source) = &package.source {
            targets.push(packages.fetch(package, source, &directory)?);
        }
    }
    packages.install(targets)?.into_value()
}

fn remove(machine: &Machine, params: &Params, purge: bool) -> Result<Value> {
    let packages = Packages::new(machine, params)?;
    let mut wanted = Vec::new();
    for package in packages.wanted(params.text("name")?.as_deref())? {
        if !package.name.contains('*') {
            wanted.push(package);
            continue;
        }
        for name in packages
            .manager
            .installed()?
            .into_keys()
            .filter(|name| glob::matches(&package.name, name))
        {
            let mut matched = package.clone();
            matched.name = name;
            wanted.push(matched);
        }
    }
    packages
        .remove(&packages.removable(&wanted, purge)?, purge)?
        .into_value()
}

fn autoremove(machine: &Machine, params: &Params) -> Result<Value> {
    let packages = Packages::new(machine, params)?;
    let mut unneeded = packages.manager.unneeded()?;
    unneeded.sort();
    if params.flag("list_only", false) {
        return Ok(unneeded.into());
    }
    let targets = Vec::from_iter(unneeded.into_iter().map(|name| Target {
        name,
        version: None,
        file: None,
    }));
    let changes = packages
        .remove(&targets, params.flag("purge", false))?
        .into_value()?;
    // Unlike `pkg.purge`, this returns the plain list of changes on apt too.
    let is_nested = params.flag("purge", false) && Family::of(machine)? == Family::Debian;
    Ok(changes
        .get("installed")
        .filter(|_| is_nested)
        .cloned()
        .unwrap_or(changes))
}

fn upgrade(machine: &Machine, params: &Params) -> Result<Value> {
    let packages = Packages::new(machine, params)?;
    let only = packages.wanted(params.text("name")?.as_deref())?;
    machine.report_progress(0.0);
    packages.refresh_if_asked(refreshes_by_default(machine)?)?;
    packages.upgrade(&names(&only))?.into_value()
}

/// Holds or releases one package. Returns the comment, and the changes if there are any.
pub fn set_held(
    machine: &Machine,
    packages: &Packages,
    name: &str,
    hold: bool,
) -> Result<(String, Map)> {
    let is_debian = Family::of(machine)? == Family::Debian;
    if packages.manager.held()?.contains(name) == hold {
        let state = match (hold, is_debian) {
            (true, _) => "already set to be held",
            (false, true) => "already set not to be held",
            (false, false) => "not being held",
        };
        return Ok((format!("Package {name} is {state}."), Map::new()));
    }
    packages.manager.set_held(name, hold)?;
    if packages.manager.held()?.contains(name) != hold {
        bail!(
            "Package {name} was unable to be {}.",
            if hold { "held" } else { "unheld" }
        );
    }
    let free = if is_debian { "install" } else { "" };
    let (state, old, new) = match (hold, is_debian) {
        (true, _) => ("now being held", free, "hold"),
        (false, true) => ("no longer being held", "hold", free),
        (false, false) => ("no longer held", "hold", free),
    };
    Ok((
        format!("Package {name} is {state}."),
        map! { "old" => old, "new" => new },
    ))
}

/// One package's entry in what `pkg.hold` returns, which `pkg.held` shows as its changes.
pub fn hold_report(name: &str, (comment, changes): (String, Map)) -> Map {
    map! { "name" => name, "changes" => changes, "result" => true, "comment" => comment }
}

fn hold(machine: &Machine, params: &Params, hold: bool) -> Result<Value> {
    let packages = Packages::new(machine, params)?;
    let wanted = packages.wanted(params.text("name")?.as_deref())?;
    if wanted.is_empty() {
        bail!("One of name, pkgs, or sources must be specified.");
    }
    let report = |name| {
        Ok((
            name,
            hold_report(name, set_held(machine, &packages, name, hold)?),
        ))
    };
    names(&wanted)
        .into_iter()
        .map(report)
        .collect::<Result<Map>>()
        .map(Value::from)
}

fn list_holds(machine: &Machine, params: &Params) -> Result<Value> {
    Ok(Packages::new(machine, params)?
        .manager
        .held()?
        .into_iter()
        .collect())
}
