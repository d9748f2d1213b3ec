//! `pkg.*`: installing, removing and upgrading packages.

use anyhow::{Result, bail};

use crate::data::arguments::Rest;
use crate::data::{Map, Value};
use crate::engine::{Function, Machine};
use crate::system::packages::{
    Family, Installing, Intent, ManagerOptions, NamedValues, Naming, PackageInventory,
    PackageTarget, Packages, RemovalOptions, UpgradeOptions, Versioning, check_name, hold_report,
    joined, names,
};
use crate::system::source::FileSource;
use crate::system::{Permit, glob};
use crate::{arguments, function};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "pkg.list_pkgs", "The installed packages and their versions.", (versions_as_list: bool = false, removed: bool = false), |machine| {
        plainly(machine, |packages| list_pkgs(packages, versions_as_list, removed))
    }),
    function!(Host, "pkg.version", "The installed version of each package, or nothing.", (names: Rest, versions_as_list: bool = false), |machine| {
        plainly(machine, |packages| version(packages, &given(&names)?, versions_as_list))
    }),
    function!(Host, "pkg.version_cmp", "Compares two versions: -1, 0 or 1.", (pkg1: String, pkg2: String, ignore_epoch: bool = false), |machine| {
        let scheme = plainly(machine, |packages| Ok(packages.manager.scheme()))?;
        let order = if ignore_epoch { scheme.compare_without_epoch(&pkg1, &pkg2) } else { scheme.compare(&pkg1, &pkg2) };
        Ok((order as i64).into())
    }),
    function!(Host, "pkg.latest_version", "The version that each package would be installed or upgraded to.", (query: PackageQuery), |machine| latest_version(machine, query)),
    function!(Host, "pkg.available_version", "The same as `pkg.latest_version`.", (query: PackageQuery), |machine| latest_version(machine, query)),
    function!(Host, "pkg.upgrade_available", "Whether a newer version can be had.", (query: PackageQuery), |machine| match query.names.0.len() {
        1 => Ok(latest_version(machine, query)?.is_true().into()),
        _ => bail!("pkg.upgrade_available takes the name of one package"),
    }),
    function!(Host, "pkg.list_repo_pkgs", "Every version of each package in the repositories, newest first.", (query: PackageQuery), |machine| list_repo_pkgs(machine, query)),
    function!(Host, "pkg.list_upgrades", "The upgrades that can be had.", (_refresh: Option<bool>, upgrade: UpgradeOptions, options: ManagerOptions), |machine| {
        let upgrade = UpgradeOptions { dist_upgrade: upgrade.dist_upgrade.or(Some(true)), ..upgrade };
        machine.with_packages(options, |packages| {
            refresh_by_default(packages)?;
            Ok(Map::from_iter(packages.manager.upgrades(&packages.options, &upgrade)?.pending).into())
        })
    }),
    function!(Changing, "pkg.refresh_db", "Fetches the package lists; an unreachable repository is an error.", (_cache_valid_time: Option<u64>, _failhard: Option<bool>, options: ManagerOptions), |machine, _| {
        machine.with_packages(options, Packages::refresh).map(|()| true.into())
    }),
    function!(Changing, "pkg.install", "Installs packages and returns what changed.", (arguments: PackageInstall), |machine, permit| install(machine, permit, arguments)).reading_sources(),
    function!(Changing, "pkg.remove", "Removes packages and returns what changed.", (arguments: Remove), |machine, permit| remove(machine, permit, arguments, false)),
    function!(Changing, "pkg.purge", "Removes packages with their configuration.", (arguments: Remove), |machine, permit| remove(machine, permit, arguments, true)),
    function!(Host, "pkg.autoremove", "Removes dependencies that nothing needs any more.", (list_only: bool = false, purge: bool = false), |machine| {
        plainly(machine, |packages| autoremove(machine, packages, list_only, purge))
    }),
    function!(Changing, "pkg.upgrade", "Refreshes, upgrades every package and returns what changed.", (arguments: Upgrade), |machine, permit| upgrade(machine, permit, arguments)),
    function!(Changing, "pkg.hold", "Keeps packages at their version.", (arguments: Hold), |machine, permit| hold(machine, permit, &arguments, true)),
    function!(Changing, "pkg.unhold", "Lets held packages be upgraded again.", (arguments: Hold), |machine, permit| hold(machine, permit, &arguments, false)),
    function!(Host, "pkg.list_holds", "The names of the held packages.", (), |machine| {
        plainly(machine, |packages| Ok(packages.manager.held()?.into_iter().collect()))
    }),
];

