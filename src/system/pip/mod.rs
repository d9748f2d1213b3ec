//! pip, and the Python environments that it fills.

mod logins;
mod options;
mod virtualenv;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use tempfile::NamedTempFile;

use super::process::{Finished, Program};
use super::source::{FileSource, SourceHost};
use super::{Permit, Purpose, accounts, disk, scratch};
pub use options::{GONE_FROM_PIP, PipIndex, PipLocation, PipOptions, PipRequirements};
pub use virtualenv::VirtualenvOptions;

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

/// Whether a requirement may be more than a name with versions: a path, a URL or another file.
fn is_source(line: &str) -> bool {
    let line = line.split('#').next().unwrap_or_default().trim();
    let is_option = line.starts_with('-') && !line.starts_with("--hash");
    let is_archive = [".gz", ".zip", ".bz2", ".xz", ".tar"]
        .iter()
        .any(|end| line.ends_with(end));
    is_option || is_archive || line.starts_with('.') || line.contains(['/', '@'])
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
    may_name_source: bool,
    _copies: Vec<NamedTempFile>,
}

impl RequirementFiles {
    pub fn fetch(host: &dyn SourceHost, files: &[String], location: &PipLocation) -> Result<Self> {
        let (mut words, mut copies) = (Vec::new(), Vec::new());
        let mut may_name_source = false;
        let holds_source = |text: &[u8]| String::from_utf8_lossy(text).lines().any(is_source);
        for file in files {
            if !file.starts_with("salt://") {
                let path = Path::new(location.cwd.as_deref().unwrap_or(".".as_ref())).join(file);
                may_name_source |= disk::read(path).map_or(true, |text| holds_source(&text));
                words.push(format!("--requirement={file}"));
                continue;
            }
            let mut copy = scratch::file()?;
            let text = FileSource::new(host, file)?.read(None)?;
            may_name_source |= holds_source(&text);
            copy.write_all(&text)?;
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
            may_name_source,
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

pub struct Pip {
    program: Program,
    user: Option<String>,
}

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
        let program = pip
            .env("PYTHONSAFEPATH", "1")
            .env("PIP_DISABLE_PIP_VERSION_CHECK", "1")
            .env("PIP_NO_INPUT", "1");
        Self {
            program,
            user: location.user.clone(),
        }
    }

    /// It leaves no cache and no compiled file.
    fn looking(&self) -> Program {
        self.program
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
    pub fn is_settled(
        &self,
        permit: Option<Permit>,
        request: &PipRequest,
        present: &PythonPackages,
    ) -> Result<bool> {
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
        // To learn its version, pip builds what it gets as source, also under `--dry-run`.
        let names_source =
            packages.iter().any(|package| is_source(package)) || files.may_name_source;
        if permit.is_none() && (options.upgrade || names_source) {
            return Ok(false);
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
        let finished = self.run(dry_run, request, Purpose::Look)?;
        Ok(finished.retcode == 0 && !finished.stdout.contains("Would install"))
    }

    pub fn install(&self, permit: Permit, request: &PipRequest) -> Result<Finished> {
        let options = request.options;
        let mut install = self.program.clone().arg("install");
        install = install.args(options.log.iter().map(|log| format!("--log={log}")));
        if let Some(directory) = &options.target {
            // Otherwise pip leaves another version's files there, and succeeds.
            install = install.args(["--upgrade", "--target", directory]);
        }
        self.run(install, request, permit.into())
    }

    pub fn uninstall(
        &self,
        permit: Permit,
        names: &[String],
        switches: &[String],
    ) -> Result<Finished> {
        let uninstall = self
            .program
            .clone()
            .args(["uninstall", "--yes"])
            .args(switches);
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

#[cfg(test)]
mod tests {
    use super::is_source;

    #[test]
    fn what_pip_would_build_is_told_from_a_name_with_versions() {
        let sources = [
            "-e .",
            ".",
            "a/b",
            "x @ https://h/x",
            "-r more",
            "x-1.tar.gz",
        ];
        assert!(sources.into_iter().all(is_source));
        let names = ["", "x>=1.0", "x[y]==2 # see a/b", "  --hash=sha256:00"];
        assert!(!names.into_iter().any(is_source));
    }
}
