//! pip, and the Python environments that it fills.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use tempfile::NamedTempFile;

use super::process::{Finished, Program, which};
use super::source::{FileSource, SourceHost};
use super::{Permit, Purpose, accounts, scratch};
use crate::arguments;
use crate::data::arguments::{CommaList, FromValue, Truthy};
use crate::data::{Map, Value};

pub const GONE_FROM_PIP: &str = "pip no longer has this option";

arguments! {
    /// Which pip, and how it is started.
    #[derive(Clone, Default)]
    pub struct PipLocation {
        bin_env: Option<String>,
        user: Option<String>,
        cwd: Option<String>,
        env_vars: Option<Map>,
        pip_bin: Option<String>,
    }
    ignored ["use_vt"] "pip's output is not shown as it comes";
}

arguments! {
    /// Where packages come from. `virtualenv.managed` spells these as pip's states do.
    #[derive(Clone, Default)]
    pub struct PipIndex {
        index_url: Option<String>,
        extra_index_url: CommaList = [],
        proxy: Truthy<String>,
        pre_releases: bool = false,
        no_deps: bool = false,
        no_binary: CommaList = [],
        no_use_wheel: bool = false,
    }
    ignored ["use_wheel"] "pip prefers wheels by itself";
    unsupported ["process_dependency_links"] GONE_FROM_PIP;
}

arguments! {
    #[derive(Clone, Default)]
    pub struct PipOptions {
        editable: CommaList = [],
        index: PipIndex,
        find_links: CommaList = [],
        no_index: bool = false,
        trusted_host: CommaList = [],
        cert: Option<String>,
        timeout: Option<String>,
        log: Option<String>,
        cache_dir: Option<String>,
        no_cache_dir: bool = false,
        exists_action: Option<String>,
        target: Option<String>,
        source: Option<String>,
        global_options: CommaList = [],
        upgrade: bool = false,
        force_reinstall: bool = false,
        ignore_installed: bool = false,
        extra_args: Vec<Value> = [],
    }
    ignored ["repo"] "Salt does not read it either";
    unsupported [
        "build", "download", "download_cache", "mirrors", "no_install", "no_download", "install_options",
        "allow_all_external", "allow_external", "allow_unverified",
    ] GONE_FROM_PIP;
}

impl PipOptions {
    fn words(&self) -> Vec<String> {
        let index = &self.index;
        let switches = [
            ("--no-index", self.no_index),
            ("--no-cache-dir", self.no_cache_dir),
            ("--no-deps", index.no_deps),
            ("--pre", index.pre_releases),
            ("--no-binary=:all:", index.no_use_wheel),
            ("--upgrade", self.upgrade),
            ("--force-reinstall", self.force_reinstall),
            ("--ignore-installed", self.ignore_installed),
        ];
        let switches = switches.into_iter().filter(|(_, is_on)| *is_on);
        let mut words = Vec::from_iter(switches.map(|(switch, _)| switch.to_owned()));
        for (option, values) in [
            ("index-url", index.index_url.as_slice()),
            ("extra-index-url", &index.extra_index_url.0),
            ("proxy", index.proxy.0.as_slice()),
            ("no-binary", &index.no_binary.0),
            ("find-links", &self.find_links.0),
            ("trusted-host", &self.trusted_host.0),
            ("cert", self.cert.as_slice()),
            ("timeout", self.timeout.as_slice()),
            ("cache-dir", self.cache_dir.as_slice()),
            ("exists-action", self.exists_action.as_slice()),
            ("src", self.source.as_slice()),
            ("global-option", &self.global_options.0),
            ("editable", &self.editable.0),
        ] {
            let values = values
                .iter()
                .map(|value| value.trim())
                .filter(|value| !value.is_empty());
            words.extend(values.map(|value| format!("--{option}={value}")));
        }
        for extra in &self.extra_args {
            match extra {
                Value::Map(options) => words.extend(
                    options
                        .iter()
                        .flat_map(<[&Value; 2]>::from)
                        .map(Value::to_string),
                ),
                word => words.push(word.to_string()),
            }
        }
        words
    }
}

/// In a single text commas part them, and `;` stands for a comma, as in Salt.
#[derive(Clone, Default)]
pub struct PipRequirements(pub Vec<String>);

