//! Ruby's gems, and the sources that they come from.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::process::Program;
use super::{Permit, Purpose};
use crate::arguments;

pub const NO_RUBY_MANAGERS: &str = "it needs rvm or rbenv; give that Ruby's own gem as gem_bin";

/// Versions by name, newest first.
pub type Gems = BTreeMap<String, Vec<String>>;

arguments! {
    pub struct GemOptions {
        version: Option<String>,
        rdoc: bool = false,
        ri: bool = false,
        pre_releases: bool = false,
        proxy: Option<String>,
        source: Option<String>,
    }
}

pub struct Gem(Program);

impl Gem {
    pub fn new(program: Option<&str>, user: Option<&str>) -> Self {
        Self(Program::new(program.unwrap_or("gem")).user(user).cwd("/"))
    }

    pub fn installed(&self) -> Result<Gems> {
        let listing = self
            .0
            .clone()
            .args(["list", "--local"])
            .output(Purpose::Look)?;
        let gem = |line: &str| {
            let (name, versions) = line.strip_suffix(')')?.split_once(" (")?;
            // A version may be followed by its platforms.
            let versions = versions
                .split(", ")
                .filter_map(|text| text.trim_start_matches("default: ").split(' ').next());
            Some((name.to_owned(), versions.map(str::to_owned).collect()))
        };
        Ok(listing.lines().filter_map(gem).collect())
    }

    /// gem judges a requirement, such as `~> 2.1`, by its own rules.
    pub fn has(&self, name: &str, version: Option<&str>) -> Result<bool> {
        let question = self.0.clone().args(["list", "--installed", "--exact"]);
        let question = question.args(
            version
                .into_iter()
                .flat_map(|version| ["--version", version]),
        );
        let answer = question.arg(checked(name)?).run(Purpose::Look)?;
        let word = answer.stdout.trim();
        ensure!(
            ["true", "false"].contains(&word),
            "gem cannot tell whether it has {name}: {}",
            answer.stderr.trim()
        );
        Ok(word == "true")
    }

    pub fn install(&self, permit: Permit, name: &str, options: &GemOptions) -> Result<String> {
        let documents = [("rdoc", options.rdoc), ("ri", options.ri)].into_iter();
        let documents = Vec::from_iter(
            documents
                .filter(|(_, is_wanted)| *is_wanted)
                .map(|(kind, _)| kind),
        );
        let mut install = self
            .0
            .clone()
            .args(["install", checked(name)?, "--no-document"]);
        for (option, value) in [
            (
                "document",
                &(!documents.is_empty()).then(|| documents.join(",")),
            ),
            ("version", &options.version),
            ("http-proxy", &options.proxy),
            ("source", &options.source),
        ] {
            install = install.args(value.iter().map(|value| format!("--{option}={value}")));
        }
        change(
            permit,
            install.args(options.pre_releases.then_some("--prerelease")),
        )
    }

    /// Every version of it, unless another gem needs one.
    pub fn uninstall(&self, permit: Permit, name: &str) -> Result<String> {
        let switches = ["--all", "--executables", "--abort-on-dependent"];
        change(
            permit,
            self.0
                .clone()
                .args(["uninstall", checked(name)?])
                .args(switches),
        )
    }

    pub fn sources(&self) -> Result<Vec<String>> {
        let listing = self.0.clone().arg("sources").output(Purpose::Look)?;
        let sources = listing.lines().filter(|line| line.contains("://"));
        Ok(sources.map(str::to_owned).collect())
    }

    /// `verb` is `add` or `remove`.
    pub fn change_sources(&self, permit: Permit, verb: &str, source: &str) -> Result<String> {
        change(
            permit,
            self.0
                .clone()
                .args(["sources", &format!("--{verb}={source}")]),
        )
    }
}

/// gem takes what follows `--` for a compiler's arguments, so a name must not look like an option.
fn checked(name: &str) -> Result<&str> {
    ensure!(
        !name.is_empty() && !name.starts_with('-'),
        "{name:?} is not the name of a gem"
    );
    Ok(name)
}

/// The error leaves out the command, whose source or proxy may hold a password.
fn change(permit: Permit, command: Program) -> Result<String> {
    let finished = command.run(permit)?;
    let said = format!("{}{}", finished.stdout, finished.stderr);
    ensure!(finished.retcode == 0, "{}", said.trim());
    Ok(said.trim().to_owned())
}
