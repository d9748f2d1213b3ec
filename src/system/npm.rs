//! npm's packages, in one directory or for the whole system.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::packages::NamedValues;
use super::process::Program;
use super::{Permit, Purpose};

/// Versions by name.
pub type NodePackages = BTreeMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct NpmListing {
    version: Option<String>,
    dependencies: BTreeMap<String, NpmListing>,
}

pub struct Npm<'a> {
    /// Without one, the global packages.
    pub directory: Option<&'a str>,
    pub user: Option<&'a str>,
    pub env: Option<&'a NamedValues>,
}

/// The name in `NAME[@VERSION]` or `@SCOPE/NAME[@VERSION]`; a path or a URL has none.
pub fn name_of(spec: &str) -> Option<&str> {
    let end = spec.match_indices('@').map(|(at, _)| at).find(|&at| at > 0);
    let name = &spec[..end.unwrap_or(spec.len())];
    let slashes = usize::from(name.starts_with('@'));
    let is_file = name.starts_with('.') || name.ends_with(".tgz");
    (name.matches('/').count() == slashes && !name.contains(':') && !is_file).then_some(name)
}

impl Npm<'_> {
    fn command(&self, verb: &str) -> Program {
        let place = self.directory.map_or("--global".to_owned(), |directory| {
            format!("--prefix={directory}")
        });
        let mut npm = Program::new("npm").args([verb, &place, "--no-update-notifier"]);
        for (name, value) in self.env.iter().flat_map(|env| &env.0) {
            npm = npm.env(name, value.as_deref().unwrap_or_default());
        }
        npm.user(self.user).cwd("/")
    }

    /// Whether npm found no fault, and what it lists.
    fn list(&self, arguments: &[&str]) -> Result<(bool, NodePackages)> {
        // npm makes its cache and a log for every command, unless that cannot be done.
        let list = self.command("list").env("NODE_DISABLE_COMPILE_CACHE", "1");
        let list = list.args(["--json", "--cache=/dev/null", "--logs-max=0"]);
        let finished = list.args(arguments).run(Purpose::Look)?;
        let listing: NpmListing = serde_json::from_str(&finished.stdout)
            .with_context(|| format!("npm gave no list of packages: {}", finished.stderr.trim()))?;
        let found = listing.dependencies.into_iter();
        let found = found.filter_map(|(name, package)| Some((name, package.version?)));
        Ok((finished.retcode == 0, found.collect()))
    }

    pub fn installed(&self) -> Result<NodePackages> {
        Ok(self.list(&["--depth=0"])?.1)
    }

    /// npm judges a range of versions by its own rules. A tag, such as `latest`, is never met.
    pub fn is_met(&self, spec: &str, installed: &NodePackages) -> Result<bool> {
        match name_of(spec).filter(|name| installed.contains_key(*name)) {
            Some(name) if name != spec => {
                Ok(self.list(&["--depth=0", "--", spec])?.1.contains_key(name))
            }
            found => Ok(found.is_some()),
        }
    }

    /// Whether the directory has all that its `package.json` asks for.
    pub fn is_complete(&self) -> Result<bool> {
        Ok(self.list(&["--all"])?.0)
    }

    /// Without `specs`, what the directory's `package.json` asks for.
    pub fn install(&self, permit: Permit, specs: &[String], registry: Option<&str>) -> Result<()> {
        let mut install = self.command("install").args(["--no-audit", "--no-fund"]);
        if let Some(registry) = registry {
            // It may hold a password, which a command line would show to every user.
            install = install.env("npm_config_registry", registry);
        }
        self.change(permit, install, specs)
    }

    pub fn uninstall(&self, permit: Permit, name: &str) -> Result<()> {
        self.change(
            permit,
            self.command("uninstall").arg("--no-audit"),
            &[name.to_owned()],
        )
    }

    /// The keys of what the cache has of a package, or of all that it has.
    pub fn cached(&self, spec: Option<&str>) -> Result<Vec<String>> {
        let look = |verb: &str, words: &[&str]| {
            let npm = self.command(verb).env("NODE_DISABLE_COMPILE_CACHE", "1");
            npm.args(["--logs-max=0", "--logs-dir=/dev/null"])
                .args(words)
                .output(Purpose::Look)
        };
        // To list a cache that is not there would make it.
        let settings = look("config", &["list", "--long", "--cache=/dev/null"])?;
        let mut replaced = settings
            .lines()
            .filter_map(|line| line.strip_prefix("; cache = \""));
        let directory = replaced.next_back().and_then(|rest| rest.rsplit_once('"'));
        if !Path::new(directory.context("npm does not say where its cache is")?.0).exists() {
            return Ok(Vec::new());
        }
        let keys = look(
            "cache",
            &Vec::from_iter(["ls", "--"].into_iter().chain(spec)),
        )?;
        Ok(keys.lines().map(str::to_owned).collect())
    }

    /// Without `keys`, everything.
    pub fn clean_cache(&self, permit: Permit, keys: &[String]) -> Result<()> {
        self.change(
            permit,
            self.command("cache").args(["clean", "--force"]),
            keys,
        )
    }

    fn change(&self, permit: Permit, command: Program, specs: &[String]) -> Result<()> {
        let finished = command.arg("--").args(specs).run(permit)?;
        ensure!(finished.retcode == 0, "{}", finished.stderr.trim());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_told_from_paths_and_urls() {
        for (spec, name) in [
            ("left", Some("left")),
            ("left@^1.2", Some("left")),
            ("@own/left@1", Some("@own/left")),
            ("left@git+ssh://git@host/left", Some("left")),
            ("owner/left", None),
            ("/srv/left-1.0.0.tgz", None),
            ("git+ssh://git@host/left", None),
        ] {
            assert_eq!(super::name_of(spec), name, "{spec}");
        }
    }
}
