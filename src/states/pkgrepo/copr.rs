//! Repositories of Fedora's Copr. dnf's plugin writes the file; from then on it is like any other.

use std::fmt;

use anyhow::{Context, Result, ensure};

use super::{Plan, dnf};
use crate::engine::StateCall;
use crate::map;
use crate::system::process::Program;

const PREFIX: &str = "copr:";

pub struct Project {
    /// A user, or `@GROUP`.
    owner: String,
    name: String,
}

impl Project {
    /// From the argument `copr`, or from a name such as `copr:OWNER/PROJECT`.
    pub fn of(call: &StateCall) -> Result<Option<Self>> {
        let is_project = call.name.starts_with(PREFIX) && call.name.contains('/');
        let named = || is_project.then(|| call.name.clone());
        let Some(text) = call.params.text("copr")?.or_else(named) else {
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

    pub fn managed(self, call: &StateCall) -> Result<Option<Plan<'_>>> {
        let id = self.id();
        if dnf::exists(&id)? {
            return dnf::managed(&id, call);
        }
        // Salt names it in one way beforehand and in another afterwards.
        let changes = match call.test {
            true => map! { "repo" => &call.name },
            false => map! { "repo" => self.to_string() },
        };
        let apply = Box::new(move || {
            let project = format!("{}/{}", self.owner, self.name);
            Program::new("dnf")
                .args(["copr", "enable", &project, "-y"])
                .output(crate::system::Permit::unconverted())?;
            ensure!(dnf::exists(&id)?, "dnf made no repository '{id}'");
            dnf::managed(&id, call)?.map_or(Ok(()), |plan| (plan.apply)())
        });
        Ok(Some(Plan { changes, apply }))
    }
}

impl fmt::Display for Project {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{PREFIX}{}/{}", self.owner, self.name)
    }
}
