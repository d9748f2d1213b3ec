//! `pip.installed`, `pip.removed` and `virtualenv.managed`.

use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::data::arguments::CommaList;
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::system::Purpose;
use crate::system::pip::{
    GONE_FROM_PIP, Pip, PipIndex, PipLocation, PipOptions, PipRequest, PipRequirements,
    PythonPackage, PythonPackages, RequirementFiles, VirtualenvOptions, name_of, normalize,
    succeeded,
};
use crate::system::process::Program;
use crate::system::source::FileSource;
use crate::{arguments, map, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "pip.installed", "Installs Python packages.", PipInstalled, installed),
    state!(Host, "pip.removed", "Removes Python packages.", PipRemoved, removed),
    state!(Host, "virtualenv.managed", "Creates a Python environment and installs packages in it.", ManagedVirtualenv, environment),
];

arguments! {
    struct PipInstalled {
        pkgs: Option<Vec<String>>,
        requirements: CommaList = [],
        location: PipLocation,
        options: PipOptions,
    }
}

arguments! {
    struct PipRemoved {
        requirements: CommaList = [],
        log: Option<String>,
        location: PipLocation,
    }
    ignored ["proxy", "timeout"] "removing uses no network";
}

arguments! {
    struct ManagedVirtualenv {
        creating: VirtualenvOptions,
        cwd: Option<String>,
        env_vars: Option<Map>,
        requirements: CommaList = [],
        pip_pkgs: Option<PipRequirements>,
        pip_upgrade: bool = false,
        pip_ignore_installed: bool = false,
        pip_exists_action: Option<String>,
        pip_no_cache_dir: bool = false,
        pip_cache_dir: Option<String>,
        index: PipIndex,
    }
    ignored ["use_vt"] "pip's output is not shown as it comes";
    unsupported ["pip_download", "pip_download_cache"] GONE_FROM_PIP;
}

/// The packages of `listing` that `other` lacks, or has in another version.
fn only_in<'a>(listing: &'a PythonPackages, other: &PythonPackages) -> Vec<&'a PythonPackage> {
    listing
        .iter()
        .filter(|(key, package)| other.get(*key) != Some(package))
        .map(|(_, package)| package)
        .collect()
}

fn pinned(package: &PythonPackage) -> String {
    format!("{}=={}", package.name, package.version)
}

