//! `git.*`, and the way to run git that the states share.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::data::{Map, Value};
use crate::engine::{Function, Machine, Params};
use crate::system::process::{Finished, Program};
use crate::system::{download, paths};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::host("git.version", "", "The version of git.", |_, params| {
        Ok(Git::new(None, params)?.read(&["--version"])?.split(' ').nth(2).into())
    }),
    Function::host("git.revision", "cwd, rev=, short=, user=", "The commit that a revision names.", revision),
    Function::host("git.current_branch", "cwd, user=", "The branch that is checked out.", |_, params| {
        Ok(Git::at_cwd(params)?.read(&["rev-parse", "--abbrev-ref", "HEAD"])?.into())
    }),
    Function::host("git.list_branches", "cwd, user=", "The local branches.", |_, params| Ok(Git::at_cwd(params)?.refs("heads")?.into())),
    Function::host("git.list_tags", "cwd, user=", "The tags.", |_, params| Ok(Git::at_cwd(params)?.refs("tags")?.into())),
    Function::host("git.remote_refs", "url, user=, identity=, https_user=, https_pass=", "A remote repository's references and their commits.", |_, params| {
        let url = params.required_text("url")?;
        Ok(Map::from_iter(Git::for_remote(None, &url, params)?.remote_refs(&url)?).into())
    }),
    Function::host("git.clone", "cwd, url, user=, identity=, https_user=, https_pass=", "Clones a repository into `cwd`.", |_, params| {
        let url = params.required_text("url")?;
        Git::for_remote(None, &url, params)?.clone_into(&url, &params.required_text("cwd")?, &[]).map(|()| true.into())
    }),
    Function::host("git.config_get", "key, cwd=, user=, global=, all=", "A configuration value, or all of a key's.", |_, params| {
        let mut values = Configuration::new(params, "cwd")?.get(&params.required_text("key")?)?;
        Ok(if params.flag("all", false) && !values.is_empty() { values.into() } else { values.pop().into() })
    }),
    Function::host("git.config_set", "key, value, cwd=, user=, global=", "Sets a configuration value.", |_, params| {
        let values = [params.required_text("value")?];
        Configuration::new(params, "cwd")?.set(&params.required_text("key")?, &values).map(|()| Value::from_iter(values))
    }),
];

/// Hands git the password from the environment, so that it is on no command line and in no file.
const CREDENTIAL_HELPER: &str = r#"!f() { printf 'username=%s\npassword=%s\n' "$QUBESCTL_GIT_USER" "$QUBESCTL_GIT_PASSWORD"; }; f"#;

/// git, in a repository or outside one, as the `user` and with the credentials of a call.
pub struct Git(Program);

impl Git {
    pub fn new(repository: Option<&str>, params: &Params) -> Result<Self> {
        if let Some(relative) = repository.filter(|path| !path.starts_with('/')) {
            bail!("'{relative}' is not an absolute path");
        }
        let mut git = Program::new("git")
            .user(params.text("user")?.as_deref())
            .cwd("/")
            .env("LC_ALL", "C")
            .env("GIT_TERMINAL_PROMPT", "0")
            // Or merely looking would rewrite the index.
            .arg("--no-optional-locks")
            .args(repository.into_iter().flat_map(|path| ["-C", path]));
        let mut ssh = vec!["ssh".to_owned(), "-oBatchMode=yes".to_owned()];
        for identity in params
            .texts("identity")?
            .iter()
            .map(|path| paths::expand_user(path))
        {
            if !identity.starts_with('/') {
                bail!("identity '{identity}' is not an absolute path");
            }
            ssh.extend(["-i".to_owned(), identity]);
        }
        if params.get("identity").is_some() {
            git = git.env(
                "GIT_SSH_COMMAND",
                shlex::try_join(ssh.iter().map(String::as_str))?,
            );
        }
        Ok(Self(git))
    }

    /// With `https_user` and `https_pass` for the host of `url` alone: a submodule or a redirect
    /// may name any other.
    pub fn for_remote(repository: Option<&str>, url: &str, params: &Params) -> Result<Self> {
        let git = Self::new(repository, params)?;
        let Some(user) = params.text("https_user")? else {
            return Ok(git);
        };
        let address = url
            .strip_prefix("https://")
            .context("Basic Auth only supported for HTTPS")?;
        let authority = address.split(['/', '?', '#']).next().unwrap_or_default();
        let host = authority.rsplit('@').next().unwrap_or_default();
        if host.is_empty() || host.contains('=') {
            bail!("{} is not a valid URL", download::redact(url));
        }
        let helper = format!("credential.https://{host}.helper={CREDENTIAL_HELPER}");
        let password = params.text("https_pass")?.unwrap_or_default();
        Ok(Self(
            git.0
                .args(["-c", "credential.helper=", "-c", &helper])
                .env("QUBESCTL_GIT_USER", user)
                .env("QUBESCTL_GIT_PASSWORD", password),
        ))
    }

    fn at_cwd(params: &Params) -> Result<Self> {
        Self::new(Some(&params.required_text("cwd")?), params)
    }

    fn run(&self, arguments: &[&str]) -> Result<Finished> {
        self.0
            .clone()
            .args(arguments)
            .run(crate::system::Permit::unconverted())
    }

