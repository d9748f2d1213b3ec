//! Which of several programs a common name leads to.

use std::path::Path;

use anyhow::{Result, bail};

use super::process::Program;
use super::{Permit, Purpose};

/// Debian's tool and Fedora's answer to this one name.
fn tool(arguments: &[&str]) -> Program {
    Program::new("update-alternatives")
        .env("LC_ALL", "C")
        .args(arguments)
}

/// Returns what the tool said.
pub fn update(permit: Permit, arguments: &[&str]) -> Result<String> {
    Ok(tool(arguments).output(permit)?.trim_end().to_owned())
}

pub struct Alternative {
    /// Empty for a name that nothing is registered for.
    pub description: String,
    pub current: Option<String>,
}

impl Alternative {
    pub fn read(name: &str) -> Result<Self> {
        if name.is_empty() || name.starts_with('-') || name.contains('/') {
            bail!("{name:?} is not the name of an alternative");
        }
        let current = Path::new("/etc/alternatives").join(name).read_link().ok();
        let description = tool(&["--display", name]).run(Purpose::Look)?.stdout;
        Ok(Self {
            description,
            current: current.map(|path| path.to_string_lossy().into_owned()),
        })
    }

    /// What the description says about a path that is registered.
    fn details(&self, path: &str) -> Option<&str> {
        self.description
            .lines()
            .find_map(|line| line.strip_prefix(path)?.strip_prefix(" - "))
    }

    pub fn offers(&self, path: &str) -> bool {
        self.details(path).is_some()
    }

    pub fn priority(&self, path: &str) -> Option<i64> {
        self.details(path)?
            .rsplit_once("priority ")?
            .1
            .trim()
            .parse()
            .ok()
    }

    pub fn is_automatic(&self) -> bool {
        self.description
            .lines()
            .next()
            .is_some_and(|line| line.ends_with(" auto mode") || line.ends_with(" is auto."))
    }
}