fn installed(machine: &Machine, call: &StateCall, arguments: PipInstalled) -> Result<Outcome> {
    let PipInstalled {
        pkgs,
        requirements,
        location,
        options,
    } = arguments;
    let listed = |list: &CommaList| (!list.0.is_empty()).then(|| list.0.join(","));
    let (from_file, editable) = (listed(&requirements), listed(&options.editable));
    let packages = match pkgs {
        _ if from_file.is_some() || editable.is_some() => Vec::new(),
        // The name is then only the state's ID, and anybody can publish a package under that.
        Some(none) if none.is_empty() => {
            return Ok(Outcome::unchanged("No packages to install provided"));
        }
        listed => listed.unwrap_or_else(|| vec![call.name.trim().to_owned()]),
    };
    let (pip, target) = (Pip::new(&location), options.target.as_deref());
    let files = RequirementFiles::fetch(machine, &requirements.0, &location)?;
    let request = PipRequest {
        packages: &packages,
        files,
        options: &options,
    };
    // In a dry run, an earlier state may be about to bring pip or the environment.
    let before = pip
        .installed(target)
        .or_else(|error| match machine.permit() {
            None => Ok(PythonPackages::new()),
            Some(_) => Err(error),
        });
    let before = before.with_context(|| format!("Error installing '{}'", call.name))?;
    let already = || {
        let lines = packages
            .iter()
            .map(|package| format!("Python package {package} was already installed\n"));
        let ending = if options.upgrade {
            " and up-to-date"
        } else {
            ""
        };
        Outcome::unchanged(match from_file {
            Some(_) => "Requirements were already installed.".to_owned(),
            None => format!(
                "{}All specified packages are already installed{ending}",
                String::from_iter(lines)
            ),
        })
    };
    if !before.is_empty() && pip.is_settled(machine.permit(), &request, &before)? {
        return Ok(already());
    }
    let Some(permit) = machine.permit() else {
        let comment = match (&from_file, &editable, packages.as_slice()) {
            (Some(file), ..) => format!("Requirements file '{file}' will be processed."),
            (_, Some(source), _) => {
                format!("Package will be installed in editable mode from {source}.")
            }
            (.., [only]) => format!("Python package {only} is set to be installed"),
            _ => format!(
                "Python package(s) set to be installed:\n{}",
                packages.join("\n")
            ),
        };
        return Ok(Outcome::would_change(comment, Map::new()));
    };

    let result = pip.install(permit, &request).and_then(succeeded);
    let after = pip.installed(target)?;
    let is_named = |package: &&PythonPackage| {
        packages
            .iter()
            .filter_map(|it| name_of(it))
            .any(|name| normalize(name) == normalize(&package.name))
    };
    let mut new = only_in(&after, &before);
    if options.force_reinstall || options.ignore_installed {
        new.extend(after.values().filter(is_named));
    }
    // Salt leaves out dependencies, unless they are all that there is to tell.
    if new.iter().any(is_named) {
        new.retain(is_named);
    }
    let changes = Map::from_iter(new.iter().map(|package| (pinned(package), "Installed")));
    Ok(match (result, &from_file, &editable) {
        (Err(error), ..) => Outcome::failed(format!(
            "Failed to install packages: {}. Error: {error}",
            packages.join(", ")
        ))
        .with_changes(changes),
        (Ok(()), _, Some(source)) => Outcome::changed(
            format!("Package successfully installed from VCS checkout {source}."),
            map! { "editable" => true },
        ),
        (Ok(()), ..) if changes.is_empty() => already(),
        (Ok(()), Some(file), _) => Outcome::changed(
            format!("Successfully processed requirements file {file}."),
            map! { "requirements" => true },
        ),
        (Ok(()), None, None) => {
            Outcome::changed("All packages were successfully installed", changes)
        }
    })
}

/// The names in files of requirements.
fn names_in(machine: &Machine, files: &[String]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for file in files {
        let text =
            String::from_utf8_lossy(&FileSource::new(machine, file)?.read(None)?).into_owned();
        for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
            if line.starts_with("-r") || line.starts_with("--requirement") {
                bail!("{file} includes another file; list both under 'requirements'");
            }
            let name = name_of(line).filter(|name| !name.starts_with(['#', '-']));
            names.extend(name.map(str::to_owned));
        }
    }
    Ok(names)
}

fn removed(machine: &Machine, call: &StateCall, arguments: PipRemoved) -> Result<Outcome> {
    let (name, pip) = (call.name.trim(), Pip::new(&arguments.location));
    let names = match arguments.requirements.0.as_slice() {
        [] => vec![name_of(name).unwrap_or(name).to_owned()],
        files => names_in(machine, files)?,
    };
    let present = || {
        let installed = pip.installed(None)?;
        let present = names
            .iter()
            .filter(|name| installed.contains_key(&normalize(name)));
        anyhow::Ok(Vec::from_iter(present.cloned()))
    };
    let going = present().with_context(|| format!("Error uninstalling '{name}'"))?;
    if going.is_empty() {
        return Ok(Outcome::unchanged("Package is not installed."));
    }
    let Some(permit) = machine.permit() else {
        let comment = format!("Package {} is set to be removed", going.join(", "));
        return Ok(Outcome::would_change(comment, Map::new()));
    };
    let log = arguments.log.map(|log| format!("--log={log}"));
    let finished = pip.uninstall(permit, &going, log.as_slice())?;
    // pip exits with 0 when it declines to remove a package of the distribution's.
    let staying = present()?;
    let gone = going.iter().filter(|name| !staying.contains(name));
    let changes = Map::from_iter(gone.map(|name| (name, "Removed")));
    Ok(match staying.is_empty() {
        true => Outcome::changed("Package was successfully removed.", changes),
        false => {
            let said = format!("{}{}", finished.stdout, finished.stderr.trim_end());
            Outcome::failed(format!("Could not remove package. {said}")).with_changes(changes)
        }
    })
}

