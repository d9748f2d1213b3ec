//! `pip.*` and `virtualenv.create`, and the way to run pip that the states share.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use tempfile::TempDir;

use super::file::source::Source;
use super::user::list;
use crate::data::{Map, Value};
use crate::engine::{Function, Machine, Params};
use crate::map;
use crate::system::process::{Finished, Program, which};
use crate::system::{accounts, config_file};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::host("pip.install", INSTALL, "Installs Python packages and returns pip's output.", |machine, params| {
        let request = Request::new(machine, params, &requirements(params, "pkgs")?)?;
        Ok(report(machine, Pip::new(params)?.run("install", &request.arguments)?))
    }),
    Function::host("pip.uninstall", "pkgs, bin_env=, user=, cwd=", "Removes Python packages.", |machine, params| {
        Ok(report(machine, Pip::new(params)?.uninstall(&list(params, "pkgs")?)?))
    }),
    Function::host("pip.list", "prefix=, bin_env=, user=, cwd=, env_vars=", "The installed Python packages and their versions.", |_, params| {
        let prefix = normalize(&params.text("prefix")?.unwrap_or_default());
        let packages = Pip::new(params)?.installed()?.into_iter().filter(|(key, _)| key.starts_with(&prefix));
        Ok(Map::from_iter(packages.map(|(_, package)| (package.name, package.version))).into())
    }),
    Function::host("pip.freeze", "bin_env=, user=, cwd=, env_vars=", "The installed Python packages as requirements.", |_, params| {
        Ok(Pip::new(params)?.0.args(["freeze", "--all"]).output(crate::system::Permit::unconverted())?.lines().collect())
    }),
    Function::host("pip.version", "bin_env=, cwd=, user=", "The version of pip.", |_, params| {
        Ok(Pip::new(params)?.0.arg("--version").output(crate::system::Permit::unconverted())?.split(' ').nth(1).into())
    }),
    Function::host("virtualenv.create", "path, venv_bin=, system_site_packages=, clear=, python=, prompt=, user=", "Creates a Python environment.", |machine, params| {
        Ok(report(machine, create_environment(&params.required_text("path")?, params)?))
    }),
];

const INSTALL: &str = "pkgs=, requirements=, bin_env=, editable=, user=, cwd=, env_vars=, index_url=, extra_index_url=, \
    find_links=, no_index=, trusted_host=, cert=, proxy=, timeout=, log=, cache_dir=, no_cache_dir=, no_binary=, no_deps=, \
    pre_releases=, exists_action=, upgrade=, force_reinstall=, ignore_installed=, extra_args=, saltenv=";

/// Arguments that become the option of the same name, with dashes.
const VALUE_OPTIONS: &[&str] = &[
    "index_url",
    "extra_index_url",
    "find_links",
    "trusted_host",
    "cert",
    "proxy",
    "timeout",
    "log",
    "cache_dir",
    "no_binary",
    "exists_action",
    "editable",
];
const SWITCHES: &[&str] = &[
    "no_index",
    "no_cache_dir",
    "no_deps",
    "upgrade",
    "force_reinstall",
    "ignore_installed",
];

fn report(machine: &Machine, finished: Finished) -> Value {
    machine.set_retcode(finished.retcode);
    map! { "pid" => finished.pid, "retcode" => finished.retcode, "stdout" => finished.stdout.trim_end(), "stderr" => finished.stderr.trim_end() }.into()
}

/// A list of requirements. In a single text commas part them, and `;` stands for a comma, as in Salt.
pub fn requirements(params: &Params, argument: &str) -> Result<Vec<String>> {
    match params.get(argument) {
        Some(Value::Str(_)) => Ok(list(params, argument)?
            .iter()
            .map(|text| text.trim().replace(';', ","))
            .collect()),
        _ => params.texts(argument),
    }
}

