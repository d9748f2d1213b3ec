//! A repository's configuration, or a user's.

use anyhow::{Result, bail};
use indexmap::IndexMap;

use super::{Git, GitUser};
use crate::system::Permit;

pub struct GitConfiguration {
    git: Git,
    scope: &'static str,
}

impl GitConfiguration {
    /// `argument` is the one that names the `repository`.
    pub fn new(
        is_global: bool,
        (argument, repository): (&str, Option<&str>),
        user: &GitUser,
    ) -> Result<Self> {
        let (repository, scope) = match repository {
            _ if is_global => (None, "--global"),
            Some(path) => (Some(path), "--local"),
            None => bail!("Non-global config options require the '{argument}' argument to be set"),
        };
        Ok(Self {
            git: Git::new(repository, user)?,
            scope,
        })
    }

    fn ask(&self, action: &str, words: &[&str]) -> Result<Vec<String>> {
        let found = self
            .git
            .ask(&[&["config", self.scope, "--null", action, "--"], words].concat())?;
        Ok(found
            .unwrap_or_default()
            .split_terminator('\0')
            .map(str::to_owned)
            .collect())
    }

    fn change(&self, permit: Permit, action: &str, words: &[&str]) -> Result<()> {
        self.git.change(
            permit,
            &[&["config", self.scope, action, "--"], words].concat(),
        )
    }

    pub fn get(&self, key: &str) -> Result<Vec<String>> {
        self.ask("--get-all", &[key])
    }

    /// By key, the values that match. Both are regular expressions.
    pub fn find(&self, key: &str, value: Option<&str>) -> Result<IndexMap<String, Vec<String>>> {
        let mut found = IndexMap::<_, Vec<_>>::new();
        for entry in self.ask("--get-regexp", &[&[key], value.as_slice()].concat())? {
            let (key, value) = entry.split_once('\n').unwrap_or((&entry, ""));
            found
                .entry(key.to_owned())
                .or_default()
                .push(value.to_owned());
        }
        Ok(found)
    }

    /// Removes the values that match a regular expression, or all.
    pub fn unset(&self, permit: Permit, key: &str, value: Option<&str>) -> Result<()> {
        self.change(permit, "--unset-all", &[&[key], value.as_slice()].concat())
    }

    /// No values removes the key.
    pub fn set(&self, permit: Permit, key: &str, values: &[String]) -> Result<()> {
        if values.is_empty() {
            return self.unset(permit, key, None);
        }
        for (index, value) in values.iter().enumerate() {
            self.change(
                permit,
                if index == 0 { "--replace-all" } else { "--add" },
                &[key, value],
            )?;
        }
        Ok(())
    }
}
