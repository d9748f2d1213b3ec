//! A repository's configuration, or a user's.

use anyhow::{Result, bail};
use indexmap::IndexMap;

use super::{Git, GitUser};
use crate::system::Permit;

/// git checks these as it starts, and would die of a stand-in. They hold no secrets.
const CHECKED_SECTIONS: &str = "advice branch color core extensions pack push sparse user";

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
        let action = |index| if index == 0 { "--replace-all" } else { "--add" };
        let section = key.split('.').next().unwrap_or_default().to_lowercase();
        if CHECKED_SECTIONS.split(' ').any(|name| name == section) {
            let set = |(index, value): (usize, &String)| {
                self.change(permit, action(index), &[key, value])
            };
            return values.iter().enumerate().try_for_each(set);
        }
        let stand_in = |index| format!("qubesctl-value-{index}-is-yet-to-be-written");
        let mut script = String::new();
        for (index, value) in values.iter().enumerate() {
            self.change(permit, action(index), &[key, &stand_in(index)])?;
            let written = as_written(value)
                .replace('\\', r"\\")
                .replace('/', r"\/")
                .replace('&', r"\&");
            script += &format!("s/{}$/{written}/\n", stand_in(index));
        }
        // Anybody can read a command line, and git takes a value in no other way than from an editor.
        let editing = Git {
            program: self
                .git
                .program
                .clone()
                .env("GIT_EDITOR", "sed -i -f -")
                .stdin(script),
            fence: self.git.fence.clone(),
        };
        editing.change(permit, &["config", self.scope, "--edit"])
    }
}

/// As git writes a value.
fn as_written(value: &str) -> String {
    let escapes = [('\\', r"\\"), ('"', "\\\""), ('\n', r"\n"), ('\t', r"\t")];
    let escape = |text: String, (special, escape)| text.replace::<char>(special, escape);
    let escaped = escapes.into_iter().fold(value.to_owned(), escape);
    match value.trim_matches(' ') != value || value.contains([';', '#', '\r']) {
        true => format!("\"{escaped}\""),
        false => escaped,
    }
}