/// The form in which two spellings of a name are equal.
pub fn normalize(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

#[derive(Debug, Deserialize, PartialEq)]
pub struct Package {
    pub name: String,
    pub version: String,
}

/// The arguments of `pip install`, and the requirements files that were fetched for it.
pub struct Request {
    pub arguments: Vec<String>,
    _fetched: TempDir,
}

impl Request {
    pub fn new(machine: &Machine, params: &Params, packages: &[String]) -> Result<Self> {
        let option = |argument: &str| format!("--{}", argument.replace('_', "-"));
        let mut arguments = Vec::from_iter(
            SWITCHES
                .iter()
                .filter(|switch| params.flag(switch, false))
                .map(|switch| option(switch)),
        );
        arguments.extend(
            params
                .flag("pre_releases", false)
                .then(|| "--pre".to_owned()),
        );
        for argument in VALUE_OPTIONS {
            arguments.extend(
                list(params, argument)?
                    .iter()
                    .map(|value| format!("{}={}", option(argument), value.trim())),
            );
        }
        for extra in params.list("extra_args") {
            match extra {
                Value::Map(options) => arguments.extend(
                    options
                        .iter()
                        .flat_map(<[&Value; 2]>::from)
                        .map(Value::to_string),
                ),
                word => arguments.push(word.to_string()),
            }
        }
        let fetched = tempfile::tempdir()?;
        for (index, mut file) in list(params, "requirements")?.into_iter().enumerate() {
            if file.starts_with("salt://") {
                let copy = fetched.path().join(format!("requirements-{index}.txt"));
                config_file::write(
                    crate::system::Permit::unconverted(),
                    &copy,
                    &Source::new(machine, params, &file)?.read(None)?,
                )?;
                file = copy.to_string_lossy().into_owned();
            }
            arguments.push(format!("--requirement={file}"));
        }
        // Only now, so that the user cannot plant a link where root is about to write.
        if let Some(name) = params.text("user")? {
            let user =
                accounts::user(&name)?.with_context(|| format!("User {name} does not exist"))?;
            std::os::unix::fs::chown(fetched.path(), Some(user.uid), None)?;
        }
        arguments.push("--".to_owned());
        arguments.extend_from_slice(packages);
        Ok(Self {
            arguments,
            _fetched: fetched,
        })
    }
}

pub struct Pip(Program);

impl Pip {
    /// `bin_env` is an environment, an interpreter or a pip; without it, the machine's `python3`.
    pub fn new(params: &Params) -> Result<Self> {
        let given = params
            .text("bin_env")?
            .or(params.text("pip_bin")?)
            .unwrap_or("python3".to_owned());
        let path = Path::new(&given);
        let mut pip = match path
            .file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with("python"))
        {
            _ if path.is_absolute() && path.is_dir() => {
                Program::new(path.join("bin/python")).args(["-m", "pip"])
            }
            true => Program::new(path).args(["-m", "pip"]),
            false => Program::new(path),
        };
        for (name, value) in params.map("env_vars")?.into_iter().flatten() {
            pip = pip.env(name.to_string(), value.to_string());
        }
        let pip = pip
            .user(params.text("user")?.as_deref())
            .cwd(params.text("cwd")?.unwrap_or("/".to_owned()));
        // `-m` would otherwise prefer a `pip` in the working directory.
        Ok(Self(
            pip.env("PYTHONSAFEPATH", "1")
                .env("PIP_DISABLE_PIP_VERSION_CHECK", "1")
                .env("PIP_NO_INPUT", "1"),
        ))
    }

    fn run(&self, verb: &str, arguments: &[String]) -> Result<Finished> {
        self.0
            .clone()
            .arg(verb)
            .args(arguments)
            .run(crate::system::Permit::unconverted())
    }

    /// By normalized name.
    pub fn installed(&self) -> Result<BTreeMap<String, Package>> {
        let listing = self
            .0
            .clone()
            .args(["list", "--format=json"])
            .output(crate::system::Permit::unconverted())?;
        let packages: Vec<Package> =
            serde_json::from_str(&listing).context("cannot read pip's list of packages")?;
        Ok(packages
            .into_iter()
            .map(|package| (normalize(&package.name), package))
            .collect())
    }

    /// Lets pip judge versions by its own rules. It asks an index only if `upgrades` count.
    pub fn is_satisfied(&self, request: &Request, upgrades: bool) -> Result<bool> {
        let dry_run = self
            .0
            .clone()
            .args(["install", "--dry-run", "--no-cache-dir"])
            .args((!upgrades).then_some("--no-index"));
        let finished = dry_run
            .args(&request.arguments)
            .run(crate::system::Permit::unconverted())?;
        Ok(finished.retcode == 0 && !finished.stdout.contains("Would install"))
    }

    pub fn install(&self, request: &Request) -> Result<()> {
        succeeded(self.run("install", &request.arguments)?)
    }

    pub fn uninstall(&self, names: &[String]) -> Result<Finished> {
        self.0
            .clone()
            .args(["uninstall", "--yes", "--"])
            .args(names)
            .run(crate::system::Permit::unconverted())
    }
}

/// The error leaves out the command, whose index URL may hold a password.
pub fn succeeded(finished: Finished) -> Result<()> {
    if finished.retcode != 0 {
        bail!(
            "{}",
            format!("{}{}", finished.stdout, finished.stderr).trim()
        );
    }
    Ok(())
}

/// With `virtualenv` where the machine has it, as Salt does, and else with Python's own `venv`.
pub fn create_environment(path: &str, params: &Params) -> Result<Finished> {
    let python = params.text("python")?;
    let default = if which("virtualenv").is_some() {
        "virtualenv"
    } else {
        "venv"
    };
    let creator = match params.text("venv_bin")?.as_deref().unwrap_or(default) {
        "venv" => Program::new(python.as_deref().unwrap_or("python3")).args(["-m", "venv"]),
        program
            if program
                .rsplit('/')
                .next()
                .is_some_and(|name| name.starts_with("python")) =>
        {
            Program::new(program).args(["-m", "venv"])
        }
        program => Program::new(program).args(python.map(|python| format!("--python={python}"))),
    };
    creator
        .user(params.text("user")?.as_deref())
        .cwd("/")
        .args(
            params
                .flag("system_site_packages", false)
                .then_some("--system-site-packages"),
        )
        .args(params.flag("clear", false).then_some("--clear"))
        .args(
            params
                .text("prompt")?
                .map(|prompt| format!("--prompt={prompt}")),
        )
        .args(["--", path])
        .run(crate::system::Permit::unconverted())
}
