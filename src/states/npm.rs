//! `npm.*`.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::data::Map;
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::system::npm::{NodePackages, Npm, name_of};
use crate::system::packages::NamedValues;
use crate::{arguments, map, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "npm.installed", "Installs Node.js packages, globally or in `dir`.", NpmInstalled, installed),
    state!(Host, "npm.removed", "Removes a Node.js package.", NpmRemoved, removed),
    state!(Host, "npm.bootstrap", "Installs what a directory's `package.json` asks for.", Bootstrap, bootstrap),
    state!(Host, "npm.cache_cleaned", "Removes a package from npm's cache; with an empty name, all.", CacheCleaned, cache_cleaned),
];

arguments! {
    struct NpmInstalled {
        pkgs: Option<Vec<String>>,
        dir: Option<String>,
        user: Option<String>,
        force_reinstall: bool = false,
        registry: Option<String>,
        env: Option<NamedValues>,
    }
}

arguments! {
    struct NpmRemoved {
        dir: Option<String>,
        user: Option<String>,
    }
}

arguments! {
    struct Bootstrap {
        user: Option<String>,
    }
    ignored ["silent"] "npm's output is shown only when it fails";
}

arguments! {
    struct CacheCleaned {
        user: Option<String>,
        force: bool = false,
    }
}

fn installed(machine: &Machine, call: &StateCall, arguments: NpmInstalled) -> Result<Outcome> {
    let npm = Npm {
        directory: arguments.dir.as_deref(),
        user: arguments.user.as_deref(),
        env: arguments.env.as_ref(),
    };
    // Beside an empty list the name is only the state's ID, and anybody can publish under that.
    let specs = (arguments.pkgs.clone()).unwrap_or_else(|| vec![call.name.trim().to_owned()]);
    if specs.is_empty() {
        return Ok(Outcome::unchanged("No packages to install provided"));
    }
    // In a dry run, an earlier state may be about to bring npm.
    let before = npm.installed().or_else(|error| match machine.permit() {
        None => Ok(NodePackages::new()),
        Some(_) => Err(error.context(format!("Error looking up '{}'", call.name))),
    })?;
    let mut due = Vec::new();
    for spec in &specs {
        if arguments.force_reinstall || !npm.is_met(spec, &before)? {
            due.push(spec.clone());
        }
    }
    let satisfied = Outcome::unchanged(format!("Package(s) '{}' satisfied", specs.join(", ")));
    let (listed, changes) = (
        due.join(", "),
        map! { "old" => Vec::<String>::new(), "new" => due.clone() },
    );
    if due.is_empty() {
        return Ok(satisfied);
    }
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(
            format!("NPM package(s) '{listed}' are set to be installed"),
            changes,
        ));
    };
    let installing = npm.install(permit, &due, arguments.registry.as_deref());
    installing.with_context(|| format!("Error installing '{listed}'"))?;
    let after = npm.installed()?;
    for name in due.iter().filter_map(|spec| name_of(spec)) {
        ensure!(
            after.contains_key(name),
            "npm succeeded, and does not list '{name}'"
        );
    }
    // Only npm can tell what a tag, a path or a URL stands for.
    Ok(match after == before && !arguments.force_reinstall {
        true => satisfied,
        false => Outcome::changed(
            format!("Package(s) '{listed}' successfully installed"),
            changes,
        ),
    })
}

fn removed(machine: &Machine, call: &StateCall, arguments: NpmRemoved) -> Result<Outcome> {
    let npm = Npm {
        directory: arguments.dir.as_deref(),
        user: arguments.user.as_deref(),
        env: None,
    };
    let spec = call.name.trim();
    let failure = || format!("Error uninstalling '{spec}'");
    let name = name_of(spec).with_context(|| format!("'{spec}' is not the name of a package"))?;
    if !npm.is_met(spec, &npm.installed().with_context(failure)?)? {
        return Ok(Outcome::unchanged(format!(
            "Package '{spec}' is not installed"
        )));
    }
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(
            format!("Package '{spec}' is set to be removed"),
            Map::new(),
        ));
    };
    npm.uninstall(permit, name).with_context(failure)?;
    ensure!(
        !npm.installed()?.contains_key(name),
        "Package '{spec}' stays, since another needs it"
    );
    Ok(Outcome::changed(
        format!("Package '{spec}' was successfully removed"),
        map! { spec => "Removed" },
    ))
}

fn bootstrap(machine: &Machine, call: &StateCall, arguments: Bootstrap) -> Result<Outcome> {
    let name = &call.name;
    let npm = Npm {
        directory: Some(name),
        user: arguments.user.as_deref(),
        env: None,
    };
    let has_manifest = Path::new(name).join("package.json").is_file();
    if has_manifest && npm.is_complete()? {
        return Ok(Outcome::unchanged("Directory is already bootstrapped"));
    }
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(
            format!("{name} is set to be bootstrapped"),
            Map::new(),
        ));
    };
    ensure!(
        has_manifest,
        "Error Bootstrapping '{name}': it has no package.json"
    );
    let before = npm.installed()?;
    npm.install(permit, &[], None)
        .with_context(|| format!("Error Bootstrapping '{name}'"))?;
    Ok(match npm.is_complete()? || npm.installed()? != before {
        true => Outcome::changed(
            "Directory was successfully bootstrapped",
            map! { name => "Bootstrapped" },
        ),
        false => Outcome::unchanged("Directory is already bootstrapped").with_warning(format!(
            "'npm list' finds fault with {name}, which 'npm install' does not mend"
        )),
    })
}

fn cache_cleaned(machine: &Machine, call: &StateCall, arguments: CacheCleaned) -> Result<Outcome> {
    let npm = Npm {
        directory: None,
        user: arguments.user.as_deref(),
        env: None,
    };
    let spec = Some(call.name.trim()).filter(|name| !matches!(*name, "" | "None"));
    let what = spec.unwrap_or("packages");
    ensure!(
        spec.is_some() || arguments.force,
        "npm empties its whole cache only with 'force: True'"
    );
    let cached = || {
        npm.cached(spec)
            .with_context(|| format!("Error looking up cached {what}"))
    };
    let keys = cached()?;
    if keys.is_empty() {
        return Ok(Outcome::unchanged(match spec {
            Some(name) => format!("Package {name} is not in the cache"),
            None => "The cache is empty".to_owned(),
        }));
    }
    let changes = map! { spec.unwrap_or("cache") => "Removed" };
    let Some(permit) = machine.permit() else {
        return Ok(Outcome::would_change(
            format!("Cached {what} set to be removed"),
            changes,
        ));
    };
    let failure = || format!("Error cleaning cached {what}");
    npm.clean_cache(permit, spec.map_or(&[], |_| &keys))
        .with_context(failure)?;
    ensure!(cached()?.is_empty(), "{}: npm still lists some", failure());
    Ok(Outcome::changed(
        format!("Cached {what} successfully removed"),
        changes,
    ))
}
