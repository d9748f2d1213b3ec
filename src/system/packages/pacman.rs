//! Arch's pacman.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::run::{Invocation, words};
use super::{Action, Inventory, Manager, Options, Progress, Scheme, Target, Upgrades, newest};

/// Holds a directory `NAME-VERSION-RELEASE` for each installed package.
const DATABASE: &str = "/var/lib/pacman/local";
/// How pacman mentions a failed install script or hook, while it exits with 0.
const FAILED_TRANSACTION: &[&str] = &["error: command failed to execute correctly"];

pub struct Pacman;

impl Manager for Pacman {
    fn scheme(&self) -> Scheme {
        Scheme::Rpm
    }

    fn installed(&self) -> Result<Inventory> {
        // Read directly, so that a settled `pkg.installed` starts no process.
        let entries =
            std::fs::read_dir(DATABASE).with_context(|| format!("cannot read {DATABASE}"))?;
        let mut installed = Inventory::new();
        for entry in entries {
            let directory = entry?.file_name().to_string_lossy().into_owned();
            if let Some((dash, _)) = directory.rmatch_indices('-').nth(1) {
                installed.insert(
                    directory[..dash].to_owned(),
                    vec![directory[dash + 1..].to_owned()],
                );
            }
        }
        Ok(installed)
    }

    fn cache(&self) -> (&'static [&'static str], &'static str) {
        (&["/var/cache/pacman/pkg"], ".pkg.tar.zst")
    }

    fn inspect(&self, file: &Path) -> Result<(String, String)> {
        let found = newest(parse_listing(&query(&["--file", &file.to_string_lossy()])?));
        found
            .into_iter()
            .next()
            .with_context(|| format!("{} is not a pacman package", file.display()))
    }

    fn refresh(&self, options: &Options) -> Result<()> {
        transaction("-Sy", options).transact(&mut |_| true)
    }

    fn candidates(&self, names: &[&str], options: &Options) -> Result<BTreeMap<String, String>> {
        self.available(names, options).map(newest)
    }

    fn available(&self, names: &[&str], _options: &Options) -> Result<Inventory> {
        let mut found = Inventory::new();
        for line in Invocation::new("pacman", ["--sync", "--list"])
            .read()?
            .lines()
        {
            let mut fields = line.split(' ').skip(1);
            if let (Some(name), Some(version)) = (fields.next(), fields.next())
                && names.contains(&name)
            {
                // The first repository that has a package hides the others.
                found
                    .entry(name.to_owned())
                    .or_insert_with(|| vec![version.to_owned()]);
            }
        }
        Ok(found)
    }

    fn upgrades(&self, _options: &Options) -> Result<Upgrades> {
        let listing = Invocation::new(
            "pacman",
            ["-Su", "--noconfirm", "--print", "--print-format", "%n %v"],
        )
        .read()?;
        Ok(Upgrades {
            pending: newest(parse_listing(&listing)),
            kept_back: Vec::new(),
        })
    }

    fn install(&self, action: Action, targets: &[Target], options: &Options) -> Result<()> {
        let from_files = targets.iter().any(|target| target.file.is_some());
        transaction(if from_files { "--upgrade" } else { "--sync" }, options)
            .flag("--sysupgrade", options.system_upgrade && !from_files)
            .flag("--needed", action == Action::Install)
            .flag("--downloadonly", options.download_only)
            .args(targets.iter().map(Target::file_or_pinned_name))
            .transact(&mut |_| true)
    }

    fn remove(&self, targets: &[Target], purge: bool, options: &Options) -> Result<()> {
        let remove = transaction(if purge { "-Rsc" } else { "-R" }, options);
        remove
            .args(targets.iter().map(|target| &target.name))
            .transact(&mut |_| true)
    }

    fn upgrade(&self, only: &[&str], options: &Options, _progress: Progress) -> Result<()> {
        if !only.is_empty() {
            bail!("Arch supports no partial upgrades: leave out `pkgs`");
        }
        transaction("-Su", options)
            .flag("--downloadonly", options.download_only)
            .transact(&mut |_| true)
    }

    fn unneeded(&self) -> Result<Vec<String>> {
        Ok(parse_listing(&query(&["--deps", "--unrequired"])?)
            .into_keys()
            .collect())
    }

    fn held(&self) -> Result<BTreeSet<String>> {
        Ok(BTreeSet::new())
    }

    fn set_held(&self, _name: &str, _held: bool) -> Result<()> {
        bail!("pacman cannot hold packages: list them under IgnorePkg in /etc/pacman.conf")
    }
}

fn transaction(operation: &str, options: &Options) -> Invocation {
    Invocation::new("pacman", [operation, "--noprogressbar", "--noconfirm"])
        .env(options.env.iter().cloned())
        .failing_on(FAILED_TRANSACTION)
}

fn query(arguments: &[&str]) -> Result<String> {
    // Finding nothing is exit code 1.
    Invocation::new("pacman", ["--query"])
        .args(arguments)
        .read_allowing(|said| !said.contains("error:"))
}

fn parse_listing(listing: &str) -> Inventory {
    listing
        .lines()
        .filter_map(words)
        .map(|[name, version]| (name.to_owned(), vec![version.to_owned()]))
        .collect()
}
