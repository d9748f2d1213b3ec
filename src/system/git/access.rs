//! Who runs git, and what they show to the server. No secret goes on a command line.

use std::path::Path;

use anyhow::{Result, bail};
use tempfile::TempPath;

use crate::arguments;
use crate::data::arguments::Truthy;
use crate::system::process::{self, Program};
use crate::system::source::{FileSource, SourceHost};
use crate::system::{download, paths, running_as, scratch};

/// Hands git the password from the environment, so that it is on no command line and in no file.
const CREDENTIAL_HELPER: &str = r#"!f() { printf 'username=%s\npassword=%s\n' "$QUBESCTL_GIT_USER" "$QUBESCTL_GIT_PASSWORD"; }; f"#;

arguments! {
    #[derive(Default)]
    pub struct GitUser {
        user: Truthy<String>,
    }
    ignored ["password"] "only Windows needs it";
    ignored ["output_encoding"] "git's answers are read as UTF-8, which it writes by default";
}

arguments! {
    #[derive(Default)]
    pub struct GitLogin {
        identity: Vec<String> = [],
        https_user: Truthy<String>,
        https_pass: Option<String>,
    }
}

/// A remote repository, and how to get in.
pub struct GitRemote {
    /// Without a name or password, if it is a web address.
    pub url: String,
    /// As written, less any secret.
    pub shown: String,
    settings: Vec<String>,
    variables: Vec<(&'static str, String)>,
    fetched_keys: Vec<TempPath>,
    keys: Vec<String>,
}

impl GitRemote {
    pub fn new(
        host: &dyn SourceHost,
        written: &str,
        user: &GitUser,
        login: &GitLogin,
    ) -> Result<Self> {
        let (url, embedded) = take_login(written);
        let shown = match written.split_once("://") {
            // There it is the name of an account, and part of the address.
            Some(("ssh", rest)) if !rest.split('@').next().unwrap_or_default().contains(':') => {
                written.to_owned()
            }
            _ => download::redact(written),
        };
        let mut remote = Self {
            url,
            shown,
            settings: Vec::new(),
            variables: Vec::new(),
            fetched_keys: Vec::new(),
            keys: Vec::new(),
        };
        remote.use_keys(host, user, &login.identity)?;
        match (&login.https_user.0, embedded) {
            (Some(_), _) if !written.starts_with("https://") => {
                bail!("Basic Auth only supported for HTTPS")
            }
            (Some(name), _) => remote.use_password(
                name.clone(),
                Some(login.https_pass.clone().unwrap_or_default()),
            )?,
            (None, Some((name, password))) => remote.use_password(name, password)?,
            (None, None) => {}
        }
        Ok(remote)
    }

    fn use_keys(
        &mut self,
        host: &dyn SourceHost,
        user: &GitUser,
        identities: &[String],
    ) -> Result<()> {
        let mut ssh = vec!["ssh".to_owned(), "-oBatchMode=yes".to_owned()];
        for identity in identities.iter().map(|path| paths::expand_user(path)) {
            let path = if identity.starts_with("salt://") {
                let mut key = scratch::file()?;
                FileSource::new(host, &identity)?.copy_to(&mut key, None)?;
                let owner = user.user.0.clone().or_else(running_as::default_user);
                let owner = owner.as_deref().map(process::user_named).transpose()?;
                scratch::hand_over(&key, 0o400, owner.map(|owner| owner.uid.as_raw()))?;
                let path = key.path().to_string_lossy().into_owned();
                self.fetched_keys.push(key.into_temp_path());
                path
            } else if Path::new(&identity).is_absolute() {
                identity
            } else {
                bail!("identity '{identity}' is not an absolute path");
            };
            self.keys.push(path.clone());
            ssh.extend(["-i".to_owned(), path]);
        }
        if !identities.is_empty() {
            self.variables.push((
                "GIT_SSH_COMMAND",
                shlex::try_join(ssh.iter().map(String::as_str))?,
            ));
        }
        Ok(())
    }