arguments! {
    struct PackageQuery {
        names: Rest,
        options: ManagerOptions,
    }
}

arguments! {
    struct PackageInstall {
        name: Option<String>,
        // These keep Salt's positions. The groups below read them.
        _refresh: Option<bool>,
        _fromrepo: Option<String>,
        _skip_verify: Option<bool>,
        _pkgs: Option<Value>,
        sources: Option<NamedValues>,
        versioning: Versioning,
        installing: Installing,
        naming: Naming,
        options: ManagerOptions,
        _saltenv: Option<String>,
    }
}

arguments! {
    struct Remove {
        name: Option<String>,
        _pkgs: Option<Value>,
        versioning: Versioning,
        naming: Naming,
        options: RemovalOptions,
    }
}

arguments! {
    struct Upgrade {
        _refresh: Option<bool>,
        _dist_upgrade: Option<bool>,
        name: Option<String>,
        naming: Naming,
        upgrade: UpgradeOptions,
        options: ManagerOptions,
    }
}

arguments! {
    struct Hold {
        name: Option<String>,
        _pkgs: Option<Value>,
        sources: Option<NamedValues>,
        naming: Naming,
    }
}

fn plainly<T>(machine: &Machine, work: impl FnOnce(&Packages) -> Result<T>) -> Result<T> {
    machine.with_packages(ManagerOptions::default(), work)
}

/// On Arch, refreshing without upgrading invites a partial upgrade, so there it must be asked for.
fn refresh_by_default(packages: &Packages) -> Result<()> {
    packages.refresh_if_asked(packages.family != Family::Arch)
}

fn versions_value(inventory: &PackageInventory, name: &str, as_list: bool) -> Value {
    match as_list {
        true => inventory.get(name).into_iter().flatten().collect(),
        false => joined(inventory, name).into(),
    }
}

fn list_pkgs(packages: &Packages, as_list: bool, removed: bool) -> Result<Value> {
    let inventory = match removed {
        true => packages.manager.leftovers()?.unwrap_or_default(),
        false => packages.manager.installed()?,
    };
    let names = inventory.keys();
    Ok(Map::from_iter(names.map(|name| (name, versions_value(&inventory, name, as_list)))).into())
}

fn given(names: &Rest) -> Result<Vec<String>> {
    let names = names.0.iter().map(Value::to_string);
    names.map(|name| check_name(&name).map(|()| name)).collect()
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

fn version(packages: &Packages, names: &[String], as_list: bool) -> Result<Value> {
    if !names.iter().any(|name| name.contains('*')) {
        let installed = packages.manager.installed_among(&borrowed(names))?;
        return Ok(per_name(names, |name| {
            versions_value(&installed, name, as_list)
        }));
    }
    let installed = packages.manager.installed()?;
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
        Map::from_iter(matching.map(|name| (name, versions_value(&installed, name, as_list))))
            .into(),
    )
}

fn latest_version(machine: &Machine, query: PackageQuery) -> Result<Value> {
    let names = given(&query.names)?;
    if names.is_empty() {
        return Ok("".into());
    }
    machine.with_packages(query.options, |packages| {
        refresh_by_default(packages)?;
        let newer = packages.newer_versions(&borrowed(&names))?;
        Ok(per_name(&names, |name| {
            newer.get(name).cloned().unwrap_or_default().into()
        }))
    })
}

fn list_repo_pkgs(machine: &Machine, query: PackageQuery) -> Result<Value> {
    let names = given(&query.names)?;
    if names.is_empty() {
        bail!("pkg.list_repo_pkgs needs the names of the packages");
    }
    machine.with_packages(query.options, |packages| {
        packages.refresh_if_asked(false)?;
        let available = packages
            .manager
            .available(&borrowed(&names), &packages.options)?;
        let newest_first = available
            .iter()
            .map(|(name, all)| (name, Value::from_iter(all.iter().rev())));
        Ok(Map::from_iter(newest_first).into())
    })
}