    /// The output. The error has git's words but not the command, whose URL may hold a password.
    pub fn read(&self, arguments: &[&str]) -> Result<String> {
        let finished = self.run(arguments)?;
        if finished.retcode != 0 {
            bail!(
                "{}",
                format!("{}{}", finished.stdout, finished.stderr).trim()
            );
        }
        Ok(finished.stdout.trim_end_matches('\n').to_owned())
    }

    /// For questions to which a silent exit code 1 is "no" or "none".
    pub fn ask(&self, arguments: &[&str]) -> Result<Option<String>> {
        let finished = self.run(arguments)?;
        match finished.retcode {
            0 => Ok(Some(finished.stdout.trim_end_matches('\n').to_owned())),
            1 if finished.stderr.is_empty() => Ok(None),
            _ => bail!("{}", finished.stderr.trim()),
        }
    }

    pub fn commit_of(&self, revision: &str) -> Result<Option<String>> {
        self.ask(&[
            "rev-parse",
            "--quiet",
            "--verify",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ])
    }

    /// `None` when HEAD is detached.
    pub fn branch(&self) -> Result<Option<String>> {
        self.ask(&["symbolic-ref", "--quiet", "--short", "HEAD"])
    }

    /// The names under `refs/heads` or `refs/tags`.
    pub fn refs(&self, kind: &str) -> Result<Vec<String>> {
        let names = self.read(&[
            "for-each-ref",
            "--format=%(refname:strip=2)",
            &format!("refs/{kind}/"),
        ])?;
        Ok(names.lines().map(str::to_owned).collect())
    }

    pub fn remote_refs(&self, url: &str) -> Result<BTreeMap<String, String>> {
        let listing = self.read(&["ls-remote", "--", url])?;
        let refs = listing.lines().filter_map(|line| line.split_once('\t'));
        Ok(refs
            .map(|(commit, name)| (name.to_owned(), commit.to_owned()))
            .collect())
    }

    pub fn clone_into(&self, url: &str, target: &str, options: &[&str]) -> Result<()> {
        if !Path::new(target).is_absolute() {
            bail!("target '{target}' is not an absolute path");
        }
        match self.read(&[&["clone", "--quiet"], options, &["--", url, target]].concat()) {
            Ok(_) => Ok(()),
            Err(error) => bail!(
                "Clone failed: {}",
                error.to_string().replace(url, &download::redact(url))
            ),
        }
    }
}

fn revision(_: &Machine, params: &Params) -> Result<Value> {
    let revision = params.text("rev")?.unwrap_or("HEAD".to_owned());
    let form = if params.flag("short", false) {
        "--short"
    } else {
        "--verify"
    };
    Ok(Git::at_cwd(params)?
        .read(&["rev-parse", form, "--end-of-options", &revision])?
        .into())
}

/// A repository's configuration, or with `global` the user's.
pub struct Configuration {
    git: Git,
    scope: &'static str,
}

impl Configuration {
    pub fn new(params: &Params, repository_argument: &str) -> Result<Self> {
        let repository = params.text(repository_argument)?;
        match (params.flag("global", false), repository) {
            (true, _) => Ok(Self {
                git: Git::new(None, params)?,
                scope: "--global",
            }),
            (false, Some(path)) => Ok(Self {
                git: Git::new(Some(&path), params)?,
                scope: "--local",
            }),
            (false, None) => bail!(
                "Non-global config options require the '{repository_argument}' argument to be set"
            ),
        }
    }

    pub fn get(&self, key: &str) -> Result<Vec<String>> {
        let values = self
            .git
            .ask(&["config", self.scope, "--null", "--get-all", "--", key])?;
        Ok(values
            .unwrap_or_default()
            .split_terminator('\0')
            .map(str::to_owned)
            .collect())
    }

    /// No values removes the key.
    pub fn set(&self, key: &str, values: &[String]) -> Result<()> {
        if values.is_empty() {
            self.git
                .read(&["config", self.scope, "--unset-all", "--", key])?;
        }
        for (index, value) in values.iter().enumerate() {
            let action = if index == 0 { "--replace-all" } else { "--add" };
            self.git
                .read(&["config", self.scope, action, "--", key, value])?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    #[test]
    fn the_password_is_for_the_host_of_the_url_alone() {
        let params = Params::from(map! { "https_user" => "me", "https_pass" => "secret" });
        let git = Git::for_remote(None, "https://own.invalid:8443/a.git", &params).unwrap();
        // This asks the helpers, and connects to nothing.
        let is_given_to = |url: &str| {
            let fill = git.0.clone().env("GIT_ASKPASS", "false");
            let fill = fill
                .args(["credential", "fill"])
                .stdin(format!("url={url}\n"));
            fill.run(crate::system::Permit::unconverted())
                .unwrap()
                .stdout
                .contains("password=secret")
        };
        assert!(is_given_to("https://own.invalid:8443/b.git"));
        assert!(!is_given_to("https://other.invalid:8443/a.git"));
        assert!(!is_given_to("http://own.invalid:8443/a.git"));
        assert!(Git::for_remote(None, "http://own.invalid/a.git", &params).is_err());
    }
}
