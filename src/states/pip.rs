//! `pip.installed`, `pip.removed` and `virtualenv.managed`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, Params, State, StateCall};
use crate::map;
use crate::modules::pip::{
    Package, Pip, Request, create_environment, normalize, requirements, succeeded,
};
use crate::system::process::Program;

pub const STATES: &[State] = &[
    State::host(
        "pip.installed",
        "Installs Python packages.",
        "pkgs requirements editable bin_env pip_bin user cwd env_vars index_url extra_index_url find_links no_index \
         trusted_host cert proxy timeout log cache_dir no_cache_dir no_binary no_deps pre_releases exists_action upgrade \
         force_reinstall ignore_installed extra_args use_vt",
        installed,
    )
    .unsupported(
        "target source build download download_cache repo mirrors use_wheel no_use_wheel no_install no_download \
         install_options global_options allow_all_external allow_external allow_unverified process_dependency_links",
    ),
    State::host("pip.removed", "Removes a Python package.", "bin_env user cwd use_vt", removed).unsupported("requirements log proxy timeout"),
    State::host(
        "virtualenv.managed",
        "Creates a Python environment and installs packages in it.",
        "venv_bin python system_site_packages clear prompt user cwd requirements pip_pkgs pip_upgrade pip_ignore_installed \
         pip_exists_action pip_no_cache_dir pip_cache_dir index_url extra_index_url pre_releases no_deps no_binary proxy \
         env_vars use_vt",
        environment,
    )
    .unsupported(
        "distribute extra_search_dir never_download symlinks upgrade use_wheel no_use_wheel pip_download pip_download_cache \
         process_dependency_links",
    ),
];

type Listing = BTreeMap<String, Package>;

/// The name at the start of a requirement; a path or a URL has none.
fn name_of(requirement: &str) -> Option<&str> {
    let name = requirement
        .split(['<', '>', '=', '!', '~', '[', ';', '@', ' '])
        .next()?;
    (!name.is_empty() && !name.contains(['/', ':']) && !name.starts_with('.')).then_some(name)
}

/// The packages of `listing` that `other` lacks, or has in another version.
fn only_in<'a>(listing: &'a Listing, other: &Listing) -> Vec<&'a Package> {
    listing
        .iter()
        .filter(|(key, package)| other.get(*key) != Some(package))
        .map(|(_, package)| package)
        .collect()
}

fn pinned(package: &Package) -> String {
    format!("{}=={}", package.name, package.version)
}

/// Whether installing would change nothing. Plain names are settled by the listing alone.
fn is_settled(
    pip: &Pip,
    params: &Params,
    packages: &[String],
    request: &Request,
    present: &Listing,
) -> Result<bool> {
    let forced = params.flag("force_reinstall", false)
        || params.flag("ignore_installed", false)
        || params.get("editable").is_some();
    let is_present = |package: &String| {
        name_of(package).is_some_and(|name| present.contains_key(&normalize(name)))
    };
    if forced || !packages.iter().all(is_present) {
        return Ok(false);
    }
    let upgrades = params.flag("upgrade", false);
    let are_plain = params.get("requirements").is_none()
        && packages
            .iter()
            .all(|package| name_of(package) == Some(package));
    Ok((are_plain && !upgrades) || pip.is_satisfied(request, upgrades)?)
}

