//! Repositories of Fedora's Copr. dnf's plugin writes the file; from then on it is like any other.

use std::fmt;

use anyhow::{Context, Result, ensure};

use super::dnf;
use crate::system::Permit;
use crate::system::process::Program;

const PREFIX: &str = "copr:";

pub struct CoprProject {
    /// A user, or `@GROUP`.
    owner: String,
    name: String,
}

impl CoprProject {
    /// From the argument `copr`, or from a name such as `copr:OWNER/PROJECT`.
    pub fn of(name: &str, copr: Option<&str>) -> Result<Option<Self>> {
        let is_project = name.starts_with(PREFIX) && name.contains('/');
        let Some(text) = copr.or(is_project.then_some(name)).map(str::trim) else {
            return Ok(None);
        };
        let is_word = |word: &str| {
            !word.is_empty()
                && !word.starts_with('-')
                && word
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        let (owner, name) = text
            .trim_start_matches(PREFIX)
            .split_once('/')
            .filter(|(owner, name)| is_word(owner.trim_start_matches('@')) && is_word(name))
            .with_context(|| format!("{text:?} is not a Copr project; write OWNER/PROJECT"))?;
        Ok(Some(Self {
            owner: owner.to_owned(),
            name: name.to_owned(),
        }))
    }

    /// The ID that the plugin gives its repository.
    pub fn id(&self) -> String {
        let owner = self.owner.replace('@', "group_");
        format!("{PREFIX}copr.fedorainfracloud.org:{owner}:{}", self.name)
    }

    pub fn enable(&self, permit: Permit) -> Result<()> {
        let (project, id) = (format!("{}/{}", self.owner, self.name), self.id());
        let enable = Program::new("dnf").args(["copr", "enable", &project, "-y"]);
        enable.output(permit)?;
        ensure!(dnf::exists(&id)?, "dnf made no repository '{id}'");
        Ok(())
    }
}

impl fmt::Display for CoprProject {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{PREFIX}{}/{}", self.owner, self.name)
    }
}