    /// For the host of the URL alone: a submodule or a redirect may name any other.
    fn use_password(&mut self, name: String, password: Option<String>) -> Result<()> {
        let origin = Vec::from_iter(self.url.split(['/', '?', '#']).take(3)).join("/");
        if origin.ends_with('/') || origin.contains('=') {
            bail!("{} is not a valid URL", self.shown);
        }
        self.settings.extend(match password {
            // The user's own helpers would store it.
            Some(_) => vec!["-c".to_owned(), "credential.helper=".to_owned()],
            // A name alone is a token, or an account whose password one of those helpers has.
            None => vec![format!(
                "--config-env=credential.{origin}.username=QUBESCTL_GIT_USER"
            )],
        });
        self.settings.extend([
            "-c".to_owned(),
            format!("credential.{origin}.helper={CREDENTIAL_HELPER}"),
        ]);
        self.variables.extend([
            ("QUBESCTL_GIT_USER", name),
            ("QUBESCTL_GIT_PASSWORD", password.unwrap_or_default()),
        ]);
        Ok(())
    }

    /// What git has to read on this machine.
    pub(super) fn local_paths(&self) -> impl Iterator<Item = &Path> {
        let origin = self.url.strip_prefix("file://").unwrap_or(&self.url);
        self.keys.iter().map(Path::new).chain([Path::new(origin)])
    }

    pub(super) fn equip(&self, git: Program) -> Program {
        let with_variable = |git: Program, (name, value): &(&str, String)| git.env(name, value);
        self.variables
            .iter()
            .fold(git, with_variable)
            .args(&self.settings)
    }
}

/// A web address without its `NAME:PASSWORD@`, and those.
fn take_login(url: &str) -> (String, Option<(String, Option<String>)>) {
    let parts = url.split_once("://").filter(|_| download::is_web_url(url));
    let kept = download::redact(url);
    let Some(((scheme, rest), (_, address))) = parts.zip(kept.split_once("<redacted>@")) else {
        return (url.to_owned(), None);
    };
    let login = &rest[..rest.len() - address.len() - 1];
    let (name, password) = login
        .split_once(':')
        .map_or((login, None), |(name, password)| (name, Some(password)));
    (
        format!("{scheme}://{address}"),
        Some((unescape(name), password.map(unescape))),
    )
}

fn unescape(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece
            .split_at_checked(2)
            .and_then(|(digits, rest)| Some((hex::decode(digits).ok()?, rest)))
        {
            Some((byte, rest)) => bytes.extend(byte.into_iter().chain(rest.bytes())),
            None => bytes.extend(format!("%{piece}").bytes()),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::Purpose;

    #[test]
    #[cfg_attr(lacks = "git", ignore = "needs git")]
    fn the_password_is_for_the_host_of_the_url_alone() {
        let (url, login) = take_login("https://me:se%2Fc/ret@own.invalid:8443/a.git");
        assert_eq!(url, "https://own.invalid:8443/a.git");
        let mut remote = GitRemote {
            url,
            shown: String::new(),
            settings: Vec::new(),
            variables: Vec::new(),
            fetched_keys: Vec::new(),
            keys: Vec::new(),
        };
        let (name, password) = login.unwrap();
        remote.use_password(name, password).unwrap();
        // This asks the helpers, and connects to nothing.
        let is_given_to = |url: &str| {
            let git = Program::new("git")
                .env("GIT_ASKPASS", "false")
                .env("GIT_TERMINAL_PROMPT", "0");
            let fill = remote
                .equip(git)
                .args(["credential", "fill"])
                .stdin(format!("url={url}\n"));
            fill.run(Purpose::Look)
                .unwrap()
                .stdout
                .contains("password=se/c/ret")
        };
        assert!(is_given_to("https://own.invalid:8443/b.git"));
        assert!(!is_given_to("https://other.invalid:8443/a.git"));
        assert!(!is_given_to("http://own.invalid:8443/a.git"));
    }
}