impl FromValue for PipRequirements {
    const TYPE_NAME: &'static str = "list";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        Ok(Self(match value {
            Value::Str(_) => Vec::from_iter(
                CommaList::from_value(name, value)?
                    .0
                    .iter()
                    .map(|text| text.replace(';', ",")),
            ),
            _ => Vec::from_value(name, value)?,
        }))
    }
}

/// The form in which two spellings of a name are equal.
pub fn normalize(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

/// The name at the start of a requirement; a path or a URL has none.
pub fn name_of(requirement: &str) -> Option<&str> {
    let mut parts = requirement.split(['<', '>', '=', '!', '~', '[', ';', '@', ' ']);
    let name = parts.next()?;
    (!name.is_empty() && !name.contains(['/', ':']) && !name.starts_with('.')).then_some(name)
}

#[derive(Debug, Deserialize, PartialEq)]
pub struct PythonPackage {
    pub name: String,
    pub version: String,
}

/// By normalized name.
pub type PythonPackages = BTreeMap<String, PythonPackage>;

/// Files of requirements, with a copy of each that comes from the state roots.
pub struct RequirementFiles {
    pub words: Vec<String>,
    _copies: Vec<NamedTempFile>,
}

impl RequirementFiles {
    pub fn fetch(host: &dyn SourceHost, files: &[String], location: &PipLocation) -> Result<Self> {
        let (mut words, mut copies) = (Vec::new(), Vec::new());
        for file in files {
            if !file.starts_with("salt://") {
                words.push(format!("--requirement={file}"));
                continue;
            }
            let mut copy = scratch::file()?;
            copy.write_all(&FileSource::new(host, file)?.read(None)?)?;
            if let Some(name) = &location.user {
                let user =
                    accounts::user(name)?.with_context(|| format!("User {name} does not exist"))?;
                scratch::hand_over(&copy, 0o400, Some(user.uid))?;
            }
            words.push(format!("--requirement={}", copy.path().display()));
            copies.push(copy);
        }
        Ok(Self {
            words,
            _copies: copies,
        })
    }
}

/// One `pip install`.
pub struct PipRequest<'a> {
    pub packages: &'a [String],
    pub files: RequirementFiles,
    pub options: &'a PipOptions,
}

pub struct Pip(Program);

impl Pip {
    /// `bin_env` is an environment, an interpreter or a pip; without it, the machine's `python3`.
    pub fn new(location: &PipLocation) -> Self {
        let given = location.bin_env.as_ref().or(location.pip_bin.as_ref());
        let path = Path::new(given.map_or("python3", String::as_str));
        let mut pip = match is_python(path) {
            _ if path.is_absolute() && path.is_dir() => {
                Program::new(path.join("bin/python")).args(["-m", "pip"])
            }
            true => Program::new(path).args(["-m", "pip"]),
            false => Program::new(path),
        };
        for (name, value) in location.env_vars.iter().flatten() {
            pip = pip.env(name.to_string(), value.to_string());
        }
        let pip = pip
            .user(location.user.as_deref())
            .cwd(location.cwd.as_deref().unwrap_or("/"));
        // `-m` would otherwise prefer a `pip` in the working directory.
        Self(
            pip.env("PYTHONSAFEPATH", "1")
                .env("PIP_DISABLE_PIP_VERSION_CHECK", "1")
                .env("PIP_NO_INPUT", "1"),
        )
    }

    /// It leaves no cache and no compiled file.
    fn looking(&self) -> Program {
        self.0
            .clone()
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .env("PIP_NO_CACHE_DIR", "1")
    }

    pub fn ask(&self, arguments: &[&str]) -> Result<String> {
        self.looking().args(arguments).output(Purpose::Look)
    }

    /// Those of the environment, or of the directory `target`.
    pub fn installed(&self, target: Option<&str>) -> Result<PythonPackages> {
        let mut arguments = vec!["list", "--format=json"];
        arguments.extend(
            target
                .into_iter()
                .flat_map(|directory| ["--path", directory]),
        );
        let packages: Vec<PythonPackage> = serde_json::from_str(&self.ask(&arguments)?)
            .context("cannot read pip's list of packages")?;
        Ok(packages
            .into_iter()
            .map(|package| (normalize(&package.name), package))
            .collect())
    }