fn installed(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let params = &call.params;
    let from_file = params
        .text("requirements")
        .unwrap_or_else(|_| params.get("requirements").map(Value::to_string));
    let editable = params.get("editable");
    let mut packages = params.texts("pkgs")?;
    if from_file.is_some() || editable.is_some() {
        packages.clear();
    } else if packages.is_empty() {
        packages.push(call.name.clone());
    }
    let (pip, request) = (Pip::new(params)?, Request::new(machine, params, &packages)?);
    // In a dry run, an earlier state may be about to bring pip or the environment.
    let before = pip.installed().or_else(|error| {
        if call.test {
            Ok(Listing::new())
        } else {
            Err(error)
        }
    });
    let before = before.with_context(|| format!("Error installing '{}'", call.name))?;
    let already = || {
        let lines = packages
            .iter()
            .map(|package| format!("Python package {package} was already installed\n"));
        let ending = if params.flag("upgrade", false) {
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
    if !before.is_empty() && is_settled(&pip, params, &packages, &request, &before)? {
        return Ok(already());
    }
    if call.test {
        let comment = match (&from_file, editable, packages.as_slice()) {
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
    }

    let result = pip.install(&request);
    let after = pip.installed()?;
    let is_named = |package: &&Package| {
        packages
            .iter()
            .filter_map(|it| name_of(it))
            .any(|name| normalize(name) == normalize(&package.name))
    };
    let mut new = only_in(&after, &before);
    if params.flag("force_reinstall", false) || params.flag("ignore_installed", false) {
        new.extend(after.values().filter(is_named));
    }
    // Salt leaves out dependencies, unless they are all that there is to tell.
    if new.iter().any(is_named) {
        new.retain(is_named);
    }
    let changes = Map::from_iter(new.iter().map(|package| (pinned(package), "Installed")));
    Ok(match (result, &from_file, editable) {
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

fn removed(_: &Machine, call: &StateCall) -> Result<Outcome> {
    let (name, pip) = (&call.name, Pip::new(&call.params)?);
    let is_installed = || anyhow::Ok(pip.installed()?.contains_key(&normalize(name)));
    if !is_installed().with_context(|| format!("Error uninstalling '{name}'"))? {
        return Ok(Outcome::unchanged("Package is not installed."));
    }
    if call.test {
        return Ok(Outcome::would_change(
            format!("Package {name} is set to be removed"),
            Map::new(),
        ));
    }
    let finished = pip.uninstall(std::slice::from_ref(name))?;
    // pip exits with 0 when it declines to remove a package of the distribution's.
    if is_installed()? {
        bail!(
            "Could not remove package. {}{}",
            finished.stdout,
            finished.stderr.trim_end()
        );
    }
    Ok(Outcome::changed(
        "Package was successfully removed.",
        map! { name => "Removed" },
    ))
}

fn environment(machine: &Machine, call: &StateCall) -> Result<Outcome> {
    let name = &call.name;
    if !name.starts_with('/') {
        bail!("'{name}' is not an absolute path");
    }
    let python = Path::new(name).join("bin/python");
    let clears = python.exists() && call.params.flag("clear", false);
    let mut outcome = Outcome::unchanged(if call.test {
        format!("Virtualenv {name} is already created")
    } else {
        "virtualenv exists".to_owned()
    });
    if clears || !python.exists() {
        if call.test {
            let verb = if clears { "cleared" } else { "created" };
            return Ok(Outcome::would_change(
                format!("Virtualenv {name} is set to be {verb}"),
                Map::new(),
            ));
        }
        create_environment(name, &call.params)
            .and_then(succeeded)
            .context("Failed to create virtualenv")?;
        let version = Program::new(&python)
            .user(call.params.text("user")?.as_deref())
            .arg("-V")
            .output(crate::system::Permit::unconverted())?;
        outcome = Outcome::changed(
            if clears {
                "Cleared existing virtualenv"
            } else {
                "Created new virtualenv"
            },
            map! { "new" => version.trim() },
        );
    }
    if let Err(error) = fill_environment(machine, call, &mut outcome) {
        return Ok(Outcome::failed(format!("{}\n{error:#}", outcome.comment))
            .with_changes(outcome.changes));
    }
    Ok(outcome)
}

fn fill_environment(machine: &Machine, call: &StateCall, outcome: &mut Outcome) -> Result<()> {
    // `pip_upgrade` here is `upgrade` there, and so on.
    let arguments = call
        .params
        .named
        .iter()
        .map(|(key, value)| (key.to_string().trim_start_matches("pip_").to_owned(), value));
    let mut params = Params::from(Map::from_iter(arguments));
    params.named.insert("bin_env", &call.name);
    let packages = requirements(&params, "pkgs")?;
    if packages.is_empty() && params.get("requirements").is_none() {
        return Ok(());
    }
    let (pip, request) = (
        Pip::new(&params)?,
        Request::new(machine, &params, &packages)?,
    );
    let before = pip.installed()?;
    if is_settled(&pip, &params, &packages, &request, &before)? {
        return Ok(());
    }
    if call.test {
        *outcome = Outcome::would_change(
            format!(
                "Packages are set to be installed in virtualenv {}",
                call.name
            ),
            Map::new(),
        );
        return Ok(());
    }
    let result = pip.install(&request);
    let after = pip.installed()?;
    let side = |packages: Vec<&Package>| {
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
