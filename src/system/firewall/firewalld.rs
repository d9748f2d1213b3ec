//! firewalld's permanent configuration, through its daemon or, where none runs, in its files.

use anyhow::{Result, bail};

use crate::system::process::Program;
use crate::system::{Permit, Purpose};

pub struct Firewalld {
    is_running: bool,
}

impl Firewalld {
    pub fn find() -> Result<Self> {
        let answer = Program::new("firewall-cmd")
            .arg("--state")
            .run(Purpose::Look)?;
        Ok(Self {
            is_running: answer.retcode == 0,
        })
    }

    fn tool(&self) -> Program {
        Program::new(if self.is_running {
            "firewall-cmd"
        } else {
            "firewall-offline-cmd"
        })
        .env("LC_ALL", "C")
    }

    /// `scope` is `--zone=NAME`, `--service=NAME` or nothing.
    fn permanent(&self, scope: Option<&str>) -> Program {
        self.tool()
            .args(self.is_running.then_some("--permanent"))
            .args(scope)
    }

    pub fn list(&self, scope: Option<&str>, option: &str) -> Result<Vec<String>> {
        let listing = self.permanent(scope).arg(option).output(Purpose::Look)?;
        let is_separator =
            |letter: char| letter == '\n' || (letter == ' ' && !option.ends_with("rich-rules"));
        Ok(listing
            .split(is_separator)
            .filter(|item| !item.is_empty())
            .map(str::to_owned)
            .collect())
    }

    pub fn query(&self, scope: &str, option: &str) -> Result<bool> {
        let answer = self.permanent(Some(scope)).arg(option).run(Purpose::Look)?;
        match answer.stdout.trim() {
            "yes" => Ok(true),
            "no" => Ok(false),
            _ => bail!("{option}: {}", (answer.stderr + &answer.stdout).trim()),
        }
    }

    pub fn change(&self, permit: Permit, scope: Option<&str>, option: &str) -> Result<()> {
        // Without the daemon, `--remove-service` is an older command of another meaning.
        let option = match option.strip_prefix("--remove-service=") {
            Some(service) if !self.is_running => format!("--remove-service-from-zone={service}"),
            _ => option.to_owned(),
        };
        self.permanent(scope).arg(option).output(permit).map(drop)
    }

    pub fn default_zone(&self) -> Result<String> {
        Ok(self
            .tool()
            .arg("--get-default-zone")
            .output(Purpose::Look)?
            .trim()
            .to_owned())
    }

    pub fn set_default_zone(&self, permit: Permit, zone: &str) -> Result<()> {
        self.tool()
            .arg(format!("--set-default-zone={zone}"))
            .output(permit)
            .map(drop)
    }

    /// Puts the permanent configuration in force.
    pub fn reload(&self, permit: Permit) -> Result<()> {
        if self.is_running {
            self.tool().arg("--reload").output(permit)?;
        }
        Ok(())
    }
}