fn environment(
    machine: &Machine,
    call: &StateCall,
    arguments: ManagedVirtualenv,
) -> Result<Outcome> {
    let (name, creating) = (&call.name, &arguments.creating);
    if !name.starts_with('/') {
        bail!("'{name}' is not an absolute path");
    }
    let python = Path::new(name).join("bin/python");
    let clears = python.exists() && creating.clear;
    let mut outcome = Outcome::unchanged(match machine.permit() {
        None => format!("Virtualenv {name} is already created"),
        Some(_) => "virtualenv exists".to_owned(),
    });
    if clears || !python.exists() {
        let Some(permit) = machine.permit() else {
            let verb = if clears { "cleared" } else { "created" };
            return Ok(Outcome::would_change(
                format!("Virtualenv {name} is set to be {verb}"),
                Map::new(),
            ));
        };
        let created = creating.create(permit, name).and_then(succeeded);
        created.context("Failed to create virtualenv")?;
        let version = Program::new(&python)
            .user(creating.user.as_deref())
            .arg("-V");
        let comment = if clears {
            "Cleared existing virtualenv"
        } else {
            "Created new virtualenv"
        };
        outcome = Outcome::changed(
            comment,
            map! { "new" => version.output(Purpose::Look)?.trim() },
        );
    }
    if let Err(error) = fill_environment(machine, name, arguments, &mut outcome) {
        return Ok(Outcome::failed(format!("{}\n{error:#}", outcome.comment))
            .with_changes(outcome.changes));
    }
    Ok(outcome)
}

fn fill_environment(
    machine: &Machine,
    name: &str,
    arguments: ManagedVirtualenv,
    outcome: &mut Outcome,
) -> Result<()> {
    let packages = arguments.pip_pkgs.unwrap_or_default().0;
    if packages.is_empty() && arguments.requirements.0.is_empty() {
        return Ok(());
    }
    let location = PipLocation {
        bin_env: Some(name.to_owned()),
        user: arguments.creating.user,
        cwd: arguments.cwd,
        env_vars: arguments.env_vars,
        pip_bin: None,
    };
    let options = PipOptions {
        index: arguments.index,
        upgrade: arguments.pip_upgrade,
        ignore_installed: arguments.pip_ignore_installed,
        exists_action: arguments.pip_exists_action,
        no_cache_dir: arguments.pip_no_cache_dir,
        cache_dir: arguments.pip_cache_dir,
        ..PipOptions::default()
    };
    let files = RequirementFiles::fetch(machine, &arguments.requirements.0, &location)?;
    let (pip, request) = (
        Pip::new(&location),
        PipRequest {
            packages: &packages,
            files,
            options: &options,
        },
    );
    let before = pip.installed(None)?;
    if pip.is_settled(machine.permit(), &request, &before)? {
        return Ok(());
    }
    let Some(permit) = machine.permit() else {
        let comment = format!("Packages are set to be installed in virtualenv {name}");
        *outcome = Outcome::would_change(comment, Map::new());
        return Ok(());
    };
    let result = pip.install(permit, &request).and_then(succeeded);
    let after = pip.installed(None)?;
    let side = |packages: Vec<&PythonPackage>| {
        if packages.is_empty() {
            Value::from("")
        } else {
            packages.into_iter().map(pinned).collect()
        }
    };
    if after != before {
        outcome.changes.insert("packages", map! { "new" => side(only_in(&after, &before)), "old" => side(only_in(&before, &after)) });
    }
    result
}