    /// Whether installing would change nothing. Plain names are settled by `present` alone.
    pub fn is_settled(&self, request: &PipRequest, present: &PythonPackages) -> Result<bool> {
        let PipRequest {
            packages,
            files,
            options,
        } = request;
        let is_forced =
            options.force_reinstall || options.ignore_installed || !options.editable.0.is_empty();
        let is_present = |package: &String| {
            name_of(package).is_some_and(|name| present.contains_key(&normalize(name)))
        };
        if is_forced || !packages.iter().all(is_present) {
            return Ok(false);
        }
        let are_plain = files.words.is_empty()
            && packages
                .iter()
                .all(|package| name_of(package) == Some(package));
        if are_plain && !options.upgrade {
            return Ok(true);
        }
        // pip judges versions by its own rules. It asks an index only if upgrades count.
        let mut dry_run = self.looking().args(["install", "--dry-run"]);
        dry_run = dry_run.args((!options.upgrade).then_some("--no-index"));
        if let Some(directory) = &options.target {
            // With `--target` itself, pip would not look at what is there.
            dry_run = dry_run
                .env("PYTHONPATH", directory)
                .env("PIP_BREAK_SYSTEM_PACKAGES", "1");
        }
        let dry_run = dry_run
            .args(options.words())
            .args(&files.words)
            .arg("--")
            .args(*packages);
        let finished = dry_run.run(Purpose::Look)?;
        Ok(finished.retcode == 0 && !finished.stdout.contains("Would install"))
    }

    pub fn install(&self, permit: Permit, request: &PipRequest) -> Result<Finished> {
        let options = request.options;
        let mut install = self.0.clone().arg("install").args(options.words());
        install = install.args(options.log.iter().map(|log| format!("--log={log}")));
        if let Some(directory) = &options.target {
            // Otherwise pip leaves another version's files there, and succeeds.
            install = install.args(["--upgrade", "--target", directory]);
        }
        install
            .args(&request.files.words)
            .arg("--")
            .args(request.packages)
            .run(permit)
    }

    pub fn uninstall(
        &self,
        permit: Permit,
        names: &[String],
        switches: &[String],
    ) -> Result<Finished> {
        let uninstall = self.0.clone().args(["uninstall", "--yes"]).args(switches);
        uninstall.arg("--").args(names).run(permit)
    }
}

fn is_python(program: &Path) -> bool {
    program
        .file_name()
        .is_some_and(|name| name.to_string_lossy().starts_with("python"))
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

arguments! {
    pub struct VirtualenvOptions {
        venv_bin: Option<String>,
        system_site_packages: bool = false,
        clear: bool = false,
        python: Option<String>,
        prompt: Option<String>,
        user: Option<String>,
        extra_search_dir: CommaList = [],
        never_download: bool = false,
        symlinks: bool = false,
        upgrade: bool = false,
    }
    ignored ["distribute"] "distribute became setuptools in 2013";
}

impl VirtualenvOptions {
    /// With `virtualenv` where the machine has it, as Salt does, and else with Python's own `venv`.
    pub fn create(&self, permit: Permit, path: &str) -> Result<Finished> {
        let default = if which("virtualenv").is_some() {
            "virtualenv"
        } else {
            "venv"
        };
        // Each has switches for what the other does unasked.
        let venv = |python: &str| {
            Program::new(python)
                .args(["-m", "venv"])
                .args(self.upgrade.then_some("--upgrade"))
        };
        let creator = match self.venv_bin.as_deref().unwrap_or(default) {
            "venv" => venv(self.python.as_deref().unwrap_or("python3")),
            program if is_python(Path::new(program)) => venv(program),
            program => Program::new(program)
                .args(
                    self.python
                        .iter()
                        .map(|python| format!("--python={python}")),
                )
                .args(
                    self.extra_search_dir
                        .0
                        .iter()
                        .map(|directory| format!("--extra-search-dir={directory}")),
                )
                .args(self.never_download.then_some("--no-download")),
        };
        creator
            .user(self.user.as_deref())
            .cwd("/")
            .args(
                self.system_site_packages
                    .then_some("--system-site-packages"),
            )
            .args(self.symlinks.then_some("--symlinks"))
            .args(self.clear.then_some("--clear"))
            .args(
                self.prompt
                    .iter()
                    .map(|prompt| format!("--prompt={prompt}")),
            )
            .args(["--", path])
            .run(permit)
    }
}