fn install(machine: &Machine, permit: Permit, arguments: PackageInstall) -> Result<Value> {
    let PackageInstall {
        name,
        sources,
        versioning,
        installing,
        naming,
        options,
        ..
    } = arguments;
    machine.with_packages(options, |packages| {
        let wanted =
            packages.wanted_or_files(name.as_deref(), &naming, &versioning, sources.as_ref())?;
        packages.refresh_if_asked(false)?;
        let (mut targets, mut downloads) = (Vec::new(), Vec::new());
        for package in &wanted {
            if let Some(source) = &package.source {
                targets.push(packages.fetch(
                    package,
                    &FileSource::new(machine, source)?,
                    &mut downloads,
                )?);
            }
        }
        if targets.is_empty() {
            targets = packages.resolve(&Vec::from_iter(&packages.to_install(&wanted)?))?;
        }
        packages.install(permit, &targets, installing)?.into_value()
    })
}

fn remove(machine: &Machine, permit: Permit, arguments: Remove, purge: bool) -> Result<Value> {
    machine.with_packages(arguments.options.into(), |packages| {
        let wanted = packages.wanted(
            arguments.name.as_deref(),
            &arguments.naming,
            &arguments.versioning,
        )?;
        let targets = packages.removable(&packages.to_remove(&wanted, purge)?, purge)?;
        packages.remove(permit, &targets, purge)?.into_value()
    })
}

fn autoremove(
    machine: &Machine,
    packages: &Packages,
    list_only: bool,
    purge: bool,
) -> Result<Value> {
    let unneeded = || {
        let mut names = packages.manager.unneeded()?;
        names.sort();
        anyhow::Ok(names)
    };
    if list_only {
        return Ok(unneeded()?.into());
    }
    let Some(permit) = machine.permit() else {
        return Ok(machine.hold("pkg.autoremove"));
    };
    let targets = Vec::from_iter(unneeded()?.iter().map(|name| PackageTarget::named(name)));
    let changes = packages.remove(permit, &targets, purge)?.into_value()?;
    // Unlike `pkg.purge`, this returns the plain list of changes on apt too.
    let is_nested = purge && packages.family == Family::Debian;
    let nested = changes.get("installed").filter(|_| is_nested).cloned();
    Ok(nested.unwrap_or(changes))
}

fn upgrade(machine: &Machine, permit: Permit, arguments: Upgrade) -> Result<Value> {
    machine.with_packages(arguments.options, |packages| {
        let only = packages.wanted(
            arguments.name.as_deref(),
            &arguments.naming,
            &Versioning::default(),
        )?;
        let progress = |percent| machine.report_progress(percent);
        progress(0.0);
        refresh_by_default(packages)?;
        let only = packages.among_installed(&only)?;
        let (transaction, _) =
            packages.upgrade(permit, &names(&only), &arguments.upgrade, &progress)?;
        transaction.into_value()
    })
}

fn hold(machine: &Machine, permit: Permit, arguments: &Hold, hold: bool) -> Result<Value> {
    let Hold {
        name,
        sources,
        naming,
        ..
    } = arguments;
    plainly(machine, |packages| {
        let wanted = packages.wanted_or_files(
            name.as_deref(),
            naming,
            &Versioning::default(),
            sources.as_ref(),
        )?;
        if wanted.is_empty() {
            bail!("One of name, pkgs, or sources must be specified.");
        }
        let wanted = match hold {
            true => packages.among_installed(&wanted)?,
            false => packages.among(&wanted, || packages.manager.held(), Intent::Keep)?,
        };
        let report = |name| {
            Ok((
                name,
                hold_report(name, packages.set_held(permit, name, hold)?),
            ))
        };
        names(&wanted)
            .into_iter()
            .map(report)
            .collect::<Result<Map>>()
            .map(Value::from)
    })
}
