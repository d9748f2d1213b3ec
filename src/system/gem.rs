//! Ruby's gems, and the sources that they come from.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::process::Program;
use super::{Permit, Purpose, accounts};
use crate::arguments;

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
    /// As in Salt, without `program` it is the gem of the user's rvm or rbenv, if there is one.
    pub fn new(program: Option<&str>, ruby: Option<&str>, user: Option<&str>) -> Result<Self> {
        let home = match user.filter(|&name| name != "root") {
            Some(name) => Some(
                accounts::user(name)?
                    .with_context(|| format!("User '{name}' is not available"))?
                    .home,
            ),
            None => None,
        };
        let manager = |name: &str| {
            let root = home.as_ref().map_or(format!("/usr/local/{name}"), |home| {
                format!("{home}/.{name}")
            });
            let program = format!("{root}/bin/{name}");
            Path::new(&program)
                .exists()
                .then_some((Program::new(program), root))
        };
        let gem = match (program, manager("rvm"), manager("rbenv")) {
            (Some(program), ..) => Program::new(program),
            (_, Some((rvm, _)), _) => rvm.args([ruby.unwrap_or("default"), "do", "gem"]),
            (_, _, Some((rbenv, root))) => rbenv
                .env("RBENV_ROOT", root)
                .env("RBENV_VERSION", ruby.unwrap_or_default())
                .args(["exec", "gem"]),
            _ if ruby.is_some() => bail!("'ruby' needs rvm or rbenv, and neither is installed"),
            _ => Program::new("gem"),
        };
        Ok(Self(gem.user(user).cwd("/")))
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
            ("source", &options.source),
        ] {
            install = install.args(value.iter().map(|value| format!("--{option}={value}")));
        }
        if let Some(proxy) = &options.proxy {
            install = match proxy.contains('@') {
                // A command line would show its password to every user.
                true => install.env("http_proxy", proxy).env("https_proxy", proxy),
                false => install.arg(format!("--http-proxy={proxy}")),
            };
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
